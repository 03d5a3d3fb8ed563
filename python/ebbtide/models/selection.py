"""Turns filter terms into the tables to read and the conditions for the engines."""

from collections.abc import Iterable
from decimal import Decimal
from itertools import product
from typing import Any

from ebbtide import _checks
from ebbtide.exceptions import InvalidValue, QueryException, quoted
from ebbtide.models.field import Field
from ebbtide.models.meta import ModelMeta
from ebbtide.models.q import Q
from ebbtide.store.keys import Partition
from ebbtide.store.mirror import Condition, all_of
from ebbtide.store.table import Table

# The kinds of condition whose lists can be joined end to end under each connector.
_LISTS = {"any": ("in", "any_tag"), "all": ("all_tags",)}


def _joined(connector: str, conditions: list[Condition]) -> Condition:
    """Makes the lists of a chain of terms one list, which the engine looks up and does not walk."""
    lists: dict[tuple[object, str, str], list[object]] = {}
    others, negated = [], []
    for condition in conditions:
        absent, inner = condition.get("defaulted", (None, condition))
        ((kind, body),) = inner.items()
        if kind in _LISTS[connector]:
            lists.setdefault((absent, kind, body[0]), []).extend(body[1])
        elif connector == "all" and "not" in condition:
            negated.append(body)
        else:
            others.append(condition)
    for (absent, kind, name), values in lists.items():
        merged: Condition = {kind: (name, values)}
        others.append(merged if absent is None else {"defaulted": (absent, merged)})
    if negated:
        others.append({"not": _joined("any", negated)})
    return others[0] if len(others) == 1 else {connector: others}


def _several(value: object, term: str) -> list[Any]:
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        raise QueryException(f"{term} needs a list, not {type(value).__name__}")
    return list(value)


def _validity(field: Field, lookup: str, value: object) -> Condition:
    term = f"{field.name}__{lookup}"
    if lookup == "current":
        if not isinstance(value, bool):
            raise InvalidValue(f"{term} needs True or False, not {quoted(value)}")
        valid = {"valid": (field.name, None)}
        return valid if value else {"not": valid}
    if isinstance(value, bool | str) or not (hasattr(value, "__float__") or hasattr(value, "year")):
        raise InvalidValue(f"{term} needs epoch seconds or a datetime, not {quoted(value)}")
    return {"valid": (field.name, _checks.epoch(value, term))}


def _bound(field: Field, lookup: str, value: object) -> Condition:
    if value is None or (value.is_nan() if isinstance(value, Decimal) else value != value):
        raise InvalidValue(f"{field.name}__{lookup} cannot compare with {value}")
    return {lookup: (field.name, field._operand(value))}


def _condition(field: Any, lookup: str, value: Any) -> Condition:
    name, term = field.name, f"{field.name}__{lookup}"
    if lookup in ("", "in"):
        values = _several(value, term) if lookup else [value]
        return {"in": (name, [field._operand(item) for item in values])}
    if lookup == "isnull":
        if not isinstance(value, bool):
            raise QueryException(f"{term} needs True or False, not {quoted(value)}")
        return {"null": name} if value else {"not": {"null": name}}
    if lookup in ("as_of", "current"):
        return _validity(field, lookup, value)
    if lookup == "between":
        if len(bounds := _several(value, term)) != 2:
            raise QueryException(f"{term} needs a low and a high bound")
        return {"all": [_bound(field, "gte", bounds[0]), _bound(field, "lte", bounds[1])]}
    if lookup in ("gt", "gte", "lt", "lte"):
        return _bound(field, lookup, value)
    if "any" in field._lookups:
        tags = [value] if lookup == "contains" else _several(value, term)
        # An empty list matches nothing, so that a missing scope never widens a query.
        kind = "all_tags" if lookup == "all" and tags else "any_tag"
        return {kind: (name, list(map(field._tag, tags)))}
    if field.type is not str or value is None:
        raise QueryException(f"{term} compares text with a field of text")
    return {lookup: (name, _checks.query(_checks.written(value, term)))}


