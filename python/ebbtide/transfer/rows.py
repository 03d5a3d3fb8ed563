"""Checks that imported rows, and the state outside them, are what every script can read."""

import re
import struct
from collections.abc import Callable, Iterator, Mapping
from types import UnionType
from typing import Any

from ebbtide import _checks, _core
from ebbtide.constants import MAX_NAME_BYTES, MAX_NESTING, MAX_RECORD_BYTES
from ebbtide.exceptions import CorruptData, InvalidValue, LimitExceeded
from ebbtide.store import cells
from ebbtide.store.cells import (
    ACCESSED,
    ACCESSES,
    AGAINST,
    AMENDERS,
    AMENDS,
    CHANGE,
    COUNTED,
    COUNTED_SERIAL,
    CREATED,
    DECLARED,
    DIGEST,
    ERROR,
    EVENT_CELLS,
    EVENT_SERIAL,
    EVENT_STREAM,
    EXPIRES,
    FOR,
    GROUP,
    IDENTITIES,
    KIND,
    LIFT,
    MERGED,
    NEXT,
    PREDICTED,
    PREDICTED_AT,
    PREVIOUS,
    PRIORITY,
    PROPOSALS,
    REPEATED,
    RESOLUTION,
    RESOLVED,
    RESOLVED_AT,
    RESTATED,
    RESTORED,
    SAID,
    SERIAL,
    SIGNAL,
    SLOT,
    STATED,
    UNDONE,
    UNTIL,
    Cell,
    error_in,
    is_state,
)
from ebbtide.transfer.files import count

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
        value = cells.decode(cell)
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


def _change(cell: Cell, what: str) -> None:
    """Its form, its cue, and the old, the new and the other words of a swap."""
    require(isinstance(text := decoded(cell, what), str) and text.count("\t") >= 4, what)


def _proposals(cell: Cell, what: str) -> None:
    for label, time in unpacked(cell, dict, what).items():
        checked_key(label, what)
        moment(time, what)


