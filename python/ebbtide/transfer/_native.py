"""Turns the lines of our own export into steps. Nothing in a line is trusted."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ebbtide import _checks, _core
from ebbtide.constants import MAX_NAME_BYTES, MAX_RECORD_BYTES, MAX_TEXT_BYTES
from ebbtide.exceptions import InvalidValue
from ebbtide.store import keys, registry
from ebbtide.store.cells import CREATED, RESTATED, SERIAL, WORDED, is_state
from ebbtide.store.table import Args, Step, Table, open_table
from ebbtide.transfer import rows
from ebbtide.transfer.exporting import OWN_HEAD, is_opaque
from ebbtide.transfer.files import Line, checksum, count, from_base64, typed, unspell, unspell_row
from ebbtide.transfer.report import ImportReport
from ebbtide.transfer.rows import Row, checked_key, moment, require
from ebbtide.transfer.target import Dropped, StateKind, Target, Work, import_record, import_state

# A text, its metadata and its tags. A target may allow less.
_MOST_ROW_BYTES = MAX_TEXT_BYTES + 4 * MAX_RECORD_BYTES
_MOST_DIMENSIONS = 65_536
_OPAQUE_KINDS = ("state", "member", "event")
_KINDS = ("record", "tombstone", "edges", *_OPAQUE_KINDS)


@dataclass(slots=True)
class _Begun:
    """A table whose first line has been read. lua/write/import_table.lua explains the rest."""

    table: Table
    is_own: bool
    offset: int
    dimensions: dict[str, int]
    # The SHA-1 of each text that the prose of mental models may quote, by its record's key.
    worded: dict[str, str]


def _identifier(value: object, what: str) -> str:
    """It becomes part of the name of a key."""
    if not (name := _checks.name(value, what)).isidentifier():
        raise InvalidValue(f"{what} must be an identifier, not {name!r}")
    return name


def _eight_bytes(value: object, what: str) -> bytes:
    require(re.fullmatch("[0-9a-f]{16}", typed(value, str, what)), what)
    return bytes.fromhex(str(value))


def _space(field: str, value: object) -> dict[str, Any]:
    space = typed(value, dict, "a space")
    sources = [_checks.name(s, "a source") for s in typed(space.get("sources"), list, "sources")]
    size = space.get("dimensions")
    require(sources and (size is None or 0 < count(size, "dimensions") <= _MOST_DIMENSIONS), field)
    return {
        "field": _identifier(field, "a field of vectors"),
        "id": _eight_bytes(space.get("id"), "a space's id"),
        "embedder": _checks.name(space.get("embedder"), "an embedder's name"),
        "sources": sources,
        "dimensions": size and int(size),
    }


def _verify(line: Line) -> None:
    if line.get("check") != checksum(line):
        raise InvalidValue("the line does not match its checksum, so it is damaged or was edited")


class _Prepared(NamedTuple):
    is_own: bool
    offset: int
    fitting_spaces: set[str]


def _import_table(
    table: Table, epoch: bytes, counts: Mapping[str, int], spaces: list[dict[str, Any]], more: Args
) -> Step[_Prepared]:
    def read(reply: dict[str, Any]) -> _Prepared:
        return _Prepared(reply["is_own"], reply["offset"], set(map(bytes.decode, reply["spaces"])))

    return Step(
        table,
        "write.import_table",
        {**counts, "epoch": epoch, "spaces": spaces, "more": more},
        read,
    )


class NativeReader:
    """Reads what follows one header."""

    def __init__(self, header: Line, target: Target, report: ImportReport) -> None:
        self._header, self._target, self._report = header, target, report
        self._tables: dict[int, _Begun | Dropped] = {}
        self.expected: int | None = None

    def read(self, line: Line) -> Work | None:
        if "end" in line and "table" not in line:
            self.expected = count(line["end"], "end")
            return None
        number = count(line.get("table"), "table")
        if "model" in line:
            self._tables.pop(number, None)
            try:
                self._tables[number] = self._begin(line)
            except Dropped as dropped:
                self._tables[number] = dropped
            return None
        kind = next((kind for kind in _KINDS if kind in line), None)
        if kind is None:
            raise InvalidValue(f"the line has none of the keys {', '.join(_KINDS)}")
        if (begun := self._tables.get(number)) is None:
            raise InvalidValue(f"the line that begins table {number} is missing or bad")
        if isinstance(begun, Dropped):
            raise Dropped(begun.reason, begun.note)
        if kind in _OPAQUE_KINDS or is_opaque(self._header, begun.table):
            _verify(line)
        work: Work = getattr(self, f"_{kind}")(begun, line)
        return work

    def _begin(self, line: Line) -> _Begun:
        _verify(line)
        table = self._target.table(line)
        spaces = [_space(*item) for item in typed(line.get("spaces"), dict, "spaces").items()]
        more = {
            name: rows.unpacked(unspell(value, name), object, name)
            for name, value in typed(line.get("more"), dict, "more").items()
            if name not in OWN_HEAD
        }
        epoch = _eight_bytes(line.get("epoch"), "epoch")
        if "bank" in self._header and (self._header["bank"],) != table.partition:
            # Ids of events end in the epoch, so a copy under another name has one of its own.
            label = keys.partition_label(table.partition).encode()
            epoch = hashlib.blake2b(epoch + label, digest_size=len(epoch)).digest()
        head = {name: count(line.get(name), name) for name in ("serial", "events")}
        more["settings"] = self._target.settings(table, more.get("settings"))
        open_table(table, epoch)
        is_own, offset, fitting = _import_table(table, epoch, head, spaces, more).run()
        for space in spaces:
            if space["field"] not in fitting and space["dimensions"]:
                self._report.notes.append(
                    f"the vectors from {space['embedder']!r} were left out, since those here are "
                    "from another embedder: embed the new records again"
                )
        sizes = {s["field"]: s["dimensions"] or 0 for s in spaces if s["field"] in fitting}
        return _Begun(table, is_own, offset, sizes, {})

    def _node(self, begun: _Begun, key: object, what: str) -> str:
        self._target.check_node(begun.table, checked := checked_key(key, what))
        self._screen(checked)
        return checked

    def _screen(self, *values: str | bytes) -> None:
        for value in values:
            self._target.screen(value if isinstance(value, str) else value.decode(errors="replace"))

    def _record(self, begun: _Begun, line: Line, tombstone: Line | None = None) -> Work:
        key = self._node(begun, line["tombstone" if tombstone else "record"], "the key")
        row = unspell_row(line.get("cells"))
        if WORDED in row and not tombstone:
            text = rows.raw(row.get("text"), "text")
            begun.worded[key] = hashlib.sha1(text, usedforsecurity=False).hexdigest()
        rows.check(row, _MOST_ROW_BYTES, is_tagged=not rows.is_internal(begun.table.schema.name))
        moment(row.get(CREATED), CREATED)
        for name in {SERIAL} | (row.keys() & {RESTATED}):
            row[name] = float(count(row.get(name), name) + begun.offset)
        for linked in rows.linked_keys(row):
            self._node(begun, linked, "a linked key")
        for name in filter(is_state, row):
            self._screen(name, cell if isinstance(cell := row[name], bytes) else "")
        redacted = self._target.admit(begun.table, key, row)
        found = typed(line.get("vectors", {}), dict, "vectors").items()
        vectors = {
            field: _vectors(value, begun.dimensions[field])
            for field, value in found
            if field in begun.dimensions
        }
        step = import_record(
            begun.table, key, row, vectors=vectors, tombstone=tombstone, may_wait=True
        )
        return Work([step], redacted, is_record=True)

    def _tombstone(self, begun: _Begun, line: Line) -> Work:
        score, reason = line.get("score"), _checks.name(line.get("reason"), "reason")
        self._screen(reason)
        tombstone = {
            "at": moment(line.get("at"), "at"),
            "reason": reason,
            "score": None if score is None else _checks.finite(score, "score"),
            "serial": count(line.get("serial"), "serial") + begun.offset,
            "edges": [self._link(begun, link) for link in typed(line.get("links"), list, "links")],
        }
        return self._record(begun, line, tombstone)

    def _link(self, begun: _Begun, link: object) -> list[object]:
        require(len(parts := typed(link, list, "a link")) == 5, "a link")
        nodes = [self._node(begun, node, "a node") for node in parts[1:3]]
        weight = _checks.not_negative(parts[3], "a weight")
        return [_identifier(parts[0], "an edge field"), *nodes, weight, parts[4] is True]

    def _edges(self, begun: _Begun, line: Line) -> Work:
        weights = {
            self._node(begun, node, "a node"): _checks.not_negative(weight, "a weight")
            for node, weight in typed(line.get("to"), dict, "to").items()
        }
        field = _identifier(line.get("field"), "an edge field")
        node = self._node(begun, line["edges"], "a node")
        return _state(begun, "edges", node, value=weights, field=field)

    def _state(self, begun: _Begun, line: Line) -> Work:
        name, value = unspell(line["state"], "state"), unspell(line.get("value"), "value")
        _checks.within(len(name) + len(value), _MOST_ROW_BYTES, "the state")
        if "shape" in line:
            rows.check_chunk(name, value, shape := rows.sketch_shape(line["shape"]))
            return _state(begun, "chunk", name, value=value, shape=_core.pack(shape))
        if (cells := rows.field_cells(name, value)) is not None:
            self._admit_event(begun, cells)
        self._screen(name, value)
        if name[:1] == b"q":
            _require_own(begun)
        sources = begun.worded if name == b"models" else None
        return _state(begun, "field", name, value=value, sources=sources)

    def _member(self, begun: _Begun, line: Line) -> Work:
        member = unspell(line["member"], "member")
        _checks.within(len(member), MAX_RECORD_BYTES, "a member")
        rows.check_member(member)
        self._screen(member)
        if member.startswith(b"qn"):
            name = member[2:].decode(errors="surrogateescape")
            registry.enter_streams(
                begun.table, [_checks.text(name, "a stream", 4 * MAX_NAME_BYTES)]
            )
        return _state(begun, "member", member)

    def _event(self, begun: _Begun, line: Line) -> Work:
        fields = [unspell(field, "fields") for field in typed(line.get("fields"), list, "fields")]
        id = rows.event_id(line["event"])
        self._admit_event(begun, rows.event_cells(fields))
        _require_own(begun)
        return _state(begun, "event", id, value=fields)

    def _admit_event(self, begun: _Begun, cells: Row) -> None:
        values = {name: rows.decoded(cell, name) for name, cell in cells.items() if "#" not in name}
        self._target.check_event(begun.table, values)
        self._target.screen(values)
        self._screen(*(value for value in values.values() if isinstance(value, bytes)))


def _state(begun: _Begun, kind: StateKind, name: str | bytes, **parts: Any) -> Work:
    step = import_state(begun.table, kind, name, **parts, may_wait=True)
    return Work([step], is_dense=kind in ("edges", "chunk"), is_event=kind == "event")


def _require_own(begun: _Begun) -> None:
    if not begun.is_own:
        raise Dropped("other_stream", "events are not merged into a table with a past of its own")


def _vectors(value: object, dimensions: int) -> dict[str, object]:
    found = typed(value, dict, "vectors")
    pieces = [from_base64(piece, "a piece") for piece in typed(found.get("pieces"), list, "pieces")]
    width = 2 * dimensions
    for piece in pieces:
        is_whole = piece and width and len(piece) % width == 0
        require(is_whole and len(piece) <= width * _core.PIECE_CHUNKS, "a piece of vectors")
    return {"digest": _checks.name(found.get("digest"), "digest"), "pieces": pieces}
