"""Records that were archived rather than deleted, and the cap that archives them."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from ebbtide import _checks
from ebbtide.constants import Defaults, is_changed
from ebbtide.store.engines import Decay
from ebbtide.store.mirror import Condition, among
from ebbtide.store.table import Step, Table, several_writes

_PAGE = 1000


class Buried(NamedTuple):
    """A tombstone as the server holds it: the record's row, and when and why it went."""

    key: str
    row: bytes
    at: float
    reason: str
    score: float | None

    @classmethod
    def read(cls, reply: dict[str, Any]) -> Self:
        key, reason = reply["key"].decode(), reply["reason"].decode()
        return cls(key, reply["row"], float(reply["at"]), reason, reply.get("score"))


def buried_in(
    table: Table,
    condition: Condition | None = None,
    limit: int | None = None,
    key: str | None = None,
) -> list[Buried]:
    """Those whose record meets the condition, newest first."""
    found: list[Buried] = []
    most, before, now = sys.maxsize if limit is None or condition else limit, None, 0.0
    while (room := min(_PAGE, most - len(found))) > 0:
        now, (page, before) = _page(table, key, room, before).timed()
        found += page
        if not before:
            break
    if condition is None:
        return found
    rows = ((one.key, one.row) for one in found)
    kept = {one.key for one in among(rows, {"scope": {"filter": condition}}, now)}
    return [one for one in found if one.key in kept][:limit]


def _page(
    table: Table, key: str | None, limit: int, before: bytes | None
) -> Step[tuple[list[Buried], bytes | None]]:
    args = {"key": key, "limit": limit, "before": before}
    return Step(
        table,
        "read.tombstones",
        args,
        lambda page: (list(map(Buried.read, page[0])), page[1] or None),
    )


def restore(table: Table, key: str, clocks: Sequence[str]) -> Step[bytes | None]:
    """Brings a record back, with its `clocks` at now. Its result is the row, if there was one."""
    return Step(table, "write.restore", {"key": key, "stamp": clocks}, lambda row: row or None)


def purge(table: Table, key: str) -> Step[bool]:
    """Deletes a tombstone for good."""
    return Step(table, "remove.purge", {"key": key})


def retention(has_chosen_cap: bool, least: int = 0) -> int | None:
    """How many tombstones stay. None is deleted unless the user has chosen a cap or this limit."""
    if not (has_chosen_cap or is_changed("LIFECYCLE_TOMBSTONE_RETENTION_LIMIT")):
        return None
    return _checks.whole(Defaults.LIFECYCLE_TOMBSTONE_RETENTION_LIMIT, "the retention limit", least)


class Cap(NamedTuple):
    """The most records of a table, how they rank, and how many tombstones stay.

    With a `pin`, closed records do not count, and those in which that cell is true stay.
    """

    most: int
    decay: Decay
    keep: int | None
    pin: str | None = None


class Eviction(NamedTuple):
    """`rest` is the step that goes on, if the cap was lowered by more than one script evicts."""

    evicted: int
    rest: "Step[Eviction] | None"

    def finish(self) -> int:
        """Runs the rest. Returns how many records went in all."""
        total, latest = self.evicted, self
        while latest.rest:
            with several_writes(begun=True):
                latest = latest.rest.run()
            total += latest.evicted
        return total


def evict(table: Table, cap: Cap, spare: str) -> Step[Eviction]:
    """Holds a table to its cap: the lowest decayed scores become tombstones, but not `spare`."""

    def read(reply: dict[str, Any]) -> Eviction:
        rest = evict(table, cap, reply["spare"].decode()) if reply["more"] else None
        return Eviction(reply["evicted"], rest)

    rules = {"cap": cap.most, "keep": cap.keep, "pin": cap.pin, "current_only": bool(cap.pin)}
    return Step(table, "write.evict", {**cap.decay, **rules, "spare": spare}, read)
