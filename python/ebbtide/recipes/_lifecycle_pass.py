"""One pass of a lifecycle over one table: the mirror proposes, and the server decides."""

import logging
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, NotRequired, TypedDict, TypeVar

from ebbtide import _checks
from ebbtide.constants import Defaults
from ebbtide.exceptions import ModelException, quoted
from ebbtide.fields.append_only import AppendOnlyMixin
from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.fields.decaying_sorted_field import DecayingSortedField
from ebbtide.fields.existence_filter import ExistenceFilter
from ebbtide.fields.write_filter import burial_digest
from ebbtide.models.base import Model
from ebbtide.models.field import Field, one_field_name
from ebbtide.models.meta import ModelMeta
from ebbtide.models.plain_fields import SortedField
from ebbtide.store import cells, operations
from ebbtide.store.cells import ACCESSED, ACCESSES, AGAINST, CREATED, FOR, TIER, Cell, Found
from ebbtide.store.keys import join_key, split_key
from ebbtide.store.mirror import Condition, Mirror
from ebbtide.store.table import Step, Table
from ebbtide.store.tombstones import Buried

if TYPE_CHECKING:
    from ebbtide.recipes.memory_lifecycle import MemoryLifecycle

Rules = dict[str, Any]

EPISODIC, SEMANTIC = "episodic", "semantic"

_NO_CONFIDENCE = {"field": "", "initial": 0.5}


def check_model(model: type[Model], importance_field: str, tier_field: str | None) -> None:
    meta = model._meta
    if issubclass(model, AppendOnlyMixin):
        raise ModelException(f"{meta.name} is append-only, so its records cannot be moved")
    one_field_name(importance_field, "importance_field")
    one_field_name("" if tier_field is None else tier_field, "tier_field")
    if importance_field not in meta.fields:
        raise ModelException(f"{meta.name} has no field {quoted(importance_field)}")
    if not isinstance(meta.fields[importance_field], SortedField):
        raise ModelException(f"importance_field needs a sorted field, unlike {importance_field}")
    if tier_field is None:
        return
    if tier_field not in meta.stored_fields:
        raise ModelException(
            f"{meta.name} has no field {quoted(tier_field)}: add one, or pass tier_field=None"
        )
    if meta.fields[tier_field].type is not str:
        raise ModelException(f"tier_field needs a field of text, unlike {tier_field}")
    if tier_field in meta.partition_by:
        raise ModelException(
            f"a record cannot change partition, so leave {tier_field} out of Meta.partition_by"
        )


def model_rules(meta: ModelMeta, importance_field: str, mode: str, tier_field: str | None) -> Rules:
    """All the rules but the thresholds."""
    field = meta.fields[importance_field]
    default = meta.fields[tier_field]._default() if tier_field else None
    trust = meta.first(ConfidenceField)
    return {
        "tier": {"cell": tier_field or TIER, "default": cells.encode(default, "a tier")},
        "created": [name for name in ("created_at", "created") if name in meta.stored_fields],
        "importance": _importance(meta, field, mode),
        "trust": _confidence(trust) or _NO_CONFIDENCE,
        "belief": _confidence(_modulator(meta, field)),
    }


def _importance(meta: ModelMeta, field: Field, mode: str) -> Rules:
    if mode == "recency" or not isinstance(field, DecayingSortedField):
        return {"cell": field.name, "recency": mode == "recency"}
    # Cycles are left out: a weekly memory is not forgotten for being at its trough.
    return {"decay": {**field._ranking(meta), "cycles": []}}


def _modulator(meta: ModelMeta, field: Field) -> Field | None:
    """The confidence field that bends the field's decay, while modulation is on."""
    if field.name not in meta.rank_columns or not Defaults.DECAY_CONFIDENCE_MODULATION_ENABLED:
        return None
    return meta.fields.get(meta.rank_columns[field.name][2])


def _confidence(field: Field | None) -> Rules | None:
    return None if field is None else {"field": field.name, "initial": field.default}


# Finds in a mirror the records that a lifecycle's rules may apply to.
# The server has the last word on each record (lua/lib/fields/lifecycle.lua). So a
# list here may hold too many records, but never too few.

_RECENCY_SECONDS = 172_800
_ALL = 1 << 53


def in_tier(mirror: Mirror, rules: Rules, scope: list[Condition], episodic: bool) -> list[Found]:
    """The records that may be episodic, or else all that are not semantic."""
    return _select(mirror, [*scope, _episodic(rules) if episodic else _not_semantic(rules)])


