"""One model's records in one partition, and the one way to run a script on them."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from ebbtide import _checks, _core
from ebbtide.constants import MAX_PIPELINE_BYTES
from ebbtide.store import _names, _parts, _refusals, _stream_registry
from ebbtide.store._meanwhile import Overlap
from ebbtide.store._names import Partition
from ebbtide.store._scripts import script_for
from ebbtide.store._transport.delivery import KeySet, timed_field_request

if TYPE_CHECKING:
    from ebbtide.store._store import Store

Args = Mapping[str, object]

_NO_SETTINGS: Mapping[str, bytes] = {}


@dataclass(frozen=True, eq=False)
class Schema:
    """What the store needs to know of a model: its name, and the cells of each rank index."""

    name: str
    ranks: tuple[tuple[str, ...], ...] = ()
    # Goes with every request, since even a read may sweep records out: see lua/lib/events.lua.
    stream: Args | None = None
    # Whether its rows hold no text of users, and can be lost at little cost.
    is_scratch: bool = False
    # The settings that a new table starts with.
    first_settings: Callable[[], Args] | None = None


@dataclass(slots=True)
class Heard:
    """What the latest reply told of a table's head. An absent table's `settings` are None."""

    settings: Mapping[str, bytes] | None = None
    embedder: bytes | None = None

    def note(self, head: Mapping[str, Any]) -> None:
        self.settings = dict(head.get("settings", ())) if head else None
        spaces = dict(head.get("spaces", ())).values()
        self.embedder = next((space["embedder"] for space in spaces if space["pieces"]), None)


class Table:
    """A handle on the records.

    `keys` are the table's fixed keys. `declared` adds the segments of vectors last heard of.
    `was_written` hints that a mirror will find changes, and `trail` may hold them until it looks.
    """

    __slots__ = (
        "_head_request",
        "declared",
        "heard",
        "keys",
        "partition",
        "schema",
        "store",
        "trail",
        "was_written",
    )

    def __init__(self, store: "Store", schema: Schema, partition: Partition) -> None:
        self.store = store
        self.schema = schema
        self.partition = partition
        self.keys = KeySet(*_names.table_keys(store.namespace, partition, schema.name))
        self.declared = self.keys
        self._head_request = timed_field_request(self.keys.keys[1], b"head")
        self.heard = Heard()
        self.was_written = False
        self.trail: list[bytes] | None = None

    def declare(self, segments: Sequence[bytes]) -> None:
        self.declared = KeySet(*self.keys.keys, *segments) if segments else self.keys

    def call(self, operation: str, args: Args) -> Any:
        """Runs one operation from lua/, and returns its result."""
        return self.timed_call(operation, args)[1]

    def timed_call(self, operation: str, args: Args) -> tuple[float, Any]:
        """The same, with the time at which it ran."""
        request = _core.pack((1, operation, args, self.schema.stream, self.schema.is_scratch))
        now, results = _run((self,), frozenset((operation,)), (request,))
        return now, results[0]

    def head(self, meanwhile: Overlap = None) -> tuple[float, bytes | None]:
        """The time and the table's packed head, for a third of what the least script costs."""
        store = self.store
        now, head = store._transport.timed_field(self.keys.slot, self._head_request, meanwhile)
        return now if store._clock is None else float(store._time_argument()), head


class Step(NamedTuple):
    """One operation on one table."""

    table: Table
    operation: str
    args: Args


def run_together(steps: Sequence[Step], meanwhile: Overlap = None) -> list[Any]:
    """Runs steps of one partition in one script: all of them apply, or none."""
    numbers: dict[tuple[bytes, ...], int] = {}
    tables, requests = [], []
    for table, operation, args in steps:
        if table.keys.keys not in numbers:
            tables.append(table)
            numbers[table.keys.keys] = len(tables)
        number, schema = numbers[table.keys.keys], table.schema
        request = (number, operation, args, schema.stream, schema.is_scratch)
        requests.append(_core.pack(request))
    _checks.within(sum(map(len, requests)), MAX_PIPELINE_BYTES, "one atomic write")
    return _run(tables, frozenset([step.operation for step in steps]), requests, meanwhile)[1]


def _keys(tables: Sequence[Table]) -> KeySet:
    if len(tables) == 1:
        return tables[0].declared
    segments = [key for table in tables for key in table.declared.keys[len(table.keys.keys) :]]
    return KeySet(*[key for table in tables for key in table.keys.keys], *segments)


def _run(
    tables: Sequence[Table],
    operations: frozenset[str],
    requests: Sequence[bytes],
    meanwhile: Overlap = None,
) -> tuple[float, list[Any]]:
    store, script = tables[0].store, script_for(operations)
    time = store._time_argument()
    trail = b""
    if script.logs:
        # Only a write that follows a read is likely to be followed by one.
        trail = b"" if tables[0].was_written else b"1"
        for table in tables:
            table.was_written, table.trail = True, None
    while True:
        packed = store._transport.run(
            script, _keys(tables), time, trail, *requests, meanwhile=meanwhile
        )
        reply = _core.unpack(packed)
        if reply[1] is not False:
            if script.logs:
                _parts.writes.count += 1
            if trail:
                tables[0].trail = reply[2]
            at = 4
            for table in tables:
                heard, settings, embedder = table.heard, reply[at], reply[at + 1]
                heard.settings = None if settings is False else settings or _NO_SETTINGS
                heard.embedder, at = embedder or None, at + 2
            if reply[3]:
                store._transport.purge_files(waits=False)
            return reply[0], reply[1]
        # A refused script has written nothing, so it may run again.
        now, _, code, number, detail = reply
        table = tables[number - 1]
        if code == b"absent_table":
            open_table(table, os.urandom(8))
        elif code == b"undeclared_segments":
            table.declare(detail)
        elif code == b"expired_rows":
            # The retry keeps this time, or records that expire meanwhile could starve it.
            time = repr(now).encode()
            while table.call("remove.sweep", {}):
                pass
        elif code == b"unlisted_streams":
            _stream_registry.announce(table, detail)
        elif code == b"unindexed":
            while table.call("write.build_rank", {"columns": detail}):
                pass
        else:
            raise _refusals.error_for(code, detail)


def open_table(table: Table, epoch: bytes) -> None:
    """Creates a table, unless it exists."""
    registry = table.store._registry
    table.declare(())
    registry.enter(table.schema.name, table.partition)
    schema = table.schema
    settings = schema.first_settings and schema.first_settings()
    table.call("write.open", {"epoch": epoch, "ranks": schema.ranks, "settings": settings})
    # An erasure may have taken the entry out between those two.
    registry.enter(table.schema.name, table.partition)
