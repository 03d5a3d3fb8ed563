"""How a record is stored: the names of its cells, and Python values to and from them.

A row is a msgpack map of cells. A cell is a float, or a tag byte and a body. docs/storage.md lists
the tags and says what each name holds.
"""

import base64
import json
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any, NamedTuple

from ebbtide import _checks, _core
from ebbtide.constants import MAX_NESTING, MAX_RECORD_BYTES
from ebbtide.exceptions import CorruptData, InvalidValue, LimitExceeded, ModelException

Cell = float | bytes
# A row, unpacked.
Cells = dict[str, Any]
NULL, TRUE = b"n", b"T"

# A name with "#" is state, which is kept beside a record's fields. None may ever change.
CREATED, SERIAL, EXPIRES, RESTORED = "#created", "#serial", "#expires", "#restored"
SLOT, LIFT = "#slot", "#lift"
# Of fields and mixins.
ACCESSES, ACCESSED, PRIORITY = "#accesses", "#accessed", "#priority"
IDENTITIES, PROPOSALS = "#identities", "#proposals"
PREDICTED, PREDICTED_AT = "#predicted", "#predicted_at"
RESOLUTION, ERROR, RESOLVED_AT = "#resolution", "#error", "#resolved_at"
# These follow the name of a field, as in "validity#until".
UNTIL, NEXT, PREVIOUS, MERGED = "#until", "#next", "#previous", "#merged"
FOR, AGAINST = "#for", "#against"
VECTORS, DECLARED, RESOLVED = "#vectors", "#declared", "#resolved"
# Of recipes.
TIER, GROUP, SIGNAL = "#tier", "#group", "#signal"
COUNTED, COUNTED_SERIAL = "#counted", "#counted_serial"
# Of a bank's entries.
KIND, DIGEST, WORDED = "#kind", "#digest", "#worded"
SAID, REPEATED, RESTATED = "#said", "#repeated", "#restated"
CHANGE, AMENDS, AMENDERS, AMENDMENT = "#change", "#amends", "#amenders", "#amendment"
STATED, UNDONE, REJECTED = "#stated", "#undone", "#rejected:"
# Only format 1 wrote it.
CUE = "#cue"
# Each value of metadata has a cell of its own, so that filters and merges need not parse it.
METADATA = "metadata."
# The fields of an event in a table's stream.
EVENT_STREAM, EVENT_SERIAL, EVENT_CELLS = b"#stream", b"#n", b"#cells"
# A digit, a comma and a space.
_LEAST_ITEM_BYTES = 3
_UNREADABLE = (LookupError, ValueError, ArithmeticError, TypeError, AttributeError, RecursionError)


class Found(NamedTuple):
    """A record as a read gives it. `time` breaks ties between scores."""

    key: str
    score: float
    time: float
    row: bytes


def is_state(name: str) -> bool:
    return "#" in name and not name.startswith(METADATA)


def unscored(key: str, row: bytes) -> Found:
    return Found(key, 0.0, 0.0, row)


def unpack_row(row: bytes) -> Cells:
    # Lua has one empty table, which arrives as a list.
    return _core.unpack(row) or {}


def amplitude_of(field: str, period: float, repeats: int) -> str:
    """The cell of a cycle. `repeats` counts the field's earlier cycles with that period."""
    return f"{field}#{period!r}" + "'" * repeats


def error_in(ledger: str) -> str:
    return f"{ERROR}:{ledger}"


def text_cell(text: str) -> bytes:
    """For a text whose size has been checked."""
    return b"s" + text.encode()


def text_in(cell: bytes) -> str:
    return cell[1:].decode()


def json_cell(value: object) -> bytes:
    return text_cell(json.dumps(value, separators=(",", ":")))


def json_in(cell: bytes) -> Any:
    return json.loads(cell[1:])


