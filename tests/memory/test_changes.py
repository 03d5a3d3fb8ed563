"""Editing, retracting, reporting, evicting and forgetting."""

import asyncio
import inspect
from dataclasses import replace

import pytest

import ebbtide
from ebbtide import AsyncMemory, Memory, NotFound
from tests.inspection import dump, holds


def texts(entries):
    return [entry.text for entry in entries]


def chain(memory, *values):
    return [memory.remember(v, key="k", at=100 * n).ids[0] for n, v in enumerate(values, 1)]


def test_editing_the_text_keeps_all_else(memory, clock):
    id = memory.remember("old words", tags=["t"], metadata={"a": 1}, ttl=1e6, key="k").ids[0]
    memory.report([id], "acted")
    before = memory.get(id)
    assert memory.recall("old")
    clock.advance(days=2)
    assert (
        memory.update(id, text="new words") == replace(before, text="new words") == memory.get(id)
    )
    assert (memory.recall("old"), texts(memory.recall("new"))) == ([], ["new words"])
    assert len(memory.history(id)) == 1


def test_an_edit_changes_what_counts_as_a_repeat(memory):
    ids = memory.remember("old").ids
    memory.update(ids[0], text="new")
    assert memory.remember("new").ids == ids
    assert memory.remember("old").stored == 1


def test_an_edit_replaces_or_clears(memory):
    id = memory.remember("x", tags=["a"], pinned=True, ttl=5, metadata={"a": 1}).ids[0]
    entry = memory.update(id, tags=[], pinned=False, ttl=None, metadata={"b": 2}, importance=3)
    assert (entry.tags, entry.pinned, entry.expires_at) == ([], False, None)
    assert (entry.metadata, entry.importance) == ({"b": 2}, 3)


def test_a_new_time_or_key_moves_an_entry_between_chains(memory):
    first, second, third = chain(memory, "one", "two", "three")
    memory.update(third, at=150)
    assert texts(memory.history(first)) == ["one", "three", "two"]
    assert (texts(memory), texts(memory.entries(as_of=160))) == (["two"], ["three"])
    memory.update(second, key=None)
    assert (memory.current("k").id, texts(memory)) == (third, ["three", "two"])
    memory.update(second, key="k")
    assert texts(memory) == ["two"]


def test_a_retracted_entry_stays_in_history(memory, clock):
    (id,) = memory.remember("Use tabs", key="k").ids
    clock.advance(100)
    memory.retract(id)
    assert (memory.recall("tabs"), memory.current("k"), len(memory)) == ([], None, 0)
    assert texts(memory.recall("tabs", as_of=clock() - 1)) == texts(memory.history(id))
    clock.advance(100)
    memory.remember("Use spaces", key="k")
    assert memory.entries(as_of=clock() - 50) == []
    with pytest.raises(ebbtide.ValidityCloseBeforeStartError):
        memory.retract(memory.current("k").id, at=0)


@pytest.mark.parametrize(
    ("outcome", "confidence"),
    [("acted", 0.7), ("contradicted", 0.3), ("used", 0.5), ("dismissed", 0.5), ("deferred", 0.5)],
)
def test_outcomes_move_confidence(memory, clock, outcome, confidence):
    (id,) = memory.remember("deploy").ids
    clock.advance(days=30)
    before = memory.recall("deploy")[0]
    memory.report([id, id], outcome)
    after = memory.recall("deploy")[0]
    assert (after.confidence, after.at) == (pytest.approx(confidence), before.at)
    assert (after.why["recency"] > before.why["recency"]) == (outcome == "acted")


def test_an_id_of_another_bank_is_not_found_and_nothing_changes(any_store):
    bob = Memory("bob", max_records=1)
    (hers,), (his,) = Memory("alice").remember("salary").ids, bob.remember("salary").ids
    before = dump(any_store)
    for call in (
        lambda: bob.report([his, hers], "acted"),
        lambda: bob.report(hers, "deferred"),
        lambda: bob.update(hers, text="x"),
        lambda: bob.retract(hers),
        lambda: bob.history(hers),
        lambda: bob.restore(hers),
        lambda: bob.entries(after=hers),
    ):
        with pytest.raises(NotFound, match=hers):
            call()
    assert (bob.get(hers), bob.forget(hers)) == (None, False)
    assert dump(any_store) == before


