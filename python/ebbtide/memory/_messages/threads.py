"""What the server keeps of a thread between calls: how it ends, and the firewall's trail."""

import json
import math
import struct
from collections.abc import Sequence
from typing import NamedTuple

from ebbtide import _core
from ebbtide.memory import _bookkeeping
from ebbtide.memory._drafts import ID_BYTES, digest
from ebbtide.memory._messages.alignment import Mark
from ebbtide.privacy._trail import Trail
from ebbtide.store._table import Schema, Step, Table, run_together

TRAILS = Schema("ebbtide.Trail", is_scratch=True)

STORED, FORGOTTEN, NEW = b"sf-"

# A fingerprint can test a guess at its secret, so it is not kept for long.
_TRAIL_TTL = 86_400
_MOST_MARKS, _MOST_KEYS = 64, 2000
_HEADER, _MARK = struct.Struct(f">{ID_BYTES}s?d"), struct.Struct(f">{ID_BYTES}sI")


class Tail(NamedTuple):
    """`first` is the words of the thread's first message, and `time` that of its last.

    `is_sent_whole` says that the latest call which added to the thread began with `first`.
    """

    first: bytes = b""
    is_sent_whole: bool = True
    time: float | None = None
    marks: Sequence[Mark] = ()


class Moved(Exception):
    """Another client has added to the thread, so what was learned of it no longer holds."""


class Thread:
    """One thread, as it was when this was made. Messages without a thread share one."""

    def __init__(self, bank: Table, name: str | None, *, is_watched: bool = False) -> None:
        self._bank, self._is_watched = bank, is_watched
        self._trails = bank.store._table(TRAILS, bank.partition)
        hashed = digest("thread", name is None, name)
        self._field, self._key = b"c" + hashed, hashed.hex()
        steps = [self._asking([]), Step(self._trails, "read.get", {"keys": [self._key]})]
        (self._packed, _), (row,) = run_together(steps)
        self._trail = _core.unpack(row)["value"] if row else None
        self.tail = _unpacked(self._packed) if self._packed else Tail()

    def trail(self) -> Trail:
        return Trail.from_json(json.loads(self._trail[1:])) if self._trail else Trail()

    def states(self, ids: Sequence[str]) -> bytes:
        """STORED, FORGOTTEN or NEW for each id."""
        letters = []
        for at in range(0, len(ids), _MOST_KEYS):
            packed, found = run_together([self._asking(ids[at : at + _MOST_KEYS])])[0]
            if self._is_watched and packed != self._packed:
                raise Moved
            letters.append(found)
        return b"".join(letters)

    def extending(self, tail: Tail) -> Step:
        """The step that appends the marks of `tail`, and takes over the rest of it."""
        time = math.nan if tail.time is None else tail.time
        args = {
            "thread": self._field,
            "header": _HEADER.pack(tail.first, tail.is_sent_whole, time),
            "marks": [_MARK.pack(*mark) for mark in tail.marks[-_MOST_MARKS:]],
            "keep": _MOST_MARKS,
        }
        return Step(self._bank, "write.thread", args)

    def saving(self, trail: Trail) -> list[Step]:
        """The step that keeps the trail for the next call, if there is anything new in it."""
        if (
            not (trail or self._trail)
            or (cell := _bookkeeping.cell(trail.to_json())) == self._trail
        ):
            return []
        args = {"key": self._key, "set": {"value": cell}, "ttl": _TRAIL_TTL}
        return [Step(self._trails, "write.save", args)]

    def _asking(self, ids: Sequence[str]) -> Step:
        return Step(self._bank, "read.thread", {"thread": self._field, "keys": ids})


def _unpacked(packed: bytes) -> Tail:
    first, is_sent_whole, time = _HEADER.unpack_from(packed)
    marks = [Mark(*mark) for mark in _MARK.iter_unpack(packed[_HEADER.size :])]
    return Tail(first, is_sent_whole, None if math.isnan(time) else time, marks)
