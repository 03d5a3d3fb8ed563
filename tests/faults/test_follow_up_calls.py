"""A server that fails after the text is stored must not make the write look refused."""

import pytest

from ebbtide import Memory, Store, StoreUnavailable
from tests.embedders import Words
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
    embed_new = memory._vectors.embed_new
    monkeypatch.setattr(memory._vectors, "embed_new", lambda *a: embed_new(*a) or server.kill())
    assert memory.remember("a dog").stored == 1


def test_embedding_on_request_still_raises(server, words, memory):
    Memory("alice", store=memory.store).remember("a cat")
    words.meanwhile = server.kill
    with pytest.raises(StoreUnavailable):
        memory.embed()