def test_entries_come_in_pages(memory):
    memory.remember_many({"text": f"note {n}", "at": n // 3} for n in range(10))
    pages = [memory.entries(limit=4)]
    while page := memory.entries(limit=4, after=pages[-1][-1].id):
        pages.append(page)
    assert [len(page) for page in pages] == [4, 4, 2]
    assert [entry.text for page in pages for entry in page] == [f"note {n}" for n in range(10)]


def test_a_cap_keeps_what_matters_and_loses_nothing(any_store, clock):
    memory = Memory("alice", max_records=100)
    memory.remember("the rule", importance=1.0)
    memory.remember("the pin", importance=0.001, pinned=True)
    clock.advance(days=5)
    memory.remember_many({"text": f"note {n}", "importance": 0.01} for n in range(1000))
    assert (len(memory), texts(memory)[:2]) == (100, ["the rule", "the pin"])
    evicted = memory.evicted()
    assert len(evicted) == memory.stats()["evicted"] == 902
    assert memory.get(evicted[5].id) is None

    assert memory.restore(evicted[5].id) == evicted[5] == memory.get(evicted[5].id)
    assert (len(memory), memory.recall(evicted[5].text)[0].id) == (100, evicted[5].id)
    with pytest.raises(NotFound):
        memory.restore(evicted[5].id)


def test_a_lowered_cap_is_met_at_the_next_write(memory):
    memory.remember_many(f"note {number}" for number in range(700))
    Memory("alice", max_records=5).remember("last", importance=0.001)
    assert (len(memory), texts(memory)[-1], len(memory.evicted())) == (5, "last", 696)


def test_history_does_not_count_towards_a_cap(store):
    memory = Memory("alice", max_records=1)
    assert len(memory.history(chain(memory, "one", "two", "three")[0])) == 3


def test_a_restored_value_takes_its_place_under_its_key(store):
    memory = Memory("alice", max_records=2)
    (old,) = memory.remember("old", key="k", at=100, importance=0.01).ids
    memory.remember_many(["filler one", "filler two", {"text": "new", "key": "k"}])
    memory.restore(old)
    assert (texts(memory.history(old)), memory.current("k").text) == (["old", "new"], "new")
    assert memory.recall("old") == []


def test_an_evicted_entry_still_expires(store, clock):
    memory = Memory("alice", max_records=1)
    memory.remember_many([{"text": "fleeting", "ttl": 10}, "lasting"])
    assert len(memory.evicted()) == 1
    clock.advance(10)
    assert memory.evicted() == [] and not holds(store, "fleeting")


def test_forgetting_leaves_no_trace_and_a_whole_chain(any_store):
    memory = Memory("alice")
    first, second, third = chain(memory, "one", "embarrassing", "three")
    assert memory.forget(second) and not memory.forget(second)
    assert not holds(any_store, "embarrassing") and not holds(any_store, second, logs=False)
    assert [(e.id, e.superseded_by) for e in memory.history(first)] == [
        (first, third),
        (third, None),
    ]
    memory.forget(third)
    assert (memory.current("k"), memory.get(first).superseded_by) == (None, None)


def test_forget_where_reaches_history_and_tombstones(store):
    memory = Memory("alice", max_records=2)
    private = [{"text": f"private {n}", "tags": ["p"], "key": str(n // 2)} for n in range(6)]
    memory.remember_many([*private, {"text": "public", "importance": 9}])
    assert memory.stats() == {"entries": 2, "history": 3, "evicted": 2, "dropped": {}}
    assert memory.forget_where(tags=["p"]) == 6
    assert texts(memory) == ["public"] and not holds(store, "private")


@pytest.mark.parametrize("scope", [{}, {"tags": []}, {"thread": None}, {"exclude": ["x"]}])
def test_forget_where_needs_a_scope(memory, scope):
    memory.remember("stays")
    with pytest.raises(ValueError, match="scope"):
        memory.forget_where(**scope)
    assert len(memory) == 1


def test_async_memory_has_every_call_and_works_from_two_loops(store):
    calls = [name for name in vars(Memory) if not name.startswith("_")]
    assert all(inspect.iscoroutinefunction(getattr(AsyncMemory, name)) for name in calls)
    memory = AsyncMemory("alice")

    async def write():
        await asyncio.gather(*(memory.remember(f"note {number}") for number in range(20)))

    async def read():
        return len(await memory.recall("note", n=5)), len([entry async for entry in memory])

    asyncio.run(write())
    assert asyncio.run(read()) == (5, 20)


def test_a_retraction_brings_a_future_end_closer_and_moves_no_other(memory, clock):
    (id,) = memory.remember("Use tabs", at=0).ids
    for at in (clock() + 100, clock() + 200):
        memory.retract(id, at=at)
        assert memory.get(id).valid_until.timestamp() == clock() + 100
    memory.retract(id)
    memory.retract(id, at=5)
    assert (len(memory), memory.get(id).valid_until.timestamp()) == (0, clock())


@pytest.mark.parametrize("empty", [{"tags": []}, {"tags": iter(())}, {"where": {}}])
def test_an_empty_list_does_not_widen_what_is_forgotten(memory, empty):
    memory.remember("stays", at=5)
    with pytest.raises(ebbtide.InvalidValue, match="is empty"):
        memory.forget_where(until=10, **empty)
    assert len(memory) == 1


@pytest.mark.parametrize("others", [2, 300])
def test_a_repeat_is_not_evicted_by_its_own_call(memory, others):
    (id,) = memory.remember("the lowest", importance=0.01).ids
    memory.remember_many(f"note {number}" for number in range(others))
    assert Memory("alice", max_records=2).remember("the lowest", importance=0.01).ids == [id]
    assert len(memory) == 2 and memory.get(id)


def test_a_retracted_entry_that_moves_later_never_ends_before_it_starts(memory):
    (id,) = memory.remember("Use tabs", key="k", at=100).ids
    memory.retract(id, at=200)
    moved = memory.update(id, at=300)
    assert (moved.valid_until, len(memory)) == (moved.at, 0)


def test_evicting_by_hand_destroys_no_entry(memory):
    ids = memory.remember_many(f"note {number}" for number in range(1005)).ids
    for id in ids:
        memory.evict(id)
    assert len(memory.evicted()) == 1005 and memory.restore(ids[0])
