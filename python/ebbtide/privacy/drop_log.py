"""Each table's log of what the firewall has dropped, and why. It holds none of the content."""

from typing import Any, NamedTuple

from ebbtide.constants import Defaults
from ebbtide.store.table import Step, Table, ignored


def note_drop(table: Table, reason: str | None, detector: str | None) -> Step[None]:
    import uuid

    entry = {"id": str(uuid.uuid4()), "reason": reason, "detector": detector}
    return Step(table, "write.log_drop", {**entry, "keep": Defaults.NR_TOMBSTONE_LOG_MAX}, ignored)


class Drops(NamedTuple):
    """How many there have been for each reason, and the latest, newest first."""

    counts: dict[str, int]
    latest: list[dict[str, Any]]


def drops(table: Table, limit: int = 0) -> Step[Drops]:
    return Step(table, "read.drops", {"limit": limit}, _drops)


def _drops(reply: dict[str, Any]) -> Drops:
    latest = [
        {"id": id.decode(), "reason": why.decode(), "detector": by.decode(), "at": float(at)}
        for id, why, by, at in reply["log"]
    ]
    return Drops(dict(reply["counts"]), latest)
