"""Checks that an imported row is one that every script and mirror can read."""

import re
import struct
from collections.abc import Callable, Iterator, Mapping
from types import UnionType
from typing import Any

from ebbtide import _checks, _core
from ebbtide.constants import MAX_NAME_BYTES, MAX_NESTING
from ebbtide.exceptions import CorruptData, InvalidValue, LimitExceeded
from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.fields.validity_field import ValidityField
from ebbtide.models import _cells
from ebbtide.models._cells import Cell
from ebbtide.models._options import Options
from ebbtide.transfer._spelling import count, is_state

Row = dict[str, Cell]

# A key joins several values, each of which may grow as it is escaped.
_MOST_KEY_BYTES = 65_535
_DIGEST_BYTES, _MOST_TIMES = 16, 1000


def is_internal(model: str) -> bool:
    """Whether a table is one of ours that has no model class, whose keys name no partition."""
    return model.startswith("ebbtide.")


def checked_key(key: object, what: str) -> str:
    if not (text := _checks.text(key, what, _MOST_KEY_BYTES)) or "\0" in text:
        raise InvalidValue(f"{what} must not be empty or hold a NUL")
    return text


def raw(cell: object, what: str) -> bytes:
    if not isinstance(cell, bytes):
        raise InvalidValue(f"{what} must be a string")
    return cell


def unpacked(packed: object, kind: type | UnionType, what: str) -> Any:
    """Lua would read any bytes that follow the value too, so there must be none."""
    try:
        value, end = _core.unpack(b"\x92" + raw(packed, what) + b"\xa3end")
    except CorruptData:
        value, end = None, None
    if end != b"end" or not isinstance(value, kind):
        raise InvalidValue(f"{what} is damaged")
    return value


def decoded(cell: Cell, what: str) -> Any:
    try:
        value = _cells.decode(cell)
    except CorruptData:
        raise InvalidValue(f"{what} holds no value that can be read") from None
    _limit_nesting(value, what, 0)
    return value


def _limit_nesting(value: object, what: str, depth: int) -> None:
    if isinstance(value, dict | list | tuple | set | frozenset):
        if depth == MAX_NESTING:
            raise LimitExceeded(f"{what} is nested past the limit of {MAX_NESTING} levels")
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            _limit_nesting(item, what, depth + 1)


def moment(cell: object, what: str) -> float:
    return _checks.epoch(_checks.finite(cell, what), what)


def _digest(cell: Cell, what: str) -> None:
    if len(raw(cell, what)) != _DIGEST_BYTES:
        raise InvalidValue(f"{what} must have {_DIGEST_BYTES} bytes")


def _link(cell: Cell, what: str) -> None:
    checked_key(raw(cell, what).decode(errors="surrogateescape"), what)


def _ids(cell: Cell, what: str) -> None:
    if not raw(cell, what).decode().split():
        raise InvalidValue(f"{what} must list ids")


def _identities(cell: Cell, what: str) -> None:
    """They name fields of the side hash, which a restored record writes."""
    if not all(re.match("i[^\0]+\0", name) for name in unpacked(cell, dict, what)):
        raise InvalidValue(f"{what} names something other than an identity")


def _times(cell: Cell, what: str) -> None:
    if not 0 < len(packed := raw(cell, what)) <= 8 * _MOST_TIMES or len(packed) % 8:
        raise InvalidValue(f"{what} must list times")
    for (time,) in struct.iter_unpack(">d", packed):
        moment(time, what)


def _proposals(cell: Cell, what: str) -> None:
    for label, time in unpacked(cell, dict, what).items():
        checked_key(label, what)
        moment(time, what)


# By what follows the last "#" of a cell's name.
_STATE: dict[str, Callable[[Cell, str], object]] = {
    **dict.fromkeys(("created", "expires", "accessed", "until", "repeated", "restored"), moment),
    **dict.fromkeys(("resolved", "predicted_at", "resolved_at", "counted"), moment),
    **dict.fromkeys(("serial", "restated", "accesses", "for", "against", "counted_serial"), count),
    **dict.fromkeys(("declared", "priority", "error", "stated", "undone"), _checks.finite),
    **dict.fromkeys(("digest", "slot", "group"), _digest),
    **dict.fromkeys(("next", "previous"), _link),
    **dict.fromkeys(("amends", "amenders"), _ids),
    **dict.fromkeys(("predicted", "resolution", "signal"), decoded),
    "merged": lambda cell, what: unpacked(cell, dict, what),
    "identities": _identities,
    "said": _times,
    "proposals": _proposals,
}


def check(row: Mapping[str, Cell], most_bytes: int, *, is_tagged: bool = True) -> None:
    """What holds for any model. State of a kind that is not listed here passes as it is."""
    size = sum(len(name) + (len(c) if isinstance(c, bytes) else 8) for name, c in row.items())
    _checks.within(size, most_bytes, "a record")
    for name, cell in row.items():
        _checks.text(name, "a cell's name", 2 * MAX_NAME_BYTES)
        if not is_state(name):
            if is_tagged:
                decoded(cell, name)
        elif rule := _STATE.get(kind := name.rpartition("#")[2]):
            rule(cell, name)
        elif isinstance(cell, float) or kind[:1].isdigit() or name.startswith("#error:"):
            _checks.finite(cell, name)
    if "#predicted" in row:
        moment(row.get("#predicted_at"), "#predicted_at")
    if "#slot" in row or "#cue" in row:
        moment(row.get("at"), "at")
    if "#slot" in row and "key" in row:
        moment(row.get("validity"), "validity")


def check_fields(meta: Options, row: Mapping[str, Cell]) -> dict[str, Any]:
    """What the model's own fields demand. Returns their values."""
    values = {}
    for name, field in meta.stored_fields.items():
        if (cell := row.get(name)) is None:
            continue
        if field in meta.decay_fields or isinstance(field, ValidityField):
            moment(cell, name)
        elif isinstance(field, ConfidenceField):
            _checks.fraction(cell, name)
        value = _cells.decode(cell)
        values[name] = None if value is None else field._clean(value)
    return values


def linked_keys(row: Mapping[str, Cell]) -> Iterator[str]:
    """The records that a checked row points at."""
    for name, cell in row.items():
        if is_state(name) and isinstance(cell, bytes):
            if name.endswith(("#next", "#previous")):
                yield cell.decode()
            elif name.endswith("#merged"):
                yield from _core.unpack(cell)
