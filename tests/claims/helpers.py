"""Scripted models and providers, and short ways to make and to look at claims."""

import json

from ebbtide import Memory
from ebbtide.extraction import AuditableExtractionConfig, ReasonCode, Verdict, VerdictResult
from ebbtide.recipes import JournalEntry, ProvenanceJournal, SubconsciousMemory
from ebbtide.recipes.reconciliation import ClaimClass, ClaimMembership


class Scripted:
    """A client whose reply is `answer(request)`, or `answer` itself. An exception is raised."""

    def __init__(self, answer):
        self.answer, self.calls, self.requests = answer, [], []

    def complete(self, **call):
        self.calls.append(call)
        self.requests.append(json.loads(call["user"]))
        reply = self.answer(self.requests[-1]) if callable(self.answer) else self.answer
        if isinstance(reply, Exception):
            raise reply
        return reply if isinstance(reply, str) else json.dumps(reply)


def judge(is_same=lambda a, b: a.split()[-1] == b.split()[-1], **more):
    """By default, claims are the same if their last words are."""
    return Scripted(
        lambda pair: {"verdict": "same" if is_same(*pair.values()) else "different"} | more
    )


def claim(statement, subject="alice", claim_type="preference", agent_id="a", **values):
    values |= {"subjects": [subject] if subject else [], "claim_type": claim_type}
    return ProvenanceJournal.append(agent_id=agent_id, statement=statement, **values).entry


def recallable(bank="a"):
    return sorted(entry.text for entry in Memory(bank))


def entries(agent_id="a", **terms):
    return JournalEntry.query.filter(agent_id=agent_id, **terms).all()


def classes(agent_id="a"):
    """All that replay must bring back."""
    places = [one.to_dict() for one in ClaimMembership.query.filter(agent_id=agent_id)]
    rows = ClaimClass.query.filter(agent_id=agent_id)
    return (
        {place["entry_id"]: place for place in places},
        {row.class_id: row.to_dict(exclude=("updated_at", "revision")) for row in rows},
    )


def accept_sentences(candidate):
    if candidate.generator_rule == "sentence" and candidate.text.endswith("."):
        return VerdictResult(candidate.candidate_id, Verdict.ACCEPT, ReasonCode.ACCEPTED)
    return VerdictResult(candidate.candidate_id, Verdict.REJECT, ReasonCode.NOT_A_FACT)


def audited(verdict_provider=accept_sentences, agent_id="a", **config):
    config = AuditableExtractionConfig(verdict_provider, **{"journal": ProvenanceJournal, **config})
    return SubconsciousMemory(agent_id=agent_id, auditable_extraction=config)