# By what follows the last "#" of a cell's name.
_STATE: dict[str, Callable[[Cell, str], object]] = {
    **dict.fromkeys((CREATED, EXPIRES, ACCESSED, UNTIL, REPEATED, RESTORED), moment),
    **dict.fromkeys((RESOLVED, PREDICTED_AT, RESOLVED_AT, COUNTED), moment),
    **dict.fromkeys((SERIAL, RESTATED, ACCESSES, FOR, AGAINST, COUNTED_SERIAL), count),
    **dict.fromkeys((DECLARED, PRIORITY, ERROR, STATED, UNDONE, LIFT), _checks.finite),
    **dict.fromkeys((DIGEST, SLOT, GROUP), _digest),
    **dict.fromkeys((NEXT, PREVIOUS), _link),
    **dict.fromkeys((AMENDS, AMENDERS), _ids),
    **dict.fromkeys((PREDICTED, RESOLUTION, SIGNAL, KIND), decoded),
    CHANGE: _change,
    MERGED: lambda cell, what: unpacked(cell, dict, what),
    IDENTITIES: _identities,
    SAID: _times,
    PROPOSALS: _proposals,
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
        elif rule := _STATE.get(kind := name[name.rindex("#") :]):
            rule(cell, name)
        elif isinstance(cell, float) or kind[1:2].isdigit() or name.startswith(error_in("")):
            _checks.finite(cell, name)
    if PREDICTED in row:
        moment(row.get(PREDICTED_AT), PREDICTED_AT)
    if SLOT in row:
        moment(row.get("at"), "at")
    if SLOT in row and "key" in row:
        moment(row.get("validity"), "validity")


def linked_keys(row: Mapping[str, Cell]) -> Iterator[str]:
    """The records that a checked row points at."""
    for name, cell in row.items():
        if is_state(name) and isinstance(cell, bytes):
            if name.endswith((NEXT, PREVIOUS)):
                yield cell.decode()
            elif name.endswith(MERGED):
                yield from _core.unpack(cell)


# No later than the year 9999, so that the stream has ids left.
_EVENT_ID = re.compile(r"(0|[1-9]\d{0,13}|1\d{14})-(0|[1-9]\d{0,14})")
# A msgpack map or list of whole numbers.
_NUMBER = rb"(?:[\x00-\x7f]|\xcc.|\xcd..|\xce....|\xcf\0\0......)"
_COUNTERS = re.compile(rb"([\x80-\x9f]|[\xdc\xde]..)(" + _NUMBER + rb"*+)", re.DOTALL)
_GROUP_END = 14
# A header, then marks whose numbers start at 1: see memory/threads.py.
_THREAD_END = re.compile(rb".{19}(.{10}\0(?!\0\0\0)...)+", re.DOTALL)
_MOST_LANES, _MOST_WIDTH, _MOST_EVENT_FIELDS = 12, 256, 4000


def require(condition: object, what: str) -> None:
    if not condition:
        raise InvalidValue(f"{what} is damaged")


def event_id(id: object) -> str:
    if not (isinstance(id, str) and _EVENT_ID.fullmatch(id)) or id == "0-0":
        raise InvalidValue("an event's id must be like 1700000000000-0")
    return id


def _cells(value: Any, what: str) -> Row:
    require(isinstance(value, dict) or value == [], what)
    found: Row = dict(value)
    require(all(type(cell) in (bytes, int, float) for cell in found.values()), what)
    check(found, 2 * MAX_RECORD_BYTES)
    return found


def event_cells(fields: list[bytes]) -> Row:
    """The cells of an entry of the events, or the values of one that another client added."""
    require(0 < len(fields) <= _MOST_EVENT_FIELDS and len(fields) % 2 == 0, "the event")
    if fields[0] != EVENT_STREAM:
        pairs = zip(fields[::2], fields[1::2], strict=True)
        return {name.decode(errors="replace"): b"b" + value for name, value in pairs}
    require(fields[2::2] == [EVENT_SERIAL, EVENT_CELLS] and fields[3].isdigit(), "the event")
    return _cells(unpacked(fields[5], dict | list, "the event"), "the event")


def sketch_shape(shape: Any) -> list[int]:
    require(isinstance(shape, list) and len(shape) == 3, "a sketch's shape")
    chunks, lanes, width = (count(size, "a sketch's shape") for size in shape)
    require(chunks and 0 < lanes <= _MOST_LANES and 0 < width <= _MOST_WIDTH, "a sketch's shape")
    return [chunks, lanes, width]


def check_chunk(name: bytes, value: bytes, shape: list[int]) -> None:
    places = shape[1] * shape[2]
    require(re.fullmatch(rb"k(bits|counts):[^#]+#\d+", name), "a sketch's name")
    if name.startswith(b"kbits"):
        require(len(value) * 8 == places, "a filter's chunk")
    else:
        # Its keys are numbers, which `unpack` does not take.
        require(_COUNTERS.fullmatch(value) and _has_its_length(value), "a sketch's chunk")


def _has_its_length(packed: bytes) -> bool:
    is_short, is_map = packed[0] < 0xA0, packed[0] < 0x90 or packed[0] == 0xDE
    length = packed[0] & 15 if is_short else int.from_bytes(packed[1:3])
    numbers = re.findall(_NUMBER, packed[1 if is_short else 3 :], re.DOTALL)
    return len(numbers) == length * (1 + is_map)


def _doubles(value: bytes, number: int, what: str) -> None:
    require(len(value) == 8 * number, what)
    for double in struct.unpack(f">{number}d", value):
        _checks.not_negative(double, what)


def _shape(name: bytes, value: bytes) -> None:
    require(re.fullmatch(rb"k(bits|counts):[^#]+", name), "a sketch's name")
    _, lanes, width = sketch_shape(unpacked(value, list, "a sketch's shape"))
    require(not name.startswith(b"kbits") or lanes * width % 8 == 0, "a sketch's shape")


def _drops(_: bytes, value: bytes) -> None:
    for tally in unpacked(value, dict, "the count of drops").values():
        count(tally, "the count of drops")


def _cursor(_: bytes, value: bytes) -> None:
    cursor = unpacked(value, dict, "a group's place")
    event_id(raw(cursor.get("id"), "a group's place").decode(errors="replace"))
    count(cursor.get("serial"), "a group's place")


def _lease(name: bytes, value: bytes) -> Row:
    lease, what = unpacked(value, dict, "a pending event"), "a pending event"
    moment(lease.get("since"), what)
    count(lease.get("deliveries"), what)
    event: Any = lease.get("event")
    require(isinstance(event, dict) and event.get("id") == name[_GROUP_END:] != b"", what)
    require(event["id"].isascii() and isinstance(event.get("raw", []), list), what)
    own = [EVENT_STREAM, event.get("stream"), EVENT_SERIAL, b"0", EVENT_CELLS, event.get("cells")]
    return event_cells([raw(field, what) for field in event.get("raw", own)])


def _tally(_: bytes, value: bytes) -> Row:
    tally, what = unpacked(value, dict, "a policy's count"), "a policy's count"
    require(count(tally.get("successes"), what) <= count(tally.get("total"), what), what)
    return _cells(tally.get("first"), what)


def _key_lease(_: bytes, value: bytes) -> None:
    moment(unpacked(value, dict, "a lease").get("deadline"), "a lease")


def _not_state(name: bytes, _: bytes) -> None:
    raise InvalidValue(f"{name[:20]!r} cannot be given as state")


_FIELDS: dict[bytes, Callable[[bytes, bytes], Row | None]] = {
    **dict.fromkeys((b"head", b"e", b"t"), _not_state),
    b"c": lambda _, value: require(_THREAD_END.fullmatch(value), "the end of a thread"),
    b"drops": _drops,
    b"k": _shape,
    b"l": _key_lease,
    b"qg": _cursor,
    b"qp": _lease,
    b"s": lambda _, value: _doubles(value, 3, "a staged read"),
    b"u": lambda _, value: _doubles(value, 2, "a count of burials"),
    b"w": _tally,
}


def field_cells(name: bytes, value: bytes) -> Row | None:
    """Checks a field of the side hash. Returns the cells in it, if it is of a kind with any."""
    require(name, "the name of the state")
    rule = _FIELDS.get(name) or _FIELDS.get(name[:2]) or _FIELDS.get(name[:1])
    return rule(name, value) if rule else None


def check_member(member: bytes) -> None:
    if member[:1] == b"n":
        entry = unpacked(member[9:], list, "a logged drop")
        require(len(entry) == 4, "a logged drop")
        require(all(raw(part, "a logged drop").isascii() for part in entry[:3]), "a logged drop")
        moment(entry[3], "a logged drop")
