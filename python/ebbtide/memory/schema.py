"""An entry's row: which cells it has, how it ranks, and how it becomes an `Entry`.

A row's key is the entry's id. docs/storage.md describes every cell.
"""

import math
import struct
from datetime import tzinfo
from enum import Enum
from typing import Any

from ebbtide import _checks, _core, _zones
from ebbtide.constants import BANK_MODEL, Defaults
from ebbtide.memory.results import Entry, Hit
from ebbtide.retrieval import budget
from ebbtide.retrieval.recall import Match
from ebbtide.store import operations
from ebbtide.store.cells import (
    AMENDERS,
    AMENDS,
    EXPIRES,
    KIND,
    METADATA,
    NEXT,
    REPEATED,
    RESTATED,
    SAID,
    SERIAL,
    UNTIL,
    Cell,
    Found,
    decode,
    text_cell,
    text_in,
    unpack_row,
)
from ebbtide.store.engines import Decay, decay_curve
from ebbtide.store.mirror import Condition, Queries
from ebbtide.store.table import Schema

# The time that an entry decays from, how far it is believed, and when it began to hold.
RELEVANCE, CONFIDENCE, VALIDITY = "relevance", "confidence", "validity"
VALID_UNTIL, SUPERSEDED_BY = VALIDITY + UNTIL, VALIDITY + NEXT
# Messages ingested without a thread are still one conversation. This cell joins them.
UNNAMED_THREAD = "conversation"
RANK_COLUMNS = (RELEVANCE, "importance", CONFIDENCE, VALIDITY)
# What recall reads, and what is embedded.
TEXT_CELLS = {
    "text": "text",
    "speaker": "speaker",
    "role": "role",
    "by_meaning": True,
    "threads": ["thread", UNNAMED_THREAD],
    "at": "at",
}
EMBEDDED_CELLS = ("text", "speaker")

_ROLES = ("user", "assistant", "system", "developer", "tool")

DEFAULT_IMPORTANCE = 0.5
# As for a model's fields, these are read once.
INITIAL_CONFIDENCE = float(Defaults.INITIAL_CONFIDENCE)
_DECAY_RATE, _EVIDENCE_CAP = float(Defaults.DECAY_RATE), Defaults.CONFIDENCE_EVIDENCE_CAP

# What a bank's head keeps for every client. `ORIGIN` is its first name.
TIMEZONE, LANGUAGE, EMBEDDER, ORIGIN = "timezone", "language", "embedder", "origin"

SCHEMA = Schema(
    BANK_MODEL, (RANK_COLUMNS,), first_settings=lambda: {TIMEZONE: str(_zones.of_machine())}
)

# A longer entry is recalled as its best chunk.
_LONGEST_WHOLE_HIT = 2000

# An entry's time, and its place in the order of arrival.
Moment = tuple[float, float]


def decay() -> Decay:
    return {"columns": RANK_COLUMNS, "curve": decay_curve(_DECAY_RATE, INITIAL_CONFIDENCE)}


def evidence(signal: float) -> operations.Signal:
    checked = _checks.fraction(signal, "signal")
    return {
        "field": CONFIDENCE,
        "signal": checked,
        "initial": INITIAL_CONFIDENCE,
        "cap": _EVIDENCE_CAP,
    }


class Kind(Enum):
    """What an entry is, by its cell."""

    MESSAGE = text_cell("message")
    COMMIT = text_cell("commit")
    TOOL = text_cell("tool")


# Rows of format 1 have no such cell, and were known by these speakers. So a message needs the cell
# only if its speaker has such a name.
_KIND_BY_SPEAKER = {text_cell("git"): Kind.COMMIT, text_cell("tool"): Kind.TOOL}


def kind_cells(kind: Kind, speaker: str | None) -> dict[str, Cell]:
    is_plain = kind is Kind.MESSAGE and text_cell(speaker or "") not in _KIND_BY_SPEAKER
    return {} if is_plain else {KIND: kind.value}


def role_cells(role: str, speaker: str) -> dict[str, Cell]:
    """A speaker without a name is called by their role, which then needs no cell."""
    return {} if role == speaker and role in _ROLES else {"role": text_cell(role)}


def has_role(role: str) -> Condition:
    cell = text_cell(role)
    unnamed = {"all": [{"null": "role"}, {"in": ("speaker", [cell] if role in _ROLES else [])}]}
    return {"any": [{"in": ("role", [cell])}, unnamed]}


def _role(cell: str | None, speaker: str | None) -> str | None:
    return cell or (speaker if speaker in _ROLES else None)


