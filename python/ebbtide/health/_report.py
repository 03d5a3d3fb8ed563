"""What a diagnosis holds."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Server:
    """One primary. A setting is None if the server would not tell."""

    address: str
    version: str | None
    persistence: str | None
    eviction_policy: str | None


@dataclass(slots=True)
class Problem:
    """One kind of fault in one table. `examples` names the first few records that have it."""

    kind: str
    model: str
    partition: tuple[str | None, ...]
    count: int = 0
    repaired: bool = False
    examples: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Diagnosis:
    """What the doctor found.

    `problems` are faults in the data. `warnings` are risks, and checks that could not run.
    """

    servers: list[Server] = field(default_factory=list)
    tables: int = 0
    records: int = 0
    problems: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        """Whether no problem is left."""
        return all(problem.repaired for problem in self.problems)
