"""Copies the tables of one partition as they are at one moment, while writers go on.

Each table is scanned, and what its change log names meanwhile is read again. One script serves all
the tables, so the first after which none has anything left to read is the moment.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from ebbtide import _core
from ebbtide.exceptions import StoreError
from ebbtide.store._table import Step, Table, run_together
from ebbtide.transfer._spool import Span, Spool

# Lists a partition's tables as they are now.
Listing = Callable[[], Sequence[Table]]

# The letters that begin the names of lua/read/export.lua.
ROW, SIDE, MEMBER, PIECE, EVENT = b"r", b"s", b"i", b"v", b"x"

_MOST_WANTED = 4096
_MOST_RESTARTS, _MOST_STALLED_STEPS = 4, 100
_HOLD_SECONDS, _RENEW_SECONDS = 60, 10


class Copy:
    """One table's facts. `head` is empty if there is no such table."""

    def __init__(self, table: Table, spool: Spool) -> None:
        self.table, self._spool = table, spool
        self.restart()

    def restart(self) -> None:
        self.head: dict[str, Any] = {}
        self._place: dict[str, Any] | None = None
        self._spans: dict[bytes, Span] = {}
        self._stale: set[bytes] = set()
        self._unread_events = 0
        self._first_event: bytes | None = None
        self.is_whole = False

    def get(self, name: bytes) -> bytes | None:
        span = self._spans.get(name)
        return None if span is None else self._spool.read(span)

    def items(self, letter: bytes) -> Iterator[tuple[bytes, bytes]]:
        """The names that begin with the letter, less that, and their values."""
        for name, span in self._spans.items():
            if name[:1] == letter and not (letter == EVENT and self._was_trimmed(name[1:])):
                yield name[1:], self._spool.read(span)

    def require_unerased(self) -> None:
        packed = self.table.head()[1]
        if not packed or _core.unpack(packed)["epoch"] != self.head["epoch"]:
            raise _erased(self.table)

    def request(self) -> Step:
        is_scanning = self._place and self._place["parts"]
        wanted = [] if is_scanning else list(islice(self._stale, _MOST_WANTED))
        return Step(self.table, "read.export", {"wanted": wanted, "place": self._place})

    def take(self, step: dict[str, Any]) -> None:
        if not self._place:
            self._unread_events = step["events"]
        self.head, self._place = step["head"], step["place"]
        self._first_event = step.get("first_event")
        names, values = step["items"][::2], step["items"][1::2]
        spans = self._spool.add([value or b"" for value in values])
        for name, value, span in zip(names, values, spans, strict=True):
            if value is False:
                self._spans.pop(name, None)
            else:
                self._spans[name] = span
                self._unread_events -= name[:1] == EVENT
        self._stale.update(step["changed"])
        self._stale.difference_update(names)
        self.is_whole = step["is_current"] and not self._stale

    @property
    def scanned(self) -> object:
        """How far the scan has come."""
        return self._place and (len(self._place["parts"]), self._place.get("position"))

    @property
    def backlog(self) -> int:
        """How much is left to read once the scan is over. A cursor starts with a count."""
        if not self._place:
            return 0
        behind = _numbers(self.head["cursor"])[0] - _numbers(self._place["cursor"])[0]
        return behind + len(self._stale) + max(self._unread_events, 0)

    def _was_trimmed(self, id: bytes) -> bool:
        return not self._first_event or _numbers(id) < _numbers(self._first_event)


def _numbers(stream_id: bytes) -> list[int]:
    return list(map(int, stream_id.split(b"-")))


def _erased(table: Table) -> StoreError:
    return StoreError(f"{table.schema.name} was erased during its export")


def _too_busy(table: Table) -> StoreError:
    return StoreError(
        f"{table.schema.name} changes faster than it can be read, so the export was given up: "
        "try again when fewer clients write"
    )


def take(listing: Listing, spool: Spool) -> list[Copy]:
    """The copies of the tables that exist."""
    copies: dict[str, Copy] = {}
    # A table is listed before it is created. So if none is new after the moment, none was missed.
    while new := [table for table in listing() if table.schema.name not in copies]:
        copies |= {table.schema.name: Copy(table, spool) for table in new}
        _catch_up(list(copies.values()))
    return [copy for copy in copies.values() if copy.head]


def _catch_up(copies: list[Copy]) -> None:
    restarts, stalled, least, renewal = 0, 0, math.inf, math.inf
    while True:
        # An export writes only once it has been outrun, so a server that takes no writes will do.
        if time.monotonic() >= renewal:
            hold = {"seconds": _HOLD_SECONDS}
            run_together([Step(copy.table, "write.hold_log", hold) for copy in copies])
            renewal = time.monotonic() + _RENEW_SECONDS
        scanned = [copy.scanned for copy in copies]
        steps = run_together([copy.request() for copy in copies])
        if outrun := _take_steps(copies, steps):
            restarts, least, renewal = restarts + 1, math.inf, -math.inf
            if restarts > _MOST_RESTARTS:
                raise _too_busy(outrun.table)
        elif all(copy.is_whole for copy in copies):
            return
        elif scanned != [copy.scanned for copy in copies]:
            least = math.inf
        else:
            backlog = sum(copy.backlog for copy in copies)
            stalled, least = (0, backlog) if backlog < least else (stalled + 1, least)
            if stalled > _MOST_STALLED_STEPS:
                raise _too_busy(max(copies, key=lambda copy: copy.backlog).table)


def _take_steps(copies: list[Copy], steps: list[Any]) -> Copy | None:
    """Returns a copy that has to start again, if any."""
    outrun = None
    for copy, step in zip(copies, steps, strict=True):
        if step == b"erased":
            raise _erased(copy.table)
        if step == b"outrun":
            (outrun := copy).restart()
        elif step:
            copy.take(step)
        else:
            copy.is_whole = True
    return outrun
