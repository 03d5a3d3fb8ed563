"""The statement model, read plainly. Training reads texts with these too."""

import re
import unicodedata
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ebbtide import _core
from tests.reference import meaning

FILE = Path(__file__).parents[2] / "rust/core/src/statement/weights.bin"
KINDS = (
    *("states", "changes", "proposal", "yes", "pick"),
    *("request", "question", "fault", "guess", "event", "pasted", "chat", "reply"),
)
SUBJECTS = (
    *("allergy", "medication", "health", "diet", "transport", "schedule", "money", "identity"),
    *("home", "work", "partner", "family", "pets", "style", "contact", "hobby", "taste", "people"),
    *("things", "architecture", "convention", "decision"),
)
# A request may call for any of the first so many subjects.
NEEDS = 7
RELATIONS = ("apart", "replaces", "repeats")
# A word that the model has not learned counts as its band of frequency, or as unknown.
BANDS = (2000, 8000, 30_000)
WORDS, ENDINGS, OPENINGS, SHAPES = 6144, 512, 2048, 24
WIDTH, HIDDEN, GIST, TOPIC, MANNER, COMPARED, JUDGED = 64, 48, 96, 64, 8, 24, 48
STATE, DIMENSIONS = 2 * HIDDEN + WIDTH, meaning.SENSE + meaning.SUBJECT
HEADS = len(KINDS) + len(SUBJECTS) + NEEDS + 1
EMBEDDINGS = {"words": WORDS + len(BANDS) + 2, "endings": ENDINGS, "openings": OPENINGS}
# In the file's order. A layer with a bias has it as its last row.
LAYERS = {
    "meaning": (DIMENSIONS, WIDTH),
    "gates": (WIDTH, 6 * HIDDEN),
    "shapes": (SHAPES, 6 * HIDDEN),
    "ahead": (HIDDEN, 3 * HIDDEN),
    "back": (HIDDEN, 3 * HIDDEN),
    "gist": (2 * STATE + 2 * HIDDEN + DIMENSIONS + 1, GIST),
    "heads": (GIST + DIMENSIONS + 1, HEADS),
    "stress": (STATE + 1, 2),
    "topic": (WIDTH + GIST + DIMENSIONS, TOPIC),
    "manner": (GIST + 1, MANNER),
    "compare": (STATE + 1, 4 * COMPARED),
    "judge": (2 * MANNER + 4 * COMPARED + len(SUBJECTS) + 3, JUDGED),
    "relations": (JUDGED + 1, len(RELATIONS)),
}
NEW_LINE, SAME_LINE, QUOTATION = "\n", " ", "```"
_TOKEN = re.compile(
    r"[A-Za-zÀ-ÖØ-öø-ɏ]+(?:['’][^\W\d_]{1,2}(?![^\W\d_]))*|[0-9]+|([!-/:-@\[-`{-~])\1*"
)


class Token(NamedTuple):
    """`word` is folded, and keeps a number's digits."""

    word: str
    shape: int


def _shape(raw):
    if not raw[0].isalpha():
        return 4 if raw[0].isdigit() else 5
    capitals = sum(c.isupper() for c in raw)
    if capitals > raw[0].isupper():
        return 3 if any(c.islower() for c in raw) else 2
    return capitals


def is_quotation(sentence):
    return sentence.startswith(("```", "~~~", ">"))


def tokens(sentence, opens_line=True, is_assistant=False):
    text, role = unicodedata.normalize("NFC", sentence), 12 * is_assistant
    found = [Token(NEW_LINE if opens_line else SAME_LINE, 5 + role)]
    if is_quotation(sentence):
        return [*found, Token(QUOTATION, 5 + role)]
    for match in _TOKEN.finditer(text):
        raw, is_glued = match[0], match.start() > 0 and not text[match.start() - 1].isspace()
        word = "".join(meaning.words(raw)) if raw[0].isalpha() else match[1] or raw
        found.append(Token(word, _shape(raw) + 6 * is_glued + role))
    return found


def sentences(text):
    """The start of each, its text, and whether it opens a line. Any line break ends one."""
    end = 0
    for whole in _core.split_sentences(text):
        is_code = whole.startswith(("```", "~~~"))
        for part in [whole] if is_code else filter(None, map(str.strip, whole.split("\n"))):
            start = text.index(part, end)
            yield start, part, end == 0 or "\n" in text[end:start]
            end = start + len(part)


def spelling(word):
    """What the model learns of a word: any number is alike."""
    return "0" if word.isdigit() else word


def identity(word):
    """Words match if this does. A mark has none."""
    if not word[:1].isalnum():
        return 0
    stem = word[:-1] if len(word) > 3 and word.endswith("s") else word
    return meaning.hashed(word if word.isdigit() else stem[:5])


def signs(word):
    """A direction of its own, so that a name which no table has still marks a topic."""
    bits = identity(word)
    return np.array([(bits >> at & 1) * 2 - 1 for at in range(TOPIC)]) * (bits != 0) / 8


def band(word):
    rank = meaning.row_of(word)
    return len(BANDS) + 1 if rank is None else sum(rank >= edge for edge in BANDS)


def edges(word):
    """The buckets of its ending and its opening."""
    return (meaning.hashed(word[-3:]) >> 32) % ENDINGS, (meaning.hashed(word[:4]) >> 32) % OPENINGS


