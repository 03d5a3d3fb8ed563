"""What an import needs to know of the bank or the model that it fills."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from ebbtide.store.table import Args, Step, Table
from ebbtide.transfer.files import Line
from ebbtide.transfer.rows import Row


class Dropped(Exception):
    """Leaves a sound line out. It never leaves an import."""

    def __init__(self, reason: str, note: str | None = None) -> None:
        self.reason, self.note = reason, note


class Work(NamedTuple):
    """What one line asks for. The result of the first step is its outcome.

    `is_dense` says that each few characters of the line cost the server a command or a loop's turn.
    """

    steps: list[Step[Any]]
    redacted: int = 0
    is_dense: bool = False
    is_record: bool = False
    is_event: bool = False


def import_record(
    table: Table,
    key: str,
    cells: Row,
    *,
    stamp: Sequence[str] | None = None,
    ttl: float | None = None,
    vectors: Args | None = None,
    tombstone: Args | None = None,
    may_wait: bool = False,
) -> Step[str]:
    """Its result is "added", "later" if it `may_wait`, or why the record was left out."""
    args = {"key": key, "cells": cells, "stamp": stamp, "ttl": ttl, "vectors": vectors}
    return Step(
        table,
        "write.import_record",
        args | {"tombstone": tombstone, "may_wait": may_wait},
        bytes.decode,
    )


StateKind = Literal["edges", "field", "chunk", "member", "event"]


def import_state(
    table: Table,
    kind: StateKind,
    name: str | bytes,
    value: object = None,
    *,
    field: str | None = None,
    sources: Mapping[str, str] | None = None,
    shape: bytes | None = None,
    may_wait: bool = False,
) -> Step[str]:
    """The same for state that stands outside rows."""
    args = {"kind": kind, "name": name, "value": value, "field": field, "sources": sources}
    return Step(
        table, "write.import_state", args | {"shape": shape, "may_wait": may_wait}, bytes.decode
    )


class Target(Protocol):
    """A method refuses a line with `InvalidValue`. `Dropped` and `Refusal` leave it out."""

    def accept(self, header: Line, *, is_restore: bool) -> None:
        """Refuses an export of something else. A restore does not go through the firewall."""

    def screen(self, value: object) -> None:
        """Leaves out a key or state that holds a secret, since neither can be redacted."""

    def table(self, line: Line) -> Table:
        """Where the table that a line begins is to go."""

    def settings(self, table: Table, given: object) -> Mapping[str, str] | None:
        """What the table is to keep of the settings in its exported head."""

    def admit(self, table: Table, key: str, row: Row) -> int:
        """Checks a row, and takes secrets out of it. Returns how many there were."""

    def check_node(self, table: Table, key: str) -> None:
        """Refuses a key of another partition."""

    def check_event(self, table: Table, cells: Mapping[str, Any]) -> None:
        """Refuses an event that speaks for another partition."""

    def from_popoto(self, header: Line, line: Line) -> Work:
        """Converts a record of a Popoto export."""
