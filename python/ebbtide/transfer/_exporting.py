"""Writes tables as lines. It knows no model, so any state that a table holds goes along."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ebbtide import _core
from ebbtide.exceptions import CorruptData, InvalidValue, StoreError
from ebbtide.store._store import BANK_MODEL
from ebbtide.store._table import Table
from ebbtide.transfer import _files
from ebbtide.transfer._files import File, Line
from ebbtide.transfer._report import ExportReport
from ebbtide.transfer._spelling import FORMAT, checksum, spell, spell_row, to_base64

# Told the number of lines that are done.
Progress = Callable[[int], object]

# The names of a head that a table keeps up itself, or that its line gives apart.
OWN_HEAD = {
    "format",
    "epoch",
    "cursor",
    "serial",
    "events",
    "due",
    "ranks",
    "building",
    "newest",
    "graphs",
    "spaces",
}
OWN_HEAD |= {"merged", "cued", "decided", "unsettled"}


def export(
    file: File, subject: Line, tables: Iterable[Table], progress: Progress | None = None
) -> ExportReport:
    """`subject` names the bank or the model. A bank's tables do not repeat its name."""
    report = ExportReport()
    with _files.writer(file) as write:
        write({"ebbtide_export": FORMAT, **subject})
        for table in tables:
            if not (opened := table.call("read.export", {})):
                continue
            report.tables += 1
            place = {"partition": table.partition} if "model" in subject else {}
            model = {"model": table.schema.name, **place}
            write({"table": report.tables, **_checked(model | _head(opened["head"]))})
            is_guarded = is_opaque(subject, table)
            for line in _lines(table, opened["head"], report):
                write({"table": report.tables, **(_checked(line) if is_guarded else line)})
                report.records += "cells" in line
                report.state += "cells" not in line
                if progress:
                    progress(1)
        if not report.tables and _files.holds_data(file):
            [(kind, name)] = subject.items()
            raise InvalidValue(
                f"the {kind} {name!r} holds nothing, so {_files.name_of(file)} was not replaced"
            )
        write({"end": report.records + report.state})
    return report


def is_opaque(header: Line, table: Table) -> bool:
    """Whether an import will have no model to judge the table's records by."""
    return "bank" in header and table.schema.name != BANK_MODEL


def _checked(line: Line) -> Line:
    return line | {"check": checksum(line)}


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
    more = {name: spell(_core.pack(head[name])) for name in sorted(head.keys() - OWN_HEAD)}
    counts = {"serial": head["serial"], "events": head.get("events", 0)}
    if "unsettled" in head:
        counts["unsettled"] = head["unsettled"]["first"]
    return {"epoch": head["epoch"].hex(), **counts, "spaces": spaces, "more": more}


def _lines(table: Table, head: dict[str, Any], report: ExportReport) -> Iterator[Line]:
    for part, line_of in _PARTS.items():
        position, seen = None, set()
        while True:
            page = table.call("read.export", {"part": part, "position": position})
            if not page or page["head"]["epoch"] != head["epoch"]:
                raise StoreError(f"{table.schema.name} was erased during its export")
            report.consistent &= page["head"]["cursor"] == head["cursor"]
            for name, *content in page["items"]:
                # A scan may give a field twice.
                if name not in seen:
                    seen.add(name)
                    yield _described(table, line_of, name, content)
            if (position := page.get("position")) is None:
                break


def _described(table: Table, line_of: Callable[..., Line], name: bytes, content: list[Any]) -> Line:
    try:
        return line_of(name, *content)
    except (CorruptData, LookupError, TypeError, ValueError) as error:
        shown = name.decode(errors="replace")
        raise CorruptData(f"{shown!r} in {table.schema.name} cannot be read") from error


def _row(row: bytes, vectors: Any) -> Line:
    spelled = {
        field: {"digest": found["digest"].decode(), "pieces": list(map(to_base64, found["pieces"]))}
        for field, found in sorted(dict(vectors or ()).items())
    }
    return {"cells": spell_row(row), **({"vectors": spelled} if spelled else {})}


def _record(key: bytes, row: bytes, vectors: Any) -> Line:
    return {"record": key.decode(), **_row(row, vectors)}


def _tombstone(key: str, packed: bytes, vectors: Any) -> Line:
    stone = _core.unpack(packed)
    edges = [[*map(bytes.decode, edge[:3]), *edge[3:]] for edge in stone["edges"]]
    facts = {name: stone.get(name) for name in ("at", "score", "serial")}
    facts |= {"reason": stone["reason"].decode(), "links": sorted(edges)}
    return {"tombstone": key, **facts, **_row(stone["row"], vectors)}


def _side(name: bytes, value: bytes, context: Any) -> Line:
    if name[:1] == b"t":
        return _tombstone(name[1:].decode(), value, context)
    if name[:1] == b"e":
        field, _, node = name[1:].decode().partition("\0")
        return {"edges": node, "field": field, "to": dict(sorted(_core.unpack(value).items()))}
    shape = {"shape": _core.unpack(context)} if context else {}
    return _checked({"state": spell(name), "value": spell(value), **shape})


def _member(member: bytes) -> Line:
    return _checked({"member": spell(member)})


def _event(id: bytes, fields: list[bytes]) -> Line:
    return _checked({"event": id.decode(), "fields": list(map(spell, fields))})


# Records come first, since other state is imported only if its record is there.
_PARTS: dict[str, Callable[..., Line]] = {
    "rows": _record,
    "side": _side,
    "index": _member,
    "events": _event,
}
