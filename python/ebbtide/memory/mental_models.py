"""Mental models: short standing digests of a bank, made of its own dated sentences.

A model stores where its sentences are. Their text is fetched from the entries when it is read, so
it cannot outlive them. One row holds all models: each one's cap, version and lines, and how far
they have followed the bank's change log.
"""

import hashlib
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC
from typing import Any, NamedTuple

from ebbtide import _checks, _core
from ebbtide.conversation.changes import ENGLISH, ERRAND, OPENING, statements
from ebbtide.conversation.commits import PATHS_LABEL
from ebbtide.exceptions import StoreFull
from ebbtide.memory import bookkeeping
from ebbtide.memory._settings import zone_of
from ebbtide.memory.context import dated
from ebbtide.memory.results import Entry, MentalModel
from ebbtide.memory.schema import EntryRow, Kind, to_entry
from ebbtide.retrieval.budget import estimate_tokens
from ebbtide.store import operations
from ebbtide.store.cells import unscored
from ebbtide.store.table import Step, Table, ignored

# Each dimension, with its usual cap in tokens.
DIMENSIONS = {"architecture": 800, "conventions": 800, "decisions": 800, "preferences": 600}

_ASIDE = re.compile(
    r"\b(?:i (?:do not|don.t) (?:know|think|see|understand|remember)|never mind)\b", re.IGNORECASE
)
_KEYWORDS = {
    "conventions": r"\b(?:always|never|must|should(?:n.t| not)?|prefer\w*|avoid|conventions?|rules?"
    r"|policy|style|indent\w*|nam(?:ing|ed)|lint\w*|formatt\w+|required?|forbidden|banned"
    r"|(?:snake|camel|kebab|pascal)[_ -]?case|line length|from now on|going forward)\b"
    rf"|{OPENING}(?:we )?(?:use|keep|do not|don.t|only|stop using|remember)\b",
    "decisions": r"\b(?:decid\w+|decisions?|chosen?|agreed|settled on|(?:go|going|went) with"
    r"|(?:we.ll|we will|let.s) (?:use|keep|drop|stay|stick)|instead of|rather than|no longer"
    r"|switch(?:ed|ing)? (?:to|from)|mov(?:ed|ing) (?:to|from)|amend\w*|supersed\w+|correction"
    r"|scratch that|change of plans?|trade-?offs?|deprecated)\b",
    "architecture": r"\barchitecture\b|^(?=.*\b(?:services?|database|modules?|layers?|queues?|api"
    r"|backend|frontend|servers?|workers?|cache|schema|gateway|monorepo|packages?|storage)\b)"
    r".*\b(?:uses?|runs? (?:on|in)|lives? in|stores?|talks? to|depends? on|owns?|built (?:on|with)"
    r"|written in|backed by|consists? of|sits?|reads? from|writes? to|publishes|is split)\b",
}
_PATTERNS = {
    name: re.compile(words, re.IGNORECASE | re.DOTALL) for name, words in _KEYWORDS.items()
}
_PREFERENCE = re.compile(
    r"\b(?:prefer\w*|favou?rite|i (?:like|love|hate|dislike|want|always|never|use))\b",
    re.IGNORECASE,
)


def project_dimension(sentence: str) -> str | None:
    """The first of conventions, decisions and architecture that the sentence belongs to."""
    if ERRAND.search(sentence) or _ASIDE.search(sentence):
        return None
    return next((name for name, words in _PATTERNS.items() if words.search(sentence)), None)


def is_preference(sentence: str) -> bool:
    return bool(_PREFERENCE.search(sentence))


# A longer entry is a pasted document, and a longer sentence a pasted line.
_LONGEST_SOURCE, _LONGEST_SENTENCE = 20_000, 600
# What the date in front of a line costs, at least.
_DATE_TOKENS = 4
_AMENDING_SENTENCES = 3
_MARKER = "[redacted:"


