"""Promotes the memories that have proved themselves, and archives those that have faded."""

import time
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from ebbtide import _checks
from ebbtide.constants import FromDefaults
from ebbtide.exceptions import InvalidType, InvalidValue, quoted
from ebbtide.fields.write_filter import burial_digest
from ebbtide.models.base import Model, checked_model
from ebbtide.models.saving import SavePlan, stored_cells
from ebbtide.models.selection import Selection
from ebbtide.recipes import _tombstones
from ebbtide.recipes._lifecycle_pass import (
    EPISODIC,
    SEMANTIC,
    Burial,
    Rules,
    Standing,
    Tick,
    assess,
    bury,
    check_model,
    model_rules,
)
from ebbtide.recipes._tombstones import Tombstone
from ebbtide.store import cells, tombstones
from ebbtide.store.cells import TIER, Cell
from ebbtide.store.pipeline import submit
from ebbtide.store.table import run_together, several_writes
from ebbtide.store.tombstones import Buried, buried_in

__all__ = ["LifecycleState", "MemoryLifecycle", "Tombstone"]

_PURGES_PER_SCRIPT = 256

_in_callback = ContextVar("in_lifecycle_callback", default=False)


@dataclass(frozen=True)
class LifecycleState:
    """Where a record stands, and what the next tick would do with it."""

    tier: str
    access_count: int
    last_accessed: float | None
    importance_score: float
    promotion_eligible: bool
    forget_eligible: bool


