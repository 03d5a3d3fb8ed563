"""The model behind a bank, and how its rows become entries."""

from typing import Any

from ebbtide import _checks, _core
from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.fields.decaying_sorted_field import DecayingSortedField
from ebbtide.fields.validity_field import ValidityField
from ebbtide.memory.results import Entry, Hit
from ebbtide.models import cells
from ebbtide.models.base import Model
from ebbtide.models.shortcuts import BooleanField, FloatField, KeyField, StringField, TagField
from ebbtide.retrieval import budget
from ebbtide.retrieval.pipeline import Match
from ebbtide.store.store import BANK_MODEL
from ebbtide.store.table import Schema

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
SCHEMA = Schema(BANK_MODEL, META.schema.ranks)
TEXT_CELLS = {
    "text": "text",
    "speaker": "speaker",
    "threads": ["thread", UNNAMED_THREAD],
    "at": "at",
}


def _fields(id: str, row: bytes) -> dict[str, Any]:
    values = _core.row_values(row, cells.decode, True)
    get, successor = values.get, values.get("validity#next")
    metadata = sorted(name for name in values if name.startswith(METADATA))
    return {
        "id": id,
        "text": values["text"],
        "at": _checks.moment(values["at"]),
        "speaker": get("speaker"),
        "thread": get("thread"),
        "source_id": get("source_id"),
        "key": get("key"),
        "importance": values["importance"],
        "confidence": get("confidence", EntryRecord.confidence.initial_confidence),
        "tags": get("tags", []),
        "pinned": get("pinned", False),
        "metadata": {name.removeprefix(METADATA): values[name] for name in metadata},
        "expires_at": _checks.moment(get("#expires")),
        "valid_until": _checks.moment(get("validity#until")),
        "superseded_by": successor and successor.decode(),
        "amended_by": (amenders := get("#amenders")) and amenders.split()[-1].decode(),
    }


def to_entry(id: str, row: bytes) -> Entry:
    return Entry(**_fields(id, row))


def to_hit(match: Match) -> Hit:
    id, score, _, row = match.found
    fields = _fields(id, row)
    if len(text := fields["text"]) > _LONGEST_WHOLE_HIT:
        chunk = budget.span_in_characters(text, match.span)
        start, end = fields["span"] = budget.whole_sentences(text, *chunk)
        fields["text"] = text[start:end]
    return Hit(**fields, score=score, why=match.why)
