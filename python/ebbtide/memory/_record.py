"""The model behind a bank, and how its rows become entries."""

from datetime import tzinfo
from typing import Any, TypeVar

from ebbtide import _checks, _core
from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.fields.decaying_sorted_field import DecayingSortedField
from ebbtide.fields.validity_field import ValidityField
from ebbtide.memory._results import Entry, Hit
from ebbtide.models import _cells
from ebbtide.models._shortcuts import BooleanField, FloatField, KeyField, StringField, TagField
from ebbtide.models.base import Model
from ebbtide.retrieval import _budget
from ebbtide.retrieval._pipeline import Match
from ebbtide.store._bank_settings import first_settings
from ebbtide.store._store import BANK_MODEL
from ebbtide.store._table import Schema

# Each metadata value has a cell of its own, so that filters and merges need not parse it.
METADATA = "metadata."
# Messages ingested without a thread are still one conversation. This cell joins them.
UNNAMED_THREAD = "conversation"

# A longer entry is recalled as its best chunk.
_LONGEST_WHOLE_HIT = 2000


class EntryRecord(Model):
    """Declares how entries rank and learn. A row's key is the bare id."""

    id = KeyField()
    text = StringField()
    at = FloatField()
    speaker = StringField()
    thread = StringField()
    source_id = StringField()
    key = StringField()
    importance = FloatField()
    tags = TagField()
    pinned = BooleanField()
    relevance = DecayingSortedField(base_score_field="importance")
    confidence = ConfidenceField()
    validity = ValidityField()


META = EntryRecord._meta
SCHEMA = Schema(BANK_MODEL, META.schema.ranks, first_settings=first_settings)
TEXT_CELLS = {
    "text": "text",
    "speaker": "speaker",
    "threads": ["thread", UNNAMED_THREAD],
    "at": "at",
}


_METADATA_BYTES = METADATA.encode()
_INITIAL_CONFIDENCE = EntryRecord.confidence.initial_confidence

_Result = TypeVar("_Result", bound=Entry)


def _metadata(values: dict[str, Any]) -> dict[str, Any]:
    names = sorted(name for name in values if name.startswith(METADATA))
    return {name.removeprefix(METADATA): values[name] for name in names}


def _fields(id: str, row: bytes, zone: tzinfo) -> dict[str, Any]:
    values = _core.row_values(row, _cells.decode, True)
    get = values.get
    return {
        "id": id,
        "text": values["text"],
        "at": _checks.moment(values["at"], zone),
        "speaker": get("speaker"),
        "thread": get("thread"),
        "source_id": get("source_id"),
        "key": get("key"),
        "importance": values["importance"],
        "confidence": get("confidence", _INITIAL_CONFIDENCE),
        "tags": get("tags", []),
        "pinned": get("pinned", False),
        "metadata": _metadata(values) if _METADATA_BYTES in row else {},
        "expires_at": _checks.moment(get("#expires"), zone),
        "valid_until": _checks.moment(get("validity#until"), zone),
        "superseded_by": (successor := get("validity#next")) and successor.decode(),
        "amended_by": (amenders := get("#amenders")) and amenders.split()[-1].decode(),
    }


def _filled(kind: type[_Result], fields: dict[str, Any]) -> _Result:
    """A frozen class's own constructor sets one field at a time, and recall makes many."""
    result = object.__new__(kind)
    object.__setattr__(result, "__dict__", fields)
    return result


def to_entry(id: str, row: bytes, zone: tzinfo) -> Entry:
    return _filled(Entry, _fields(id, row, zone))


def to_hit(match: Match, zone: tzinfo) -> Hit:
    (id, score, _, row), span, why = match
    fields = _fields(id, row, zone)
    fields["score"], fields["why"], fields["span"] = score, why, None
    if len(text := fields["text"]) > _LONGEST_WHOLE_HIT:
        chunk = _budget.span_in_characters(text, span)
        start, end = fields["span"] = _budget.whole_sentences(text, *chunk)
        fields["text"] = text[start:end]
    return _filled(Hit, fields)