def sums(word):
    """What it adds to the sense and the subject of its sentence."""
    return np.concatenate(meaning.sums(word) if word[:1].isalnum() else [np.zeros(DIMENSIONS)])


def directions(word):
    return np.concatenate(meaning.vectors(word) if word[:1].isalnum() else [np.zeros(DIMENSIONS)])


def gate(x):
    return 1 / (1 + np.exp(-x))


@cache
def _weights():
    data, at, found = FILE.read_bytes(), 8 * WORDS, {}
    found["known"] = {int(one): n for n, one in enumerate(np.frombuffer(data, "<u8", WORDS))}
    for name, rows in EMBEDDINGS.items():
        found[name] = np.frombuffer(data, np.int8, rows * WIDTH, at).reshape(rows, WIDTH) / 128
        at += rows * WIDTH
    for name, (rows, columns) in LAYERS.items():
        found[name] = np.frombuffer(data, "<f4", rows * columns, at).reshape(rows, columns)
        at += 4 * rows * columns
    assert at == len(data)
    return found


def _layer(name, *inputs):
    return np.concatenate([*inputs, [1]]) @ _weights()[name]


def _input(word):
    w, (ending, opening) = _weights(), edges(word)
    row = w["known"].get(meaning.hashed(word), WORDS + band(word))
    learned = w["words"][row] + w["endings"][ending] + w["openings"][opening]
    return learned + directions(word) @ w["meaning"]


def _pass(gates, recurrent):
    state, states = np.zeros(HIDDEN), []
    for given in gates:
        (r, z, n), (hr, hz, hn) = np.split(given, 3), np.split(state @ recurrent, 3)
        state = gate(z + hz) * state + (1 - gate(z + hz)) * np.tanh(n + gate(r + hr) * hn)
        states.append(state)
    return np.array(states)


def _states(said):
    w = _weights()
    inputs = np.array([_input(spelling(token.word)) for token in said])
    ahead, back = np.split(inputs @ w["gates"] + w["shapes"][[t.shape for t in said]], 2, axis=1)
    return np.hstack([_pass(ahead, w["ahead"]), _pass(back[::-1], w["back"])[::-1], inputs])


def _gist(said, states, whole):
    """With the sentence's two vectors by the word table after it."""
    total = sum(sums(spelling(token.word)) for token in said)
    meant = 3 * np.concatenate(list(map(meaning.unit, np.split(total, [meaning.SENSE]))))
    given = [states.max(0), states.mean(0), whole.max(0)[:-WIDTH], meant]
    return np.concatenate([np.maximum(_layer("gist", *given), 0), meant])


def _softmax(odds):
    return np.exp(odds) / np.exp(odds).sum()


def _subjects(gist):
    return gate(_layer("heads", gist)[len(KINDS) :][: len(SUBJECTS)])


def kinds(text):
    """For each sentence of a person's message, the chance of each kind."""
    parts = [tokens(sentence, opens) for _, sentence, opens in sentences(text)]
    whole = _states([token for part in parts for token in part])
    pieces = np.split(whole, np.cumsum(list(map(len, parts)))[:-1])
    odds = [
        _layer("heads", _gist(*one, whole))[: len(KINDS)] for one in zip(parts, pieces, strict=True)
    ]
    return [dict(zip(KINDS, _softmax(one), strict=True)) for one in odds]


@cache
def _encoded(text):
    said = [token for _, part, opens in sentences(text) for token in tokens(part, opens)]
    states = _states(said)
    gist, stress = (
        _gist(said, states, states),
        gate(np.array([_layer("stress", s) for s in states])),
    )
    topic = np.concatenate([stress[:, 0] @ states[:, -WIDTH:], gist]) @ _weights()["topic"]
    topic += stress[:, 1] @ np.array([signs(token.word) for token in said])
    return (
        [(one.word, its) for one, its in zip(said, states, strict=True)],
        gist,
        meaning.unit(topic),
    )


def _compared(ours, theirs):
    """Takes each word of two statements with its state."""

    def sense(word):
        return directions(spelling(word))[: meaning.SENSE]

    found = []
    for word, state in ours:
        base, if_held, if_near, _ = np.split(_layer("compare", state), 4)
        twins = [its for other, its in theirs if identity(other) == identity(word) != 0]
        held = if_held + np.split(_layer("compare", twins[0]), 4)[3] if twins else 0
        near = max(0, *(sense(word) @ sense(other) for other, _ in theirs))
        found.append(np.maximum(base + held + near * if_near, 0))
    return np.concatenate([np.max(found, axis=0), np.sum(found, axis=0) / 4])


def relations(earlier, later):
    """The chance of each relation between two statements of a person."""
    (a, a_gist, a_topic), (b, b_gist, b_topic) = map(_encoded, (earlier, later))
    manners = [np.tanh(_layer("manner", gist[:GIST])) for gist in (a_gist, b_gist)]
    subjects = _subjects(a_gist) * _subjects(b_gist)
    alike = [subjects, [2 * subjects.sum(), 4 * a_topic @ b_topic]]
    judged = np.maximum(_layer("judge", *manners, *alike, _compared(a, b), _compared(b, a)), 0)
    return dict(zip(RELATIONS, _softmax(_layer("relations", judged)), strict=True))
