"""One model's records in one partition, and the one way to run a script on them."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from ebbtide import _checks, _core, exceptions as errors
from ebbtide.constants import MAX_PIPELINE_BYTES, MAX_RECORD_BYTES
from ebbtide.exceptions import StoreError, StoreFull, StoreUnavailable, WriteUncertain
from ebbtide.store._clock import LentClock
from ebbtide.store._scripts import script_for
from ebbtide.store._transport.delivery import KeySet, timed_field_request
from ebbtide.store.keys import Partition, table_keys
from ebbtide.store.overlap import Overlap
from ebbtide.store.registry import enter_streams

if TYPE_CHECKING:
    from ebbtide.store.mirror import Mirror
    from ebbtide.store.store import Store


# The error for each code with which a script refuses. A package adds those of its own operations.
REFUSALS: dict[bytes, Callable[[Any], errors.EbbtideError]] = {
    b"newer_format": lambda formats: errors.UnsupportedFormat(
        f"the data is stored in format {formats[0]}, and this version of ebbtide reads up to "
        f"format {formats[1]}: upgrade ebbtide"
    ),
    b"missing_key": lambda key: errors.CorruptData(
        f"the key {key.decode()} is gone, as when a full server evicts keys or someone deletes "
        "them. Set maxmemory-policy noeviction, and run `ebbtide doctor --repair`"
    ),
    b"evicting": lambda policy: errors.StoreError(
        f"the server has evicted keys (maxmemory-policy {policy.decode()}), so what looks empty "
        "may have been lost: set maxmemory-policy noeviction, and run `ebbtide doctor --repair`"
    ),
    b"unreadable": lambda name: errors.CorruptData(
        f"{name.decode(errors='replace')!r} cannot be read"
    ),
    b"missing_row": lambda key: errors.RecordDeleted(
        f"{key.decode()} is not stored: it was never saved, or it was deleted or has expired",
        key.decode(),
    ),
    b"missing_member": lambda key: errors.ValidityMemberAbsentError(
        f"{key.decode()} is not stored, so it cannot be closed or linked", key.decode()
    ),
    b"row_exists": lambda key: errors.AppendOnlyViolation(
        f"{key.decode()} is append-only, and is stored already"
    ),
    b"changed_meanwhile": lambda key: errors.RecordChanged(f"{key.decode()} has changed"),
    b"key_taken": lambda key: errors.ModelException(f"another record has the key {key.decode()}"),
    b"close_before_start": lambda detail: errors.ValidityCloseBeforeStartError(
        f"{detail[0].decode()} starts at {detail[1]}, so it cannot end at {detail[2]}"
    ),
    b"start_conflict": lambda detail: errors.ValidityValidFromConflictError(
        f"{detail[0].decode()} starts at {detail[1]}, and that cannot change to {detail[2]}"
    ),
    b"row_too_large": lambda size: errors.LimitExceeded(
        f"a record is over the limit of 1 MiB ({size:,} > {MAX_RECORD_BYTES:,} bytes)"
    ),
    b"out_of_range": lambda field: errors.InvalidValue(
        f"{field.decode()} would become too large to hold exactly"
    ),
    b"too_many_indexes": lambda most: errors.LimitExceeded(
        f"a model has reached the limit of {most} rank indexes in one partition"
    ),
}


def error_for(code: bytes, detail: object) -> errors.EbbtideError:
    return REFUSALS[code](detail)


_PARTLY = "part of the call has applied"


class _Writes(threading.local):
    count = 0


# How many writes of this thread have applied.
writes = _Writes()


@contextmanager
def several_writes(*, begun: bool = False) -> Iterator[None]:
    """Also a decorator. `begun` says that a write applied just before."""
    before = writes.count - begun
    try:
        yield
    except StoreFull as error:
        if writes.count > before:
            error.add_note(_PARTLY)
        raise
    except StoreUnavailable as error:
        if writes.count == before or isinstance(error, WriteUncertain):
            raise
        uncertain = WriteUncertain(f"{_PARTLY}, and then: {error}")
        for note in getattr(error, "__notes__", ()):
            uncertain.add_note(note)
        raise uncertain from error


Args = Mapping[str, object]
R = TypeVar("R")
_NO_SETTINGS: Mapping[str, bytes] = {}


@dataclass(frozen=True, eq=False)
class Schema:
    """What the store needs to know of a model: its name, and the cells of each rank index."""

    name: str
    ranks: tuple[tuple[str, ...], ...] = ()
    # The model's stream. It goes with every request, since even a read may sweep records out.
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


class OwnChanges(NamedTuple):
    """What a small write changed, and the log's cursor before and after it.

    The writer's own mirror then needs no script to follow. That saves a write and the read after
    it 15% of their time.
    """

    before: bytes
    after: bytes
    changes: bytes
    at: float


class Table:
    """A handle on the records.

    `keys` are the table's fixed keys. `declared` adds the segments of vectors last heard of.
    `was_written` hints that a mirror will find changes, and `own_changes` may hold them.
    """

    __slots__ = (
        "_head_request",
        "declared",
        "heard",
        "keys",
        "own_changes",
        "partition",
        "schema",
        "store",
        "was_written",
    )

    def __init__(self, store: "Store", schema: Schema, partition: Partition) -> None:
        self.store = store
        self.schema = schema
        self.partition = partition
        self.keys = KeySet(*table_keys(store.namespace, partition, schema.name))
        self.declared = self.keys
        self._head_request = timed_field_request(self.keys.keys[1], b"head")
        self.heard = Heard()
        self.was_written = False
        self.own_changes: OwnChanges | None = None

    def beside(self, schema: Schema) -> "Table":
        """Another model's table in the same partition, which one script can change with this."""
        return self.store._table(schema, self.partition)

    def mirror(self) -> "Mirror":
        """This process's copy. In a `with` block it is up to date."""
        return self.store._mirrors.of(self)

    def drop_mirror(self) -> None:
        """The next read then loads every row again."""
        self.store._mirrors.drop(self.partition)

    def declare(self, segments: Sequence[bytes]) -> None:
        self.declared = KeySet(*self.keys.keys, *segments) if segments else self.keys

    def head(self, overlap: Overlap = None) -> tuple[float, bytes | None]:
        """The time and the table's packed head, for a third of what the least script costs."""
        store = self.store
        if store._lent_clock is not None:
            now, head = self._head_by(store._lent_clock)
        else:
            try:
                now, head = store._transport.timed_field(
                    self.keys.slot, self._head_request, overlap
                )
            except StoreUnavailable:
                raise
            except StoreError:
                # If the head alone can be read, it was TIME that the server refused.
                now, head = self._head_by(clock := LentClock(store._transport))
                store._lent_clock = clock
        return now if store._clock is None else float(store._time_argument()), head

    def hear(self) -> dict[str, Any]:
        """Asks for the head, and brings `heard` up to date. An absent table's is empty."""
        head = _core.unpack(packed) if (packed := self.head()[1]) else {}
        self.heard.note(head)
        return head

    def _head_by(self, clock: LentClock) -> tuple[float, bytes | None]:
        side = self.keys.keys[1]
        head = self.store._transport.command(side, b"HGET", side, b"head", writes=False)
        return clock.at_table(self.keys.slot, head), head

    def last_written(self) -> float | None:
        """By the server's clock. lua/lib/engine/commit.lua puts it in the log's cursor."""
        head = self.head()[1]
        cursor = head and _core.unpack(head).get("cursor")
        return float(cursor.partition(b"-")[2][:10]) if cursor else None

    def exists(self) -> bool:
        """Whether the server has its rows or its head, whatever the registry says."""
        rows, side = self.keys.keys[:2]
        return bool(self.store._transport.command(rows, b"EXISTS", rows, side, writes=False))