def to_promote(mirror: Mirror, rules: Rules, scope: list[Condition]) -> list[Found]:
    rule, trust = rules["promote"], rules["trust"]
    tests = [
        _unless_absent({"gte": (ACCESSES, rule["accesses"])}, rule["accesses"] <= 0),
        _unless_absent(
            {"gte": (trust["field"], rule["confidence"])}, trust["initial"] >= rule["confidence"]
        ),
        _episodic(rules),
        _happened_by([*rules["created"], CREATED], mirror.now - rule["age"]),
    ]
    return _select(mirror, tests + scope)


def to_forget(mirror: Mirror, rules: Rules, scope: list[Condition]) -> list[Found]:
    """The refuted, then the faded from the faintest up, so the best tombstones are the newest."""
    rule, belief = rules["forget"], rules["belief"]
    used = [ACCESSED, *rules["created"], CREATED]
    idle = [_happened_by(used, mirror.now - rule["idle"]), _not_semantic(rules), *scope]
    found = []
    if belief is not None:
        doubted = _unless_absent(
            {"lt": (belief["field"], rule["ceiling"])}, belief["initial"] < rule["ceiling"]
        )
        found = _select(mirror, [doubted, *_witnessed(belief["field"], rule["evidence"]), *idle])
    found += _faded(mirror, rules["importance"], rule["floor"], idle)
    return list({record.key: record for record in found}.values())


def _faded(mirror: Mirror, rule: Rules, floor: float, tests: list[Condition]) -> list[Found]:
    if rule.get("recency"):
        if floor <= 0:
            return []
        floor = mirror.now - (1 - floor) * _RECENCY_SECONDS if floor <= 1 else math.inf
    index = {"decay": rule["decay"]} if "decay" in rule else {"cell": (rule["cell"], 0.0)}
    # At a weight of -1 the lowest score leads, and the floor bounds the scan.
    query = {"scope": {"filter": {"all": tests}}, "indexes": [(-1.0, index)], "limit": _ALL}
    return mirror.find("rank", {**query, "min_score": -floor})


def _witnessed(field: str, evidence: float) -> list[Condition]:
    """Two counts cannot add up to the evidence unless one is half of it."""
    halves = [{"gte": (field + side, evidence / 2)} for side in (AGAINST, FOR)]
    return [{"any": halves}] if evidence > 0 else []


def _unless_absent(test: Condition, absent_passes: bool) -> Condition:
    ((cell, _),) = test.values()
    return {"any": [test, {"null": cell}]} if absent_passes else test


def _happened_by(names: list[str], time: float) -> Condition:
    """Tests the first of the cells that holds a time."""
    first, *others = names
    if not others:
        return {"lte": (first, time)}
    is_no_time = {"not": {"lte": (first, math.inf)}}
    return {"any": [{"lte": (first, time)}, {"all": [is_no_time, _happened_by(others, time)]}]}


def _episodic(rules: Rules) -> Condition:
    return {"in": (rules["tier"]["cell"], [cells.encode(t, "tier") for t in (EPISODIC, "", None)])}


def _not_semantic(rules: Rules) -> Condition:
    return {"not": {"in": (rules["tier"]["cell"], [cells.encode(SEMANTIC, "tier")])}}


def _select(mirror: Mirror, tests: list[Condition]) -> list[Found]:
    return mirror.select({"scope": {"filter": {"all": tests}}})


_log = logging.getLogger(__name__)

T = TypeVar("T")
R = TypeVar("R")
# So that no script holds the server for long.
_RECORDS_PER_SCRIPT = 128


class Standing(NamedTuple):
    """Where a record stands, and what the rules would do with it."""

    tier: bytes
    accesses: int
    importance: float
    promote: bool
    forget: bool
    refuted: bool
    accessed: float | None = None


def assess(table: Table, key: str, rules: Rules) -> Step[Standing]:
    return Step(table, "read.assess", {"key": key, "rules": rules}, lambda got: Standing(**got))


class Move(TypedDict):
    """`to` is the record's new key, if its tier is part of that."""

    key: str
    tier: Cell
    to: NotRequired[str]


def promote(
    table: Table, rules: Rules, moves: list[Move], *, recheck: bool
) -> Step[list[str | None]]:
    """Its result has "moved", "taken" or None for each."""
    args = {"moves": moves, "rules": rules, "recheck": recheck}
    return Step(table, "write.promote", args, lambda got: list(map(operations.text_or_none, got)))


class Burial(TypedDict):
    """`digest` counts the record's burials. With a `row`, the record must still be that."""

    key: str
    digest: bytes | None
    row: bytes | None


