"""A bank with the state that adapters, claims, long turns and a model's prose add."""

import asyncio
from datetime import UTC, datetime

from ebbtide import Memory, streams
from ebbtide.extraction import (
    AuditableExtractionConfig,
    RuleResolver,
    RuleVerdict,
    TurnContext,
    audit_claim,
)
from ebbtide.integrations.langgraph import EbbtideStore
from ebbtide.integrations.openai_agents import EbbtideSession
from ebbtide.memory.reflection import Reflector
from ebbtide.recipes import JournalEntry, ProvenanceJournal, SubconsciousMemory
from ebbtide.recipes.reconciliation import TextJudge
from tests.claims.helpers import Scripted
from tests.format.specimen import Letters

BANK = "carol"


def _answer(request):
    if "earlier" in request:
        return {"amends": []}
    sources = [entry["id"] for entry in request["entries"]]
    return {"statements": [{"text": "Tabs are the rule.", "sources": sources}]}


def fill(clock):
    memory = Memory(BANK)
    turn = "Project alpha has the codeword skylark. " * 20
    Memory(BANK, embedder=Letters()).ingest_turn(turn, strength="hybrid", persistence=True)
    EbbtideStore(memory).put(("notes", "carol"), "diet", {"text": "No peanuts."})
    items = [{"role": "user", "content": "Plan a dinner."}]
    asyncio.run(EbbtideSession("monday", memory).add_items(items))
    streams.publish("stream:visits", {"page": "home"}, partition=BANK)

    config = AuditableExtractionConfig(
        RuleVerdict(), ProvenanceJournal, RuleResolver(), judge=TextJudge()
    )
    agent = SubconsciousMemory(agent_id=BANK, auditable_extraction=config)
    for text in ("Hi! I'm moving to Lisbon next Monday.", "I'm moving to Porto on November 7."):
        clock.advance(days=1)
        context = TurnContext("Carol", datetime.fromtimestamp(clock.now, UTC), "Europe/Lisbon")
        agent.extract_memories(text, turn_id=f"turn-{clock.now:.0f}", context=context)

    memory.remember("Always indent with tabs.")
    memory.set_up_mental_models("conventions")
    assert Reflector(memory, Scripted(_answer)).refine().models == ["conventions"]


def observe():
    memory = Memory(BANK)
    claims = JournalEntry.query.filter(agent_id=BANK, kind="assert")
    return {
        "texts": sorted(entry.text for entry in memory.entries(include_history=True)),
        "prose": memory.mental_models()[0].text,
        "item": EbbtideStore(memory).get(("notes", "carol"), "diet").value,
        "session": asyncio.run(EbbtideSession("monday", memory).get_items()),
        "visits": [fields["page"] for _, fields in streams.read("stream:visits")],
        "claims": {one.statement: audit_claim(BANK, one.entry_id)["status"] for one in claims},
    }