def encode(value: object, what: str) -> Cell:
    """A float is its own cell. Anything else is a tag byte and a body."""
    if isinstance(value, str):
        return b"s" + _checks.text(value, what, MAX_RECORD_BYTES).encode()
    if isinstance(value, float):
        return float(value)
    if value is None:
        return NULL
    if isinstance(value, bool):
        return b"T" if value else b"F"
    if isinstance(value, int):
        return b"i%d" % (value if value.bit_length() < 64 else _checks.whole(value, what))
    if isinstance(value, bytes):
        return b"b" + value
    if isinstance(value, Decimal):
        return b"d" + str(value).encode()
    try:
        body = json.dumps(_Flattener(what).flatten(value, 0), ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise InvalidValue(f"{what} holds a lone surrogate") from None
    except InvalidValue:
        raise
    except ValueError:
        raise InvalidValue(f"{what} holds a number with too many digits") from None
    if isinstance(value, date | time):
        return b"t%r %b" % (_position(value), body)
    return b"j" + body


def encode_tags(tags: Iterable[str]) -> bytes:
    return b"l" + _core.pack(list(tags))


def decode(cell: Cell) -> Any:
    if not isinstance(cell, bytes):
        return float(cell)
    try:
        return _DECODERS[cell[:1]](cell[1:])
    except _UNREADABLE as error:
        raise CorruptData(f"a stored value with the tag {cell[:1]!r} cannot be read") from error


def _position(value: date | time) -> float:
    """What dates and times sort by."""
    if isinstance(value, time):
        on_a_day = datetime.combine(datetime.fromtimestamp(0, UTC), value)
        return _checks.epoch_as_written(on_a_day, "a time")
    return _checks.epoch_as_written(value, "a date")


class _Flattener:
    """Makes JSON of a nested value. What JSON lacks becomes a map of one `$` name."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._size = 0

    def flatten(self, value: object, depth: int) -> object:
        # Counting as we go stops a huge value early, even one that repeats a shared part.
        self._size += _LEAST_ITEM_BYTES + (len(value) if isinstance(value, str | bytes) else 0)
        _checks.within(self._size, MAX_RECORD_BYTES, self._what)
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, dict | list | tuple | set | frozenset):
            if depth == MAX_NESTING:
                raise LimitExceeded(
                    f"{self._what} is nested past the limit of {MAX_NESTING} levels"
                )
            return self._container(value, depth + 1)
        if isinstance(value, bytes):
            return {"$bytes": base64.b64encode(value).decode()}
        if isinstance(value, Decimal):
            return {"$decimal": str(value)}
        for kind in (datetime, date, time):
            if isinstance(value, kind):
                return {f"${kind.__name__}": value.isoformat()}
        raise ModelException(f"{self._what} holds a {type(value).__name__}, which cannot be stored")

    def _container(self, value: Iterable[object], depth: int) -> object:
        if isinstance(value, dict):
            pairs = [(self.flatten(k, depth), self.flatten(v, depth)) for k, v in value.items()]
            is_plain = all(isinstance(name, str) and name[:1] != "$" for name in value)
            return dict(pairs) if is_plain else {"$pairs": pairs}
        items = [self.flatten(item, depth) for item in value]
        if isinstance(value, list):
            return items
        if isinstance(value, tuple):
            return {"$tuple": items}
        return {"$set" if isinstance(value, set) else "$frozenset": sorted(items, key=repr)}


_REVIVERS: dict[str, Callable[[Any], object]] = {
    "$bytes": base64.b64decode,
    "$decimal": Decimal,
    "$datetime": datetime.fromisoformat,
    "$date": date.fromisoformat,
    "$time": time.fromisoformat,
    "$pairs": dict,
    "$tuple": tuple,
    "$set": set,
    "$frozenset": frozenset,
}


def _revive(mapping: dict[str, Any]) -> object:
    name = next(iter(mapping), "")
    return _REVIVERS[name](mapping[name]) if name.startswith("$") else mapping


def _from_json(body: bytes) -> object:
    return json.loads(body, object_hook=_revive)


_DECODERS: dict[bytes, Callable[[bytes], object]] = {
    b"s": bytes.decode,
    b"n": lambda _: None,
    b"T": lambda _: True,
    b"F": lambda _: False,
    b"i": int,
    b"b": bytes,
    b"d": lambda body: Decimal(body.decode()),
    b"l": lambda body: [tag.decode() for tag in _core.unpack(body)],
    b"t": lambda body: _from_json(body.partition(b" ")[2]),
    b"j": _from_json,
}