class Line(NamedTuple):
    """Points at a sentence, and holds none of its text. Better lines sort first."""

    negated_confidence: float
    negated_time: float
    id: str
    start: int
    end: int
    fingerprint: str
    tokens: int
    until: float | None

    def has_ended(self, now: float) -> bool:
        return (self.until or math.inf) <= now


def plain(sentence: str) -> str:
    return " ".join(sentence.split())


def fingerprint(sentence: str) -> str:
    return hashlib.blake2b(plain(sentence).encode(), digest_size=6).hexdigest()


def amending_sentences(text: str) -> list[str]:
    """The part of an amendment that makes the change."""
    said = [sentence for sentence in statements(text) if len(sentence) <= _LONGEST_SENTENCE]
    first = next((at for at, sentence in enumerate(said) if ENGLISH._are_in(sentence)), 0)
    # An errand or a pasted secret after the change is no part of it.
    rest = said[first + 1 : first + _AMENDING_SENTENCES]
    return said[first : first + 1] + [s for s in rest if not (ERRAND.search(s) or _MARKER in s)]


def _dimensions(entry: Entry, kind: Kind, sentence: str, is_rule: bool) -> Iterator[str]:
    project = project_dimension(sentence)
    if kind is Kind.COMMIT:
        # Commit messages are full of "never" and "must", and would crowd out the user's rules.
        if project not in (None, "conventions") and not sentence.startswith(PATHS_LABEL):
            yield str(project)
        return
    if project:
        yield project
    elif is_rule or entry.key or entry.pinned:
        yield "decisions"
    if entry.speaker is None or is_preference(sentence):
        yield "preferences"


def lines_of(stored: EntryRow) -> Iterator[tuple[str, Line]]:
    """Each line that the entry offers, with its dimension."""
    entry, kind = stored.entry(UTC), stored.kind
    tagged = [tag for tag in entry.tags if tag in DIMENSIONS]
    # A machine's words count only if they are tagged.
    is_machine = entry.role == "assistant" or kind is Kind.TOOL
    if not tagged and (is_machine or len(entry.text) > _LONGEST_SOURCE):
        return
    rank = (-entry.confidence, -entry.at.timestamp(), entry.id)
    until, end = entry.valid_until.timestamp() if entry.valid_until else None, 0
    changing = amending_sentences(entry.text) if stored.amends else []
    for sentence in statements(entry.text):
        start = entry.text.index(sentence, end)
        end = start + len(sentence)
        if tagged or len(sentence) <= _LONGEST_SENTENCE:
            for name in tagged or _dimensions(entry, kind, sentence, sentence in changing):
                tokens = estimate_tokens(plain(sentence)) + _DATE_TOKENS
                yield name, Line(*rank, start, end, fingerprint(sentence), tokens, until)


def best(lines: Iterable[Line], max_tokens: int) -> list[Line]:
    """The best distinct lines, up to and with the first that passes the cap.

    Keeping that one means that no later line can slip in ahead of one that was left out.
    """
    kept: dict[str, Line] = {}
    spent = 0
    for line in sorted(lines, key=lambda line: line[:4]):
        if spent > max_tokens:
            break
        if line.tokens <= max_tokens and kept.setdefault(line.fingerprint, line) is line:
            spent += line.tokens
    return list(kept.values())


State = dict[str, Any]
# The lines that each entry offers, by its id.
_Offers = dict[str, list[tuple[str, Line]]]


def refresh(table: Table, state: State | None, *, rebuild: bool = False) -> State | None:
    """The state that was read, brought up to date.

    If another client stores its own first, that one stays: it is as sound, for its watermark.
    """
    if state is None or not any(state["models"].values()):
        return state
    fresh = (None if rebuild else _advanced(table, state, state["watermark"])) or _advanced(
        table, state, None
    )
    if fresh != state:
        # A full server must still read and forget. The next call finds the same changes.
        with suppress(StoreFull):
            bookkeeping.replace(table, bookkeeping.MODELS, state, fresh).run()
    return fresh


