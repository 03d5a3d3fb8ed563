"""The base of all fields: a type, a default, and how a value is checked and stored."""

import copy
import math
from collections.abc import Callable, Iterable
from datetime import date, datetime, time
from decimal import Decimal
from typing import TYPE_CHECKING, Any, ClassVar, Self, overload

from ebbtide import _core
from ebbtide._interruptions import cached
from ebbtide.exceptions import InvalidValue, ModelException, quoted
from ebbtide.store import cells
from ebbtide.store.cells import Cell

if TYPE_CHECKING:
    from ebbtide.models.meta import ModelMeta
    from ebbtide.models.saving import SavePlan

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def _to_bool(value: object) -> bool:
    if not isinstance(value, str):
        return bool(value)
    if value.lower() not in _BOOLEANS:
        raise ValueError
    return _BOOLEANS[value.lower()]


def _to_text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode()
    return str(value)


def _collected(kind: type) -> Callable[[Any], object]:
    def convert(value: Any) -> object:
        if isinstance(value, str | bytes):
            raise TypeError
        try:
            return kind(value)
        except ValueError:
            raise TypeError from None

    return convert


def _is_whole(number: float | Decimal) -> bool:
    exact = Decimal(number)
    return exact.is_finite() and exact == exact.to_integral_value()


def _refuse(value: object) -> object:
    raise TypeError


def _to_bytes(value: object) -> object:
    return bytes(value) if isinstance(value, bytearray | memoryview) else _refuse(value)


# How a value of another type becomes each storable type.
_CONVERTERS: dict[type, Callable[[Any], object]] = {
    str: _to_text,
    int: int,
    float: float,
    bool: _to_bool,
    Decimal: lambda value: Decimal(str(value)),
    bytes: _to_bytes,
    **{kind: _collected(kind) for kind in (list, dict, set, tuple)},
    **dict.fromkeys((datetime, date, time), _refuse),
}


def field_names(names: str | Iterable[str], option: str) -> tuple[str, ...]:
    """An option that takes one field name or several."""
    found = (names,) if isinstance(names, str) or not isinstance(names, Iterable) else tuple(names)
    if not all(isinstance(name, str) for name in found):
        raise ModelException(
            f"{option} must be a field name or a tuple of names, not {quoted(names)}"
        )
    return found


def one_field_name(name: object, option: str) -> None:
    """Refuses an option that should name one field, and is not text."""
    if not isinstance(name, str):
        raise ModelException(f"{option} must be a field name, not {quoted(name)}")


def checked_language(language: str) -> str:
    if language not in _core.LANGUAGES:
        raise ModelException(f"language must be one of {', '.join(_core.LANGUAGES)}")
    return language


class Field:
    """A stored value. Values of another type are converted. `default` may be callable."""

    # The suffixes that `filter()` accepts; "" is equality.
    _lookups: ClassVar[frozenset[str]] = frozenset({""})
    # False for fields that only declare an index.
    _has_value: ClassVar[bool] = True
    _is_key: ClassVar[bool] = False
    # False for numbers that the server maintains by rules of their own.
    _is_plain_number: ClassVar[bool] = True
    # The fields that a query on this one must filter on.
    partition_by: tuple[str, ...] = ()

    def __init__(
        self,
        type: type = str,
        null: bool = True,
        default: Any = None,
        max_length: int | None = None,
        **unknown: object,
    ) -> None:
        if unknown:
            raise ModelException(f"{self.__class__.__name__} has no option {', '.join(unknown)}")
        if not callable(type) or type not in _CONVERTERS:
            raise ModelException(f"a field cannot have the type {quoted(type)}")
        if max_length is not None and (not isinstance(max_length, int) or max_length < 0):
            raise ModelException(f"max_length must be a whole number, not {quoted(max_length)}")
        self.name = ""
        self.type = type
        self.null = null
        self.default = default
        self.max_length = max_length

    def __set_name__(self, owner: type, name: str) -> None:
        if self.name not in ("", name):
            raise ModelException(f"one field object cannot be both {self.name} and {name}")
        self.name = name

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type) -> Any: ...
    def __get__(self, instance: object, owner: type) -> Any:
        """Reached only when the instance has no value, as when its row is older than the field."""
        if instance is None:
            return self
        return vars(instance).setdefault(self.name, self._default())

    if TYPE_CHECKING:

        def __set__(self, instance: object, value: Any) -> None: ...

    def _default(self) -> Any:
        value = self.default
        if callable(value):
            value = value()
        elif isinstance(value, list | dict | set):
            value = copy.deepcopy(value)
        return None if value is None else self._clean(value)

    @property
    def _is_constant(self) -> bool:
        """Whether instances can share the default as it is."""
        kind = self.default.__class__
        return self.default is None or (kind is self.type and kind in (str, int, float, bool))

    @cached
    def _absent(self) -> Cell | None:
        """What queries see in a row that is older than the field: its default, if that is fixed."""
        is_fixed = not callable(self.default) or self.default in (list, dict, set, tuple)
        return self._encode(self._default()) if is_fixed and self.default is not None else None

    def _convert(self, value: Any) -> Any:
        """The value as this field's type. Messages leave the value out: it may be a secret."""
        if value.__class__ is self.type:
            return value
        if self.type is date and isinstance(value, datetime):
            return value.date()
        if isinstance(value, self.type) and self.type not in (int, float):
            return value
        problem = f"{self.name} needs {self.type.__name__}, and cannot convert this"
        try:
            return _CONVERTERS[self.type](value)
        except (ValueError, ArithmeticError):
            raise InvalidValue(f"{problem} {value.__class__.__name__}") from None
        except TypeError:
            raise ModelException(f"{problem} {value.__class__.__name__}") from None

    def _clean(self, value: Any) -> Any:
        """Converts and checks a value that is not None."""
        value = self._convert(value)
        if value.is_nan() if self.type is Decimal else self.type is float and math.isnan(value):
            raise InvalidValue(f"{self.name} must be a number, not NaN")
        limit = self.max_length
        if limit is not None and hasattr(value, "__len__") and len(value) > limit:
            raise ModelException(f"{self.name} is longer than max_length={limit}")
        return value

    def _encode(self, value: Any) -> Cell:
        return cells.encode(value, self.name)

    def _can_equal(self, value: object) -> bool:
        """False for 2.5 in a field of ints, where converting it would find 2."""
        if self.type is not int or not isinstance(value, float | Decimal):
            return True
        return _is_whole(value)

    def _operand(self, value: Any) -> Cell:
        """A value in a query, as a cell."""
        if self.type is int and isinstance(value, float | Decimal):
            # 2.5 must not become 2.
            return cells.encode(value, self.name)
        return cells.NULL if value is None else self._encode(self._convert(value))

    def _check(self, meta: "ModelMeta") -> None:
        """Checks the field against the rest of its model."""
        for name in self.partition_by:
            if name not in meta.fields:
                raise ModelException(f"{self.name} is partitioned by {name}, which is no field")

    def _check_source(self, meta: "ModelMeta", name: str) -> None:
        """For an index of another field's text."""
        source = meta.stored_fields.get(name)
        if source is None or source.type is not str:
            raise ModelException(f"the source of {self.name} must be a text field: {quoted(name)}")

    def _plan(self, plan: "SavePlan", value: Any) -> None:
        """Adds the field's part to a save."""
        if value is not None:
            value = plan.values[self.name] = self._clean(value)
            plan.put(self.name, self._encode(value))
        elif not self.null:
            raise ModelException(f"{self.name} cannot be None")
        else:
            # An absent cell reads as the default.
            plan.put(self.name, None if self.default is None else cells.NULL)
