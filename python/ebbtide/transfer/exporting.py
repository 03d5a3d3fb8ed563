"""Writes tables as they are at one moment. It knows no model, so all of their state goes along."""

import hashlib
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from ebbtide import _core
from ebbtide.constants import BANK_MODEL
from ebbtide.exceptions import CorruptData, InvalidValue, StoreError
from ebbtide.store import operations
from ebbtide.store.cells import VECTORS, unpack_row
from ebbtide.store.table import Step, Table, ignored, run_together
from ebbtide.transfer import files
from ebbtide.transfer.files import (
    FORMAT,
    File,
    Line,
    Span,
    Spool,
    checksum,
    spell,
    spell_row,
    spool,
    to_base64,
)
from ebbtide.transfer.report import ExportReport

# Copies the tables of one partition as they are at one moment, while writers go on. Each table is
# scanned, and what its change log names meanwhile is read again. One script serves all the tables,
# so the first after which none has anything left to read is the moment.

# Lists a partition's tables as they are now.
Listing = Callable[[], Sequence[Table]]

# The letters that begin the names of lua/read/export.lua.
ROW, SIDE, MEMBER, PIECE, EVENT = b"r", b"s", b"i", b"v", b"x"

_MOST_WANTED = 4096
_MOST_RESTARTS, _MOST_STALLED_STEPS = 4, 100
_HOLD_SECONDS, _RENEW_SECONDS = 60, 10


class _Advance(NamedTuple):
    """What one call of lua/read/export.lua brought. That file describes the fields."""

    head: dict[str, Any]
    place: dict[str, Any]
    changed: list[bytes]
    items: list[Any]
    events: int
    is_current: bool
    first_event: bytes | None = None


# Else "erased", "outrun", or None for an absent table.
_Reply = _Advance | str | None


def _read_reply(reply: Any) -> _Reply:
    return _Advance(**reply) if isinstance(reply, dict) else operations.text_or_none(reply)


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

    def request(self) -> Step[_Reply]:
        is_scanning = self._place and self._place["parts"]
        wanted = [] if is_scanning else list(islice(self._stale, _MOST_WANTED))
        return Step(
            self.table, "read.export", {"wanted": wanted, "place": self._place}, _read_reply
        )

    def take(self, step: _Advance) -> None:
        if not self._place:
            self._unread_events = step.events
        self.head, self._place = step.head, step.place
        self._first_event = step.first_event
        names, values = step.items[::2], step.items[1::2]
        spans = self._spool.add([value or b"" for value in values])
        for name, value, span in zip(names, values, spans, strict=True):
            if value is False:
                self._spans.pop(name, None)
            else:
                self._spans[name] = span
                self._unread_events -= name[:1] == EVENT
        self._stale.update(step.changed)
        self._stale.difference_update(names)
        self.is_whole = step.is_current and not self._stale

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


def _hold_log(table: Table) -> Step[None]:
    return Step(table, "write.hold_log", {"seconds": _HOLD_SECONDS}, ignored)


def _catch_up(copies: list[Copy]) -> None:
    restarts, stalled, least, renewal = 0, 0, math.inf, math.inf
    while True:
        # An export writes only once it has been outrun, so a server that takes no writes will do.
        if time.monotonic() >= renewal:
            run_together([_hold_log(copy.table) for copy in copies])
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


def _take_steps(copies: list[Copy], steps: list[_Reply]) -> Copy | None:
    """Returns a copy that has to start again, if any."""
    outrun = None
    for copy, step in zip(copies, steps, strict=True):
        if step == "erased":
            raise _erased(copy.table)
        if step == "outrun":
            (outrun := copy).restart()
        elif isinstance(step, _Advance):
            copy.take(step)
        else:
            copy.is_whole = True
    return outrun


# Told the number of lines that are done.
Progress = Callable[[int], object]

# The names of a head that a table keeps up itself, or that its line gives apart.
OWN_HEAD = {"format", "epoch", "cursor", "serial", "events", "due", "ranks", "building", "newest"}
OWN_HEAD |= {"graphs", "spaces", "merged", "cued", "decided", "unsettled", "held", "unlogged"}
OWN_HEAD |= {"readers", "swaps", "latest", "snapshot_key"}

_ADDRESS_BYTES = 8
# Keeps a line within what an import reads. A record with more is embedded again.
_MOST_VECTOR_BYTES = 48 << 20


def export(
    file: File, subject: Line, partitions: Iterable[Listing], progress: Progress | None = None
) -> ExportReport:
    """`subject` names the bank or the model. A bank's tables do not repeat its name."""
    report = ExportReport()
    with files.writer(file) as write:
        write({"ebbtide_export": FORMAT, **subject})
        for copy in _copies(partitions):
            report.tables += 1
            write({"table": report.tables, **_checked(_table(subject, copy))})
            is_guarded = is_opaque(subject, copy.table)
            for line in _lines(copy):
                write({"table": report.tables, **(_checked(line) if is_guarded else line)})
                report.records += "cells" in line
                report.state += "cells" not in line
                if progress:
                    progress(1)
            # What its owner has just erased should not turn up in a new file.
            copy.require_unerased()
        if not report.tables and files.holds_data(file):
            [(kind, name)] = subject.items()
            raise InvalidValue(
                f"the {kind} {name!r} holds nothing, so {files.name_of(file)} was not replaced"
            )
        write({"end": report.records + report.state})
    return report


