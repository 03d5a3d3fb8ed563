"""Short forms of common reads and writes, built on `save`, `delete` and `query`."""

from collections.abc import Callable, Container, Iterable, Mapping
from typing import Any, ClassVar, Self

from ebbtide import _checks
from ebbtide._interruptions import in_thread
from ebbtide.exceptions import (
    AppendOnlyViolation,
    InvalidType,
    InvalidValue,
    ModelException,
    quoted,
)
from ebbtide.models import reading
from ebbtide.models.db_key import DB_key
from ebbtide.models.field import Field
from ebbtide.models.meta import ModelMeta
from ebbtide.models.plain_fields import AutoKeyField
from ebbtide.models.query import Query, QueryAttribute
from ebbtide.models.saving import SavePlan, note_stored
from ebbtide.store import operations
from ebbtide.store.cells import Cell, Cells, unscored
from ebbtide.store.keys import split_key
from ebbtide.store.pipeline import AnyPipeline, Finish, Pipeline, submit
from ebbtide.store.table import Step, Table, error_for, several_writes

__all__ = ["Model"]


def _threaded(name: str) -> Any:
    async def call(cls: type, /, *args: Any, **kwargs: Any) -> Any:
        return await in_thread(getattr(cls, name), *args, **kwargs)

    call.__name__, call.__doc__ = f"async_{name}", f"`{name}`, in a worker thread."
    return classmethod(call)


