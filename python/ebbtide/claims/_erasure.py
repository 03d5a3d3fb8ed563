"""Erases entries of the journal."""

from ebbtide.claims import _annotations, _recallable
from ebbtide.claims._classes import fetch
from ebbtide.claims._entries import (
    CANDIDATE_TAG,
    JournalEntry,
    checked_agent,
    checked_entry,
    entry_key,
)
from ebbtide.claims._ledger import Ledger
from ebbtide.claims._members import Member
from ebbtide.claims._reconciler import is_claim
from ebbtide.claims._resolutions import ResolutionRecord
from ebbtide.exceptions import InvalidValue
from ebbtide.models.base import Model
from ebbtide.models.q import Q
from ebbtide.store._parts import in_parts


@in_parts()
def erase_entry(entry: JournalEntry) -> bool:
    """Deletes an entry with every copy of its text. Returns whether it existed.

    Those are its resolution, its entry in the bank, its vector, and the annotations that
    reconciliation made from it. What it superseded stays closed.
    """
    key = checked_entry(entry)._locate()[1]

    def erase(ledger: Ledger) -> bool:
        for member in (found := ledger.find([key])):
            _erase(ledger, member)
        return bool(found)

    return Ledger.run(entry.agent_id, erase)


def claims_among(agent_id: str, ids: list[str]) -> list[JournalEntry]:
    try:
        checked_agent(agent_id)
    except InvalidValue:
        # A bank may have a name that no agent can, and then it has no journal.
        return []
    return list(filter(is_claim, fetch(JournalEntry, [entry_key(agent_id, id) for id in ids])))


def forget_claim(entry: JournalEntry) -> None:
    """Erases a claim with its restatements, since one of them would be recalled in its place."""

    def forget(ledger: Ledger) -> None:
        for claim in ledger.find([entry.pk]):
            ledger.steps.append(_recallable.hide(claim.entry, bar=True))
            for member in ledger.members_of(claim.class_id) if claim.class_id else [claim]:
                if member.restates == claim.restates:
                    _erase(ledger, member)

    Ledger.run(entry.agent_id, forget)


def _erase(ledger: Ledger, member: Member) -> None:
    ledger.frees = True
    for copy in _made_from(member.entry):
        ledger.steps.append(copy._step("remove.delete", {}))
        if isinstance(copy, JournalEntry) and copy.kind == "confirm":
            for confirmed in ledger.find([copy.target]):
                confirmed.confirmations -= 1
    ledger.steps += [member.entry._step("remove.delete", {}), _recallable.hide(member.entry)]
    ledger.changed |= {member.class_id} - {""}
    member.class_id = ""


def _made_from(entry: JournalEntry) -> list[Model]:
    agent = entry.agent_id
    tags = [tag for tag in entry.subjects if tag.startswith(CANDIDATE_TAG)]
    # A resolution that was written by hand may lack the entry's id.
    candidates = [tag.removeprefix(CANDIDATE_TAG) for tag in tags]
    resolved = Q(entry_id=entry.entry_id) | Q(candidate_id__in=candidates, entry_id="")
    return [
        *JournalEntry.query.filter(agent_id=agent, payload=_annotations.source_payload(entry)),
        *ResolutionRecord.query.filter(resolved, agent_id=agent),
    ]
