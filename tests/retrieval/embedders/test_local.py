"""The real model, which the first run downloads."""

import pytest

from ebbtide import LocalEmbedder, Memory

FACTS = [
    "I adopted a beagle last spring.",
    "Deploys go out on Thursday.",
    "My sister lives in Lisbon.",
    "The staging database runs Postgres 16.",
    "I am allergic to peanuts.",
]


@pytest.fixture(scope="module")
def embedder():
    return LocalEmbedder(threads=1)


@pytest.fixture
def bank(store, embedder):
    memory = Memory("alice", store=store, embedder=embedder)
    assert memory.remember_many(FACTS).embedding_error is None
    return memory


@pytest.mark.parametrize(
    ("query", "fact"),
    [("do I have a dog?", 0), ("relatives in Portugal", 2), ("which foods make me sick?", 4)],
)
def test_finds_a_fact_that_shares_no_word_with_the_query(bank, memory, query, fact):
    assert memory.recall(query) == []
    hit = bank.recall(query)[0]
    assert hit.text == FACTS[fact]
    assert sum(hit.why.values()) == pytest.approx(hit.score)


@pytest.mark.parametrize("query", ["quantum chromodynamics", "who won the 1966 World Cup?", " "])
def test_an_unrelated_query_returns_nothing(bank, query):
    assert bank.recall(query) == []
