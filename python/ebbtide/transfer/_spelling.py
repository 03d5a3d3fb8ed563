"""How stored bytes and cells are written in JSON. docs/storage.md describes the export format."""

import base64
import json
import math
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeVar

from ebbtide import _checks
from ebbtide.constants import MAX_LINE_BYTES
from ebbtide.exceptions import CorruptData, InvalidValue
from ebbtide.models import _cells
from ebbtide.models._cells import Cell
from ebbtide.transfer._files import Line

T = TypeVar("T")

FORMAT = 1

_CONTROL = re.compile(rb"[\x00-\x08\x0b-\x1f]")
_JSON_NAMES: dict[type, str] = {str: "a string", dict: "an object", list: "a list"}


def typed(value: object, kind: type[T], what: str) -> T:
    if type(value) is not kind:
        found = "missing" if value is None else "not"
        raise InvalidValue(f"{what} must be {_JSON_NAMES[kind]}, and is {found}")
    return value


def count(value: object, what: str) -> int:
    """A serial or a tally, with room left for Lua to count on exactly."""
    number = _checks.finite(value, what)
    if isinstance(value, bool) or not (number.is_integer() and 0 <= number < 2**48):
        raise InvalidValue(f"{what} must be a whole number from 0 to 2^48, not {value}")
    return int(number)


def is_state(name: str) -> bool:
    return "#" in name and not name.startswith("metadata.")


def to_base64(raw: bytes) -> str:
    return base64.b64encode(raw).decode()


def from_base64(text: object, what: str) -> bytes:
    try:
        return base64.b64decode(typed(text, str, what), validate=True)
    except ValueError:
        raise InvalidValue(f"{what} is not base64") from None


def spell(raw: bytes) -> object:
    """Text as itself, and other bytes as base64."""
    try:
        return {"base64": to_base64(raw)} if _CONTROL.search(raw) else raw.decode()
    except UnicodeDecodeError:
        return {"base64": to_base64(raw)}


def unspell(value: object, what: str) -> bytes:
    if isinstance(value, dict):
        return from_base64(value.get("base64"), what)
    return _checks.text(typed(value, str, what), what, MAX_LINE_BYTES).encode()


def _spell_cell(name: str, cell: Cell) -> object:
    if not isinstance(cell, bytes):
        return cell if math.isfinite(cell) else {"float": repr(cell)}
    if is_state(name):
        return spell(cell)
    if cell[:1] in (b"s", b"l", b"T", b"F"):
        # A table without a model may hold untagged bytes that only look like one of these.
        with suppress(CorruptData):
            if _unspell_cell(name, value := _cells.decode(cell)) == cell:
                return value
    return {"cell": spell(cell)}


def _unspell_cell(name: str, value: Any) -> Cell:
    if type(value) in (int, float):
        return _checks.finite(value, name)
    if isinstance(value, dict) and value.get("float") in ("inf", "-inf", "nan"):
        return float(value["float"])
    if is_state(name):
        return unspell(value, name)
    if isinstance(value, dict):
        return unspell(value.get("cell"), name)
    if isinstance(value, list):
        return _cells.encode_tags([typed(tag, str, f"a tag in {name}") for tag in value])
    return b"s" + unspell(value, name) if isinstance(value, str) else _cells.encode(value, name)


def spell_row(cells: Mapping[str, Cell]) -> Line:
    """A pointer to vectors means nothing outside its table."""
    found = sorted(cells.items())
    return {name: _spell_cell(name, cell) for name, cell in found if not is_pointer(name)}


def unspell_row(value: object) -> dict[str, Cell]:
    found = typed(value, dict, "cells").items()
    return {name: _unspell_cell(name, cell) for name, cell in found if not is_pointer(name)}


def is_pointer(name: str) -> bool:
    return name.endswith("#vectors") and is_state(name)


def checksum(line: Mapping[str, object]) -> str:
    """Guards a line whose bytes only their own kind of state could judge."""
    body = {name: value for name, value in line.items() if name not in ("check", "table")}
    # Some tools write 1 as 1.0.
    plain = json.loads(json.dumps(body), parse_float=lambda text: _whole_if_so(float(text)))
    return f"{zlib.crc32(json.dumps(plain, sort_keys=True).encode()):08x}"


def _whole_if_so(number: float) -> float:
    return int(number) if number.is_integer() else number
