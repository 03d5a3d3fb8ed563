"""Records that were archived rather than deleted, and the cap that archives them."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from ebbtide import _checks, _core
from ebbtide.constants import Defaults, is_changed
from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.fields.write_filter import fingerprint_of
from ebbtide.models._options import Options
from ebbtide.models._selection import Condition
from ebbtide.models.base import Model
from ebbtide.models.db_key import key_text
from ebbtide.store._parts import in_parts
from ebbtide.store._table import Step, Table

M = TypeVar("M", bound=Model)

_PAGE = 1000

# As lua/read/tombstones.lua gives it.
Stone = dict[str, Any]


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


def retention(has_chosen_cap: bool, least: int = 0) -> int | None:
    """How many tombstones stay. None is deleted unless the user has chosen a cap or this limit."""
    if not (has_chosen_cap or is_changed("LIFECYCLE_TOMBSTONE_RETENTION_LIMIT")):
        return None
    return _checks.whole(Defaults.LIFECYCLE_TOMBSTONE_RETENTION_LIMIT, "the retention limit", least)


def eviction(
    table: Table, meta: Options, cap: int, spare: str, is_chosen: bool, **rules: object
) -> Step:
    """The step that holds a table to its cap. lua/write/evict.lua lists the other rules."""
    args = {"cap": cap, "spare": spare, "keep": retention(is_chosen)}
    return Step(table, "write.evict", {**meta.decay_fields[0]._ranking(meta), **args, **rules})


def finish_eviction(step: Step, result: dict[str, Any]) -> int:
    """Goes on if the cap has been lowered by more than one script evicts. Returns the total."""
    evicted: int = result["evicted"]
    while result["more"]:
        with in_parts(begun=True):
            result = step.table.call(step.operation, {**step.args, "spare": result["spare"]})
        evicted += result["evicted"]
    return evicted


def read_tombstones(
    model: type[Model],
    tables: Iterable[Table],
    limit: int | None = None,
    *,
    key: str | None = None,
    condition: Condition | None = None,
    tier_of: Callable[[Model], str] | None = None,
) -> list[Tombstone]:
    """Those whose record meets the condition, newest first."""
    most = None if limit is None else _checks.whole(limit, "limit", minimum=0)
    found = [(table, stone) for table in tables for stone in stones_in(table, condition, most, key)]
    found.sort(key=lambda item: -item[1]["at"])
    return [tombstone_of(model, table, stone, tier_of) for table, stone in found[:most]]


def stones_in(
    table: Table, condition: Condition | None, limit: int | None = None, key: str | None = None
) -> list[Stone]:
    """A table's tombstones as the server holds them, newest first."""
    stones: list[Stone] = []
    most, before, now = math.inf if limit is None or condition else limit, None, 0.0
    while (room := min(_PAGE, most - len(stones))) > 0:
        args = {"key": key, "limit": room, "before": before}
        now, (page, before) = table.timed_call("read.tombstones", args)
        stones += page
        if not before:
            break
    if condition is None:
        return stones
    # Conditions are tested in Rust, which takes rows by way of a mirror.
    rows = _core.Mirror()
    rows.apply(_core.pack([part for one in stones for part in (b"r", one["key"], one["row"])]))
    kept = {found[0] for found in rows.select({"scope": {"filter": condition}}, now)}
    return [stone for stone in stones if stone["key"].decode() in kept][:limit]


def tombstone_of(
    model: type[Model], table: Table, stone: Stone, tier_of: Callable[[Model], str] | None
) -> Tombstone:
    key = stone["key"].decode()
    record = model._load(table, key, stone["row"])
    trust = model._meta.first(ConfidenceField)
    data = trust._data(_core.unpack(stone["row"])) if trust else {}
    return Tombstone(
        redis_key=key,
        fingerprint=fingerprint_of(record) or key,
        tier=tier_of(record) if tier_of else None,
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
