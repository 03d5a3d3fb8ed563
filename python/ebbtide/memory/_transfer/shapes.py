"""Checks the JSON in a bank's imported rows, which the code that reads it takes on trust."""

import json
import re
from typing import Any, get_type_hints

from ebbtide.conversation._changes import Change
from ebbtide.memory import _bookkeeping
from ebbtide.memory._amendments.cells import CUE, DECISION
from ebbtide.memory._mental_models.lines import Line
from ebbtide.transfer._rows import Row, raw
from ebbtide.transfer._state import require

# A shape is a type, a pattern, a tuple for a list of fixed length, a list of one shape for any
# number of them, or a dict of named shapes or of `str` to one.
_LINE = tuple(get_type_hints(Line).values())
_MODEL = {"version": int, "lines": [_LINE], "is_partial": bool, "max_tokens": int}
_WATERMARK = (re.compile("[0-9a-f]{16}"), re.compile(r"[0-9]{1,13}-[0-9]{1,16}"))
_ENTRY_CELLS = {CUE: tuple(get_type_hints(Change).values()), DECISION: (str, str)}
_CODING_ROWS = {
    _bookkeeping.MODELS: {"watermark": _WATERMARK, "models": {str: _MODEL}},
    "cursor": (int, str),
    "shown": [int],
    "cleared": {str: str},
}
# A bank without entries has no watermark, and a model that was dropped has no lines.
_OPTIONAL = (_WATERMARK, _MODEL)


def _fits(value: Any, shape: Any) -> bool:
    if value is None and shape in _OPTIONAL:
        return True
    if isinstance(shape, re.Pattern):
        return isinstance(value, str) and bool(shape.fullmatch(value))
    if isinstance(shape, list):
        return isinstance(value, list) and all(_fits(item, shape[0]) for item in value)
    if isinstance(shape, tuple):
        is_as_long = isinstance(value, list) and len(value) == len(shape)
        return is_as_long and all(map(_fits, value, shape))
    if isinstance(shape, dict):
        if not isinstance(value, dict):
            return False
        named = dict.fromkeys(value, shape[str]) if str in shape else shape
        return all(name in value and _fits(value[name], part) for name, part in named.items())
    return isinstance(value, int | float if shape is float else shape)


def _check(text: bytes, shape: object, what: str) -> None:
    try:
        is_sound = _fits(json.loads(text.decode()), shape)
    except ValueError:
        is_sound = False
    require(is_sound, what)


def check_entry(row: Row) -> None:
    for name in _ENTRY_CELLS.keys() & row.keys():
        _check(raw(row[name], name), _ENTRY_CELLS[name], name)


def check_coding(key: str, row: Row) -> None:
    shape = _CODING_ROWS.get(key.partition(":")[0], object)
    _check(raw(row.get("value"), "value")[1:], shape, "value")