def _copies(partitions: Iterable[Listing]) -> Iterator[Copy]:
    for listing in partitions:
        with spool() as kept:
            yield from take(listing, kept)


def is_opaque(header: Line, table: Table) -> bool:
    """Whether an import will have no model to judge the table's records by."""
    return "bank" in header and table.schema.name != BANK_MODEL


def _checked(line: Line) -> Line:
    return line | {"check": checksum(line)}


def _table(subject: Line, copy: Copy) -> Line:
    line: Line = {"model": copy.table.schema.name}
    if "model" in subject:
        line["partition"] = copy.table.partition
    return line | _head(copy.head)


def _head(head: dict[str, Any]) -> Line:
    spaces = {
        field: {
            "id": space["id"].hex(),
            "embedder": space["embedder"].decode(),
            "sources": [source.decode() for source in space["sources"]],
            "dimensions": space.get("dimensions"),
        }
        for field, space in sorted(dict(head.get("spaces", ())).items())
    }
    if "settings" in head:
        # The server's maps have no order, and equal banks should give equal files.
        head = head | {"settings": dict(sorted(dict(head["settings"]).items()))}
    more = {name: spell(_core.pack(head[name])) for name in sorted(head.keys() - OWN_HEAD)}
    counts = {"serial": head["serial"], "events": head.get("events", 0)}
    return {"epoch": head["epoch"].hex(), **counts, "spaces": spaces, "more": more}


def _lines(copy: Copy) -> Iterator[Line]:
    for letter, line_of in _PARTS.items():
        for name, value in copy.items(letter):
            try:
                line = line_of(copy, name, value)
            except (CorruptData, AttributeError, LookupError, TypeError, ValueError) as error:
                shown, model = name.decode(errors="replace"), copy.table.schema.name
                raise CorruptData(f"{shown!r} in {model} cannot be read") from error
            yield line


def _pieces(copy: Copy, space: bytes, pointer: object) -> list[bytes] | None:
    """A row's vectors, if it has them all: see lua/lib/engine/vectors.lua."""
    if not (isinstance(pointer, bytes) and pointer.startswith(space)):
        return None
    pieces, size = [], 0
    for at in range(len(space), len(pointer), _ADDRESS_BYTES):
        piece = copy.get(PIECE + space + pointer[at : at + _ADDRESS_BYTES])
        if piece is None or (size := size + len(piece)) > _MOST_VECTOR_BYTES:
            return None
        pieces.append(piece)
    return pieces


def _row(copy: Copy, row: bytes) -> Line:
    cells, vectors = unpack_row(row), {}
    for field, space in sorted(dict(copy.head.get("spaces", ())).items()):
        if (pieces := _pieces(copy, space["id"], cells.get(field + VECTORS))) is not None:
            embedded = b"\0".join(cells.get(name.decode(), b"") for name in space["sources"])
            digest = hashlib.sha1(embedded, usedforsecurity=False).hexdigest()
            vectors[field] = {"digest": digest, "pieces": list(map(to_base64, pieces))}
    return {"cells": spell_row(cells), **({"vectors": vectors} if vectors else {})}


def _record(copy: Copy, key: bytes, row: bytes) -> Line:
    return {"record": key.decode(), **_row(copy, row)}


def _tombstone(copy: Copy, key: str, packed: bytes) -> Line:
    buried = _core.unpack(packed)
    edges = [[*map(bytes.decode, edge[:3]), *edge[3:]] for edge in buried["edges"]]
    facts = {name: buried.get(name) for name in ("at", "score", "serial")}
    facts |= {"reason": buried["reason"].decode(), "links": sorted(edges)}
    return {"tombstone": key, **facts, **_row(copy, buried["row"])}


def _side(copy: Copy, name: bytes, value: bytes) -> Line:
    if name[:1] == b"t":
        return _tombstone(copy, name[1:].decode(), value)
    if name[:1] == b"e":
        field, _, node = name[1:].decode().partition("\0")
        return {"edges": node, "field": field, "to": dict(sorted(_core.unpack(value).items()))}
    line = {"state": spell(name), "value": spell(value)}
    sketch, _, chunk = name.rpartition(b"#")
    if sketch[:1] == b"k" and chunk.isdigit() and (shape := copy.get(SIDE + sketch)):
        line["shape"] = _core.unpack(shape)
    return _checked(line)


def _member(_: Copy, member: bytes, __: bytes) -> Line:
    return _checked({"member": spell(member)})


def _event(_: Copy, id: bytes, fields: bytes) -> Line:
    return _checked({"event": id.decode(), "fields": list(map(spell, _core.unpack(fields)))})


# Records come first, since other state is imported only if its record is there.
_PARTS: dict[bytes, Callable[[Copy, bytes, bytes], Line]] = {
    ROW: _record,
    SIDE: _side,
    MEMBER: _member,
    EVENT: _event,
}
