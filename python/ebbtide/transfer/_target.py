"""What an import needs to know of the bank or the model that it fills."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from ebbtide.store._table import Step, Table
from ebbtide.transfer._files import Line
from ebbtide.transfer._rows import Row


class Dropped(Exception):
    """Leaves a sound line out. It never leaves an import."""

    def __init__(self, reason: str, note: str | None = None) -> None:
        self.reason, self.note = reason, note


class Work(NamedTuple):
    """What one line asks for. The result of the first step is its outcome.

    `is_dense` says that each few characters of the line cost the server a command or a loop's turn.
    """

    steps: list[Step]
    redacted: int = 0
    is_dense: bool = False


class Target(Protocol):
    """A method refuses a line with `InvalidValue`. `Dropped` and `Refusal` leave it out."""

    def accept(self, header: Line, *, is_restore: bool) -> None:
        """Refuses an export of something else. A restore does not go through the firewall."""

    def screen(self, value: object) -> None:
        """Leaves out a key or state that holds a secret, since neither can be redacted."""

    def table(self, line: Line) -> Table:
        """Where the table that a line begins is to go."""

    def admit(self, table: Table, key: str, row: Row) -> int:
        """Checks a row, and takes secrets out of it. Returns how many there were."""

    def check_node(self, table: Table, key: str) -> None:
        """Refuses a key of another partition."""

    def check_event(self, table: Table, cells: Mapping[str, Any]) -> None:
        """Refuses an event that speaks for another partition."""

    def from_popoto(self, header: Line, line: Line) -> Work:
        """Converts a record of a Popoto export."""
