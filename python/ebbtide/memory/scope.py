"""Checks the ids and the scopes that calls are given, and finds an entry's neighbours in time."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import tzinfo
from typing import Any, Literal, TypedDict, cast

from ebbtide import _checks, _core, _zones
from ebbtide._checks import Time, Zone
from ebbtide.constants import MAX_NAME_BYTES
from ebbtide.conversation.messages import role_named, tag_list
from ebbtide.exceptions import InvalidType, InvalidValue
from ebbtide.memory import drafts
from ebbtide.memory.results import Context, Entry
from ebbtide.memory.schema import RELEVANCE, VALIDITY, EntryRow, Moment, has_role, select
from ebbtide.store import cells
from ebbtide.store.cells import SAID, SERIAL
from ebbtide.store.engines import ranking_scope
from ebbtide.store.mirror import Condition, Mirror, all_of

Id = str | Entry
Ids = Id | Context | Iterable[Id]


class Scope(TypedDict, total=False):
    """The keyword arguments that narrow a read to part of a bank.

    `as_of` shows the bank as it was valid then. `since` and `until` bound when an entry was said,
    inclusively. A date alone counts whole, and so do words such as "last week". `role` is that of a
    message, whatever its `speaker` is called. An entry needs any of the `tags`, or with
    `tag_match="all"` each of them. `where` asks for metadata values, and `exclude` leaves ids out.
    """

    as_of: Time | None
    since: Time | None
    until: Time | None
    thread: str | None
    speaker: str | None
    role: str | None
    tags: Iterable[str] | None
    tag_match: Literal["any", "all"]
    where: Mapping[str, Any] | None
    exclude: Ids | None


def checked_id(id: object) -> str:
    """An id, or the entry that has it."""
    return id.id if isinstance(id, Entry) else _checks.name(id, "an id")


def id_list(ids: Ids) -> list[str]:
    """Each id once."""
    several = (
        ids.hits if isinstance(ids, Context) else [ids] if isinstance(ids, str | Entry) else ids
    )
    if not isinstance(several, Iterable):
        raise InvalidType(f"ids must be a list, not {type(ids).__name__}")
    return list(dict.fromkeys(map(checked_id, several)))


def with_lists(scope: Scope) -> Scope:
    """A scope that can be read more than once."""
    given = scope.items()
    return cast(Scope, {name: list(it) if isinstance(it, Iterator) else it for name, it in given})


def equals(name: str, text: str) -> Condition:
    return {"in": (name, [cells.encode(_checks.name(text, name), name)])}


def is_in_words(time: str) -> bool:
    """ISO 8601 never has two letters in a row."""
    return bool(re.search(r"[^\W\d_]{2}", time))


def with_times_placed(scope: Scope, now: Callable[[], float], zone: Callable[[], tzinfo]) -> Scope:
    """The scope, with epoch seconds for a `since` or an `until` that is given in words."""
    placed = scope.copy()
    for name in ("since", "until"):
        if isinstance(text := scope.get(name), str) and is_in_words(text):
            said = _checks.text(text, name, MAX_NAME_BYTES)
            if (span := _core.span_named(said, now(), _zones.rules(zone()))) is None:
                raise InvalidValue(
                    f"{name} must be an ISO 8601 time such as 2025-03-01T09:30, or words such as"
                    f" 'last week', '3 days ago' or 'May', not {text!r}"
                )
            if name == "until" and span[1] == math.inf:
                raise InvalidValue(f"until={text!r} runs up to now: give one such as '3 days ago'")
            placed[name] = span[0] if name == "since" else math.nextafter(span[1], -math.inf)
    return placed


def span_of(scope: Scope, zone: Zone) -> tuple[float, float] | None:
    since, until = scope.get("since"), scope.get("until")
    if since is None and until is None:
        return None
    first = -math.inf if since is None else _checks.epoch(since, "since", zone)
    return first, math.inf if until is None else _checks.last_epoch(until, "until", zone)


def _narrowing(scope: Scope, deletes: bool, zone: Zone) -> Iterator[Condition]:
    if span := span_of(scope, zone):
        yield {"any": [{"any_within": (cell, *span)} for cell in ("at", SAID)]}
    for name in ("thread", "speaker"):
        if (label := scope.get(name)) is not None:
            yield equals(name, label)  # type: ignore[arg-type]
    if (role := scope.get("role")) is not None:
        yield has_role(role_named(_checks.name(role, "role")))
    match = _checks.choice(scope.get("tag_match", "any"), "tag_match", ("any", "all"))
    tags, where = tag_list(scope.get("tags") or ()), scope.get("where") or {}
    for name, given in (("tags", tags), ("where", where)):
        if deletes and not given and scope.get(name) is not None:
            raise InvalidValue(f"{name} is empty, so the scope would be wider: leave it out")
    if tags:
        yield {"any_tag" if match == "any" else "all_tags": ("tags", tags)}
    for name, cell in drafts.metadata_cells(where, "where").items():
        yield {"in": (name, [cell])}


def current() -> dict[str, Any]:
    """All that is valid now, as the engines take it."""
    return ranking_scope(None, [VALIDITY], None, RELEVANCE)


def engine_scope(
    scope: Scope, zone: Zone, *, history: bool = False, required: bool = False
) -> dict[str, Any]:
    """The scope as the engines take it. With `history`, only an `as_of` gates it."""
    if not (scope or history or required):
        return current()
    if unknown := scope.keys() - Scope.__annotations__.keys():
        known = ", ".join(Scope.__annotations__)
        raise InvalidType(f"{', '.join(sorted(unknown))} is no scope; use {known}")
    conditions, as_of = list(_narrowing(scope, required, zone)), scope.get("as_of")
    as_of = None if as_of is None else _checks.epoch(as_of, "as_of", zone)
    if required and not conditions and as_of is None:
        raise InvalidValue("give a scope that narrows the bank, or call erase() to delete it all")
    if excluded := id_list(scope.get("exclude") or ()):
        conditions.append({"not": {"keys": excluded}})
    # What is current is part of a bank's meaning, so the models' kill switch does not reach here.
    gates = [] if history and as_of is None else [VALIDITY]
    return ranking_scope(all_of(conditions), gates, as_of, RELEVANCE)


def within(scope: Mapping[str, Any], *conditions: Condition | None) -> dict[str, Any]:
    return {**scope, "filter": {"all": [one for one in (scope.get("filter"), *conditions) if one]}}


def _beyond(side: str, moment: Moment) -> Condition:
    at, serial = moment
    tied = {"all": [{"in": ("at", [at])}, {side: (SERIAL, serial)}]}
    return {"any": [{side: ("at", at)}, tied]}


def following(scope: Mapping[str, Any], moment: Moment) -> dict[str, Any]:
    """The part of a scope that comes after the moment."""
    return within(scope, _beyond("gt", moment))


def after(mirror: Mirror, scope: Mapping[str, Any], moment: Moment, limit: int) -> list[EntryRow]:
    """The first entries after the moment, oldest first."""
    return select(mirror, scope=following(scope, moment), order_by="at", limit=limit)


def before(
    mirror: Mirror, scope: Mapping[str, Any], moment: Moment | None, limit: int
) -> list[EntryRow]:
    """The last entries before the moment, or the last of all, newest first."""
    scope = within(scope, moment and _beyond("lt", moment))
    found = select(mirror, scope=scope, order_by="at", descending=True, limit=limit)
    if found and len(found) == limit:
        # A descending sort still breaks ties by arrival, so it cuts the last tie at the wrong end.
        at = found[-1].moment[0]
        found = [row for row in found if row.moment[0] != at]
        tied = within(scope, {"in": ("at", [at])})
        found += select(mirror, scope=tied, order_by=SERIAL, descending=True, limit=limit)
    return sorted(found, key=lambda row: row.moment, reverse=True)[:limit]


def around(mirror: Mirror, scope: Mapping[str, Any], row: EntryRow, limit: int) -> list[EntryRow]:
    """Up to `limit` entries on each side of one, oldest first."""
    earlier = before(mirror, scope, row.moment, limit)
    return [*reversed(earlier), *after(mirror, scope, row.moment, limit)]