def set_caps(table: Table, caps: Mapping[str, int | None], *, only_new: bool = False) -> State:
    """Creates or resizes models, or with None drops them. A dropped one is no longer new."""
    while True:
        old = bookkeeping.read(table, bookkeeping.MODELS)[0]
        models = dict(old["models"]) if old else {}
        for name, cap in caps.items():
            if not (only_new and name in models):
                empty = {"version": 0, "lines": [], "is_partial": False}
                models[name] = cap and {**(models.get(name) or empty), "max_tokens": cap}
        new = _advanced(table, {"models": models}, None)
        assert new, "a whole reading always gives a state"
        if bookkeeping.replace(table, bookkeeping.MODELS, old, new).run():
            return new


def _advanced(table: Table, state: State, watermark: list[str] | None) -> State | None:
    """None if the changes past the watermark are not enough to know the best lines."""
    offers, is_whole, watermark, now = _read_changes(table, watermark)
    models = dict(state["models"])
    for name, model in state["models"].items():
        if model is None:
            continue
        held = [] if is_whole else [Line(*line) for line in model["lines"]]
        lines = [line for line in held if line.id not in offers]
        lines += [line for found in offers.values() for kind, line in found if kind == name]
        lines = [line for line in lines if not line.has_ended(now)]
        was_partial = model["is_partial"] and not is_whole
        # A line that was left out earlier may deserve the place of one that has gone.
        if was_partial and not set(held) <= set(lines):
            return None
        kept = [list(line) for line in best(lines, model["max_tokens"])]
        models[name] = model | {
            "lines": kept,
            "is_partial": was_partial or len(kept) < len(lines),
            "version": model["version"] + (kept != model["lines"]),
        }
    return {"watermark": watermark, "models": models}


def _read_changes(
    table: Table, watermark: list[str] | None
) -> tuple[_Offers, bool, list[str] | None, float]:
    """What changed entries offer, whether those are all entries, the new watermark and the time."""
    offers: _Offers = {}
    is_whole = watermark is None
    position = {"epoch": bytes.fromhex(watermark[0]), "cursor": watermark[1]} if watermark else {}
    while True:
        now, step = operations.sync(table, position).timed()
        if not step:
            return offers, is_whole, watermark, now
        if step.reset:
            offers, is_whole = {}, True
        changes = _core.unpack(step.packed)
        for kind, key, row in zip(changes[::3], changes[1::3], changes[2::3], strict=True):
            if kind == b"r" and (id := key.decode()):
                offers[id] = list(lines_of(EntryRow(unscored(id, row)))) if row else []
        position = step.position
        epoch, cursor = step.position["epoch"], step.position["cursor"]
        watermark = [epoch.hex(), cursor.decode()] if epoch else None
        if not step.more:
            return offers, is_whole, watermark, now


def _fingerprint(model: MentalModel) -> bytes:
    lines = repr((model.text, model.sources, model.max_tokens))
    return hashlib.sha256(lines.encode()).hexdigest().encode()


def save_prose(table: Table, model: MentalModel, text: str) -> Step[None]:
    prose = {"of": _fingerprint(model), "text": text}
    return Step(
        table,
        "write.prose",
        {"name": model.name, "prose": prose, "sources": model.sources},
        ignored,
    )


def _stored_prose(table: Table) -> Step[dict[bytes, str]]:
    """Each text, by the fingerprint of the lines that it stands for."""

    def read(packed: bytes) -> dict[bytes, str]:
        stored = _core.unpack(packed).values() if packed else ()
        return {prose["of"]: prose["text"].decode() for prose in stored}

    return Step(table, "read.prose", {}, read)


def worded(table: Table, models: list[MentalModel]) -> list[MentalModel]:
    """Each model as its prose, if that was made from the lines that it has now."""
    stored = _stored_prose(table).run() if models else {}
    return [
        replace(model, text=text) if (text := stored.get(_fingerprint(model))) else model
        for model in models
    ]


PROJECT_DIMENSIONS = ("architecture", "conventions", "decisions")


