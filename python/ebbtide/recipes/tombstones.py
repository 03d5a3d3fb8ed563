"""Records that were archived rather than deleted, and the cap that archives them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from ebbtide import _checks, _core
from ebbtide.constants import Defaults
from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.models.base import Model
from ebbtide.models.db_key import key_text
from ebbtide.models.options import Options
from ebbtide.store.table import Step, Table

M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class Tombstone:
    """A record that can be restored, as it was when it went."""

    redis_key: str
    fingerprint: str
    tier: str | None
    importance_at_death: float
    confidence_at_death: float | None
    evidence_count: int
    dismissal_count: int
    tombstoned_at: float
    reason: str = "policy"


def eviction(table: Table, meta: Options, cap: int, spare: str, **rules: object) -> Step:
    """The step that holds a table to its cap. lua/write/evict.lua lists the other rules."""
    args = {"cap": cap, "spare": spare, "keep": Defaults.LIFECYCLE_TOMBSTONE_RETENTION_LIMIT}
    return Step(table, "write.evict", {**meta.decay_fields[0]._ranking(meta), **args, **rules})


def finish_eviction(step: Step, result: dict[str, Any]) -> int:
    """Goes on if the cap has been lowered by more than one script evicts. Returns the total."""
    evicted: int = result["evicted"]
    while result["more"]:
        result = step.table.call(step.operation, step.args)
        evicted += result["evicted"]
    return evicted


def read_tombstones(
    meta: Options, tables: Iterable[Table], limit: int | None = None, key: str | None = None
) -> list[Tombstone]:
    """Newest first."""
    most = -1 if limit is None else _checks.whole(limit, "limit", minimum=0)
    args = {"key": key, "limit": most}
    stones = [
        _tombstone(meta, got) for table in tables for got in table.call("read.tombstones", args)
    ]
    return sorted(stones, key=lambda stone: -stone.tombstoned_at)[:limit]


def _tombstone(meta: Options, stone: dict[str, Any]) -> Tombstone:
    trust = next(iter(meta.fields_of(ConfidenceField)), None)
    data = trust._data(_core.unpack(stone["row"])) if trust else {}
    return Tombstone(
        redis_key=stone["key"].decode(),
        fingerprint=stone["key"].decode(),
        tier=None,
        importance_at_death=float(stone["score"]),
        confidence_at_death=data.get("confidence"),
        evidence_count=data.get("evidence_count", 0),
        dismissal_count=data.get("contradictions", 0),
        tombstoned_at=float(stone["at"]),
        reason=stone["reason"].decode(),
    )


def tables_of_key(meta: Options, target: object) -> tuple[list[Table], str]:
    """The key that a Tombstone or a key names, with its table if it is a key of the model."""
    key = target.redis_key if isinstance(target, Tombstone) else key_text(target)
    partition = meta.partition_of(key)
    return [] if partition is None else [meta.table(partition)], key


def restoration(table: Table, meta: Options, key: str) -> Step:
    """The step that brings a record back."""
    clocks = [field.name for field in meta.decay_fields]
    return Step(table, "write.restore", {"key": key, "stamp": clocks})


def restore(model: type[M], target: object) -> M | None:
    """Brings a record back with its state, and starts its decay afresh."""
    tables, key = tables_of_key(model._meta, target)
    for table in tables:
        step = restoration(table, model._meta, key)
        if row := table.call(step.operation, step.args):
            return model._load(table, key, row)
    return None
