"""Fields of a fixed type, and the fields that keys and filters use."""

import uuid
from collections.abc import Iterable
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import TYPE_CHECKING, Any, ClassVar

from ebbtide import _checks
from ebbtide.constants import MAX_NAME_BYTES
from ebbtide.exceptions import ModelException, quoted
from ebbtide.models.field import Field, field_names
from ebbtide.store import cells, operations
from ebbtide.store.cells import Cell

if TYPE_CHECKING:
    from ebbtide.models.saving import SavePlan

_INDEXED_LOOKUPS = frozenset({"", "in", "isnull", "startswith", "endswith"})


class _FixedType(Field):
    _type: ClassVar[type]

    def __init__(self, **options: Any) -> None:
        if options.pop("type", self._type) is not self._type:
            raise ModelException(f"{type(self).__name__} always has the type {self._type.__name__}")
        super().__init__(self._type, **options)


class StringField(_FixedType):
    """Text."""

    _type = str


class IntField(_FixedType):
    """A whole number of any size."""

    _type = int


class FloatField(_FixedType):
    """A float. NaN is refused."""

    _type = float


class BooleanField(_FixedType):
    """True or False."""

    _type = bool


class BytesField(_FixedType):
    """Bytes."""

    _type = bytes


class DecimalField(_FixedType):
    """An exact decimal number."""

    _type = Decimal


class DateField(_FixedType):
    """A date."""

    _type = date


class TimeField(_FixedType):
    """A time of day."""

    _type = time


class ListField(_FixedType):
    """A list of storable values."""

    _type = list


class DictField(_FixedType):
    """A dict of storable values."""

    _type = dict


class SetField(_FixedType):
    """A set of storable values."""

    _type = set


class TupleField(_FixedType):
    """A tuple of storable values."""

    _type = tuple


class _AutoNow(Field):
    """A time that saves set: `auto_now` at each one, `auto_now_add` when it has no value."""

    auto_now = auto_now_add = False

    def _plan(self, plan: "SavePlan", value: Any) -> None:
        renews = self.auto_now and not plan.skip_auto_now and plan.writes(self.name)
        if not (renews or (value is None and (self.auto_now or self.auto_now_add))):
            super()._plan(plan, value)
        elif self.type is float:
            (plan.stamp if renews else plan.stamp_once).append(self.name)
            plan.echo.append(self.name)
        else:
            # The server cannot write these types, so they cost one more round trip.
            now = operations.get(plan.table, []).timed()[0]
            super()._plan(plan, now if self.type is int else datetime.fromtimestamp(now, UTC))


class DatetimeField(_AutoNow, _FixedType):
    """A date and time, with its zone's offset if it has one."""

    _type = datetime

    def __init__(self, auto_now: bool = False, auto_now_add: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.auto_now, self.auto_now_add = auto_now, auto_now_add


class IndexedField(Field):
    """A value that filters can look up, outside the key."""

    _lookups = _INDEXED_LOOKUPS


class KeyField(Field):
    """A part of the record's key. It may be None."""

    _lookups = _INDEXED_LOOKUPS | {"contains"}
    _is_key = True

    def __init__(self, type: type = str, **options: Any) -> None:
        if type in (list, dict, set, tuple, bytes):
            raise ModelException(f"a key field cannot have the type {type.__name__}")
        super().__init__(type, **options)


class AutoKeyField(KeyField):
    """A key of 32 random hex digits, set when the instance is made."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"null": False, "default": lambda: uuid.uuid4().hex, **options})


class SortedField(_AutoNow):
    """A number, date or time that filters can compare and rankings can weigh. Never None."""

    _lookups = frozenset({"", "gt", "gte", "lt", "lte", "between"})

    def __init__(
        self,
        type: type = float,
        partition_by: str | Iterable[str] = (),
        auto_now: bool = False,
        auto_now_add: bool = False,
        **options: Any,
    ) -> None:
        if type not in (float, int, Decimal, datetime, date, time):
            raise ModelException(
                f"a sorted field needs a number, date or time type, not {quoted(type)}"
            )
        if (auto_now or auto_now_add) and type in (Decimal, time):
            raise ModelException(f"auto_now cannot set a {type.__name__}")
        if options.pop("null", False):
            raise ModelException("a sorted field cannot be null")
        super().__init__(type, null=False, **options)
        self.partition_by = field_names(partition_by, "partition_by")
        self.auto_now, self.auto_now_add = auto_now, auto_now_add

    def _convert(self, value: Any) -> Any:
        if self.type is float and isinstance(value, date):
            return _checks.epoch(value, self.name)
        return super()._convert(value)

    def _clean(self, value: Any) -> Any:
        value = super()._clean(value)
        if not isinstance(value, date | time):
            _checks.finite(value, self.name)
        return value

    def _operand(self, value: Any) -> Cell:
        # Dates and times also compare with epoch seconds.
        return cells.encode(value, self.name) if type(value) is float else super()._operand(value)


class TagField(_FixedType):
    """A set of scalars, saved as sorted unique strings."""

    _type = list
    _lookups = frozenset({"contains", "any", "all"})

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"default": list, **options})

    def _plan(self, plan: "SavePlan", value: Any) -> None:
        super()._plan(plan, [] if value is None and self.null else value)

    def _clean(self, value: Any) -> list[str]:
        return sorted({self._tag(tag) for tag in super()._clean(value)})

    def _tag(self, tag: object) -> str:
        if not isinstance(tag, str | int | float):
            raise ModelException(f"a tag in {self.name} must be a scalar, not {type(tag).__name__}")
        return _checks.text(tag if isinstance(tag, str) else str(tag), "a tag", MAX_NAME_BYTES)

    def _encode(self, value: Any) -> Cell:
        return cells.encode_tags(value)
