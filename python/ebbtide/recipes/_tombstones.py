"""A model's archived records, as its users see them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from ebbtide import _checks
from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.fields.write_filter import fingerprint_of
from ebbtide.models.base import Model
from ebbtide.models.db_key import key_text
from ebbtide.models.meta import ModelMeta
from ebbtide.store import tombstones
from ebbtide.store.cells import unpack_row
from ebbtide.store.mirror import Condition
from ebbtide.store.table import Table
from ebbtide.store.tombstones import Buried, buried_in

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
    found = [
        (table, buried) for table in tables for buried in buried_in(table, condition, most, key)
    ]
    found.sort(key=lambda item: -item[1].at)
    return [tombstone_of(model, table, buried, tier_of) for table, buried in found[:most]]


def tombstone_of(
    model: type[Model], table: Table, buried: Buried, tier_of: Callable[[Model], str] | None
) -> Tombstone:
    key = buried.key
    record = model._load(table, key, buried.row)
    trust = model._meta.first(ConfidenceField)
    data = trust._data(unpack_row(buried.row)) if trust else {}
    return Tombstone(
        redis_key=key,
        fingerprint=fingerprint_of(record) or key,
        tier=tier_of(record) if tier_of else None,
        importance_at_death=float(buried.score or 0),
        confidence_at_death=data.get("confidence"),
        evidence_count=data.get("evidence_count", 0),
        dismissal_count=data.get("contradictions", 0),
        tombstoned_at=buried.at,
        reason=buried.reason,
    )


def tables_of_key(meta: ModelMeta, target: object) -> tuple[list[Table], str]:
    """The key that a Tombstone or a key names, with its table if it is a key of the model."""
    key = target.redis_key if isinstance(target, Tombstone) else key_text(target)
    partition = meta.partition_of(key)
    return [] if partition is None else [meta.table(partition)], key


def restore(model: type[M], target: object) -> M | None:
    """Brings a record back with its state, and starts its decay afresh."""
    tables, key = tables_of_key(model._meta, target)
    for table in tables:
        if row := tombstones.restore(table, key, model._clocks()).run():
            return model._load(table, key, row)
    return None
