"""`correct` and `evict`."""

import pytest

from ebbtide import Memory
from ebbtide.exceptions import InvalidValue, NotFound
from tests.embedders import Words
from tests.inspection import dump, holds


@pytest.mark.parametrize("key", [None, "port"])
def test_a_correction_takes_the_entrys_place(any_store, clock, key):
    memory = Memory("a", store=any_store)
    options = {"tags": ["infra"], "pinned": True, "importance": 0.9, "metadata": {"n": 1}}
    old = memory.get(memory.remember("The port is 80.", key=key, ttl=500, **options).ids[0])
    clock.advance(100)
    receipt = memory.correct(old.id, "The port is 90.")
    (new,) = memory
    assert (receipt.ids, receipt.amended, new.text) == ([new.id], [old.id], "The port is 90.")
    for name in (*options, "key", "expires_at"):
        assert getattr(new, name) == getattr(old, name)
    assert [entry.id for entry in memory.history(new.id)] == [old.id, new.id]
    assert memory.recall("port", as_of=old.at)[0].id == old.id


def test_a_corrected_message_stays_in_its_scope_and_is_not_revived(memory):
    turns = [{"role": "user", "name": "Ann", "content": "The port is 80."}]
    memory.correct(memory.ingest(turns, thread="t").ids[0], "The port is 90.")
    memory.ingest(turns, thread="t")
    hits = memory.recall("port", thread="t", speaker="Ann")
    assert [hit.text for hit in hits] == ["The port is 90."]


@pytest.mark.parametrize("key", [None, "port"])
def test_an_entry_dated_in_the_future_can_be_corrected(memory, key):
    memory.correct(memory.remember("The port is 80.", at="2999-01-01", key=key).ids[0], "It is 90.")
    assert [entry.text for entry in memory] == ["It is 90."]


def test_a_correction_amends_nothing_else_whatever_its_cues(memory):
    memory.remember("Retry webhooks 3 times.")
    id = memory.remember("Lunch is at noon.").ids[0]
    memory.correct(id, "Correction: retry webhooks 5 times.")
    assert [amendment.amends for amendment in memory.amendments()] == [[id]]


def test_a_correction_is_embedded_and_evicts_nothing(store):
    memory = Memory("a", store=store, embedder=Words(), max_records=2)
    memory.correct(memory.remember_many(["The cat sleeps.", "Lunch at noon."]).ids[0], "A dog.")
    assert memory.recall("puppy")[0].text == "A dog." and memory.evicted() == []


def test_a_refused_correction_writes_nothing(memory, store):
    fact, _ = memory.remember_many(["The port is 80.", "The port is 90."]).ids
    keyed = memory.remember("The host is a.", key="host").ids[0]
    before = dump(store)
    for id, text in ((fact, "The port is 90."), (keyed, "The  host is a.")):
        with pytest.raises(InvalidValue, match="that text already"):
            memory.correct(id, text)
    with pytest.raises(NotFound):
        memory.correct("absent", "Text.")
    assert dump(store) == before


def test_a_dropped_correction_leaves_the_entry(store):
    memory = Memory("a", store=store, secrets="drop")
    id = memory.remember("The port is 80.").ids[0]
    assert memory.correct(id, "DB_PASS=pw123456").dropped == ["credential_assignment"]
    assert [entry.id for entry in memory] == [id] and not holds(store, "pw123456")


@pytest.mark.parametrize("key", [None, "port"])
def test_restore_undoes_evict(any_store, key):
    memory = Memory("a", store=any_store)
    old = memory.remember("The port is 80.", key=key, pinned=True).ids[0]
    new = memory.correct(old, "The port is 90.").ids[0]
    before = memory.history(new), memory.amendments()
    memory.evict(new)
    assert list(memory) == [] and [entry.id for entry in memory.evicted()] == [new]
    for call in (memory.evict, memory.history, memory.retract):
        with pytest.raises(NotFound, match="has been evicted"):
            call(new)
    with pytest.raises(InvalidValue, match="no longer current"):
        memory.evict(old)
    memory.restore(new)
    assert (memory.history(new), memory.amendments()) == before
