"""A sentence becomes a dated claim about its speaker, and a later one replaces it. No key needed.

It needs the `dates` extra.
"""

from datetime import datetime

from ebbtide import Memory
from ebbtide.extraction import (
    AuditableExtractionConfig,
    RuleResolver,
    RuleVerdict,
    TurnContext,
    audit_claim,
)
from ebbtide.recipes import ProvenanceJournal, SubconsciousMemory
from ebbtide.recipes.reconciliation import TextJudge

AGENT = "example-concierge"

bank = Memory(AGENT)
bank.erase()
config = AuditableExtractionConfig(
    RuleVerdict(), ProvenanceJournal, RuleResolver(), judge=TextJudge()
)
agent = SubconsciousMemory(agent_id=AGENT, auditable_extraction=config)


def hear(turn_id, text, at):
    context = TurnContext("Alice", datetime.fromisoformat(at), "Europe/Lisbon")
    (fact,) = agent.extract_memories(text, turn_id=turn_id, context=context)
    print(f"heard: {text}")
    print("recalled:", *[hit.text for hit in bank.recall("Where is Alice moving?")])
    return fact.entry_id


lisbon = hear("turn-1", "Hi! I'm moving to Lisbon next Monday.", "2025-03-05T10:00Z")
claim = audit_claim(AGENT, lisbon)
print(f"about {claim['subjects'][0]}, valid from {claim['valid_from']:%Y-%m-%d}: {claim['status']}")

hear("turn-2", "Actually, I'm moving to Porto on April 7.", "2025-03-07T09:00Z")
claim = audit_claim(AGENT, lisbon)
print(f"the first claim is {claim['status']}, on {claim['rivals'][0]['basis']}")
print(f"see: ebbtide audit --bank {AGENT} {lisbon}")
