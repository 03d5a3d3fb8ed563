"""Reads a request's query, and writes those of links and of the time slider's stops.

Names and ids travel in the query, since a path could not hold one such as `..`.
"""

import math
from datetime import datetime, timedelta, tzinfo
from typing import Any, NamedTuple, cast

from flask import current_app, g, request, url_for

from ebbtide import _checks
from ebbtide.exceptions import InvalidValue, NotFound
from ebbtide.memory import Memory
from ebbtide.memory.inspector import Inspector
from ebbtide.memory.scope import Scope


def required(name: str) -> str:
    if not (value := request.args.get(name)):
        raise InvalidValue(f"the address must have a value for {name}")
    return value


def whole(name: str, default: int, least: int = 0, most: int = 10**9) -> int:
    if not (given := request.args.get(name)):
        return default
    if (value := request.args.get(name, type=int)) is None or not least <= value <= most:
        raise InvalidValue(f"{name} is a whole number from {least:,} to {most:,}, not {given!r}")
    return value


def as_of() -> float | None:
    given = request.args.get("as_of")
    time = _checks.epoch(given, "as_of", g.zone) if given else None
    g.as_of = given or None
    return time


def narrowing() -> dict[str, str]:
    """What the request gives of the options that narrow `ebbtide recall`."""
    names = ("thread", "speaker", "role", "tag", "since", "until")
    return {name: request.args[name] for name in names if request.args.get(name)}


def scope() -> Scope:
    given: dict[str, Any] = narrowing()
    if "tag" in given:
        given["tags"] = [given.pop("tag")]
    return cast(Scope, {**given, "as_of": as_of()})


def bank() -> tuple[Memory, Inspector]:
    """The request's bank, which must exist: no page makes one."""
    memory: Memory = current_app.config["OPEN_BANK"](required("bank"))
    inspector = Inspector(memory)
    if not inspector.exists():
        raise NotFound(f"there is no bank named {memory.bank!r}")
    g.bank, g.zone = memory.bank, inspector.zone()
    return memory, inspector


def link(endpoint: str, **values: Any) -> str:
    """The address of a page that keeps the request's bank and time."""
    return url_for(endpoint, **{"bank": g.get("bank"), "as_of": g.get("as_of"), **values})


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
