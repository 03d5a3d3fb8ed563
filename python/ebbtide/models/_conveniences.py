"""Short forms of common reads and writes, built on `save`, `delete` and `query`."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

from ebbtide import _checks
from ebbtide._interruptions import in_thread
from ebbtide.exceptions import AppendOnlyViolation, InvalidType, InvalidValue, ModelException
from ebbtide.models._options import Options
from ebbtide.models._saving import SavePlan
from ebbtide.models.query import Query, QueryAttribute
from ebbtide.store._parts import in_parts
from ebbtide.store._pipeline import Pipeline

if TYPE_CHECKING:
    from ebbtide.models.base import Model


def _threaded(name: str) -> Any:
    async def call(cls: type, /, *args: Any, **kwargs: Any) -> Any:
        return await in_thread(getattr(cls, name), *args, **kwargs)

    call.__name__, call.__doc__ = f"async_{name}", f"`{name}`, in a worker thread."
    return classmethod(call)


class Conveniences:
    """A base of `Model`. A model may give any of these names to a field."""

    # Another name for `query`.
    objects = QueryAttribute()

    _meta: ClassVar[Options]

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
    @in_parts()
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