def is_of_kind(*kinds: Kind) -> Condition:
    """For any kinds but `MESSAGE`."""
    speakers = [speaker for speaker, kind in _KIND_BY_SPEAKER.items() if kind in kinds]
    unmarked = {"all": [{"null": KIND}, {"in": ("speaker", speakers)}]}
    return {"any": [{"in": (KIND, [kind.value for kind in kinds])}, unmarked]}


def has(cell: str) -> Condition:
    return {"not": {"null": cell}}


class EntryRow:
    """A stored entry, with the state that `Entry` does not show. `score` is its query's."""

    def __init__(self, found: Found) -> None:
        self.id, self.score, self.packed = found.key, found.score, found.row
        self.cells = unpack_row(found.row)
        self.text = text_in(self.cells["text"])
        self.speaker = self._text_in("speaker") or ""
        self.role = _role(self._text_in("role"), self.speaker)
        self.moment: Moment = (float(self.cells["at"]), float(self.cells[SERIAL]))

    def entry(self, zone: tzinfo) -> Entry:
        return to_entry(self.id, self.packed, zone)

    @property
    def kind(self) -> Kind:
        if KIND in self.cells:
            # A later release may have more kinds.
            return next((kind for kind in Kind if kind.value == self.cells[KIND]), Kind.MESSAGE)
        return _KIND_BY_SPEAKER.get(self.cells.get("speaker", b""), Kind.MESSAGE)

    @property
    def key(self) -> str | None:
        return self._text_in("key")

    @property
    def last_said(self) -> Moment:
        """A repeated amendment also amends what was said in between."""
        at, serial = self.moment
        return float(self.cells.get(REPEATED, at)), float(self.cells.get(RESTATED, serial))

    @property
    def times_said(self) -> list[float]:
        others = struct.iter_unpack(">d", self.cells.get(SAID, b""))
        return [self.moment[0], *(time for (time,) in others)]

    @property
    def valid_until(self) -> float:
        return float(self.cells.get(VALID_UNTIL, math.inf))

    @property
    def superseded_by(self) -> list[str]:
        """One id, or none."""
        return self._ids(SUPERSEDED_BY)

    @property
    def amends(self) -> list[str]:
        return self._ids(AMENDS)

    @property
    def amenders(self) -> list[str]:
        return self._ids(AMENDERS)

    @property
    def same_thread(self) -> Condition | None:
        names = (name for name in ("thread", UNNAMED_THREAD) if name in self.cells)
        return next(({"in": (name, [self.cells[name]])} for name in names), None)

    def _text_in(self, cell: str) -> str | None:
        return text_in(self.cells[cell]) if cell in self.cells else None

    def _ids(self, cell: str) -> list[str]:
        listed: bytes = self.cells.get(cell, b"")
        return listed.decode().split()


def select(mirror: Queries, **query: object) -> list[EntryRow]:
    """`Mirror.select`, for entries."""
    return list(map(EntryRow, mirror.select(query)))


def _fields(id: str, row: bytes, zone: tzinfo) -> dict[str, Any]:
    values = _core.row_values(row, decode, True)
    get, metadata = values.get, sorted(name for name in values if name.startswith(METADATA))
    return {
        "id": id,
        "text": values["text"],
        "at": _checks.moment(values["at"], zone),
        "speaker": get("speaker"),
        "role": _role(get("role"), get("speaker")),
        "thread": get("thread"),
        "source_id": get("source_id"),
        "key": get("key"),
        "importance": values["importance"],
        "confidence": get(CONFIDENCE, INITIAL_CONFIDENCE),
        "tags": get("tags", []),
        "pinned": get("pinned", False),
        "metadata": {name.removeprefix(METADATA): values[name] for name in metadata},
        "expires_at": _checks.moment(get(EXPIRES), zone),
        "valid_until": _checks.moment(get(VALID_UNTIL), zone),
        "superseded_by": (successor := get(SUPERSEDED_BY)) and successor.decode(),
        "amended_by": (amenders := get(AMENDERS)) and amenders.split()[-1].decode(),
    }


def to_entry(id: str, row: bytes, zone: tzinfo) -> Entry:
    return Entry(**_fields(id, row, zone))


def to_hit(match: Match, zone: tzinfo) -> Hit:
    fields = _fields(match.found.key, match.found.row, zone)
    if len(text := fields["text"]) > _LONGEST_WHOLE_HIT:
        chunk = budget.span_in_characters(text, match.span)
        start, end = fields["span"] = budget.whole_sentences(text, *chunk)
        fields["text"] = text[start:end]
    return Hit(**fields, score=match.found.score, why=match.why, relevance=match.relevance)
