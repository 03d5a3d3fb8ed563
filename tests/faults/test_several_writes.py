"""Recipes, claims, integrations and imports say so when an outage leaves a part applied."""

import asyncio
import io

import pytest

from ebbtide import Memory
from ebbtide.extraction import AuditableExtractionConfig, RuleResolver, RuleVerdict
from ebbtide.integrations import langgraph
from ebbtide.integrations.langgraph import EbbtideStore
from ebbtide.integrations.openai_agents import EbbtideSession
from ebbtide.recipes import DefaultMemory, MemoryLifecycle, ProvenanceJournal, SubconsciousMemory
from ebbtide.recipes.reconciliation import ClaimMembership, TextJudge, reconcile_pending
from ebbtide.transfer import export_model, load_model, loading
from tests.faults.outages import cut_at_each_request


def _two_agents(name):
    agents = [f"{name}a", f"{name}b"]
    records = [DefaultMemory.create(agent_id=agent, content="Tea at four.") for agent in agents]
    return records, {"agent_id__in": agents}


def purge(name):
    records, scope = _two_agents(name)
    lifecycle = MemoryLifecycle(DefaultMemory, "relevance", None, partition_filters=scope)
    for record in records:
        lifecycle.tombstone(record)
    return lifecycle.purge_all_tombstones, lifecycle.tombstone_count


def tick(name):
    _, scope = _two_agents(name)
    lifecycle = MemoryLifecycle(
        DefaultMemory, "relevance", None, should_forget=lambda *_: True, partition_filters=scope
    )
    return lifecycle.tick, lifecycle.tombstone_count


def load(name):
    DefaultMemory.delete_all()
    # The same two each time, since an export also lists the partitions that are empty.
    _two_agents("agent")
    export_model(DefaultMemory, file := io.BytesIO())
    DefaultMemory.delete_all()
    file.seek(0)
    return lambda: load_model(DefaultMemory, file), DefaultMemory.query.count


def reconcile(name):
    for statement in ("Ada likes tea.", "Bob owns a boat."):
        ProvenanceJournal.append(agent_id=name, statement=statement)
    return (
        lambda: reconcile_pending(name, client=TextJudge()),
        lambda: ClaimMembership.query.count(agent_id=name),
    )


def extract(name):
    config = AuditableExtractionConfig(
        verdict_provider=RuleVerdict(),
        resolution_provider=RuleResolver(),
        journal=ProvenanceJournal,
    )
    memory = SubconsciousMemory(agent_id=name, auditable_extraction=config)
    return (
        lambda: memory.extract_memories("Ada lives in Paris.", turn_id="1"),
        lambda: len(memory.decision_log.list_for_agent(name)),
    )


def pop(name):
    session = EbbtideSession("chat", Memory(name))
    asyncio.run(session.add_items([{"role": "user", "content": "Tea at four."}]))
    return lambda: asyncio.run(session.pop_item()), lambda: asyncio.run(session.get_items())


def batch(name):
    memory = Memory(name)
    puts = [langgraph.PutOp(("notes",), key, {"text": "Tea"}) for key in "ab"]
    return lambda: EbbtideStore(memory).batch(puts), memory.__len__


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("prepare", [purge, tick, load, reconcile, extract, pop, batch])
def test_an_outage_says_nothing_was_written_only_if_so(store, prepare, monkeypatch):
    monkeypatch.setattr("ebbtide.memory.bank._STEPS_PER_SCRIPT", 1)
    monkeypatch.setattr(loading, "BATCH_LINES", 1)
    cut_at_each_request(prepare, monkeypatch)