class Conveniences:
    """A base of `Model`. A model may give any of these names to a field."""

    # Another name for `query`.
    objects = QueryAttribute()

    _meta: ClassVar[ModelMeta]

    @classmethod
    def _reads(cls: Any, tracks: bool = True) -> Query[Any]:
        query: Query[Any] = Query(cls)
        query._tracks = tracks
        return query

    @classmethod
    def load(cls, db_key: object = None, **fields: Any) -> Self | None:
        """`query.get`."""
        return cls._reads().get(db_key, **fields)

    @classmethod
    def exists(cls, db_key: object = None, redis_key: str | None = None, **fields: Any) -> bool:
        """Whether a record has that key, or those values. It stages no read."""
        if fields and db_key is None and redis_key is None:
            return cls._reads().count(**fields) > 0
        return cls._reads(tracks=False).get(db_key, redis_key, **fields) is not None

    def is_valid(self: Any) -> bool:
        """Whether `save` would accept the values. It does not ask whether a mixin would decline."""
        try:
            return SavePlan(self, migrate_key=True).check() is None
        except (InvalidValue, ModelException):
            return False

    @classmethod
    def get_or_create(
        cls, defaults: Mapping[str, Any] | None = None, **lookup: Any
    ) -> tuple[Self, bool]:
        """The record that matches, else a new one with `defaults` too; and whether it was created.

        If `lookup` gives the whole key, one of several racing callers creates it.
        """
        if (found := cls._reads().get(**lookup)) is not None:
            return found, False
        new: Any = cls(**{**lookup, **(defaults or {})})
        new._only_if_new = True
        try:
            new.save()
        except AppendOnlyViolation:
            if (found := cls._reads().get(**lookup)) is None:
                raise ModelException(f"{new.pk} is stored already, with other values") from None
            return found, False
        del new._only_if_new
        return new, new.was_saved

    @classmethod
    def update_or_create(
        cls, defaults: Mapping[str, Any] | None = None, **lookup: Any
    ) -> tuple[Self, bool]:
        """`get_or_create`, but a record that was there is saved with `defaults`."""
        record: Any
        record, created = cls.get_or_create(defaults, **lookup)
        if not created and record.was_saved:
            _edited(record, defaults or {}).save()
        return record, created

    @classmethod
    def bulk_create(cls, instances: Iterable[Self], batch_size: int = 1000) -> list[Self]:
        """Saves the instances and returns them. `was_saved` shows which were declined."""
        records = _checks.listed(instances, "instances")
        cls._in_batches(records, batch_size, lambda record, batch: record.save(pipeline=batch))
        return records

    @classmethod
    def bulk_update(
        cls, queryset_or_instances: Iterable[Self], batch_size: int = 1000, **updates: Any
    ) -> int:
        """Saves each record with these values. Returns how many were saved."""
        return cls._in_batches(
            _checks.listed(queryset_or_instances, "the records") if updates else [],
            batch_size,
            lambda record, batch: _edited(record, updates).save(pipeline=batch),
        )

    @classmethod
    def bulk_delete(cls, queryset_or_instances: Iterable[Self], batch_size: int = 1000) -> int:
        """Deletes the records. Returns how many existed."""
        records = _checks.listed(queryset_or_instances, "the records")
        return cls._in_batches(records, batch_size, lambda old, batch: old.delete(pipeline=batch))

    @classmethod
    def delete_all(cls, batch_size: int = 1000) -> int:
        """Deletes the model's records in every partition. Returns how many there were."""
        return cls.bulk_delete(cls._reads().all(), batch_size)

    @classmethod
    @several_writes()
    def _in_batches(
        cls, records: list[Any], batch_size: int, queue: Callable[[Any, Pipeline], object]
    ) -> int:
        """Checks every write before it sends the first. Returns how many applied."""
        size = _checks.whole(batch_size, "batch_size", minimum=1)
        batches = [Pipeline() for _ in range(0, len(records), size)]
        for at, record in enumerate(records):
            if not isinstance(record, cls):
                raise InvalidType(f"expected a {cls.__name__}, not {type(record).__name__}")
            queue(record, batches[at // size])
        return sum(result is True for batch in batches for result in batch.execute())

    async_load = _threaded("load")
    async_get_or_create = _threaded("get_or_create")
    async_update_or_create = _threaded("update_or_create")
    async_bulk_create = _threaded("bulk_create")
    async_bulk_update = _threaded("bulk_update")
    async_bulk_delete = _threaded("bulk_delete")
    async_delete_all = _threaded("delete_all")


def _edited(record: "Model", values: Mapping[str, Any]) -> "Model":
    if unknown := values.keys() - record._meta.stored_fields.keys():
        raise ModelException(f"{record._meta.name} has no field {', '.join(sorted(unknown))}")
    for name, value in values.items():
        setattr(record, name, value)
    return record


# Mixins define these, and may come before or after `Model` among the bases.
# A screen returns whether to decline a save. A planner adds to one.
_SCREENS = ("_screen_secrets", "_screen_score")
_PLANNERS = ("_plan_append_only", "_plan_priority", "_plan_event", "_plan_cap")


class Model(Conveniences):
    """A record. Declare fields as class attributes, and options in an inner `Meta` class."""

    query = QueryAttribute()
    # True once a save has applied, or the record was loaded. False after a declined save.
    was_saved = False

    _meta: ClassVar[ModelMeta]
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
        cls._meta = ModelMeta(cls, fields)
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
        return reading.load(cls, [(table, unscored(key, row))])[0]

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

    def _after_save(self, results: list[Any]) -> None:
        """Takes the results of the steps that planners put after the save."""

    def delete(self, pipeline: AnyPipeline | None = None) -> Any:
        """Deletes the record with all its state. Returns whether it existed, or the pipeline."""
        if hasattr(self, "_plan_append_only"):
            raise AppendOnlyViolation(f"{self.pk} is append-only: use hard_delete to erase it")
        return self._delete(pipeline)

    def _delete(self, pipeline: AnyPipeline | None) -> Any:
        return self._write(
            operations.delete(*self._locate()), lambda got: got[0] == "row", pipeline
        )

    def atomic_increment(
        self, field_name: str, delta: float, pipeline: AnyPipeline | None = None
    ) -> Any:
        """Adds to an int or float field on the server. Returns the new value, or the pipeline."""
        field = self._meta.field(field_name, Field)
        if field.type not in (int, float) or field._is_key or not field._is_plain_number:
            raise InvalidType(f"{field_name} is not a plain int or float field")
        if hasattr(self, "_plan_append_only"):
            raise AppendOnlyViolation(f"{self.pk} is append-only, so {field_name} cannot change")
        amount = _checks.finite(
            _checks.whole(delta, "delta") if field.type is int else delta, "delta"
        )
        step = _increment(*self._locate(), field, amount)
        return self._write(step, lambda got: note_stored(self, field_name, got[0]), pipeline)

    def touch(self, field_name: str, pipeline: AnyPipeline | None = None) -> Any:
        """Sets a decay field's timestamp to now. Returns that time, or the pipeline."""
        if self._meta.field(field_name, Field) not in self._meta.decay_fields:
            raise InvalidType(f"{self._meta.name}.{field_name} is not a DecayingSortedField")
        step = operations.save(*self._locate(), exists=True, stamp=[field_name], echo=[field_name])
        return self._write(
            step, lambda got: note_stored(self, field_name, got[0][field_name]), pipeline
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

    @classmethod
    def _clocks(cls) -> list[str]:
        """The cells whose times the record decays from."""
        return [field.name for field in cls._meta.decay_fields]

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

    def _write(self, step: Step[Any], finish: Finish, pipeline: AnyPipeline | None) -> Any:
        result = submit([step], finish, pipeline)
        return result if pipeline is None else pipeline

    def _current_cells(self, required: bool = False) -> Cells:
        """The record's cells as they are stored now. If it is not stored: none, or an error."""
        table, key = self._locate()
        if not (stored := operations.cells_of(table, key)) and required:
            raise error_for(b"missing_row", key.encode())
        return stored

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


def _increment(table: Table, key: str, field: Field, delta: float) -> Step[Cell]:
    args = {"key": key, "field": field.name, "delta": delta, "whole": field.type is int}
    return Step(table, "write.increment", {**args, "absent": field._absent})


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
