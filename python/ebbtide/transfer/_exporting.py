"""Writes tables as lines. It knows no model, so any state that a table holds goes along."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ebbtide import _core
from ebbtide.exceptions import CorruptData, InvalidValue
from ebbtide.store._store import BANK_MODEL
from ebbtide.store._table import Table
from ebbtide.transfer import _files, _snapshot
from ebbtide.transfer._files import File, Line
from ebbtide.transfer._report import ExportReport
from ebbtide.transfer._snapshot import EVENT, MEMBER, PIECE, ROW, SIDE, Copy, Listing
from ebbtide.transfer._spelling import FORMAT, checksum, spell, spell_row, to_base64
from ebbtide.transfer._spool import spool

# Told the number of lines that are done.
Progress = Callable[[int], object]

# The names of a head that a table keeps up itself, or that its line gives apart.
OWN_HEAD = {"format", "epoch", "cursor", "serial", "events", "due", "ranks", "building", "newest"}
OWN_HEAD |= {"graphs", "spaces", "merged", "cued", "decided", "unsettled", "held", "unlogged"}
OWN_HEAD |= {"readers"}

_ADDRESS_BYTES = 8
# Keeps a line within what an import reads. A record with more is embedded again.
_MOST_VECTOR_BYTES = 48 << 20


def export(
    file: File, subject: Line, partitions: Iterable[Listing], progress: Progress | None = None
) -> ExportReport:
    """`subject` names the bank or the model. A bank's tables do not repeat its name."""
    report = ExportReport()
    with _files.writer(file) as write:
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
        if not report.tables and _files.holds_data(file):
            [(kind, name)] = subject.items()
            raise InvalidValue(
                f"the {kind} {name!r} holds nothing, so {_files.name_of(file)} was not replaced"
            )
        write({"end": report.records + report.state})
    return report


def _copies(partitions: Iterable[Listing]) -> Iterator[Copy]:
    for listing in partitions:
        with spool() as kept:
            yield from _snapshot.take(listing, kept)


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
    if "unsettled" in head:
        counts["unsettled"] = head["unsettled"]["first"]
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
    """A row's vectors, if it has them all: see lua/lib/vectors.lua."""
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
    cells, vectors = dict(_core.unpack(row)), {}
    for field, space in sorted(dict(copy.head.get("spaces", ())).items()):
        if (pieces := _pieces(copy, space["id"], cells.get(f"{field}#vectors"))) is not None:
            embedded = b"\0".join(cells.get(name.decode(), b"") for name in space["sources"])
            digest = hashlib.sha1(embedded, usedforsecurity=False).hexdigest()
            vectors[field] = {"digest": digest, "pieces": list(map(to_base64, pieces))}
    return {"cells": spell_row(cells), **({"vectors": vectors} if vectors else {})}


def _record(copy: Copy, key: bytes, row: bytes) -> Line:
    return {"record": key.decode(), **_row(copy, row)}


def _tombstone(copy: Copy, key: str, packed: bytes) -> Line:
    stone = _core.unpack(packed)
    edges = [[*map(bytes.decode, edge[:3]), *edge[3:]] for edge in stone["edges"]]
    facts = {name: stone.get(name) for name in ("at", "score", "serial")}
    facts |= {"reason": stone["reason"].decode(), "links": sorted(edges)}
    return {"tombstone": key, **facts, **_row(copy, stone["row"])}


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
