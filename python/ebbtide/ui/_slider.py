"""The stops of the time slider."""

import math
from datetime import datetime, timedelta, tzinfo
from typing import NamedTuple

_MOST_STOPS, _MINUTE, _HOUR, _DAY = 500, 60, 3600, 86_400


class Slider(NamedTuple):
    """Stop n is `first + n * step` by the bank's clock, but the `last` stop is the present."""

    first: int
    step: int
    last: int
    position: int
    as_of: float | None


def over(start: float, now: float, as_of: float | None, zone: tzinfo) -> Slider:
    """Each stop is the last second of a minute, an hour or some days, as suits the bank's age."""
    ahead = (datetime.fromtimestamp(now, zone).utcoffset() or timedelta()).total_seconds()
    start, now = start + ahead, now + ahead
    least = (now - start) / _MOST_STOPS
    units = (1, _MINUTE, _HOUR, _DAY * math.ceil(least / _DAY))
    step = next(unit for unit in units if unit >= least)
    first = math.floor(start / step) * step + step - 1
    last = max(math.ceil((now - first) / step), 0)
    position = last if as_of is None else min(max(round((as_of + ahead - first) / step), 0), last)
    return Slider(first, step, last, position, as_of)
