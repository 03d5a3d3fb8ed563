"""Reads times as people and their programs write them in files."""

import re
from collections.abc import Iterable
from datetime import date, datetime
from functools import lru_cache
from typing import Literal, get_args

from ebbtide import _checks
from ebbtide.exceptions import InvalidValue

DateOrder = Literal["dmy", "mdy", "ymd"]
DATE_ORDERS = get_args(DateOrder)

_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?")
_SPREADSHEET_DAYS = range(30_000, 60_000)
# As seconds this is the year 5138, and as milliseconds 1973.
_SMALLEST_MILLISECONDS = 1e11
# JavaScript's "GMT+0100 (Central European Time)", whose sign dateutil would reverse, and a
# weekday in brackets.
_DECORATION = re.compile(r"\b(?:GMT|UTC) ?(?=[+-]\d)|(?<=[+-]\d{4}) \([\w ]+\)$|[()]")
# A month's name, or a full year before the month and day.
_CLEAR_ORDER = re.compile(
    r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|(^|\s)\d{4}([/.-]\d\d?[/.-]|\d{4})|^\d{4}",
    re.IGNORECASE,
)
# Hours from UTC. CST, IST and BST are absent because each names several zones.
_ZONES = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_ZONES |= {"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11}
_MAX_CHARACTERS = 100
_FIX = "write it like 2025-03-31T09:30:00+01:00"
_IN_FIGURES = re.compile(r"(?<![\d:./-])(\d{4}|\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d?)(?!\d)\.?")
# A year of two digits from this one on is of the last century, as in POSIX.
_PIVOT_YEAR = 69


def read_time(value: object) -> float | None:
    """Epoch seconds, or None for a blank. A time with no zone is left for the bank to place."""
    if isinstance(value, str):
        return _from_text(" ".join(value.split()))
    if isinstance(value, int | float) and not isinstance(value, bool | _checks.Unzoned):
        return _from_number(_checks.finite(value, "time"))
    return None if value is None else _checks.open_epoch(value, "time")


def _from_number(number: float) -> float:
    if int(number) in _SPREADSHEET_DAYS:
        raise InvalidValue(f"time {number:g} looks like a spreadsheet's day number; {_FIX}")
    if _COMPACT_DATE.fullmatch(digits := str(int(number))):
        return _checks.open_epoch(f"{digits[:8]}T{digits[8:] or '00'}", "time")
    # Milliseconds, microseconds, nanoseconds.
    for unit in (1e9, 1e6, 1e3):
        if abs(number) >= _SMALLEST_MILLISECONDS * unit / 1e3:
            return _checks.epoch(number / unit, "time")
    return _checks.epoch(number, "time")


@lru_cache(maxsize=256)
def _from_text(text: str) -> float | None:
    if not text:
        return None
    if len(text) > _MAX_CHARACTERS:
        raise InvalidValue(f"time {text[:30]!r}... is not a date; {_FIX}")
    if _NUMBER.fullmatch(text):
        if len(text) == 4:
            raise InvalidValue(f"time {text!r} lacks a day, a month or a year; {_FIX}")
        return _from_number(_checks.finite(float(text), "time"))
    try:
        return _checks.open_epoch(text, "time")
    except InvalidValue:
        return _checks.open_epoch(_from_other_spelling(text).isoformat(), "time")


def _from_other_spelling(text: str) -> datetime:
    try:
        moment = _parsed(text)
        moment.utcoffset()  # Refuses an offset of a day or more.
        is_complete = moment == _parsed(text, default=datetime(2004, 3, 3))
        readings = {moment.date()} | {other.date() for other in _other_orders(text)}
    except InvalidValue:
        raise
    except (ValueError, ArithmeticError):
        raise InvalidValue(f"time {text!r} is not a date; {_FIX}") from None
    if not is_complete:
        raise InvalidValue(f"time {text!r} lacks a day, a month or a year; {_FIX}")
    if len(readings) > 1:
        choices = " or ".join(map(str, sorted(readings)))
        raise InvalidValue(f"time {text!r} is ambiguous: it could be {choices}; {_FIX}")
    return moment


def _other_orders(text: str) -> list[datetime]:
    """Readings with the day or the year first, unless the spelling leaves no doubt."""
    if _CLEAR_ORDER.search(text):
        return []
    return [_parsed(text, dayfirst=True), _parsed(text, yearfirst=True)]


def _parsed(
    text: str,
    default: datetime = datetime(2000, 1, 1),
    dayfirst: bool = False,
    yearfirst: bool = False,
) -> datetime:
    from dateutil import parser  # Slow to import, and most files hold ISO 8601.

    def zone(name: str | None, offset: int | None) -> int | None:
        if offset is not None or name is None:
            return offset
        if name not in _ZONES:
            raise InvalidValue(f"time {text!r} has an unknown or ambiguous zone, {name}; {_FIX}")
        return _ZONES[name] * 3600

    plain = _DECORATION.sub("", text)
    return parser.parse(
        plain, default=default, dayfirst=dayfirst, yearfirst=yearfirst, tzinfos=zone
    )


def order_of(times: Iterable[tuple[str, str]], given: DateOrder | None) -> DateOrder:
    """The order of day and month that a whole file shows, or else the one given.

    It takes each time with its place. A year of two digits is last, unless `given` is ymd.
    """
    shown: dict[DateOrder, str] = {}
    doubt = None
    for place, text in times:
        if not (found := _IN_FIGURES.search(text)) or len(found[1]) == 4:
            continue
        if given == "ymd" and len(found[4]) <= 2:
            return given
        first, second, where = int(found[1]), int(found[3]), f"{place}: the date {found[0]!r}"
        if min(first, second) <= 12 < max(first, second):
            shown.setdefault("dmy" if first > 12 else "mdy", where)
        elif first != second and 0 < min(first, second) <= 12:
            doubt = doubt or where
    if len(shown) > 1:
        raise InvalidValue(f"{shown['dmy']} has the day first, unlike {shown['mdy']}")
    if doubt and not shown and given in (None, "ymd"):
        raise InvalidValue(
            f"{doubt} is ambiguous, and no other shows whether the day or the month is first: "
            "give --date-order dmy or mdy (date_order in Python)"
        )
    return next(iter(shown), given or "dmy")


def read_ordered(text: str, order: DateOrder) -> float | None:
    """`read_time` for a file in which dates in figures have that order."""
    if found := _IN_FIGURES.search(text):
        figures = (found[1], found[3], found[4])
        parts = dict(zip("ymd" if len(found[1]) == 4 else order, figures, strict=True))
        year = int(parts["y"])
        if len(parts["y"]) <= 2:
            year += 2000 if year < _PIVOT_YEAR else 1900
        try:
            day = date(year, int(parts["m"]), int(parts["d"]))
        except ValueError:
            raise InvalidValue(f"time {text!r} is not a date; {_FIX}") from None
        text = f"{text[: found.start()]}{day}{text[found.end() :]}"
    return read_time(text)
