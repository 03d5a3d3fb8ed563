"""What the server keeps of a thread between calls."""

import math
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

from ebbtide.memory._lining_up import Place
from ebbtide.memory.drafts import ID_BYTES, digest
from ebbtide.privacy.carryover import Carryover
from ebbtide.store import operations
from ebbtide.store.cells import json_cell, json_in, unpack_row
from ebbtide.store.table import Schema, Step, Table, ignored, run_together

CARRYOVERS = Schema("ebbtide.Trail", is_scratch=True)

STORED, FORGOTTEN, NEW = b"sf-"

# A fingerprint can test a guess at its secret, so it is not kept for long.
_CARRYOVER_TTL = 86_400
_MOST_PLACES, _MOST_KEYS = 64, 2000
_HEADER, _PLACE = struct.Struct(f">{ID_BYTES}s?d"), struct.Struct(f">{ID_BYTES}sI")


class Tail(NamedTuple):
    """`first` is the words of the thread's first message, and `time` that of its last.

    `is_sent_whole` says that the latest call which added to the thread began with `first`.
    """

    first: bytes = b""
    is_sent_whole: bool = True
    time: float | None = None
    places: Sequence[Place] = ()


class Moved(Exception):
    """Another client has added to the thread, so what was learned of it no longer holds."""


class Thread:
    """One thread, as it was when this was made. Messages without a thread share one."""

    def __init__(self, table: Table, name: str | None, *, is_watched: bool = False) -> None:
        self._table, self._is_watched = table, is_watched
        self._carryovers = table.beside(CARRYOVERS)
        hashed = digest("thread", name is None, name)
        self._field, self._key = b"c" + hashed, hashed.hex()
        steps: list[Step[Any]] = [self._asking([]), operations.get(self._carryovers, [self._key])]
        (self._packed, _), (row,) = run_together(steps)
        self._carryover = unpack_row(row)["value"] if row else None
        self.tail = _unpacked(self._packed) if self._packed else Tail()

    def carryover(self) -> Carryover:
        return Carryover.from_json(json_in(self._carryover)) if self._carryover else Carryover()

    def states(self, ids: Sequence[str]) -> bytes:
        """STORED, FORGOTTEN or NEW for each id."""
        letters = []
        for at in range(0, len(ids), _MOST_KEYS):
            packed, found = self._asking(ids[at : at + _MOST_KEYS]).run()
            if self._is_watched and packed != self._packed:
                raise Moved
            letters.append(found)
        return b"".join(letters)

    def extending(self, tail: Tail) -> Step[None]:
        """The step that appends the places of `tail`, and takes over the rest of it."""
        time = math.nan if tail.time is None else tail.time
        args = {
            "thread": self._field,
            "header": _HEADER.pack(tail.first, tail.is_sent_whole, time),
            "places": [_PLACE.pack(*place) for place in tail.places[-_MOST_PLACES:]],
            "keep": _MOST_PLACES,
        }
        return Step(self._table, "write.thread", args, ignored)

    def saving(self, carryover: Carryover) -> list[Step[Any]]:
        """The step that keeps the carryover for the next call, if there is anything new in it."""
        if (
            not (carryover or self._carryover)
            or (cell := json_cell(carryover.to_json())) == self._carryover
        ):
            return []
        return [
            operations.save(self._carryovers, self._key, set={"value": cell}, ttl=_CARRYOVER_TTL)
        ]

    def _asking(self, ids: Sequence[str]) -> Step[tuple[bytes | None, bytes]]:
        """Its result is the packed tail, and the state of each id."""
        return Step(
            self._table,
            "read.thread",
            {"thread": self._field, "keys": ids},
            lambda got: (got[0] or None, got[1]),
        )


def _unpacked(packed: bytes) -> Tail:
    first, is_sent_whole, time = _HEADER.unpack_from(packed)
    places = [Place(*place) for place in _PLACE.iter_unpack(packed[_HEADER.size :])]
    return Tail(first, is_sent_whole, None if math.isnan(time) else time, places)
