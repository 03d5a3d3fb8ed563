"""The operations of lua/ that several packages use. Each file there has its contract on top."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypedDict, Unpack

from ebbtide.store.cells import Cell, Cells, unpack_row
from ebbtide.store.table import Args, Step, Table, ignored


def get(table: Table, keys: Sequence[str], *, may_stop: bool = False) -> Step[list[bytes | None]]:
    """The rows, with None for a missing one. With `may_stop`, large rows end the list early."""
    return Step(table, "read.get", {"keys": keys, "may_stop": may_stop}, _rows)


def _rows(reply: list[Any]) -> list[bytes | None]:
    return [row or None for row in reply]


def cells_of(table: Table, key: str) -> Cells:
    """One record's cells as they are stored now, or none."""
    (row,) = get(table, [key]).run()
    return unpack_row(row) if row else {}


def known(table: Table, keys: Sequence[str]) -> Step[list[bool]]:
    """Whether each key is stored, has a tombstone, or was deleted with a bar."""
    return Step(table, "read.known", {"keys": keys})


class Counts(NamedTuple):
    """`spaces` has the head's record of each field of vectors."""

    is_open: bool
    stored: int
    closed: int
    tombstones: int
    spaces: Mapping[str, Any]
    has_swaps: bool


def count(
    table: Table, *, columns: Sequence[str] | None = None, all_keys: bool = False
) -> Step[Counts]:
    """Closed records are counted only by the `columns` of a rank index."""
    return Step(table, "read.count", {"columns": columns, "all_keys": all_keys}, _counts)


def _counts(reply: dict[str, Any]) -> Counts:
    return Counts(reply.pop("open"), spaces=reply.pop("spaces", {}), **reply)


def expect(
    table: Table, key: str, field: str, cell: Cell | None, *, exists: bool = True
) -> Step[None]:
    """Guards the steps that follow: it raises RecordChanged unless the record is as last read."""
    args = {"key": key, "exists": exists, "field": field, "cell": cell}
    return Step(table, "read.expect", args, ignored)


class Save(TypedDict, total=False):
    """What a save does to a record. In `set`, and as `ttl`, False clears."""

    exists: bool
    optional: bool
    set: Mapping[str, Cell]
    initial: Mapping[str, Cell]
    fill: dict[str, Cell | None]
    starts: dict[str, float]
    declared: dict[str, float]
    stamp: Sequence[str]
    stamp_once: Sequence[str]
    ttl: float
    most_bytes: int
    event: Mapping[str, Cell]
    echo: Sequence[str]


def save(table: Table, key: str, **changes: Unpack[Save]) -> Step[Cells]:
    """Creates a record, or changes some of its cells. Its result has the cells in `echo`."""
    return Step(table, "write.save", {"key": key, **changes}, _echoed)


def _echoed(reply: Any) -> Cells:
    return reply or {}


def require(table: Table, key: str) -> Step[Cells]:
    """Takes its script back, with RecordDeleted, unless the record is stored."""
    return save(table, key, exists=True)


Deleted = Literal["row", "tombstone", "later"] | None


def delete(table: Table, key: str, *, bar: bool = False, may_wait: bool = False) -> Step[Deleted]:
    """Deletes for good. With `bar`, a hash of the key stays and keeps the record from returning."""
    return Step(
        table, "remove.delete", {"key": key, "bar": bar, "may_wait": may_wait}, text_or_none
    )


def text_or_none(reply: bytes | Literal[False]) -> Any:
    return None if reply is False else reply.decode()


def allow_when_full(table: Table) -> Step[None]:
    """Says that the script's writes only tidy up after its deletes, so a full server runs it."""
    return Step(table, "remove.allow_when_full", {}, ignored)


def close(
    table: Table,
    key: str,
    field: str,
    *,
    at: float | None = None,
    successor: str | None = None,
    optional: bool = False,
    hastens: bool = False,
) -> Step[str | None]:
    """Ends a record's validity. Its result is the key, unless the record was closed before."""
    args = {"key": key, "field": field, "at": at, "successor": successor}
    return Step(
        table, "write.close", args | {"optional": optional, "hastens": hastens}, text_or_none
    )


class Signal(TypedDict):
    """Evidence from 0 to 1 for a field of confidence, with that field's start and evidence cap."""

    field: str
    signal: float
    initial: float
    cap: int


def signal(
    table: Table, key: str, evidence: Signal, *, optional: bool = False
) -> Step[float | None]:
    """Its result is the new confidence."""
    return Step(table, "write.signal", {**evidence, "key": key, "optional": optional}, _confidence)


def _confidence(reply: float) -> float | None:
    return None if reply is False else float(reply)


# What a copy's position shares with the head of a table that it equals.
PLACE = ("epoch", "cursor", "format")


class ChangedRows(NamedTuple):
    """One step of a copy towards its table. After a `reset`, the copy must start from nothing.

    `packed` lists the kind, the id and the value of each change. `position` is for the next call.
    """

    packed: bytes
    position: dict[str, Any]
    reset: bool
    more: bool
    spaces: dict[str, Any] | None


def sync(table: Table, position: Args) -> Step[ChangedRows | None]:
    """Its result is None if nothing has changed since the position, which at first is empty."""
    return Step(table, "read.sync", position, _changes)


def _changes(reply: Any) -> ChangedRows | None:
    if not reply:
        return None
    get = reply.get
    position = {name: get(name) for name in (*PLACE, "scan")}
    return ChangedRows(reply["changes"], position, reply["reset"], reply["more"], get("spaces"))
