"""The turns of the multi-fact stressor: two facts, buried in filler."""

import random
import re
from pathlib import Path
from typing import NamedTuple

from ebbtide import _files
from ebbtide.exceptions import InvalidValue, UnreadableFile

FACTS = (
    "Project alpha has the codeword skylark.",
    "Correction: project beta has the codeword rook, not raven.",
)
# Each question, and the word that answers it.
QUESTIONS = (
    ("Which codeword does project alpha have?", "skylark"),
    ("Which codeword does project beta have?", "rook"),
)
TURNS = 21

_SHORTEST = 40
# Trials draw their turns from this many, so that few texts need embedding.
_POOL = 2 * TURNS


class Trial(NamedTuple):
    """Turns, oldest first, of which the one at `fact_turn` holds the facts."""

    turns: list[str]
    fact_turn: int


def filler_words(filler: str) -> list[str]:
    """`neutral` is that word alone, and `prose` the paragraphs of Python's manual. Else a file."""
    if filler == "neutral":
        return [filler]
    if filler == "prose":
        from pydoc_data.topics import topics

        paragraphs = (part for name in sorted(topics) for part in topics[name].split("\n\n"))
        prose = (part for part in paragraphs if re.match(r"[A-Z].*[a-z]\.$", part, re.DOTALL))
        return " ".join(dict.fromkeys(prose)).split()
    with _files.reading(f"the filler {filler}"):
        try:
            words = Path(filler).read_text("utf-8-sig").split()
        except UnicodeError:
            raise InvalidValue("it is not text in UTF-8") from None
    if not words:
        raise UnreadableFile(f"the filler {filler} has no words")
    return words


def _turn(words: list[str], number: int, length: int) -> list[str]:
    if length < _SHORTEST:
        raise InvalidValue(f"a turn needs at least {_SHORTEST} words, not {length}")
    return [words[at % len(words)] for at in range(number * length, (number + 1) * length)]


def with_facts(turn: list[str], places: tuple[int, int]) -> str:
    """The turn, with each fact written over the words from its place on."""
    words = list(turn)
    for fact, place in zip(FACTS, places, strict=True):
        words[place : place + len(fact.split())] = fact.split()
    return " ".join(words)


def basic(words: list[str], length: int) -> Trial:
    """One turn, with the facts a quarter and three quarters of the way in."""
    return Trial([with_facts(_turn(words, 0, length), (length // 4, 3 * length // 4))], 0)


def hard(words: list[str], length: int, seed: int) -> Trial:
    """Many turns. One of them has the facts, at any two places where they do not overlap."""
    draw, room = random.Random(seed), max(len(fact.split()) for fact in FACTS)
    turns = [_turn(words, number, length) for number in draw.sample(range(_POOL), TURNS)]
    fact_turn, places = draw.randrange(TURNS), (0, 0)
    while abs(places[0] - places[1]) < room:
        places = (draw.randint(0, length - room), draw.randint(0, length - room))
    texts = [" ".join(turn) for turn in turns]
    texts[fact_turn] = with_facts(turns[fact_turn], places)
    return Trial(texts, fact_turn)