class MemoryLifecycle:
    """Call `tick` now and then. Episodic records become semantic, which are never forgotten.

    A forgotten record becomes a tombstone, which `restore` brings back. With `tier_field=None`
    the tier is kept beside the record's fields. Each threshold reads `Defaults.LIFECYCLE_<name>`
    until it is set on a subclass or an instance.
    """

    PROMOTION_ACCESS_COUNT: Any = FromDefaults("LIFECYCLE_PROMOTION_ACCESS_COUNT")
    PROMOTION_CONFIDENCE_THRESHOLD: Any = FromDefaults("LIFECYCLE_PROMOTION_CONFIDENCE_THRESHOLD")
    PROMOTION_MIN_AGE_SECONDS: Any = FromDefaults("LIFECYCLE_PROMOTION_MIN_AGE_SECONDS")
    FORGET_IDLE_SECONDS: Any = FromDefaults("LIFECYCLE_FORGET_IDLE_SECONDS")
    FORGET_IMPORTANCE_FLOOR: Any = FromDefaults("LIFECYCLE_FORGET_IMPORTANCE_FLOOR")
    FORGET_MIN_EVIDENCE: Any = FromDefaults("LIFECYCLE_FORGET_MIN_EVIDENCE")
    FORGET_CONFIDENCE_CEILING: Any = FromDefaults("LIFECYCLE_FORGET_CONFIDENCE_CEILING")
    TOMBSTONE_RETENTION_LIMIT: Any = FromDefaults("LIFECYCLE_TOMBSTONE_RETENTION_LIMIT")

    def __init__(
        self,
        model_class: type[Model],
        importance_field: str,
        tier_field: str | None = "tier",
        should_promote: Callable[[Any, "MemoryLifecycle"], str | None] | None = None,
        should_forget: Callable[[Any, "MemoryLifecycle"], bool] | None = None,
        partition_filters: Mapping[str, object] | None = None,
        *,
        importance_mode: str = "decayed",
    ) -> None:
        self.model_class = checked_model(model_class)
        check_model(model_class, importance_field, tier_field)
        if importance_mode not in ("decayed", "recency"):
            raise InvalidValue(
                f'importance_mode is "decayed" or "recency", not {quoted(importance_mode)}'
            )
        _checks.optional_function(should_promote, "should_promote")
        _checks.optional_function(should_forget, "should_forget")
        if not isinstance(partition_filters, Mapping | None):
            raise InvalidType("partition_filters must be a dict")
        self.importance_field, self.importance_mode = importance_field, importance_mode
        self.tier_field = tier_field
        self.partition_filters = dict(partition_filters or {})
        self._should_promote, self._should_forget = should_promote, should_forget
        self._selection()

    def tag_new(self, record: Model, tier: str = EPISODIC) -> None:
        """Sets the record's tier, and saves it."""
        cell = self._tier_cell(tier)
        if self.tier_field is not None:
            setattr(self._own(record), self.tier_field, tier)
            record.save(migrate_key=self.tier_field in record._meta.key_names)
            return
        plan = SavePlan(self._own(record))
        if record._admit(plan):
            plan.changed[TIER] = cell
            submit(plan.steps(), plan.finish, None)

    @several_writes()
    def tick(self) -> dict[str, Any]:
        """Promotes, then forgets. Returns the counts and `duration_ms`. It stages no reads.

        Each record is checked again in the script that moves it, so one that another client has
        just used stays.
        """
        started, promoted, forgotten = time.perf_counter(), 0, 0
        selection, rules = self._selection(), self._rules()
        for table in selection.tables():
            tick = Tick(self, table, rules, selection.condition)
            promoted += tick.promote()
            forgotten += tick.forget()
        return {
            "promoted": promoted,
            "forgotten": forgotten,
            "tombstoned": forgotten,
            "duration_ms": round((time.perf_counter() - started) * 1e3, 2),
        }

    def assess(self, record: Model) -> LifecycleState:
        """The stored record's standing, by the callbacks where there are any. It writes nothing."""
        found = self._standing(record)
        tier, accessed = str(cells.decode(found.tier)), found.accessed
        promote, forget = found.promote, found.forget
        # A callback may itself call this for the facts, and then gets the built-in verdicts.
        if not _in_callback.get():
            if self._should_promote is not None:
                promote = tier == EPISODIC and self._chosen_tier(record) is not None
            if self._should_forget is not None:
                forget = tier != SEMANTIC and bool(self._ask(self._should_forget, record))
        last = None if accessed is None else float(accessed)
        importance = float(found.importance)
        return LifecycleState(tier, found.accesses, last, importance, promote, forget)

    def confidence_forget_eligible(self, record: Model) -> bool:
        """Whether evidence against the record would alone let a tick forget it."""
        return bool(self._standing(record).refuted)

    def tombstone(self, record: Model, reason: str = "policy") -> Tombstone | None:
        """Archives a record whatever the rules say. None if it is not stored."""
        table, key = self._own(record)._locate()
        rules, why, keep = self._rules(), _checks.name(reason, "reason"), self._retention()
        burial = Burial(key=key, digest=burial_digest(record), row=None)
        (buried,) = bury(table, rules, why, keep, [burial], echo=True).run()
        if not isinstance(buried, Buried):
            return None
        return _tombstones.tombstone_of(self.model_class, table, buried, self._tier_of)

    def restore(self, redis_key: str | Tombstone) -> Any:
        """Brings a record back with its state, and a fresh decay clock. None if it has no stone."""
        stone = self.get_tombstone(redis_key)
        return stone and _tombstones.restore(self.model_class, stone)

    def get_tombstone(self, redis_key: str | Tombstone) -> Tombstone | None:
        """The tombstone of a record within `partition_filters`."""
        tables, key = _tombstones.tables_of_key(self.model_class._meta, redis_key)
        selection = self._selection()
        found = _tombstones.read_tombstones(
            self.model_class,
            [table for table in tables if selection.covers(table.partition)],
            key=key,
            condition=selection.condition,
            tier_of=self._tier_of,
        )
        return next(iter(found), None)

    def list_tombstones(self, limit: int | None = None) -> list[Tombstone]:
        """The tombstones within `partition_filters`, newest first. A cap's are among them."""
        selection = self._selection()
        return _tombstones.read_tombstones(
            self.model_class,
            selection.tables(),
            limit,
            condition=selection.condition,
            tier_of=self._tier_of,
        )

    def tombstone_count(self) -> int:
        """How many tombstones there are within `partition_filters`."""
        selection = self._selection()
        return sum(len(buried_in(t, selection.condition)) for t in selection.tables())

    def purge_tombstone(self, redis_key: str | Tombstone) -> bool:
        """Deletes a tombstone for good. Returns whether there was one."""
        if self.get_tombstone(redis_key) is None:
            return False
        (table,), key = _tombstones.tables_of_key(self.model_class._meta, redis_key)
        return tombstones.purge(table, key).run()

    @several_writes()
    def purge_all_tombstones(self) -> int:
        """Deletes the tombstones within `partition_filters` for good. Returns how many."""
        selection, purged = self._selection(), 0
        for table in selection.tables():
            steps = [
                tombstones.purge(table, one.key) for one in buried_in(table, selection.condition)
            ]
            for start in range(0, len(steps), _PURGES_PER_SCRIPT):
                purged += sum(run_together(steps[start : start + _PURGES_PER_SCRIPT]))
        return purged

    def forget_hard(self, record: Model) -> bool:
        """Deletes a record, and any tombstone of it. Returns whether the record was stored."""
        return bool(self._own(record).delete())

    def _own(self, record: object) -> Model:
        if not isinstance(record, Model) or record._meta.name != self.model_class._meta.name:
            name = self.model_class._meta.name
            raise InvalidType(f"expected a {name} record, not {type(record).__name__}")
        return record

    def _ask(self, callback: Callable[[Any, "MemoryLifecycle"], Any] | None, record: Model) -> Any:
        token = _in_callback.set(True)
        try:
            return callback and callback(record, self)
        finally:
            _in_callback.reset(token)

    def _chosen_tier(self, record: Model) -> Any:
        tier = self._ask(self._should_promote, record)
        return tier if tier and tier != EPISODIC else None

    def _selection(self) -> Selection:
        return Selection(self.model_class._meta, self.partition_filters.items())

    def _standing(self, record: Model) -> Standing:
        return assess(*self._own(record)._locate(), self._rules()).run()

    def _tier_of(self, record: Model) -> str:
        if self.tier_field is not None:
            return str(getattr(record, self.tier_field) or EPISODIC)
        cell = (stored_cells(record) or {}).get(TIER)
        return str(cells.decode(cell)) if cell else EPISODIC

    def _tier_cell(self, tier: object) -> Cell:
        return cells.encode(_checks.name(tier, "a tier"), "a tier")

    def _retention(self) -> int:
        return _checks.whole(self.TOMBSTONE_RETENTION_LIMIT, "TOMBSTONE_RETENTION_LIMIT", 0)

    def _rules(self) -> Rules:
        """The thresholds as they are now, in the shape of lua/lib/fields/lifecycle.lua."""
        meta = self.model_class._meta
        return model_rules(meta, self.importance_field, self.importance_mode, self.tier_field) | {
            "promote": {
                "accesses": self._threshold("PROMOTION_ACCESS_COUNT"),
                "confidence": self._threshold("PROMOTION_CONFIDENCE_THRESHOLD"),
                "age": self._threshold("PROMOTION_MIN_AGE_SECONDS"),
            },
            "forget": {
                "idle": self._threshold("FORGET_IDLE_SECONDS"),
                "floor": self._threshold("FORGET_IMPORTANCE_FLOOR"),
                "evidence": self._threshold("FORGET_MIN_EVIDENCE"),
                "ceiling": self._threshold("FORGET_CONFIDENCE_CEILING"),
            },
        }

    def _threshold(self, name: str) -> float:
        return _checks.finite(getattr(self, name), name)