def bury(
    table: Table,
    rules: Rules,
    reason: str,
    keep: int,
    records: list[Burial],
    *,
    recheck: bool = False,
    echo: bool = False,
) -> Step[list[Buried | bool]]:
    """Its result says whether each went, or with `echo` has its tombstone. It may end early."""

    def read(results: list[Any]) -> list[Buried | bool]:
        return [Buried.read(one) if echo and one else one for one in results]

    digests = _checks.whole(Defaults.TOMBSTONE_PRIOR_LIMIT, "TOMBSTONE_PRIOR_LIMIT", 0)
    args = {"records": records, "rules": rules, "recheck": recheck, "reason": reason}
    return Step(
        table, "write.bury", args | {"keep": keep, "keep_burials": digests, "echo": echo}, read
    )


def _in_chunks(step: Callable[[list[T]], Step[list[R]]], items: list[T]) -> Iterator[tuple[T, R]]:
    """Each item with its result."""
    done = 0
    while chunk := items[done : done + _RECORDS_PER_SCRIPT]:
        results = step(chunk).run()
        done += len(results)
        yield from zip(chunk, results, strict=False)


class Tick:
    """Promotes, then forgets."""

    def __init__(
        self, lifecycle: "MemoryLifecycle", table: Table, rules: Rules, condition: Condition | None
    ) -> None:
        self._lifecycle, self._table, self._rules = lifecycle, table, rules
        self._model = lifecycle.model_class
        self._scope = [condition] if condition else []
        # Records that were just promoted, or whose callback failed.
        self._spared: set[str] = set()

    def promote(self) -> int:
        """Returns how many records changed tier."""
        callback = self._lifecycle._should_promote
        with self._table.mirror() as mirror:
            if callback is None:
                found = to_promote(mirror, self._rules, self._scope)
            else:
                found = in_tier(mirror, self._rules, self._scope, episodic=True)
        if callback is None:
            moves = [self._move(one.key, SEMANTIC) for one in found]
        else:
            moves = list(filter(None, (self._ask(self._chosen_move, one) for one in found)))
        promoting, count = partial(promote, self._table, self._rules, recheck=callback is None), 0
        for move, result in _in_chunks(promoting, moves):
            if result == "taken":
                _log.warning("%s is not promoted: %s is another record", move["key"], move["to"])
            if result:
                self._spared.add(move.get("to", move["key"]) if result == "moved" else move["key"])
            count += result == "moved"
        return count

    def forget(self) -> int:
        """Returns how many records became tombstones."""
        callback = self._lifecycle._should_forget
        with self._table.mirror() as mirror:
            if callback is None:
                found = to_forget(mirror, self._rules, self._scope)
            else:
                found = in_tier(mirror, self._rules, self._scope, episodic=False)
        found = [one for one in found if one.key not in self._spared]
        if callback is not None:
            found = [one for one in found if self._ask(self._is_unwanted, one)]
        is_counted = bool(self._model._meta.fields_of(ExistenceFilter))
        records: list[Burial] = [
            {
                "key": one.key,
                "digest": burial_digest(self._load(one)) if is_counted else None,
                # The server cannot ask a callback again, so the record must be as it was shown.
                "row": None if callback is None else one.row,
            }
            for one in found
        ]
        keep = self._lifecycle._retention()
        burying = partial(
            bury, self._table, self._rules, "lifecycle", keep, recheck=callback is None
        )
        return sum(bool(went) for _, went in _in_chunks(burying, records))

    def _move(self, key: str, tier: str) -> Move:
        meta, name = self._model._meta, self._rules["tier"]["cell"]
        move: Move = {"key": key, "tier": self._lifecycle._tier_cell(tier)}
        if name in meta.key_names:
            parts = split_key(key)[1:]
            parts[meta.key_names.index(name)] = meta.part(name, tier)
            move["to"] = join_key(meta.name, parts)
        return move

    def _chosen_move(self, record: Model) -> Move | None:
        lifecycle, key = self._lifecycle, record.pk
        tier = lifecycle._tier_of(record) == EPISODIC and lifecycle._chosen_tier(record)
        return self._move(key, tier) if tier else None

    def _is_unwanted(self, record: Model) -> bool:
        lifecycle = self._lifecycle
        is_safe = lifecycle._tier_of(record) == SEMANTIC
        return not is_safe and bool(lifecycle._ask(lifecycle._should_forget, record))

    def _ask(self, question: Callable[[Model], Any], found: Found) -> Any:
        record = self._load(found)
        try:
            return question(record)
        except Exception:  # noqa: BLE001 - the user's callback may fail in any way
            _log.warning("a callback failed on %s, so it is skipped", found.key, exc_info=True)
            self._spared.add(found.key)
            return None

    def _load(self, found: Found) -> Model:
        return self._model._load(self._table, found.key, found.row)
