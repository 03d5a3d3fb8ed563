"""Vectors on the server and in mirrors: none stale, none lost, none left behind."""

import random

import pytest

from ebbtide import EmbeddingField, KeyField, Memory, Model, ModelException, StringField, batch
from ebbtide.memory.bank import bank_of
from tests import inspection
from tests.embedders import Words, segments, stored_vectors, vectors_of

WORDS = ["dog", "cat", "car", "tax", "sea", "oak", "ink", "fog"]


def scores(memory, query):
    return {hit.id: hit.score for hit in memory.recall(query, 100)}


def test_vectors_follow_their_entries_through_any_history(any_store, clock):
    words, draw = Words(dimensions=64), random.Random(7)
    bank = Memory("alice", store=any_store, embedder=words, max_records=12)

    def text():
        return " ".join(draw.choices(WORDS, k=draw.choice([2, 2, 2, 150])))

    def some(entries):
        return draw.choice(entries).id

    def fact():
        key, ttl = draw.choice([None, None, "a", "b"]), draw.choice([None, None, 30])
        said = draw.choice(["dog", "cat"]) if key else text()
        bank.remember(said, key=key, ttl=ttl, at=clock.now - draw.randrange(100))

    changes = [
        lambda held: bank.update(some(held), text=text()),
        lambda held: bank.update(some(held), key=draw.choice(["a", "b", None])),
        lambda held: bank.forget(some([*held, *bank.evicted()])),
        lambda held: bank.evicted() and bank.restore(some(bank.evicted())),
        lambda held: clock.advance(10),
    ]
    for step in range(120):
        fact()
        draw.choice(changes)(bank.entries(include_history=True))
        bank.embed()
        assert bank.stats()["unembedded"] == 0
        bank.recall("puppy")
        if step % 10 == 9:
            held = [*bank.entries(include_history=True), *bank.evicted()]
            assert stored_vectors(any_store, words) == vectors_of([e.text for e in held], words)
            with inspection.second_client(any_store) as other:
                fresh = scores(Memory("alice", store=other, embedder=words), "puppy kitten")
            assert scores(bank, "puppy kitten") == pytest.approx(fresh)
    assert bank.evicted()
    bank.erase()
    assert inspection.keys_of(any_store) == []


class Wide:
    """Each text is a number, and lights that one of many dimensions."""

    dimensions = 16_384
    similarity_floor = 0.9

    def embed(self, texts, input_type=None):
        vectors = [[0.0] * self.dimensions for _ in texts]
        for vector, text in zip(vectors, texts, strict=True):
            vector[int(text.split()[-1].strip("qn"))] = 1.0
        return vectors


def test_segments_stay_small_and_every_client_finds_them(any_store):
    bank = Memory("alice", store=any_store, embedder=Wide())
    ids = bank.remember_many([f"n{number}" for number in range(5)]).ids
    assert [hit.text for hit in bank.recall("q3")] == ["n3"]
    ids += bank.remember_many([f"n{number}" for number in range(5, 530)]).ids
    sizes = [sum(map(len, pieces)) for pieces in segments(any_store).values()]
    assert len(sizes) == 2
    assert 15 << 20 < max(sizes) <= 16 << 20
    assert [hit.text for hit in bank.recall("q529")] == ["n529"]

    with inspection.second_client(any_store) as other:
        fresh = Memory("alice", store=other, embedder=Wide())
        for number in range(0, 530, 23):
            assert [hit.id for hit in fresh.recall(f"q{number}")] == [ids[number]]
    with inspection.second_client(any_store) as other:
        Memory("alice", store=other).forget(ids[0])
    bank.remember("n600")
    assert [sum(map(len, pieces)) for pieces in segments(any_store).values()] == sizes
    with inspection.second_client(any_store) as other:
        assert Memory("alice", store=other).erase() == 530
    assert inspection.keys_of(any_store) == []
    assert bank.recall("q3") == []


def test_a_mirror_that_the_log_has_left_behind_loads_the_vectors_again(store):
    bank = Memory("alice", store=store, embedder=Words(dimensions=128))
    first = bank.remember("our dog").ids[0]
    assert bank.recall("puppy")
    bank.remember("blue car")
    bank.forget(first)
    store._transport.client.xtrim(bank_of(bank).table.keys.keys[3], 1, approximate=False)
    assert [hit.text for hit in bank.recall("puppy automobile")] == ["blue car"]


def test_a_client_that_does_not_search_by_meaning_holds_no_vectors(store, memory):
    bank = Memory("alice", store=store, embedder=Words(dimensions=2048))
    bank.remember_many([f"dog {number}" for number in range(20)])
    memory.recall("dog")
    without = store._mirrors.size
    assert len(bank.recall("puppy")) == 10
    assert without < 20 * 4096 <= store._mirrors.size - without


def test_a_refused_pipeline_takes_its_vectors_back(any_store):
    words = Words(dimensions=8)

    class Note(Model):
        name = KeyField()
        text = StringField()
        meaning = EmbeddingField("text", words)

    kept, gone = Note.create(name="kept", text="dog"), Note.create(name="gone", text="cat")
    Note.query.get(name="gone").delete()
    before, pipeline = inspection.dump(any_store), batch()
    kept.text = "car"
    kept.save(pipeline)
    Note.create(pipeline, name="new", text="sea")
    gone.save(pipeline)
    with pytest.raises(ModelException):
        pipeline.execute()
    assert inspection.dump(any_store) == before