def as_is(reply: Any) -> Any:
    return reply


def ignored(reply: object) -> None:
    """Reads the reply of an operation that has no result."""


class Step(Generic[R]):
    """One operation of lua/ on one table. `read` makes its result from the server's reply.

    Each operation has one function that makes its steps, in the package that it serves.
    """

    __slots__ = ("args", "operation", "read", "table")

    def __init__(
        self, table: Table, operation: str, args: Args, read: Callable[[Any], R] = as_is
    ) -> None:
        self.table, self.operation, self.args, self.read = table, operation, args, read

    def run(self) -> R:
        return self.timed()[1]

    def timed(self) -> tuple[float, R]:
        """Runs it, and returns the time at which it ran too."""
        schema = self.table.schema
        request = _core.pack((1, self.operation, self.args, schema.stream, schema.is_scratch))
        now, replies = _run((self.table,), frozenset((self.operation,)), (request,))
        return now, self.read(replies[0])


def run_together(steps: Sequence[Step[Any]], overlap: Overlap = None) -> list[Any]:
    """Runs steps of one partition in one script: all of them apply, or none."""
    return timed_together(steps, overlap)[1]


def timed_together(steps: Sequence[Step[Any]], overlap: Overlap = None) -> tuple[float, list[Any]]:
    """As `run_together`, and returns the time at which they ran too."""
    numbers: dict[tuple[bytes, ...], int] = {}
    tables, requests = [], []
    for step in steps:
        table = step.table
        if table.keys.keys not in numbers:
            tables.append(table)
            numbers[table.keys.keys] = len(tables)
        number, schema = numbers[table.keys.keys], table.schema
        request = (number, step.operation, step.args, schema.stream, schema.is_scratch)
        requests.append(_core.pack(request))
    _checks.within(sum(map(len, requests)), MAX_PIPELINE_BYTES, "one atomic write")
    now, replies = _run(tables, frozenset([step.operation for step in steps]), requests, overlap)
    return now, [step.read(reply) for step, reply in zip(steps, replies, strict=True)]


