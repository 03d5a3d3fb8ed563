import asyncio
import math
import subprocess
import sys

import pytest

from ebbtide import (
    AsyncMemory,
    EmbedderMismatch,
    InvalidType,
    InvalidValue,
    Memory,
    ProviderError,
)
from tests import inspection
from tests.embedders import Words, stored_vectors, vectors_of


@pytest.fixture
def words():
    return Words()


@pytest.fixture
def bank(store, words):
    return Memory("alice", store=store, embedder=words)


def texts(hits):
    return [hit.text for hit in hits]


def test_recalls_by_meaning_and_explains_it(bank):
    bank.remember_many(["our dog", "blue car", "tax forms"])
    (hit,) = bank.recall("puppy")
    assert (hit.text, hit.why.terms) == ("our dog", [])
    assert hit.why["meaning"] > 0
    assert sum(hit.why.values()) == pytest.approx(hit.score)
    assert bank.recall("volcano") == []


def test_the_only_entry_is_found(bank):
    bank.remember("dog")
    assert bank.recall("puppy")[0].score > 0


def test_scope_validity_and_banks_bound_a_match_by_meaning(bank, store, words, clock):
    Memory("bob", store=store, embedder=words).remember("bob's dog")
    bank.remember("old dog", key="pet", tags=["home"])
    then = clock.now
    clock.advance(days=1)
    bank.remember("new dog", key="pet")
    assert texts(bank.recall("puppy")) == ["new dog"]
    assert texts(bank.recall("puppy", as_of=then)) == ["old dog"]
    assert bank.recall("puppy", tags=["home"]) == []


def test_ingest_embeds_in_batches_and_only_what_is_new(bank, words):
    messages = [{"role": "user", "content": f"turn {number}"} for number in range(40)]
    bank.ingest(messages, thread="t")
    assert [len(batch) for _, batch in words.calls] == [16, 16, 8]
    words.calls.clear()
    bank.ingest([*messages, {"role": "user", "name": "Ann", "content": "hello"}], thread="t")
    assert words.seen() == ["Ann: hello"]


def test_the_embedder_sees_no_secret_and_no_dropped_text(bank, words):
    secret = "AKIA" + "QYLPMN5HHHFPZAM2"
    receipt = bank.remember_many([f"the key is {secret}", "off the record: I quit"])
    assert (receipt.redacted, len(receipt.dropped)) == (1, 1)
    assert words.seen() == [bank.get(receipt.ids[0]).text]
    bank.recall(f"whose is {secret}?")
    bank.recall("off the record: the key")
    assert len(words.seen("query")) == 1
    assert secret not in repr(words.calls)


def test_a_speaker_in_the_query_becomes_you(bank, words):
    bank.ingest([{"role": "user", "name": "Ann Lee", "content": "my dog"}])
    for query in ("Ann's puppy, is it well?", "does ann lee have a puppy", "Ann"):
        bank.recall(query)
    assert words.seen("query") == ["your puppy, is it well?", "does you have a puppy", "Ann"]


@pytest.mark.parametrize("length", [9000, 120_000])
def test_a_long_text_has_a_vector_for_each_chunk(store, length):
    words = Words(dimensions=64)
    bank = Memory("alice", store=store, embedder=words)
    text = "alpha beta " * length + "dog " * 70 + "gamma " * 200
    bank.remember(text)
    assert len(words.seen()) > 256
    assert stored_vectors(store, words) == vectors_of([text], words)
    (hit,) = bank.recall("puppy")
    assert hit.text.count("dog") > 30


def test_a_long_text_goes_on_from_where_the_embedder_failed(store):
    words = Words(dimensions=8)
    bank = Memory("alice", store=store, embedder=words)
    text, words.rejects = "alpha " * 17_000 + "omega", "omega"
    assert bank.remember(text).embedding_error
    assert len(stored_vectors(store, words)) == 256
    words.rejects, words.calls = None, []
    assert bank.embed() == 1
    assert len(words.seen()) == len(vectors_of([text], words)) - 256
    assert stored_vectors(store, words) == vectors_of([text], words)


