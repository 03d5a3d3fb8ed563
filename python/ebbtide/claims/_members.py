"""An entry's place among the classes, and the decisions that give it one."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from typing import Self

from ebbtide.claims._classes import ClaimMembership
from ebbtide.claims._entries import JournalEntry
from ebbtide.claims._slots import Standing


@dataclass(frozen=True)
class Decision:
    """The payload of a `merge` or `disjoin` annotation.

    With `restates`, its target takes a place in `class_a`. `class_b` is merged into that class,
    and its members that restate `other` then restate what the target does.
    """

    rationale: str
    class_a: str
    slot: str
    class_b: str = ""
    other: str = ""
    disjunction_id: str = ""
    restates: str = ""

    def __str__(self) -> str:
        return json.dumps(asdict(self), sort_keys=True)

    @classmethod
    def of(cls, annotation: JournalEntry) -> Self | None:
        """None for an annotation of these kinds that someone else wrote."""
        try:
            payload = json.loads(annotation.payload)
            return cls(**{field.name: str(payload[field.name]) for field in fields(cls)})
        except (ValueError, TypeError, KeyError):
            return None


@dataclass(eq=False)
class Member:
    """An entry with its place. One that has none yet has an empty `class_id`."""

    entry: JournalEntry
    confirmations: int = 0
    until: float | None = None
    class_id: str = ""
    slot: str = ""
    restates: str = ""
    disjunction_id: str = ""

    @property
    def key(self) -> str:
        return str(self.entry._stored_key)

    @property
    def standing(self) -> Standing:
        return Standing(self.entry.stated, self.confirmations, self.entry.captured_at)

    def membership(self) -> ClaimMembership:
        return ClaimMembership(
            agent_id=self.entry.agent_id,
            entry_id=self.entry.entry_id,
            entry_redis_key=self.key,
            class_id=self.class_id,
            claim_slot=self.slot,
            disjunction_id=self.disjunction_id,
            restates=self.restates,
        )


def leaders(members: Iterable[Member]) -> list[Member]:
    """One live member for each thing that a class says. The representative is first."""
    live = [member for member in members if member.until is None]
    live.sort(key=lambda one: (*one.standing[1:], one.entry._state("#serial")), reverse=True)
    best: dict[str, Member] = {}
    for member in live:
        best.setdefault(member.restates, member)
    return list(best.values())


def is_disputed(members: list[Member]) -> bool:
    """A dispute is over once its members have closed, or all but one side of a tie."""
    disputes = {one.disjunction_id for one in members if one.until is None} - {""}
    if len(leaders(members)) == 1:
        disputes -= {one.disjunction_id for one in members if one.until is not None}
    return bool(disputes)
