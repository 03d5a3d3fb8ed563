import math

import pytest

from ebbtide import InvalidType, InvalidValue, LocalReranker, Memory

FACTS = ["tea", "tea with milk", "tea with milk and honey", "tax forms"]


class Longest:
    def __init__(self, **settings):
        vars(self).update(settings)

    def rerank(self, query, texts):
        self.read = texts
        return [len(text) for text in texts]


def recall(memory, reranker, n=10, query="tea"):
    return Memory("alice", store=memory.store, reranker=reranker, cues=None).recall(query, n)


def texts(hits):
    return [hit.text for hit in hits]


@pytest.fixture(autouse=True)
def filled(memory):
    memory.remember_many(FACTS[::-1])


def test_reorders_hits_from_beyond_the_page_and_the_shares_add_up(memory):
    assert texts(memory.recall("tea")) == FACTS[:3]
    hits = recall(memory, Longest(), n=2)
    assert texts(hits) == [FACTS[2], FACTS[1]]
    assert hits[0].score > hits[1].score
    assert hits[0].why["reranker"] > 0
    assert hits[0].why.terms == ["tea"]
    assert [sum(hit.why.values()) for hit in hits] == pytest.approx([hit.score for hit in hits])


def test_depth_and_weight_bound_its_say(memory):
    assert texts(recall(memory, Longest(depth=2), n=1)) == [FACTS[1]]
    assert texts(recall(memory, Longest(weight=0.1))) == FACTS[:3]


def test_it_orders_equal_scores_and_reads_speakers(memory):
    memory.ingest([{"role": "user", "name": "Ann", "content": "tax day"}])
    memory.remember_many(["red fox", "red badger"])
    reranker = Longest()
    assert texts(recall(memory, reranker, query="red")) == ["red badger", "red fox"]
    recall(memory, reranker, query="tax")
    assert sorted(reranker.read) == ["Ann: tax day", "tax forms"]
    assert recall(memory, reranker, query="volcano") == []


@pytest.mark.parametrize("answer", [lambda: 1 / 0, lambda: [1.0], lambda: [1, 2, math.nan]])
def test_a_failure_is_logged_and_keeps_the_order(memory, caplog, answer):
    assert recall(memory, Longest(rerank=lambda *_: answer())) == recall(memory, None)
    assert "reranker" in caplog.text


@pytest.mark.parametrize(
    ("reranker", "error"),
    [("big", InvalidValue), (len, InvalidType), (Longest(weight=2), InvalidValue)],
)
def test_a_bad_reranker_is_refused_at_once(memory, reranker, error):
    with pytest.raises(error):
        Memory("alice", store=memory.store, reranker=reranker)


def test_the_cross_encoder_gives_the_scores_on_its_model_card():
    """The example is from the card of cross-encoder/ms-marco-MiniLM-L6-v2."""
    passages = [
        "Berlin is well known for its museums.",
        "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square "
        "kilometers.",
    ]
    scores = LocalReranker().rerank("How many people live in Berlin?", passages)
    assert scores == pytest.approx([-4.320078, 8.607138], abs=0.01)


def test_the_cross_encoder_lifts_the_answer_over_a_closer_wording(memory):
    answer = "The office printer is on the third floor, next to the kitchen."
    memory.remember_many([answer, "Printers, printers: I hate every printer."])
    query = "where is the printer?"
    assert texts(memory.recall(query))[0] != answer
    assert texts(recall(memory, LocalReranker(weight=0.9), query=query))[0] == answer