class TestFailure:
    def test_a_vector_of_zeros_leaves_the_words_and_warns_once(self, store, caplog):
        words = Words(name="knows no names")
        known = words.vector
        words.vector = lambda text: [x * ("Zed" not in text) for x in known(text)]
        bank = Memory("alice", embedder=words)
        for text in ("Zed called", "Zed left early", "our dog"):
            assert bank.remember(text).embedding_error is None
        assert texts(bank.recall("puppy")) == ["our dog"]
        by_words = Memory("alice", embedder=None).recall("Zed called")
        assert [hit.why.keys() for hit in bank.recall("Zed called")] == [
            hit.why.keys() for hit in by_words
        ]
        assert caplog.text.count("vector of zeros") == 1

    def test_loses_no_text_and_is_reported(self, bank, words, caplog):
        bank.remember("blue car")
        words.is_down = True
        receipt = bank.remember("our dog")
        assert receipt.stored == 1
        assert "the model is down" in receipt.embedding_error
        assert "the model is down" in caplog.text
        assert texts(bank.recall("dog")) == ["our dog"]
        assert "without the embedder" in caplog.text

    def test_the_next_write_of_any_client_catches_up(self, bank, store, words):
        words.is_down = True
        bank.remember("our dog")
        with inspection.second_client(store) as other:
            Memory("alice", store=other, embedder=Words()).remember("blue car")
        words.is_down = False
        assert texts(bank.recall("puppy")) == ["our dog"]

    def test_embed_fills_a_bank_that_had_no_embedder(self, bank, memory, store, words, caplog):
        notes = [f"note {number}" for number in range(700)]
        memory.remember_many(notes)
        bank.recall("note")
        assert "embed()" in caplog.text
        assert bank.stats()["unembedded"] == 700
        assert (bank.embed(), bank.embed(), bank.stats()["unembedded"]) == (700, 0, 0)
        assert stored_vectors(store, words) == vectors_of(notes, words)

    def test_embed_raises_while_the_embedder_is_down(self, bank, words):
        words.is_down = True
        bank.remember("our dog")
        with pytest.raises(ProviderError, match="the model is down"):
            bank.embed()

    def test_a_text_that_is_always_rejected_holds_no_other_back(self, bank, store, words):
        words.rejects = "poison"
        ids = bank.remember_many(["our dog", "poison", "blue car"]).ids
        assert bank.remember("tax forms").embedding_error is None
        good = ["our dog", "blue car", "tax forms"]
        assert stored_vectors(store, words) == vectors_of(good, words)
        with pytest.raises(ProviderError, match=ids[1]):
            bank.embed()

    def test_an_entry_without_a_vector_competes_fairly(self, bank, memory):
        bank.remember_many(["red car", "the wash", "tax forms", "wash the dog"])
        memory.remember("wash the car")
        assert texts(bank.recall("wash the car"))[0] == "wash the car"
        bank.remember("green hat")
        memory.remember("green cap")
        first, second = bank.recall("green")
        assert second.score > 0.9 * first.score

    @pytest.mark.parametrize(
        ("answer", "cause"),
        [
            (None, "TypeError"),
            ([], "0 vectors for 1 texts"),
            ([[1.0, math.nan]], "finite"),
            ([["1", "2"]], "finite"),
            ([[1.0, 2.0, 3.0]], "3 dimensions, not 2"),
        ],
    )
    def test_a_bad_answer_stores_the_text_and_no_vector(self, store, answer, cause):
        words = Words(dimensions=2)
        words.embed = lambda texts, input_type: answer
        receipt = Memory("alice", store=store, embedder=words).remember("our dog")
        assert receipt.stored == 1
        assert cause in receipt.embedding_error
        assert stored_vectors(store, words) == []


