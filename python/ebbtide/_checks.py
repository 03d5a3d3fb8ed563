"""Checks of arguments that several layers share. Each error names the argument and the cause."""

import math
import os
from collections.abc import Collection, Iterable
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from numbers import Real
from typing import TypeVar

from ebbtide.constants import MAX_NAME_BYTES, MAX_QUERY_BYTES
from ebbtide.exceptions import InvalidType, InvalidValue, LimitExceeded, quoted

Time = datetime | date | str | float

T = TypeVar("T")

# What `datetime` can show: the years 1 to 9999.
_EARLIEST, _LATEST = -62_135_596_800, 253_402_300_799
# Python may refuse to write a longer number out.
_MOST_BITS = 2048
_EPOCH = datetime.fromtimestamp(0, UTC)


def finite(value: object, what: str) -> float:
    """A real number that is neither NaN nor infinite."""
    if type(value) is not float:
        if not isinstance(value, Real | Decimal):
            raise InvalidType(f"{what} must be a number, not {type(value).__name__}")
        try:
            value = float(value)
        except OverflowError:
            raise InvalidValue(f"{what} is too large") from None
        except ValueError:  # a signalling NaN
            value = math.nan
    if not math.isfinite(value):
        raise InvalidValue(f"{what} must be finite, not {value}")
    return value


def not_negative(value: object, what: str) -> float:
    """A finite number of 0 or more."""
    if (number := finite(value, what)) < 0:
        raise InvalidValue(f"{what} must not be negative, and is {number}")
    return number


def fraction(value: object, what: str) -> float:
    """A number from 0 to 1."""
    if not 0 <= (number := finite(value, what)) <= 1:
        raise InvalidValue(f"{what} must be from 0 to 1, not {number}")
    return number


def whole(value: object, what: str, minimum: int | None = None) -> int:
    """An integer, no less than `minimum`."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise InvalidType(f"{what} must be a whole number, not {type(value).__name__}")
    number: int = value.__index__()
    if number.bit_length() > _MOST_BITS:
        raise InvalidValue(f"{what} has too many digits")
    if minimum is not None and number < minimum:
        raise InvalidValue(f"{what} must be at least {minimum}, not {number}")
    return number


def choice(value: object, what: str, known: Collection[str]) -> str:
    """One of a few names."""
    if not (isinstance(value, str) and value in known):
        shown = f"{value!r:.80}" if isinstance(value, str) else type(value).__name__
        raise InvalidValue(f"{what} is one of {', '.join(known)}, not {shown}")
    return value


def path(value: object, what: str) -> str:
    """A path that the system can take."""
    if not isinstance(value, str | os.PathLike):
        raise InvalidType(f"{what} must be a path, not {type(value).__name__}")
    try:
        encoded = os.fsencode(value)
    except UnicodeEncodeError:
        raise InvalidValue(f"{what} holds a lone surrogate, which no path can") from None
    if b"\0" in encoded:
        raise InvalidValue(f"{what} holds a NUL, which no path can")
    return os.fsdecode(encoded)


def listed(values: Iterable[T], what: str) -> list[T]:
    """The items of a collection. Text is none."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InvalidType(f"{what} must be a list, not {type(values).__name__}")
    return list(values)


def optional_function(value: object, what: str) -> None:
    """Refuses what is neither None nor callable."""
    if value is not None and not callable(value):
        raise InvalidType(f"{what} must be a function, not {type(value).__name__}")


def within(size: int, limit: int, what: str) -> None:
    """Refuses a size in bytes that is past a limit."""
    if size > limit:
        shown = f"{limit >> 20} MiB" if limit >> 20 else f"{limit >> 10} KiB"
        shown = shown if limit >> 10 else f"{limit} bytes"
        raise LimitExceeded(f"{what} is over the limit of {shown} ({size:,} > {limit:,} bytes)")


def text(value: object, what: str, limit: int) -> str:
    """A string that UTF-8 can hold in at most `limit` bytes."""
    if type(value) is not str:
        if not isinstance(value, str):
            raise InvalidType(f"{what} must be a string, not {type(value).__name__}")
        # An enum's member or numpy's string prints otherwise, and would give another hash.
        value = str.__str__(value)
    within(len(value), limit, what)
    if not value.isascii():
        try:
            within(len(value.encode()), limit, what)
        except UnicodeEncodeError as error:
            raise InvalidValue(f"{what} holds a lone surrogate at index {error.start}") from None
    return value


def written(value: object, what: str) -> str:
    """`str(value)`, which Python refuses for an int of thousands of digits."""
    try:
        return str(value)
    except ValueError as error:
        raise InvalidValue(f"{what} cannot be {quoted(value)}") from error


def name(value: object, what: str) -> str:
    """A bank name, id or key: not empty, and within the limit for names."""
    checked = text(value, what, MAX_NAME_BYTES)
    if not checked:
        raise InvalidValue(f"{what} must not be empty")
    return checked


def query(value: object) -> str:
    """The text of a search."""
    return text(value, "a query", MAX_QUERY_BYTES)


def epoch(value: object, what: str) -> float:
    """Epoch seconds from a datetime, a date, ISO 8601 text or a number. No zone means UTC."""
    if isinstance(value, str):
        try:
            value = datetime.fromisoformat(value.strip().upper())
        except ValueError:
            message = f"{what} must be an ISO 8601 time such as 2025-03-01T09:30, not {value!r}"
            raise InvalidValue(message) from None
    if isinstance(value, datetime):
        value = (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
    elif isinstance(value, date):
        value = datetime(value.year, value.month, value.day, tzinfo=UTC).timestamp()
    elif isinstance(value, bool):
        raise InvalidType(f"{what} must be a time, not a bool")
    seconds = finite(value, what)
    if not _EARLIEST <= seconds <= _LATEST:
        raise InvalidValue(f"{what} is outside the years 1 to 9999 as epoch seconds: {seconds}")
    return seconds


def moment(seconds: float | None) -> datetime | None:
    """The reverse of `epoch`. `fromtimestamp` refuses times before 1970 on some platforms."""
    return None if seconds is None else _EPOCH + timedelta(seconds=seconds)
