"""Erases one entry of the journal."""

from ebbtide.claims import annotations, recallable
from ebbtide.claims.entries import CANDIDATE_TAG, JournalEntry, checked_entry
from ebbtide.claims.ledger import Ledger
from ebbtide.claims.resolutions import ResolutionRecord
from ebbtide.models.base import Model
from ebbtide.models.q import Q


def erase_entry(entry: JournalEntry) -> bool:
    """Deletes an entry with every copy of its text. Returns whether it existed.

    Those are its resolution, its entry in the bank, its vector, and the annotations that
    reconciliation made from it. What it superseded stays closed.
    """
    key = checked_entry(entry)._locate()[1]

    def erase(ledger: Ledger) -> bool:
        if not (found := ledger.find([key])):
            return False
        member = found[0]
        for copy in _made_from(member.entry):
            ledger.steps.append(copy._step("remove.delete", {}))
            if isinstance(copy, JournalEntry) and copy.kind == "confirm":
                for confirmed in ledger.find([copy.target]):
                    confirmed.confirmations -= 1
        ledger.steps += [member.entry._step("remove.delete", {}), recallable.hide(member.entry)]
        ledger.changed |= {member.class_id} - {""}
        member.class_id = ""
        return True

    return Ledger.run(entry.agent_id, erase)


def _made_from(entry: JournalEntry) -> list[Model]:
    agent = entry.agent_id
    tags = [tag for tag in entry.subjects if tag.startswith(CANDIDATE_TAG)]
    # A resolution that was written by hand may lack the entry's id.
    candidates = [tag.removeprefix(CANDIDATE_TAG) for tag in tags]
    resolved = Q(entry_id=entry.entry_id) | Q(candidate_id__in=candidates, entry_id="")
    return [
        *JournalEntry.query.filter(agent_id=agent, payload=annotations.source_payload(entry)),
        *ResolutionRecord.query.filter(resolved, agent_id=agent),
    ]