class TestAnotherEmbedder:
    def test_is_refused_before_anything_is_written(self, bank, store):
        (id,) = bank.remember("our dog").ids
        other, before = Memory("alice", store=store, embedder=Words("new")), inspection.dump(store)
        for call in (
            lambda: other.remember("car"),
            lambda: other.ingest(["car"], thread="t"),
            lambda: other.update(id, text="car"),
            lambda: other.correct(id, "car"),
            lambda: other.recall("dog"),
            other.embed,
        ):
            with pytest.raises(EmbedderMismatch, match=r"'words'.*'new'.*replace"):
                call()
        assert inspection.dump(store) == before

    def test_replaces_every_vector(self, bank, store):
        bank.remember_many(["our dog", "blue car"])
        bank.recall("puppy")
        new = Words("new", dimensions=128)
        other = Memory("alice", store=store, embedder=new)
        assert other.embed(replace=True) == 2
        assert stored_vectors(store, new) == vectors_of(["our dog", "blue car"], new)
        assert texts(other.recall("puppy")) == ["our dog"]
        with pytest.raises(EmbedderMismatch):
            bank.recall("puppy")

    def test_that_does_not_work_replaces_nothing(self, bank, store):
        bank.remember("our dog")
        broken = Words("new")
        broken.is_down = True
        with pytest.raises(ProviderError):
            Memory("alice", store=store, embedder=broken).embed(replace=True)
        assert texts(bank.recall("puppy")) == ["our dog"]

    def test_that_takes_over_during_a_write_is_not_mixed_in(self, bank, store, words):
        new = Words("new")
        words.meanwhile = lambda: Memory("alice", store=store, embedder=new).embed(replace=True)
        assert "'new'" in bank.remember("our dog").embedding_error
        assert stored_vectors(store, new) == vectors_of(["our dog"], new)

    def test_of_the_same_name_and_another_size_is_not_mixed_in(self, bank, store):
        bank.remember("our dog")
        other = Memory("alice", store=store, embedder=Words(dimensions=8))
        assert "256 dimensions" in other.remember("blue car").embedding_error
        with pytest.raises(EmbedderMismatch, match="256 dimensions"):
            other.recall("car")

    def test_is_welcome_once_the_bank_is_empty(self, bank, store):
        bank.forget(bank.remember("our dog").ids[0])
        other = Memory("alice", store=store, embedder=Words("new", dimensions=128))
        other.remember("blue car")
        assert texts(other.recall("automobile")) == ["blue car"]


class TestEdits:
    def test_a_new_text_gets_a_new_vector(self, bank):
        bank.update(bank.remember("our dog").ids[0], text="blue car")
        assert (bank.recall("puppy"), texts(bank.recall("automobile"))) == ([], ["blue car"])

    def test_other_changes_keep_the_vector(self, bank, words):
        bank.update(bank.remember("our dog").ids[0], key="pet", at=0, importance=1.0)
        assert (words.seen(), texts(bank.recall("puppy"))) == (["our dog"], ["our dog"])

    def test_a_client_without_an_embedder_leaves_no_stale_vector(self, bank, memory, store, words):
        memory.update(bank.remember("our dog").ids[0], text="blue car", key="k")
        assert (bank.recall("puppy"), stored_vectors(store, words)) == ([], [])

    def test_an_edit_during_embedding_wins(self, bank, memory, store, words):
        words.meanwhile = lambda: memory.update(memory.entries()[0].id, text="blue car")
        bank.remember("our dog")
        assert stored_vectors(store, words) == []
        assert bank.embed() == 1
        assert stored_vectors(store, words) == vectors_of(["blue car"], words)

    def test_an_erasure_during_embedding_leaves_no_key(self, bank, memory, store, words):
        words.meanwhile = memory.erase
        bank.remember("our dog")
        assert inspection.keys_of(store) == []


def test_the_bank_is_free_while_a_query_is_embedded(bank, memory, words):
    bank.remember("our dog")
    meanwhile = []
    words.meanwhile = lambda: meanwhile.extend(memory.recall("dog"))
    assert texts(bank.recall("puppy")) == texts(meanwhile) == ["our dog"]


def test_reading_creates_no_key(bank, store):
    assert (bank.recall("dog"), bank.embed(), bank.embed(replace=True)) == ([], 0, 0)
    assert inspection.keys_of(store) == []


def test_async(store, words):
    async def story():
        bank = AsyncMemory("alice", store=store, embedder=words)
        await bank.remember("our dog")
        return await bank.embed(), texts(await bank.recall("puppy"))

    assert asyncio.run(story()) == (0, ["our dog"])


@pytest.mark.parametrize(
    ("embedder", "error"),
    [
        ("locl", InvalidValue),
        ("local:/no/such", InvalidValue),
        (len, InvalidType),
        (Words, InvalidType),
    ],
)
def test_a_bad_embedder_is_refused_at_once(store, embedder, error):
    with pytest.raises(error):
        Memory("alice", store=store, embedder=embedder)


def test_embed_needs_an_embedder(memory):
    with pytest.raises(InvalidValue, match="no embedder"):
        memory.embed()


def test_no_model_package_loads_before_it_is_needed():
    heavy = {"numpy", "onnxruntime", "tokenizers", "huggingface_hub", "safetensors", "openai"}
    code = (
        "import ebbtide, sys; ebbtide.Memory('a', embedder='local', reranker='local'); "
        f"print(sorted({heavy} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
