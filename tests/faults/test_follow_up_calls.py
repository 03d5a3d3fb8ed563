"""A server that fails after the text is stored must not make the write look refused."""

import pytest

from ebbtide import Memory, Store, StoreUnavailable
from ebbtide.memory.bank import bank_of
from tests.embedders import Words
from tests.faults.outages import cut_at_each_request
from tests.servers import start_server


@pytest.fixture
def server():
    with start_server(appendonly="yes", appendfsync="always") as server:
        yield server


@pytest.fixture
def words():
    return Words()


@pytest.fixture
def memory(server, words):
    return Memory("alice", store=Store(server.url), embedder=words)


def test_remember_gives_its_receipt(server, words, memory):
    words.meanwhile = server.kill
    receipt = memory.remember("a dog")
    assert receipt.stored == 1
    assert server.url in receipt.embedding_error
    server.start()
    assert memory.embed() == 1
    assert [hit.id for hit in memory.recall("puppy")] == receipt.ids


def test_update_gives_the_entry(server, words, memory):
    (id,) = memory.remember("a cat").ids
    words.meanwhile = server.kill
    assert memory.update(id, text="a dog").text == "a dog"


def test_catching_up_with_older_entries_raises_nothing(server, words, memory, monkeypatch):
    Memory("alice", store=memory.store).remember("an older cat")
    embed_new = bank_of(memory).settings.vectors.embed_new
    monkeypatch.setattr(
        bank_of(memory).settings.vectors, "embed_new", lambda *a: embed_new(*a) or server.kill()
    )
    assert memory.remember("a dog").stored == 1


def test_embedding_on_request_still_raises(server, words, memory):
    Memory("alice", store=memory.store).remember("a cat")
    words.meanwhile = server.kill
    with pytest.raises(StoreUnavailable):
        memory.embed()


def _state(memory):
    return [(one.id, one.text, one.valid_until) for one in memory.entries(include_history=True)]


WRITES = {
    "remember": lambda memory, id: memory.remember("Lunch is at noon."),
    "amend": lambda memory, id: memory.remember("Actually, use Postgres instead of MySQL."),
    "ingest": lambda memory, id: memory.ingest([{"role": "user", "content": "Never use tabs."}]),
    "update": lambda memory, id: memory.update(id, text="Always use SQLite."),
    "correct": lambda memory, id: memory.correct(id, "Always use SQLite."),
    "evict": lambda memory, id: memory.evict(id),
    "forget": lambda memory, id: memory.forget(id),
    "forget_where": lambda memory, id: memory.forget_where(tags=["db"]),
    "erase": lambda memory, id: memory.erase(),
}


@pytest.mark.parametrize("name", WRITES)
def test_an_outage_at_any_request_says_nothing_was_written_only_if_so(store, name, monkeypatch):
    def prepare(bank):
        memory = Memory(bank, embedder=Words(), max_records=2)
        (id,) = memory.remember("Always use MySQL.", tags=["db"]).ids
        memory.set_up_mental_models()
        return lambda: WRITES[name](memory, id), lambda: _state(memory)

    cut_at_each_request(prepare, monkeypatch)
