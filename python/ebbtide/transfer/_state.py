"""Checks imported state that stands outside rows. A kind that is not listed passes as it is."""

import re
import struct
from collections.abc import Callable
from typing import Any

from ebbtide import _checks
from ebbtide.constants import MAX_RECORD_BYTES
from ebbtide.exceptions import InvalidValue
from ebbtide.transfer import _rows
from ebbtide.transfer._rows import Row, moment, raw, unpacked
from ebbtide.transfer._spelling import count

# No later than the year 9999, so that the stream has ids left.
_EVENT_ID = re.compile(r"(0|[1-9]\d{0,13}|1\d{14})-(0|[1-9]\d{0,14})")
# A msgpack map or list of whole numbers.
_NUMBER = rb"(?:[\x00-\x7f]|\xcc.|\xcd..|\xce....|\xcf\0\0......)"
_COUNTERS = re.compile(rb"([\x80-\x9f]|[\xdc\xde]..)(" + _NUMBER + rb"*+)", re.DOTALL)
_GROUP_END = 14
# A header, then marks whose numbers start at 1: see memory/_messages/threads.py.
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
    _rows.check(found, 2 * MAX_RECORD_BYTES)
    return found


def event_cells(fields: list[bytes]) -> Row:
    """The cells of an entry of the events, or the values of one that another client added."""
    require(0 < len(fields) <= _MOST_EVENT_FIELDS and len(fields) % 2 == 0, "the event")
    if fields[0] != b"#stream":
        pairs = zip(fields[::2], fields[1::2], strict=True)
        return {name.decode(errors="replace"): b"b" + value for name, value in pairs}
    require(fields[2::2] == [b"#n", b"#cells"] and fields[3].isdigit(), "the event")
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
    own = [b"#stream", event.get("stream"), b"#n", b"0", b"#cells", event.get("cells")]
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