def _keys(tables: Sequence[Table]) -> KeySet:
    if len(tables) == 1:
        return tables[0].declared
    segments = [key for table in tables for key in table.declared.keys[len(table.keys.keys) :]]
    return KeySet(*[key for table in tables for key in table.keys.keys], *segments)


def _run(
    tables: Sequence[Table],
    operations: frozenset[str],
    requests: Sequence[bytes],
    overlap: Overlap = None,
) -> tuple[float, list[Any]]:
    store, script = tables[0].store, script_for(operations)
    time = store._time_argument()
    wants_changes = b""
    if script.logs:
        # Only a write that follows a read is likely to be followed by one.
        wants_changes = b"" if tables[0].was_written else b"1"
        for table in tables:
            table.was_written, table.own_changes = True, None
    while True:
        keys, clock = _keys(tables), store._lent_clock
        lent = b"" if clock is None else clock.argument(keys.slot)
        packed = store._transport.run(
            script, keys, time, wants_changes, lent, *requests, overlap=overlap
        )
        reply = _core.unpack(packed)
        if reply[1] is not False:
            if script.logs:
                writes.count += 1
            if reply[2]:
                tables[0].own_changes = OwnChanges._make((*reply[2], reply[0]))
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
        elif code == b"no_clock":
            store._lent_clock = LentClock(store._transport)
        elif code == b"undeclared_segments":
            table.declare(detail)
        elif code == b"expired_rows":
            # The retry keeps this time, or records that expire meanwhile could starve it.
            time = repr(now).encode()
            sweep(table)
        elif code == b"unlisted_streams":
            announce(table, detail)
        elif code == b"unindexed":
            while _build_rank(table, detail).run():
                pass
        else:
            raise error_for(code, detail)


def open_table(table: Table, epoch: bytes) -> None:
    """Creates a table, unless it exists."""
    registry, schema = table.store._registry, table.schema
    table.declare(())
    registry.enter(schema.name, table.partition)
    create_keys(table, epoch, schema.first_settings and schema.first_settings()).run()
    # An erasure may have taken the entry out between those two.
    registry.enter(schema.name, table.partition)


def create_keys(table: Table, epoch: bytes, settings: Args | None = None) -> Step[bool]:
    args = {"epoch": epoch, "ranks": table.schema.ranks, "settings": settings}
    return Step(table, "write.open", args)


def sweep(table: Table) -> None:
    """Deletes all that has expired."""
    while _sweep_chunk(table).run():
        pass


def _sweep_chunk(table: Table) -> Step[bool]:
    return Step(table, "remove.sweep", {})


def _build_rank(table: Table, columns: Sequence[bytes]) -> Step[bool]:
    return Step(table, "write.build_rank", {"columns": columns})


def announce(table: Table, streams: Iterable[str]) -> None:
    """Lists a table before its first event, so that no event is where consumers do not look."""
    streams = list(streams)
    enter_streams(table, streams)
    _note_streams(table, streams).run()
    # An erasure may have taken the entries out between those two.
    enter_streams(table, streams)


def _note_streams(table: Table, streams: Sequence[str]) -> Step[None]:
    return Step(table, "write.stream_list", {"streams": streams}, ignored)


def stream_names(table: Table) -> Step[list[str]]:
    """The public streams that the table has written to."""
    return Step(table, "read.stream_names", {}, lambda names: [name.decode() for name in names])
