"""`Memory.ingest_turn`, and what a hit on a long entry shows."""

import statistics

import numpy as np
import pytest

from ebbtide import InvalidValue, Memory
from ebbtide.conversation import chunk_text, chunks as conversation_chunks
from ebbtide.lab._evaluation.stressor import FACTS, QUESTIONS, with_facts
from ebbtide.memory import schema
from ebbtide.memory.bank import bank_of
from ebbtide.store import engines
from tests.embedders import Words, stored_vectors, vectors_of
from tests.inspection import holds, keys_of
from tests.privacy.made_up import Secrets

FILLER = ["neutral"] * 512
BASIC = with_facts(FILLER, (128, 384))


def found(memory):
    return [any(word in hit.text for hit in memory.recall(ask, 1)) for ask, word in QUESTIONS]


def unit(embedder, text):
    return np.array(embedder.vector(text)) / np.linalg.norm(embedder.vector(text))


def test_the_basic_turn_and_its_digest(memory):
    assert conversation_chunks.saliences(chunk_text(BASIC)) == [1, 0, 6 / 7, 0, 0, 0, 0.5, 0, 0]
    digest, kept = memory.ingest_turn(BASIC, keep="salient"), [1, 6 / 7, 0.5]
    assert (digest.n_chunks, digest.n_survived, digest.strength, digest.cold_drift) == (9, 3, 1, 0)
    assert (digest.drift_max, digest.drift_mean, digest.drift_p90) == pytest.approx(
        (1, statistics.mean(kept), 6 / 7 + 0.8 / 7)
    )
    assert digest.correction_fraction == pytest.approx(1 / 3)
    assert digest.novelty_spread == pytest.approx(statistics.pstdev(kept))
    assert found(memory) == [True, True]
    assert memory.entries()[0].text.count(conversation_chunks.GAP) == 2


def test_the_gate_loses_a_fact_that_the_default_keeps(store):
    gated, whole, text = Memory("a"), Memory("b"), with_facts(FILLER, (171, 384))
    gated.ingest_turn(text, keep="salient")
    whole.ingest_turn(text)
    assert (found(gated)[0], found(whole)) == (False, [True, True])


def test_top_k_keeps_the_most_salient_and_neighbours_join_without_a_repeat(memory):
    assert memory.ingest_turn(BASIC, keep="salient", top_k=2).n_survived == 2
    assert found(memory) == [True, False]
    varied = " ".join(f"w{n}" for n in range(300))
    assert memory.get(memory.ingest_turn(varied, keep="salient").receipt.ids[0]).text == varied


def test_both_modes_store_the_same_text_as_ingest_does(store):
    for mode, importance in (("scalar", 0.5), ("hybrid", 1.0)):
        memory = Memory(mode)
        memory.ingest_turn(BASIC, strength=mode, thread="t")
        assert memory.ingest([BASIC], thread="t").duplicates == 1
        assert [(entry.text, entry.importance) for entry in memory] == [(BASIC, importance)]


def test_drift_is_from_a_running_centroid_and_each_chunk_is_embedded_once(any_store):
    embedder = Words()
    memory = Memory("alice", store=any_store, embedder=embedder)
    first = memory.ingest_turn(BASIC, strength="hybrid")
    chunks = list(dict.fromkeys(chunk.text for chunk in chunk_text(BASIC)))
    assert embedder.seen() == chunks and first.n_survived == len(chunks) == 4
    assert stored_vectors(any_store, embedder) == vectors_of([BASIC], embedder)
    centroid = 0.2 * np.mean([unit(embedder, chunk) for chunk in chunks], axis=0)
    expected = (1, 2, np.linalg.norm(centroid))
    assert (first.drift_max, first.strength, first.cold_drift) == pytest.approx(expected, abs=1e-3)

    assert memory.ingest_turn(BASIC).cold_drift == 0
    second = memory.ingest_turn("neutral ground")
    distance = np.linalg.norm(unit(embedder, "neutral ground") - centroid)
    assert (second.drift_max, second.cold_drift) == pytest.approx((distance, distance / 10), 1e-3)
    memory.erase()
    assert keys_of(any_store) == []


def test_a_failed_embedder_loses_no_turn(store):
    embedder = Words()
    embedder.is_down = True
    memory = Memory("alice", embedder=embedder)
    assert "down" in memory.ingest_turn(BASIC).receipt.embedding_error
    assert memory.entries()[0].text == BASIC


def test_persistence_divides_the_decay_rate_in_both_engines(memory, clock, engine):
    memory.ingest_turn("Plain words.")
    memory.ingest_turn("Lasting words.", persistence=True)
    clock.advance(days=100)
    decay, scope = schema.decay(), bank_of(memory).scope({})
    ranked = engines.top_by_decay(bank_of(memory).table, decay, decay["columns"], scope, 2)
    assert [score for _, score, _, _ in ranked] == pytest.approx([100**-0.05 / 2, 100**-0.1 / 2])
    lasting, plain = sorted(memory.recall("words"), key=lambda hit: hit.text)
    assert lasting.why["recency"] / lasting.score > plain.why["recency"] / plain.score
    assert lasting.confidence == plain.confidence


def test_a_cap_counts_turns_and_spares_the_persistent(store, clock):
    memory = Memory("alice", max_records=2)
    for number, persistence in enumerate((True, False, False)):
        memory.ingest_turn(f"{number} {BASIC}", persistence=persistence)
        clock.advance(days=30)
    assert [entry.text[0] for entry in memory] == ["0", "2"]


@pytest.mark.parametrize("keep", ["all", "salient"])
def test_a_secret_across_a_chunks_edge_reaches_no_server_or_embedder(store, keep):
    embedder, secret = Words(), Secrets(1).run(9) + "7&x"
    words = [f"w{n}" for n in range(200)]
    words[61:65] = ["my", "password", "is", secret]
    digest = Memory("alice", embedder=embedder).ingest_turn(" ".join(words), keep=keep)
    assert digest.receipt.redacted == 1
    assert not holds(store, secret) and secret not in repr(embedder.calls)


def test_what_is_not_stored_has_a_digest_of_zeros(memory):
    reasons = {"  ": "no_text", "Off the record: I quit.": "off_the_record", "?!": "not_salient"}
    for text, reason in reasons.items():
        digest = memory.ingest_turn(text, keep="salient")
        assert (digest.receipt.dropped, digest.n_survived, digest.drift_max) == ([reason], 0, 0)
    for bad in ({"keep": "some"}, {"strength": 2}, {"top_k": 3}, {"keep": "salient", "top_k": 0}):
        with pytest.raises(InvalidValue):
            memory.ingest_turn(BASIC, **bad)
    assert len(memory) == 0


def test_a_long_turn_amends_a_rule_but_not_another_long_turn(memory):
    manual = " ".join(f"Page {n} says to indent with tabs." for n in range(80))
    (rule,) = memory.ingest(["Indent with tabs."]).ids
    memory.ingest([manual])
    change = f"{manual}\n\nCorrection: indent with spaces instead of tabs."
    assert memory.ingest_turn(change).receipt.amended == [rule]


def test_a_hit_shows_the_whole_fact_wherever_the_chunks_cut_it(store):
    filler = " ".join(f"Visit Oslo{n} on day {n}." for n in range(120)).split()
    for place in range(100, 100 + 56):
        memory = Memory(f"bank-{place}")
        memory.ingest([with_facts(filler, (place, place + 130))])
        for (question, _), fact in zip(QUESTIONS, FACTS, strict=True):
            assert fact in memory.recall(question)[0].text