def checked_caps(names: Iterable[str], max_tokens: int | None) -> dict[str, int]:
    caps = {}
    for name in names:
        _checks.choice(name, "a mental model", DIMENSIONS)
        cap = DIMENSIONS[name] if max_tokens is None else max_tokens
        caps[name] = _checks.whole(cap, "max_tokens", minimum=1)
    return caps


def set_up(table: Table, names: tuple[str, ...], max_tokens: int | None) -> list[MentalModel]:
    caps = checked_caps(names or PROJECT_DIMENSIONS, max_tokens)
    return read(table, set_caps(table, caps))


def drop(table: Table, names: tuple[str, ...]) -> None:
    set_caps(table, dict.fromkeys(checked_caps(names or DIMENSIONS, None)))


def current_state(table: Table, *, rebuild: bool = False) -> State | None:
    return refresh(table, bookkeeping.read(table, bookkeeping.MODELS)[0], rebuild=rebuild)


def read(table: Table, state: State | None, overruled: Iterable[str] = ()) -> list[MentalModel]:
    """The models as text, less the lines of the `overruled` entries. Prose stands in for lines."""
    return worded(table, verbatim(table, state, overruled))


def verbatim(table: Table, state: State | None, overruled: Iterable[str] = ()) -> list[MentalModel]:
    models = {name: model for name, model in (state["models"] if state else {}).items() if model}
    lines = {name: [Line(*line) for line in model["lines"]] for name, model in models.items()}
    entries = _sources(table, {line.id for held in lines.values() for line in held} - {*overruled})
    return [
        _written(name, models[name], _sentences(lines[name], entries))
        for name in DIMENSIONS
        if name in models
    ]


def _sources(table: Table, ids: set[str]) -> dict[str, Entry]:
    """Those of the entries that are current, with the current ones that amend them."""
    read: dict[str, Entry] = {}
    ended: set[str] = set()
    asked: set[str] = set()
    while keys := sorted(ids - asked):
        asked |= ids
        now, rows = operations.get(table, keys).timed()
        entries = [
            to_entry(k, row, zone_of(table)) for k, row in zip(keys, rows, strict=True) if row
        ]
        read |= {entry.id: entry for entry in entries}
        ended |= {e.id for e in entries if e.valid_until and e.valid_until.timestamp() <= now}
        ids = {later for e in entries for later in (e.amended_by, e.superseded_by) if later}

    def standing(id: str | None) -> str | None:
        """An amendment that was superseded has passed its part on."""
        passed = set()
        while id in ended and id not in passed:
            passed.add(id)
            id = read[id].superseded_by
        return id

    current = (entry for entry in read.values() if entry.id not in ended)
    return {e.id: replace(e, amended_by=standing(e.amended_by)) for e in current}


def _sentences(
    lines: list[Line], entries: Mapping[str, Entry]
) -> Iterator[tuple[Entry, str, bool]]:
    """Each sentence with its entry, and whether that is amended. What amends it comes first."""
    for line in lines:
        entry = entries.get(line.id)
        if (
            not entry
            or fingerprint(sentence := entry.text[line.start : line.end]) != line.fingerprint
        ):
            continue
        chain = [entry]
        while (later := entries.get(chain[-1].amended_by or "")) and later not in chain:
            chain.append(later)
        for amender in chain[:0:-1]:
            for said in amending_sentences(amender.text):
                yield amender, said, amender is not chain[-1]
        yield entry, sentence, len(chain) > 1


def _written(name: str, model: State, sentences: Iterable[tuple[Entry, str, bool]]) -> MentalModel:
    items: dict[str, str] = {}
    sources: dict[str, None] = {}
    spent = 0
    for entry, sentence, is_amended in sentences:
        if (text := plain(sentence)) in items:
            continue
        item = dated(entry, text, is_amended)
        spent += estimate_tokens(item + "\n")
        if spent > model["max_tokens"]:
            break
        items[text], sources[entry.id] = item, None
    return MentalModel(
        name, "\n".join(items.values()), list(sources), model["version"], model["max_tokens"]
    )
