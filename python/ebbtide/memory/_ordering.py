"""Finds the entries just before or after a moment. Those said at one time go by arrival."""

from collections.abc import Mapping
from typing import Any

from ebbtide.memory._amendments.cells import Said
from ebbtide.models._selection import Condition
from ebbtide.store._mirror import Mirror

# An entry's time, and its place in the order of arrival.
Moment = tuple[float, float]


def select(mirror: Mirror, **query: object) -> list[Said]:
    return [Said(found) for found in mirror.ask("select", query)]


def _within(scope: Mapping[str, Any], *conditions: Condition | None) -> dict[str, Any]:
    return {**scope, "filter": {"all": [one for one in (scope.get("filter"), *conditions) if one]}}


def _beyond(side: str, moment: Moment) -> Condition:
    at, serial = moment
    tied = {"all": [{"in": ("at", [at])}, {side: ("#serial", serial)}]}
    return {"any": [{side: ("at", at)}, tied]}


def following(scope: Mapping[str, Any], moment: Moment) -> dict[str, Any]:
    """The part of a scope that comes after the moment."""
    return _within(scope, _beyond("gt", moment))


def after(mirror: Mirror, scope: Mapping[str, Any], moment: Moment, limit: int) -> list[Said]:
    """The first entries after the moment, oldest first."""
    return select(mirror, scope=following(scope, moment), order_by="at", limit=limit)


def before(
    mirror: Mirror, scope: Mapping[str, Any], moment: Moment | None, limit: int
) -> list[Said]:
    """The last entries before the moment, or the last of all, newest first."""
    scope = _within(scope, moment and _beyond("lt", moment))
    found = select(mirror, scope=scope, order_by="at", descending=True, limit=limit)
    if found and len(found) == limit:
        # A descending sort still breaks ties by arrival, so it cuts the last tie at the wrong end.
        at = found[-1].moment[0]
        found = [said for said in found if said.moment[0] != at]
        tied = _within(scope, {"in": ("at", [at])})
        found += select(mirror, scope=tied, order_by="#serial", descending=True, limit=limit)
    return sorted(found, key=lambda said: said.moment, reverse=True)[:limit]


def around(mirror: Mirror, scope: Mapping[str, Any], said: Said, limit: int) -> list[Said]:
    """Up to `limit` entries on each side of one, oldest first."""
    earlier = before(mirror, scope, said.moment, limit)
    return [*reversed(earlier), *after(mirror, scope, said.moment, limit)]
