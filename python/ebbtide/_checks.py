"""Checks of arguments that several layers share. Each error names the argument and the cause."""

import math
import os
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import TypeVar, cast

from ebbtide.constants import MAX_NAME_BYTES, MAX_QUERY_BYTES
from ebbtide.exceptions import InvalidType, InvalidValue, LimitExceeded, quoted

Time = datetime | date | str | float
# A function is called only if the zone is needed, since it may ask a server.
Zone = tzinfo | Callable[[], tzinfo]

T = TypeVar("T")

_SURROGATE = re.compile("[\ud800-\udfff]")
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


def mended(value: T) -> T:
    """A string with a replacement character for each half of an emoji. Other values stay."""
    if not isinstance(value, str) or value.isascii() or not _SURROGATE.search(value):
        return value
    return cast(T, value.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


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


def variable(name: str) -> str | None:
    """An environment variable that says where data goes. Left empty, it is most likely a slip."""
    if (value := os.environ.get(name)) is not None and not value.strip():
        raise InvalidValue(f"{name} is set but empty: give it a value, or unset it")
    return value


def whole_variable(name: str, default: int) -> int:
    setting = os.environ.get(name, "").strip()
    if setting and not setting.isdecimal():
        raise InvalidValue(f"{name} must be a whole number, not {setting!r}")
    return int(setting) if setting else default


def query(value: object) -> str:
    """The text of a search."""
    return text(mended(value), "a query", MAX_QUERY_BYTES)


def epoch(value: object, what: str, zone: Zone = UTC) -> float:
    """Epoch seconds from a datetime, a date, ISO 8601 text or a number.

    A date, and text with no zone, are in `zone`. A naive datetime is local time, as in Python.
    """
    if isinstance(value, str):
        value = _parsed(value, what)
        value = value if value.tzinfo else in_zone(value, zone)
    elif isinstance(value, date) and not isinstance(value, datetime):
        value = in_zone(datetime.combine(value, time.min), zone)
    elif isinstance(value, bool):
        raise InvalidType(f"{what} must be a time, not a bool")
    seconds = finite(_timestamp(value, what) if isinstance(value, datetime) else value, what)
    if not _EARLIEST <= seconds <= _LATEST:
        hint = ". If it is in milliseconds, divide it by 1,000" * (0 < seconds / 1e3 <= _LATEST)
        raise InvalidValue(
            f"{what} is outside the years 1 to 9999 as epoch seconds: {seconds}{hint}"
        )
    return seconds


def epoch_as_written(value: object, what: str) -> float:
    """`epoch` with all that lacks a zone read as UTC: one number on any machine, in any bank."""
    is_naive = isinstance(value, datetime) and value.utcoffset() is None
    return epoch(in_zone(cast(datetime, value), UTC) if is_naive else value, what)


class Unzoned(float):
    """The epoch seconds of a time that named no zone, read before any bank has given it one."""

    # The same read as UTC, and whether it is a naive datetime, which no bank's zone moves.
    as_written: float
    is_local: bool


def open_epoch(value: object, what: str) -> float:
    """`epoch` for a time that `placed` may later put in a zone."""
    if isinstance(value, Unzoned):
        return value
    seconds = epoch(value, what)
    clock = _parsed(value, what) if isinstance(value, str) else value
    if not isinstance(clock, date) or getattr(clock, "tzinfo", None):
        return seconds
    unzoned = Unzoned(seconds)
    unzoned.as_written, unzoned.is_local = (
        epoch_as_written(value, what),
        isinstance(value, datetime),
    )
    return unzoned


def placed(seconds: float, zone: tzinfo) -> tuple[float, float]:
    """A time from `open_epoch` in that zone, and as it was written."""
    if not isinstance(seconds, Unzoned):
        return seconds, seconds
    if seconds.is_local or zone is UTC:
        return float(seconds), seconds.as_written
    clock = _EPOCH + timedelta(seconds=seconds.as_written)
    return min(max(in_zone(clock, zone).timestamp(), _EARLIEST), _LATEST), seconds.as_written


def last_epoch(value: object, what: str, zone: Zone = UTC) -> float:
    """`epoch` for the end of a span: a date with no time of day stands for its last moment."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = date.fromisoformat(value.strip().upper())
    if isinstance(value, datetime) or not isinstance(value, date):
        return epoch(value, what, zone)
    if value == date.max:
        return math.inf
    return math.nextafter(epoch(value + timedelta(days=1), what, zone), -math.inf)


def in_zone(clock: datetime, zone: Zone) -> datetime:
    """The moment at which the zone's clocks show that time."""
    return clock.replace(tzinfo=zone if isinstance(zone, tzinfo) else zone())


def _parsed(text: str, what: str) -> datetime:
    try:
        return datetime.fromisoformat(text.strip().upper())
    except ValueError:
        message = f"{what} must be an ISO 8601 time such as 2025-03-01T09:30, not {text!r}"
        raise InvalidValue(message) from None


def _timestamp(value: datetime, what: str) -> float:
    try:
        # A subclass may differ: pandas reads its naive times as UTC.
        return datetime.timestamp(value) if value == value else math.nan
    except (ValueError, OverflowError, OSError):
        # The system has no local time for `datetime.min` and `max`, which stand for no bound.
        return min(epoch_as_written(value.replace(microsecond=0), what), _LATEST)


def moment(seconds: float | None, zone: tzinfo = UTC) -> datetime | None:
    """The reverse of `epoch`, with the offset that the zone had then.

    Python compares and subtracts two times of one zone by their clocks, which is wrong across a
    change of the clocks. With fixed offsets it is right.
    """
    if seconds is None:
        return None
    # `fromtimestamp` refuses times before 1970 on some platforms.
    utc = _EPOCH + timedelta(seconds=seconds)
    if zone is UTC:
        return utc
    try:
        local = utc.astimezone(zone)
    except OverflowError:
        return utc
    return utc.astimezone(_fixed(local.utcoffset(), local.tzname()))


_fixed: Callable[..., tzinfo] = lru_cache(256)(timezone)
