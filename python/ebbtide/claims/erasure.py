"""Erases entries of the journal."""

from contextlib import suppress

from ebbtide.claims import recallable
from ebbtide.claims.classes import Member, fetch
from ebbtide.claims.entries import (
    CANDIDATE_TAG,
    JournalEntry,
    ResolutionRecord,
    checked_agent,
    checked_entry,
    entry_key,
)
from ebbtide.claims.ledger import Ledger, source_payload
from ebbtide.claims.reconciler import is_claim
from ebbtide.exceptions import InvalidValue
from ebbtide.memory.bank import Bank
from ebbtide.models.base import Model
from ebbtide.models.q import Q
from ebbtide.store import operations
from ebbtide.store.store import use_store
from ebbtide.store.table import several_writes


@several_writes()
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


def forget_claims(bank: Bank, ids: list[str]) -> list[str]:
    """Erases those of a bank's entries that are claims of its agent. Returns their ids."""
    keys = []
    for id in ids:
        # A bank or an id may have a name that no agent or claim can.
        with suppress(InvalidValue):
            keys.append(entry_key(checked_agent(bank.name), id))
    with use_store(bank.store):
        claims = list(filter(is_claim, fetch(JournalEntry, keys)))
        for claim in claims:
            _forget_claim(claim)
    return [claim.entry_id for claim in claims]


def _forget_claim(entry: JournalEntry) -> None:
    """Erases a claim with its restatements, since one of them would be recalled in its place."""

    def forget(ledger: Ledger) -> None:
        for claim in ledger.find([entry.pk]):
            ledger.steps.append(recallable.hide(claim.entry, bar=True))
            for member in ledger.members_of(claim.class_id) if claim.class_id else [claim]:
                if member.restates == claim.restates:
                    _erase(ledger, member)

    Ledger.run(entry.agent_id, forget)


def _erase(ledger: Ledger, member: Member) -> None:
    ledger.frees = True
    for copy in _made_from(member.entry):
        ledger.steps.append(operations.delete(*copy._locate()))
        if isinstance(copy, JournalEntry) and copy.kind == "confirm":
            for confirmed in ledger.find([copy.target]):
                confirmed.confirmations -= 1
    ledger.steps += [operations.delete(*member.entry._locate()), recallable.hide(member.entry)]
    ledger.changed |= {member.class_id} - {""}
    member.class_id = ""


def _made_from(entry: JournalEntry) -> list[Model]:
    agent = entry.agent_id
    tags = [tag for tag in entry.subjects if tag.startswith(CANDIDATE_TAG)]
    # A resolution that was written by hand may lack the entry's id.
    candidates = [tag.removeprefix(CANDIDATE_TAG) for tag in tags]
    resolved = Q(entry_id=entry.entry_id) | Q(candidate_id__in=candidates, entry_id="")
    return [
        *JournalEntry.query.filter(agent_id=agent, payload=source_payload(entry)),
        *ResolutionRecord.query.filter(resolved, agent_id=agent),
    ]
