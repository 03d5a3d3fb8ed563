"""What a model class declares, checked and arranged once: `Model._meta`."""

from collections.abc import Mapping
from typing import Any, TypeVar

from ebbtide import _checks
from ebbtide.constants import Defaults
from ebbtide.exceptions import InvalidType, InvalidValue, ModelException, UnknownField, quoted
from ebbtide.models.field import Field, field_names
from ebbtide.store.engines import ranking_scope
from ebbtide.store.keys import Partition, join_key, key_part, unescape
from ebbtide.store.mirror import Condition
from ebbtide.store.store import default_store, table_of, tables_of
from ebbtide.store.table import Schema, Table

F = TypeVar("F", bound=Field)

_META_OPTIONS = ("ttl", "partition_by", "order_by", "abstract")
_QUERY_WORDS = ("limit", "order_by", "values")


class ModelMeta:
    """A model's fields, key, partitioning and expiry."""

    def __init__(self, model: type, fields: dict[str, Field]) -> None:
        self.name = model.__name__
        self.fields = fields
        self._by_kind: dict[type, list[Any]] = {}
        self.stored_fields = {name: field for name, field in fields.items() if field._has_value}
        self.shown_names = [name for name in self.stored_fields if name != "_auto_key"]
        self.key_names = sorted(name for name, field in fields.items() if field._is_key)
        declared = _declared_options(model)
        self.ttl = checked_ttl(declared.get("ttl"), "Meta.ttl")
        self.declares_ttl = "ttl" in declared
        self.order_by: str | None = declared.get("order_by")
        ordered = _checks.written(self.order_by, "Meta.order_by").removeprefix("-")
        if self.order_by and ordered not in self.stored_fields:
            raise ModelException(
                f"Meta.order_by is {quoted(self.order_by)}, no field of {self.name}"
            )
        for name, field in fields.items():
            if name in _QUERY_WORDS or "__" in name or not name.isidentifier():
                raise ModelException(f"{self.name} cannot have a field named {name}")
            field._check(self)

        self.decay_fields = self._marked("_rank_columns")
        self.searchable = self._marked("_search")
        # What a loaded instance holds before its row is read. Other defaults are made on use.
        self.blank = {
            name: field.default for name, field in self.stored_fields.items() if field._is_constant
        }
        self.save_followers = self._marked("_follow_save")
        self.gates: list[str] = [field.name for field in self._marked("_gates_rankings")]
        self.partition_by = self._partition_fields(declared.get("partition_by"))
        self._partition_places = [self.key_names.index(name) + 1 for name in self.partition_by]
        self.rank_columns = {decay.name: decay._rank_columns(self) for decay in self.decay_fields}
        self.base_names = {columns[1] for columns in self.rank_columns.values()}
        # The timestamp that breaks ties; without one, the creation time does.
        self.clock: str = self.decay_fields[0].name if self.decay_fields else ""
        stream = model._declare_stream(self) if hasattr(model, "_declare_stream") else None
        self.schema = Schema(self.name, tuple(self.rank_columns.values()), stream=stream)

    def _marked(self, attribute: str) -> list[Any]:
        return [field for field in self.fields.values() if hasattr(field, attribute)]

    def _partition_fields(self, declared: Any) -> tuple[str, ...]:
        if declared is None:
            names = self.decay_fields[0].partition_by if self.decay_fields else ()
            return tuple(name for name in names if name in self.key_names)
        names = field_names(declared, "Meta.partition_by")
        for name in names:
            if name not in self.key_names:
                raise ModelException(f"Meta.partition_by needs key fields, and {name} is not one")
        return names

    def fields_of(self, kind: type[F]) -> list[F]:
        """The fields of one class, in the order of declaration."""
        if (found := self._by_kind.get(kind)) is None:
            fields = self.fields.values()
            found = self._by_kind[kind] = [field for field in fields if isinstance(field, kind)]
        return found.copy()

    def first(self, kind: type[F]) -> F | None:
        """The first field of one class."""
        found = self._by_kind[kind] if kind in self._by_kind else self.fields_of(kind)
        return found[0] if found else None

    def field(self, name: str, kind: type[F]) -> F:
        """The field of that name, which must be of that class."""
        field = self.fields.get(name) if isinstance(name, str) else None
        if field is None:
            raise UnknownField(f"{self.name} has no field {quoted(name)}")
        if not isinstance(field, kind):
            raise InvalidType(f"{self.name}.{name} is not a {kind.__name__}")
        return field

    def part(self, name: str, value: object) -> str | None:
        """The text of a key field's value."""
        if value is not None:
            value = self.fields[name]._convert(value)
        return key_part(value, name)

    def locate(self, values: Mapping[str, object]) -> tuple[str, Partition]:
        """The key and the partition of a record with these values."""
        parts = [self.part(name, values.get(name)) for name in self.key_names]
        return join_key(self.name, parts), tuple([parts[at - 1] for at in self._partition_places])

    def locate_instance(self, instance: object) -> tuple[str, Partition]:
        """The same for an instance, whose row may be older than one of the key fields."""
        return self.locate({name: getattr(instance, name) for name in self.key_names})

    def partition_of(self, key: str) -> Partition | None:
        """The partition of a record key; None if it is not a key of this model."""
        parts = key.split(":")
        if parts[0] != self.name or len(parts) != len(self.key_names) + 1:
            return None
        return tuple([unescape(parts[at]) for at in self._partition_places])

    def named_partition(self, values: object) -> Partition:
        """The partition that a caller names: one value, or a tuple, for the partition fields."""
        given = values if isinstance(values, tuple) else (values,)
        if not self.partition_by:
            return tuple(key_part(value, "partition") for value in given)
        if len(given) != len(self.partition_by):
            raise InvalidValue(
                f"partition needs a value for each of {', '.join(self.partition_by)}"
            )
        return tuple(map(self.part, self.partition_by, given))

    def table(self, partition: Partition) -> Table:
        return table_of(default_store(), self.schema, partition)

    def tables(self) -> list[Table]:
        """Every table of the model, for a read that names no partition."""
        return tables_of(default_store(), self.schema) if self.partition_by else [self.table(())]

    def scope(
        self, condition: Condition | None = None, as_of: float | None = None
    ) -> dict[str, Any]:
        """What a ranking obeys: its condition, and the validity gate."""
        gates = self.gates if Defaults.VALIDITY_GATING_ENABLED else ()
        return ranking_scope(condition, gates, as_of, self.clock)


def checked_ttl(ttl: object, what: str) -> int | None:
    if ttl is None or (isinstance(ttl, int) and not isinstance(ttl, bool) and ttl > 0):
        return ttl
    raise ModelException(f"{what} must be a positive whole number of seconds, not {quoted(ttl)}")


def _declared_options(model: type) -> dict[str, Any]:
    """A model inherits each option that its own Meta does not set."""
    options: dict[str, Any] = {}
    for base in reversed(model.__mro__):
        meta = vars(base).get("Meta")
        for name in dir(meta) if meta else ():
            if name in _META_OPTIONS:
                options[name] = getattr(meta, name)
            elif not name.startswith("_"):
                known = ", ".join(_META_OPTIONS)
                raise ModelException(f"{base.__name__}.Meta has no option {name}; use {known}")
    return options
