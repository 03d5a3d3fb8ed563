"""An entry's row as amendments see it. docs/storage.md lists the cells."""

import json
from typing import Any

from ebbtide import _core
from ebbtide.memory._record import UNNAMED_THREAD
from ebbtide.models._selection import Condition
from ebbtide.store._engines import Found

CUE, AMENDS, AMENDERS, DECISION = "#cue", "#amends", "#amenders", "#amendment"


def json_cell(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode()


def has(cell: str) -> Condition:
    return {"not": {"null": cell}}


class Said:
    """`score` is what the query that found it gave it."""

    def __init__(self, found: Found) -> None:
        self.id, self.score, _, self.row = found
        self.cells: dict[str, Any] = _core.unpack(self.row)
        self.text: str = self.cells["text"][1:].decode()
        self.speaker: str = self.cells.get("speaker", b"s")[1:].decode()
        self.moment = (float(self.cells["at"]), float(self.cells["#serial"]))

    @property
    def last_said(self) -> tuple[float, float]:
        """A repeated amendment also amends what was said in between."""
        at, serial = self.moment
        return float(self.cells.get("#repeated", at)), float(self.cells.get("#restated", serial))

    @property
    def same_thread(self) -> Condition | None:
        names = (name for name in ("thread", UNNAMED_THREAD) if name in self.cells)
        return next(({"in": (name, [self.cells[name]])} for name in names), None)

    def ids(self, cell: str) -> list[str]:
        listed: bytes = self.cells.get(cell, b"")
        return listed.decode().split()
