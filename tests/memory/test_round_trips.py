"""How often a write with an embedder goes to the server."""

from contextlib import nullcontext

import pytest

from ebbtide import EmbeddingField, KeyField, Memory, Model, StringField
from ebbtide.memory import _settings
from ebbtide.retrieval.embedders import remembered
from tests.embedders import Words, stored_vectors, vectors_of

# Each takes a bank, the id of a current entry and a new text. The number is of its reads before
# it writes, which it needs with no embedder too.
WRITES = {
    "remember": (0, lambda bank, id, text: bank.remember(text)),
    "dated key": (0, lambda bank, id, text: bank.remember(text, key=text, at=1e9)),
    "remember_many": (0, lambda bank, id, text: bank.remember_many([text, text + " too"])),
    "update": (0, lambda bank, id, text: bank.update(id, text=text)),
    "correct": (1, lambda bank, id, text: bank.correct(id, text)),
    "ingest": (2, lambda bank, id, text: bank.ingest([text, text + " too"], thread="t")),
}


@pytest.fixture
def words():
    return Words(dimensions=8)


@pytest.fixture
def trips(store):
    requests = []
    store._transport.watch(lambda: requests.append(None) or nullcontext())

    def trips(call, *arguments):
        requests.clear()
        call(*arguments)
        return len(requests)

    return trips


@pytest.mark.parametrize("is_given", [True, False])
@pytest.mark.parametrize("name", WRITES)
def test_an_embedder_adds_one_round_trip(store, words, trips, monkeypatch, name, is_given):
    monkeypatch.setattr(remembered, "embedder_of", lambda *_: _settings.checked_embedder(words))
    plain, given = Memory("plain", store=store), Memory("a", store=store, embedder=words)
    given.remember("the first entry")
    reads, write = WRITES[name]
    for bank, expected in ((plain, 1), (given if is_given else Memory("a", store=store), 2)):
        write(bank, bank.remember("a cat").ids[0], "a warm-up")
        assert trips(write, bank, bank.remember("a car").ids[0], "a dog") == reads + expected
    held = [entry.text for entry in given.entries(include_history=True)]
    assert "a dog" in held and stored_vectors(store, words) == vectors_of(held, words)


def test_a_repeat_takes_one_and_is_not_embedded(store, words, trips):
    bank = Memory("a", store=store, embedder=words)
    bank.remember("our dog")
    assert trips(bank.remember, "our dog") == 1 and words.seen() == ["our dog"]


def test_a_rejected_text_is_seldom_tried_again(store, words, trips, monkeypatch):
    monkeypatch.setattr(_settings, "_RETRY_EVERY", 5)
    bank, words.rejects = Memory("a", store=store, embedder=words), "poison"
    for text in ("our dog", "poison", "blue car"):
        bank.remember(text)
    words.rejects, words.calls = None, []
    assert [trips(bank.remember, text) for text in ("one", "two")] == [2, 2]
    assert words.seen() == ["one", "two"]
    bank.remember("three")
    assert words.seen()[2:] == ["three", "poison"] and bank.stats()["unembedded"] == 0


@pytest.mark.parametrize(
    ("count", "text"), [(40, "note"), (3, "x" * 800_000)], ids=["many", "long"]
)
def test_a_backlog_hides_no_new_entry(store, words, count, text):
    bank, words.is_down = Memory("a", store=store, embedder=words), True
    bank.remember_many(f"poison {n} {text}" for n in range(count))
    words.is_down, words.rejects = False, "poison"
    new = [f"dog {n}" for n in range(10)]
    bank.remember_many(new)
    assert words.seen()[:10] == new


def test_a_models_save_takes_one(store, words, trips):
    class Embedded(Model):
        name = KeyField()
        text = StringField()
        meaning = EmbeddingField("text", provider=words)

    note = Embedded.create(name="a", text="our dog")
    note.text = "blue car"
    assert (trips(note.save), trips(Embedded(name="b", text="tax forms").save)) == (1, 1)
    assert stored_vectors(store, words) == vectors_of(["blue car", "tax forms"], words)
