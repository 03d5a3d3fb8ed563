"""What a claim is about, and which of two rival claims stands."""

import hashlib
from typing import NamedTuple

from ebbtide.claims._entries import JournalEntry, checked_entry

STABLE_TYPES = ("preference", "trait", "relationship", "goal", "procedure")
CLAIM_TYPES = (*STABLE_TYPES, "deadline", "note")


def known_type(claim_type: object) -> str:
    name = str(claim_type).strip().lower()
    return name if name in CLAIM_TYPES else "note"


def claim_slot(agent_id: str, subject: str, claim_type: str | None) -> str:
    """Claims compete only within a slot: one agent, one subject and one type."""
    name = f"{agent_id}|{subject}|{known_type(claim_type)}"
    return hashlib.sha256(name.encode()).hexdigest()[:32]


def subject_of(entry: JournalEntry) -> str:
    return next(iter(entry._topics), "")


def slot_for_entry(entry: JournalEntry) -> str:
    """The slot of an entry's first subject and its type."""
    return claim_slot(checked_entry(entry).agent_id, subject_of(entry), entry.claim_type)


class Standing(NamedTuple):
    """What counts for a claim in a contest. Each name is the basis of a win on it."""

    rule0_stated: bool
    confirmations: int
    recency: float


def compare(challenger: Standing, incumbent: Standing, claim_type: object) -> tuple[bool, str]:
    """Whether the challenger wins, and on what basis. Nobody wins a `tie`."""
    bases = {"note": (), "deadline": ("rule0_stated", "recency")}
    for basis in bases.get(known_type(claim_type), Standing._fields):
        ours, theirs = getattr(challenger, basis), getattr(incumbent, basis)
        if ours != theirs:
            return ours > theirs, basis
    return False, "tie"
