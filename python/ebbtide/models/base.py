"""The base class of stored records."""

from collections.abc import Callable, Container, Iterable
from typing import Any, ClassVar, Self

from ebbtide import _checks, _core
from ebbtide._interruptions import in_thread
from ebbtide.exceptions import AppendOnlyViolation, InvalidType, ModelException, quoted
from ebbtide.models import _reading
from ebbtide.models._conveniences import Conveniences
from ebbtide.models._field import Field
from ebbtide.models._options import Options
from ebbtide.models._saving import SavePlan, note_stored
from ebbtide.models._shortcuts import AutoKeyField
from ebbtide.models.db_key import DB_key, split_key
from ebbtide.models.query import QueryAttribute
from ebbtide.store import _refusals
from ebbtide.store._pipeline import AnyPipeline, Finish, submit
from ebbtide.store._table import Args, Step, Table

__all__ = ["Model"]

# Mixins define these, and may come before or after `Model` among the bases.
# A screen returns whether to decline a save. A planner adds to one.
_SCREENS = ("_screen_secrets", "_screen_score")
_PLANNERS = ("_plan_append_only", "_plan_priority", "_plan_event", "_plan_cap")


class Model(Conveniences):
    """A record. Declare fields as class attributes, and options in an inner `Meta` class."""

    query = QueryAttribute()
    # True once a save has applied, or the record was loaded. False after a declined save.
    was_saved = False

    _meta: ClassVar[Options]
    _auto_key: ClassVar[Any]
    _screens: ClassVar[list[Callable[["Model", SavePlan], bool]]]
    _planners: ClassVar[list[Callable[["Model", SavePlan], None]]]
    _ttl: int | None = None
    _stored: bytes | dict[str, Any] | None = None
    _stored_key: str | None = None
    _table: Table | None = None
    # Makes the first save fail if the key is taken.
    _only_if_new = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        names = dict.fromkeys(name for base in reversed(cls.__mro__) for name in vars(base))
        # A subclass may replace an inherited field, or hide it.
        found = {name: getattr(cls, name, None) for name in names if _is_field(cls, name)}
        fields = {name: field for name, field in found.items() if isinstance(field, Field)}
        if any(field._is_key for name, field in fields.items() if name != "_auto_key"):
            fields.pop("_auto_key", None)
        else:
            fields["_auto_key"] = cls._auto_key = AutoKeyField()
            fields["_auto_key"].__set_name__(cls, "_auto_key")
        taken = [name for name in names if name in vars(Model) and _is_field(cls, name)]
        if taken:
            raise ModelException(f"{cls.__name__} cannot have a field named {taken[0]}")
        cls._meta = Options(cls, fields)
        if cls._meta.declares_ttl:
            cls._ttl = cls._meta.ttl
        cls._screens = [getattr(cls, name) for name in _SCREENS if hasattr(cls, name)]
        cls._planners = [getattr(cls, name) for name in _PLANNERS if hasattr(cls, name)]

    def __init__(self, **values: Any) -> None:
        fields, own = self._meta.stored_fields, vars(self)
        if "_ttl" in values:
            own["_ttl"] = values.pop("_ttl")
        if unknown := values.keys() - fields.keys():
            raise ModelException(f"{self._meta.name} has no field {', '.join(sorted(unknown))}")
        for name, field in fields.items():
            value = values.get(name)
            if value is not None:
                own[name] = field._clean(value)
            else:
                own[name] = None if name in values and field.null else field._default()

    @classmethod
    def _load(cls, table: Table, key: str, row: bytes) -> Self:
        return _reading.load(cls, [(table, (key, 0.0, 0.0, row))])[0]

    @property
    def pk(self) -> str:
        """The record's key."""
        return self._meta.locate_instance(self)[0]

    @property
    def db_key(self) -> DB_key:
        """The record's key, as a list of its parts."""
        return DB_key(split_key(self.pk))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self.pk == other.pk

    def __hash__(self) -> int:
        return hash(self.pk)

    def __str__(self) -> str:
        return self.pk

    def __repr__(self) -> str:
        return f"<{self._meta.name} {self.pk}>"

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle holds no connection, and shares no snapshot with the original."""
        state = {name: value for name, value in vars(self).items() if name != "_table"}
        if isinstance(self._stored, dict):
            state["_stored"] = dict(self._stored)
        return state

    def to_dict(
        self, include: Container[str] | None = None, exclude: Container[str] | None = None
    ) -> dict[str, Any]:
        """The value of each field, in the order of declaration."""
        if include is None and exclude is None:
            return {name: getattr(self, name) for name in self._meta.shown_names}
        if not all(isinstance(names, Container | None) for names in (include, exclude)):
            raise InvalidType("include and exclude must be lists of field names")
        return {
            name: getattr(self, name)
            for name in self._meta.shown_names
            if (include is None or name in include) and name not in (exclude or ())
        }

    @classmethod
    def create(cls, pipeline: AnyPipeline | None = None, **fields: Any) -> Any:
        """Makes and saves a record. It is returned even if declined: see `was_saved`.

        With a pipeline, the pipeline is returned.
        """
        instance = cls(**fields)
        instance.save(pipeline=pipeline)
        return instance if pipeline is None else pipeline

    def save(
        self,
        pipeline: AnyPipeline | None = None,
        ignore_errors: bool = False,
        skip_auto_now: bool = False,
        update_fields: Iterable[str] | None = None,
        migrate_key: bool = False,
        skip_write_filter: bool = False,
    ) -> Any:
        """Stores the record, atomically. A loaded one writes only the fields that changed.

        Returns True, or False if the save was declined or, under `ignore_errors`, invalid.
        With a pipeline, the pipeline is returned.
        """
        plan = SavePlan(
            self, pipeline, skip_auto_now, update_fields, migrate_key, skip_write_filter
        )
        saved = self._admit(plan, ignore_errors) and submit(plan.steps(), plan.finish, pipeline)
        return saved if pipeline is None else pipeline

    def _admit(self, plan: SavePlan, ignore_errors: bool = False) -> bool:
        """Checks and completes a plan. Returns whether the save goes ahead."""
        problem = plan.check()
        if any(screen(self, plan) for screen in self._screens) or (problem and ignore_errors):
            self.was_saved = False
            return False
        if problem:
            raise problem
        for field in self._meta.save_followers:
            field._follow_save(plan)
        for planner in self._planners:
            planner(self, plan)
        return True

    def _after_save(self, steps: list[Step], results: list[Any]) -> None:
        """Takes the results of the steps that planners put after the save."""

    def delete(self, pipeline: AnyPipeline | None = None) -> Any:
        """Deletes the record with all its state. Returns whether it existed, or the pipeline."""
        if hasattr(self, "_plan_append_only"):
            raise AppendOnlyViolation(f"{self.pk} is append-only: use hard_delete to erase it")
        return self._delete(pipeline)

    def _delete(self, pipeline: AnyPipeline | None) -> Any:
        return self._write("remove.delete", {}, lambda results: results[0] == b"row", pipeline)

    def atomic_increment(
        self, field_name: str, delta: float, pipeline: AnyPipeline | None = None
    ) -> Any:
        """Adds to an int or float field on the server. Returns the new value, or the pipeline."""
        field = self._meta.field(field_name, Field)
        if field.type not in (int, float) or field._is_key or not field._is_plain_number:
            raise InvalidType(f"{field_name} is not a plain int or float field")
        if hasattr(self, "_plan_append_only"):
            raise AppendOnlyViolation(f"{self.pk} is append-only, so {field_name} cannot change")
        whole = field.type is int
        amount = _checks.finite(_checks.whole(delta, "delta") if whole else delta, "delta")
        args = {"field": field_name, "delta": amount, "whole": whole, "absent": field._absent}
        return self._write(
            "write.increment", args, lambda got: note_stored(self, field_name, got[0]), pipeline
        )

    def touch(self, field_name: str, pipeline: AnyPipeline | None = None) -> Any:
        """Sets a decay field's timestamp to now. Returns that time, or the pipeline."""
        if self._meta.field(field_name, Field) not in self._meta.decay_fields:
            raise InvalidType(f"{self._meta.name}.{field_name} is not a DecayingSortedField")
        args = {"exists": True, "stamp": [field_name], "echo": [field_name]}
        return self._write(
            "write.save",
            args,
            lambda got: note_stored(self, field_name, got[0][field_name]),
            pipeline,
        )

    def strengthen_cycle(
        self, field_name: str, factor: float = 1.2, pipeline: AnyPipeline | None = None
    ) -> Any:
        """Multiplies this record's amplitudes. Returns its cycles, or the pipeline."""
        return self._cyclic_field(field_name)._scale(self, factor, pipeline)

    def weaken_cycle(
        self, field_name: str, factor: float = 0.8, pipeline: AnyPipeline | None = None
    ) -> Any:
        """The same, with a factor below 1. An amplitude under 0.01 becomes 0 for good."""
        return self._cyclic_field(field_name)._scale(self, factor, pipeline)

    def resolve_pressure(self, field_name: str, pipeline: AnyPipeline | None = None) -> Any:
        """Starts the pressure again from nothing. Returns the time, or the pipeline."""
        return self._cyclic_field(field_name)._resolve(self, pipeline)

    def _cyclic_field(self, name: str) -> Any:
        field = self._meta.field(name, Field)
        if not hasattr(field, "cycles"):
            raise InvalidType(f"{self._meta.name}.{name} is not a CyclicDecayField")
        return field

    def _locate(self) -> tuple[Table, str]:
        """Where the record is stored, or would be."""
        meta, stored_key = self._meta, self._stored_key
        if self._table is not None and stored_key is not None:
            return self._table, stored_key
        key, partition = meta.locate_instance(self)
        if stored_key is not None:
            # A copy or a pickle, whose key fields may have been edited since.
            key, partition = stored_key, meta.partition_of(stored_key) or partition
        return meta.table(partition), key

    def _step(self, operation: str, args: Args) -> Step:
        table, key = self._locate()
        return Step(table, operation, {**args, "key": key})

    def _write(
        self, operation: str, args: Args, finish: Finish, pipeline: AnyPipeline | None
    ) -> Any:
        result = submit([self._step(operation, args)], finish, pipeline)
        return result if pipeline is None else pipeline

    def _current_cells(self, required: bool = False) -> dict[str, Any]:
        """The record's cells as they are stored now. If it is not stored: none, or an error."""
        table, key = self._locate()
        row = table.call("read.get", {"keys": [key]})[0]
        if required and not row:
            raise _refusals.error_for(b"missing_row", key.encode())
        return dict(_core.unpack(row)) if row else {}

    @classmethod
    async def async_create(cls, pipeline: AnyPipeline | None = None, **fields: Any) -> Any:
        """`create`, in a worker thread."""
        return await in_thread(cls.create, pipeline, **fields)

    async def async_save(self, *args: Any, **kwargs: Any) -> Any:
        """`save`, in a worker thread."""
        return await in_thread(self.save, *args, **kwargs)

    async def async_delete(self, pipeline: AnyPipeline | None = None) -> Any:
        """`delete`, in a worker thread."""
        return await in_thread(self.delete, pipeline)


def _is_field(model: type, name: str) -> bool:
    return any(isinstance(vars(base).get(name), Field) for base in model.__mro__)


def checked_instance(instance: object) -> Model:
    if not isinstance(instance, Model):
        raise InvalidType(f"expected a model instance, not {type(instance).__name__}")
    return instance


def checked_model(model: object) -> type[Model]:
    if not (isinstance(model, type) and issubclass(model, Model)) or model is Model:
        raise InvalidType(f"expected a model class, not {quoted(model)}")
    return model
