"""Turns the lines of our own export into steps. Nothing in a line is trusted."""

import hashlib
import re
from dataclasses import dataclass
from typing import Any

from ebbtide import _checks, _core, _zones
from ebbtide.constants import MAX_NAME_BYTES, MAX_RECORD_BYTES, MAX_TEXT_BYTES
from ebbtide.exceptions import InvalidValue
from ebbtide.store import _names, _stream_registry
from ebbtide.store._bank_settings import LANGUAGE, ORIGIN, TIMEZONE
from ebbtide.store._store import BANK_MODEL
from ebbtide.store._table import Step, Table, open_table
from ebbtide.transfer import _rows
from ebbtide.transfer import _state as state
from ebbtide.transfer._exporting import OWN_HEAD, is_opaque
from ebbtide.transfer._files import Line
from ebbtide.transfer._report import ImportReport
from ebbtide.transfer._rows import Row, checked_key, moment
from ebbtide.transfer._spelling import (
    checksum,
    count,
    from_base64,
    is_state,
    typed,
    unspell,
    unspell_row,
)
from ebbtide.transfer._state import require
from ebbtide.transfer._target import Dropped, Target, Work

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
            name: _rows.unpacked(unspell(value, name), object, name)
            for name, value in typed(line.get("more"), dict, "more").items()
            if name not in OWN_HEAD
        }
        epoch = _eight_bytes(line.get("epoch"), "epoch")
        if "bank" in self._header and (self._header["bank"],) != table.partition:
            # Ids of events end in the epoch, so a copy under another name has one of its own.
            label = _names.partition_label(table.partition).encode()
            epoch = hashlib.blake2b(epoch + label, digest_size=len(epoch)).digest()
        args = {name: count(line.get(name), name) for name in ("serial", "events")}
        if "unsettled" in line:
            args["unsettled"] = count(line["unsettled"], "unsettled")
        content = {"epoch": epoch, "spaces": spaces, "more": more}
        if table.schema.name == BANK_MODEL:
            more["settings"] = self._bank_settings(more.get("settings"), table) or None
        else:
            more.pop("settings", None)
        open_table(table, epoch)
        begun = table.call("write.import_table", {**args, **content})
        fitting = {field.decode() for field in begun["spaces"]}
        for space in spaces:
            if space["field"] not in fitting and space["dimensions"]:
                self._report.notes.append(
                    f"the vectors from {space['embedder']!r} were left out, since those here are "
                    "from another embedder: embed the new records again"
                )
        sizes = {s["field"]: s["dimensions"] or 0 for s in spaces if s["field"] in fitting}
        return _Begun(table, begun["is_own"], begun["offset"], sizes, {})

    def _bank_settings(self, given: object, table: Table) -> dict[str, str]:
        """A bank keeps its first name under another, as ids of messages are hashed with it."""
        settings = {
            name: _rows.raw(value, f"the setting {name}").decode()
            for name, value in typed(given or {}, dict, "settings").items()
        }
        _zones.named(settings.get(TIMEZONE, "UTC"))
        _checks.choice(settings.get(LANGUAGE, "english"), "the bank's language", _core.LANGUAGES)
        origin = _checks.name(settings.pop(ORIGIN, self._header["bank"]), "the bank's first name")
        return settings if (origin,) == table.partition else settings | {ORIGIN: origin}

    def _node(self, begun: _Begun, key: object, what: str) -> str:
        self._target.check_node(begun.table, checked := checked_key(key, what))
        self._screen(checked)
        return checked

    def _screen(self, *values: str | bytes) -> None:
        for value in values:
            self._target.screen(value if isinstance(value, str) else value.decode(errors="replace"))

    def _record(self, begun: _Begun, line: Line, stone: Line | None = None) -> Work:
        key = self._node(begun, line["tombstone" if stone else "record"], "the key")
        row = unspell_row(line.get("cells"))
        if "#worded" in row and not stone:
            text = _rows.raw(row.get("text"), "text")
            begun.worded[key] = hashlib.sha1(text, usedforsecurity=False).hexdigest()
        _rows.check(row, _MOST_ROW_BYTES, is_tagged=not _rows.is_internal(begun.table.schema.name))
        moment(row.get("#created"), "#created")
        for name in {"#serial"} | (row.keys() & {"#restated"}):
            row[name] = float(count(row.get(name), name) + begun.offset)
        for linked in _rows.linked_keys(row):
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
        args = {"key": key, "cells": row, "vectors": vectors, "stone": stone, "may_wait": True}
        return Work([Step(begun.table, "write.import_record", args)], redacted)

    def _tombstone(self, begun: _Begun, line: Line) -> Work:
        score, reason = line.get("score"), _checks.name(line.get("reason"), "reason")
        self._screen(reason)
        stone = {
            "at": moment(line.get("at"), "at"),
            "reason": reason,
            "score": None if score is None else _checks.finite(score, "score"),
            "serial": count(line.get("serial"), "serial") + begun.offset,
            "edges": [self._link(begun, link) for link in typed(line.get("links"), list, "links")],
        }
        return self._record(begun, line, stone)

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
            state.check_chunk(name, value, shape := state.sketch_shape(line["shape"]))
            return _state(begun, "chunk", name, value=value, shape=_core.pack(shape))
        if (cells := state.field_cells(name, value)) is not None:
            self._admit_event(begun, cells)
        self._screen(name, value)
        if name[:1] == b"q":
            _require_own(begun)
        sources = begun.worded if name == b"models" else None
        return _state(begun, "field", name, value=value, sources=sources)

    def _member(self, begun: _Begun, line: Line) -> Work:
        member = unspell(line["member"], "member")
        _checks.within(len(member), MAX_RECORD_BYTES, "a member")
        state.check_member(member)
        self._screen(member)
        if member.startswith(b"qn"):
            name = member[2:].decode(errors="surrogateescape")
            _stream_registry.enter(
                begun.table, [_checks.text(name, "a stream", 4 * MAX_NAME_BYTES)]
            )
        return _state(begun, "member", member)

    def _event(self, begun: _Begun, line: Line) -> Work:
        fields = [unspell(field, "fields") for field in typed(line.get("fields"), list, "fields")]
        id = state.event_id(line["event"])
        self._admit_event(begun, state.event_cells(fields))
        _require_own(begun)
        return _state(begun, "event", id, value=fields)

    def _admit_event(self, begun: _Begun, cells: Row) -> None:
        values = {
            name: _rows.decoded(cell, name) for name, cell in cells.items() if "#" not in name
        }
        self._target.check_event(begun.table, values)
        self._target.screen(values)
        self._screen(*(value for value in values.values() if isinstance(value, bytes)))


def _state(begun: _Begun, kind: str, name: str | bytes, **args: object) -> Work:
    args |= {"kind": kind, "name": name, "may_wait": True}
    return Work([Step(begun.table, "write.import_state", args)], 0, kind in ("edges", "chunk"))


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
