"""What an export and an import did."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class ExportReport:
    """What an export wrote.

    `records` counts history and tombstones too. `state` counts the lines of all else.
    `consistent` is always true: an export that would be no snapshot raises.
    """

    tables: int = 0
    records: int = 0
    state: int = 0
    consistent: bool = True


@dataclass(frozen=True, slots=True)
class BadLine:
    """A line that was left out because it cannot be read. The first line is number 1."""

    line: int
    cause: str


@dataclass(slots=True)
class ImportReport:
    """What an import did. Each line that holds a record or state counts once.

    `stored` and `state` count the new records and the new state, and `duplicates` the lines that
    were known. `dropped` counts by reason the sound lines that were left out, and `failed` the
    bad ones, of which `problems` has the first hundred. `redacted` counts the secrets replaced.
    """

    stored: int = 0
    state: int = 0
    duplicates: int = 0
    dropped: dict[str, int] = field(default_factory=dict)
    failed: int = 0
    redacted: int = 0
    problems: list[BadLine] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        """Whether the whole file could be read."""
        return not self.failed
