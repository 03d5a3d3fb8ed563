"""The entries through which a bank recalls the claims of the agent that has its name."""

from collections.abc import Container, Iterable
from typing import Any

from ebbtide.claims._entries import JournalEntry
from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.fields.decaying_sorted_field import DecayingSortedField
from ebbtide.fields.validity_field import ValidityField
from ebbtide.models import _cells
from ebbtide.models._shortcuts import FloatField, StringField
from ebbtide.models.base import Model
from ebbtide.retrieval._pipeline import Match, Recall
from ebbtide.store._bank_settings import first_settings, language_of, zone_of
from ebbtide.store._default import default_store
from ebbtide.store._store import BANK_MODEL
from ebbtide.store._table import Schema, Step, Table

_IMPORTANCE = 0.5
_IS_CLAIM = {"in": ("metadata.claim", [b"T"])}
_TEXT_CELLS = {"text": "text", "speaker": "speaker", "threads": [], "at": "at"}


class RecalledClaim(Model):
    """A claim as `inject_context` returns it: a view of its entry in the bank, whose id is `pk`."""

    text = StringField()
    speaker = StringField()
    at = FloatField()
    importance = FloatField()
    relevance = DecayingSortedField(base_score_field="importance")
    confidence = ConfidenceField()
    validity = ValidityField()

    @property
    def pk(self) -> str:
        return str(self._stored_key)

    def to_dict(
        self, include: Container[str] | None = None, exclude: Container[str] | None = None
    ) -> dict[str, Any]:
        """What a prompt shows."""
        return {"content": self.text, "speaker": self.speaker}


_META = RecalledClaim._meta
_SCHEMA = Schema(BANK_MODEL, _META.schema.ranks, first_settings=first_settings)


def _bank(agent_id: str) -> Table:
    return default_store()._table(_SCHEMA, (agent_id,))


def show(entry: JournalEntry, uncertain: bool, is_restated: bool) -> Step:
    """A claim is recalled from when it was said, even if it is about the future."""
    values = {
        "text": entry._text,
        "at": float(entry.captured_at),
        "speaker": entry.speaker,
        "source_id": entry.turn_id,
        "importance": _IMPORTANCE,
        "metadata.claim": True,
        "metadata.claim_type": entry.claim_type,
    }
    row = {name: _cells.encode(value, name) for name, value in values.items() if value is not None}
    if entry._topics:
        row["tags"] = _cells.encode_tags(entry._topics)
    args = {"key": entry.entry_id, "cells": row, "uncertain": uncertain, "is_restated": is_restated}
    return Step(_bank(entry.agent_id), "write.show_claim", args)


def end(entry: JournalEntry, at: float | None, successor_id: str | None = None) -> Step:
    """Moves the claim into the bank's history. One that never came true goes at once."""
    args = {"key": entry.entry_id, "at": at, "start": entry.validity, "successor": successor_id}
    return Step(_bank(entry.agent_id), "remove.end_claim", args)


def hide(entry: JournalEntry, *, bar: bool = False) -> Step:
    return Step(_bank(entry.agent_id), "remove.delete", {"key": entry.entry_id, "bar": bar})


def recall(
    agent_id: str, cue: str, limit: int, exclude: Iterable[str]
) -> list[tuple[RecalledClaim, Match]]:
    """The current claims that match best."""
    table, condition = _bank(agent_id), {"all": [_IS_CLAIM, {"not": {"keys": list(exclude)}}]}
    scope = _META.scope(condition) | {"gates": _META.gates}
    with table.store._mirrors.of(table) as mirror:
        pipeline = Recall(_META, _TEXT_CELLS, language_of(table), zone=zone_of(table))
        matches = pipeline.run(mirror, cue, scope, limit)
    return [(RecalledClaim._load(table, one.found[0], one.found[3]), one) for one in matches]


def texts_with(agent_id: str, lines: list[str]) -> list[str]:
    """The claims, current or past, that hold any of the lines."""
    table, holds = _bank(agent_id), {"any": [{"contains": ("text", line)} for line in lines]}
    with table.store._mirrors.of(table) as mirror:
        found = mirror.ask("select", {"scope": {"filter": {"all": [_IS_CLAIM, holds]}}})
    return [RecalledClaim._load(table, one[0], one[3]).text for one in found]
