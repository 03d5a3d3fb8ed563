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
from ebbtide.memory import mental_models
from ebbtide.memory.bank import bank_of
from ebbtide.memory.reflection import Reflector
from ebbtide.recipes import JournalEntry, ProvenanceJournal, SubconsciousMemory
from ebbtide.recipes.reconciliation import TextJudge, replay
from tests.claims.helpers import Scripted
from tests.format.specimen import Letters

BANK = "carol"


def _answer(request):
    if "earlier" in request:
        return {"amends": []}
    sources = [entry["id"] for entry in request["entries"]]
    return {"statements": [{"text": "Tabs are the rule.", "sources": sources}]}


def _agent():
    config = AuditableExtractionConfig(
        RuleVerdict(), ProvenanceJournal, RuleResolver(), judge=TextJudge()
    )
    return SubconsciousMemory(agent_id=BANK, auditable_extraction=config)


def _say(clock, text):
    clock.advance(days=1)
    context = TurnContext("Carol", datetime.fromtimestamp(clock.now, UTC), "Europe/Lisbon")
    return _agent().extract_memories(text, turn_id=f"turn-{clock.now:.0f}", context=context)


def fill(clock):
    memory = Memory(BANK)
    turn = "Project alpha has the codeword skylark. " * 20
    digest = Memory(BANK, embedder=Letters()).ingest_turn(turn, strength="hybrid", persistence=True)
    memory.reject(digest.receipt.ids[0])
    EbbtideStore(memory).put(("notes", "carol"), "diet", {"text": "No peanuts."}, ttl=1e6)
    EbbtideStore(memory).get(("notes", "carol"), "diet", refresh_ttl=True)
    items = [{"role": "user", "content": "Plan a dinner."}]
    asyncio.run(EbbtideSession("monday", memory).add_items(items))
    streams.publish("stream:visits", {"page": "home"}, partition=BANK)

    for text in ("Hi! I'm moving to Lisbon next Monday.", "I'm moving to Porto on November 7."):
        _say(clock, text)

    memory.remember("Always indent with tabs.")
    memory.set_up_mental_models("conventions")
    assert Reflector(memory, Scripted(_answer)).refine().models == ["conventions"]


def observe():
    memory = Memory(BANK)
    claims = JournalEntry.query.filter(agent_id=BANK, kind="assert")
    # Prose stands for certain lines, and which others a model takes may be tuned.
    others = [entry.id for entry in memory if entry.text != "Always indent with tabs."]
    return {
        "texts": sorted(entry.text for entry in memory.entries(include_history=True)),
        "prose": mental_models.read(bank_of(memory), others)[0].text,
        "item": EbbtideStore(memory).get(("notes", "carol"), "diet", refresh_ttl=False).value,
        "session": asyncio.run(EbbtideSession("monday", memory).get_items()),
        "visits": [fields["page"] for _, fields in streams.read("stream:visits")],
        "decisions": sorted(row.reason_code for row in _agent().decision_log.list_for_agent(BANK)),
        "references": sorted(len(audit_claim(BANK, one.entry_id)["references"]) for one in claims),
        "claims": {one.statement: audit_claim(BANK, one.entry_id)["status"] for one in claims},
    }


def go_on(clock):
    """Writes on top of each kind, and finds that the stored state counts."""
    memory = Memory(BANK)
    (fact,) = _say(clock, "I'm moving to Faro on November 7.")
    assert [entry.id for entry in memory if entry.metadata.get("claim")] == [fact.entry_id]
    assert replay(BANK, rebuild=True) and memory.forget(fact.entry_id)

    items, session = EbbtideStore(memory), EbbtideSession("monday", memory)
    items.put(("notes", "carol"), "diet", {"text": "No nuts."})
    assert [item.value for item in items.search(("notes",))] == [{"text": "No nuts."}]
    asyncio.run(session.add_items([{"role": "user", "content": "For six."}]))
    assert [one["content"] for one in asyncio.run(session.get_items())] == [
        "Plan a dinner.",
        "For six.",
    ]

    turn = "Project beta has the codeword rook. " * 20
    banks = [Memory(bank, embedder=Letters()) for bank in (BANK, "new")]
    ours, from_nothing = (one.ingest_turn(turn, strength="hybrid").cold_drift for one in banks)
    assert 0 < ours < from_nothing
    memory.forget(memory.recall("indent")[0].id)
    assert "abs" not in "".join(model.text for model in memory.mental_models())