class Selection:
    """The records that a filter names."""

    def __init__(self, meta: ModelMeta, parts: Iterable[Q | tuple[str, Any]]) -> None:
        self.meta = meta
        # The value of each field that every selected record has.
        self.equal: dict[str, Any] = {}
        self._conditions: list[Condition] = []
        # Each is a set that keeps its order.
        self._partition_values: dict[str, dict[str | None, None]] = {}
        self._compared: list[Field] = []
        for part in parts:
            if isinstance(part, Q) or not self._narrows_partitions(*part):
                self._conditions.append(self._compile(part))

    def _narrows_partitions(self, term: str, value: Any) -> bool:
        """Notes a term that holds for all results. True if choosing tables is all it takes."""
        if not isinstance(term, str):
            raise QueryException(f"{self.meta.name} cannot be filtered by {quoted(term)}")
        name, _, lookup = term.partition("__")
        if not lookup:
            self.equal.setdefault(name, value)
        if name not in self.meta.partition_by or lookup not in ("", "in"):
            return False
        can_equal = self.meta.fields[name]._can_equal
        if lookup:
            values = filter(can_equal, _several(value, term))
            parts = [self.meta.part(name, item) for item in values]
        else:
            parts = [self.meta.part(name, value)] if can_equal(value) else []
        if (allowed := self._partition_values.get(name)) is not None:
            parts = [part for part in parts if part in allowed]
        self._partition_values[name] = dict.fromkeys(parts)
        return True

    def _compile(self, part: Q | tuple[str, Any]) -> Condition:
        if isinstance(part, Q):
            inner = [self._compile(child) for child in part._flat_parts()]
            connector = part._connector
            return {"not": inner[0]} if connector == "not" else _joined(connector, inner)
        name, _, lookup = part[0].partition("__")
        field = self.meta.fields.get(name)
        if field is None or lookup not in field._lookups:
            raise QueryException(f"{self.meta.name} cannot be filtered by {part[0]}")
        self._compared.append(field)
        condition = _condition(field, lookup, part[1])
        return condition if field._absent is None else {"defaulted": (field._absent, condition)}

    def require_partition(self, field: Field) -> None:
        """Refuses a query on a partitioned field that does not say which partition."""
        if not all(map(self.equal.__contains__, field.partition_by)):
            missing = [name for name in field.partition_by if name not in self.equal]
            raise QueryException(
                f"{self.meta.name}.{field.name} is partitioned, so a query on it must filter "
                f"on {', '.join(missing)}"
            )

    @property
    def condition(self) -> Condition | None:
        """What is left to test in each of `tables`."""
        conditions = self._conditions
        return _joined("all", conditions) if len(conditions) > 1 else all_of(conditions)

    @property
    def key(self) -> str | None:
        """The only record that can match, if the filter gives every key field."""
        fields, equal = self.meta.fields, self.equal
        if all(n in equal and fields[n]._can_equal(equal[n]) for n in self.meta.key_names):
            return self.meta.locate(equal)[0]
        return None

    @property
    def is_only_key(self) -> bool:
        """Whether the filter gives a key and asks for nothing else."""
        unpartitioned = len(self.meta.key_names) - len(self.meta.partition_by)
        return len(self._conditions) == unpartitioned and self.key is not None

    def covers(self, partition: Partition) -> bool:
        """Whether the selection reaches into a partition."""
        names, values = self.meta.partition_by, self._partition_values
        return len(partition) == len(names) and all(
            partition[names.index(name)] in values[name] for name in values
        )

    def tables(self) -> list[Table]:
        # Not sooner, as a later `filter()` in a chain may name the partition.
        for field in self._compared:
            self.require_partition(field)
        names, values = self.meta.partition_by, self._partition_values
        if len(values) == len(names):
            return list(map(self.meta.table, product(*map(values.__getitem__, names))))
        return [table for table in self.meta.tables() if self.covers(table.partition)]
