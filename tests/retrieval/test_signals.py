"""The core's signals against the plain reference, on random chats and facts."""

import math
import random

import numpy as np
import pytest

from ebbtide import Memory
from ebbtide.memory.bank import bank_of
from ebbtide.retrieval.weights import default_weights
from tests.embedders import Words
from tests.reference import recall as reference
from tests.reference.recall import DAY, Entry, Query

COMMON = ["garden", "piano", "mentor", "mentorship", "river", "I", "my", "the", "Ada", "Lisbon"]
PHRASES = ["yesterday", "tomorrow", "last week", "two", "42"]
SEPTEMBER_20 = 19_986 * DAY
QUERIES = [
    Query("piano"),
    Query("garden river mentor"),
    Query(
        "When did Ada visit the garden by the river?",
        "time",
        topic="When did you visit the garden by the river?",
    ),
    Query(
        "Where do Bo and Ada play piano with a mentor?",
        "name",
        topic="Where do you and you play piano with a mentor?",
    ),
    Query("How many mentorship w3 w4 gardens?", "number"),
    Query("What about the piano on 20 September 2024?", "", [(SEPTEMBER_20, SEPTEMBER_20 + DAY)]),
    Query(
        "You told me to play the piano by the river. So I went there with my mentor. It was cold,"
        " and the garden was closed to all of us.",
        asks_assistant=True,
    ),
]


def text(rng, number):
    def word():
        draw = rng.random()
        if draw < 0.4:
            return rng.choice(PHRASES if draw < 0.12 else COMMON)
        return f"w{'abcdefghijklmnopqrstuvwxyz'[rng.randrange(26)]}{rng.choice('bcfjkmpq')}"

    sentences = [
        " ".join(word() for _ in range(rng.randint(1, 7))) + rng.choice("..?")
        for _ in range(rng.randint(1, 3))
    ]
    return " ".join([f"n{number}", *sentences])


def entries(rng, count):
    found = []
    for number in range(count):
        entry = Entry(text(rng, number), SEPTEMBER_20 + (number * 12 / count - 6) * DAY)
        if rng.random() < 0.3:
            entry.importance = rng.random()
        else:
            entry.thread = f"t{number // 25}-{rng.randrange(2)}"
            entry.speaker = rng.choice(["Ada", "Ada", "Bo", "Bo", "user", "assistant"])
        found.append(entry)
    return found


def store_in_any_order(memory, all_entries, rng):
    """Some entries come and go, so that the index has had to follow changes."""
    shuffled = rng.sample(all_entries, len(all_entries))
    for number, entry in enumerate(shuffled):
        if entry.thread:
            role = "assistant" if entry.is_assistant else "user"
            turn = {"role": role, "name": entry.speaker, "content": entry.text, "time": entry.at}
            memory.ingest([turn], thread=entry.thread)
        else:
            memory.remember(entry.text, at=entry.at, importance=entry.importance)
        if number % 40 == 0:
            turn = {"name": "Cy", "content": "A piano mentoring?", "time": entry.at + 1}
            (passing,) = memory.ingest([turn], thread=entry.thread or "other").ids
            memory.recall("piano")
            memory.forget(passing)


def cosines(words, all_entries):
    def unit(text):
        vector = np.array(words.vector(text))
        return vector / np.linalg.norm(vector)

    query = unit(words.seen("query")[-1])
    return {e: unit(f"{e.speaker}: {e.text}" if e.name else e.text) @ query for e in all_entries}


@pytest.mark.parametrize(("count", "has_vectors"), [(12, False), (120, True), (1000, False)])
def test_every_signal_is_that_of_the_reference(store, clock, count, has_vectors):
    rng, words = random.Random(count), Words(dimensions=64) if has_vectors else None
    section = "signals_with_vectors" if has_vectors else "signals"
    weights = {name: rng.uniform(0.5, 2) for name in default_weights()[section]}
    prior = default_weights()["prior"] | {"restatement": False}
    memory = Memory("alice", embedder=words, weights={section: weights, "prior": prior})
    store_in_any_order(memory, all_entries := entries(rng, count), rng)

    seen = set()
    for query in QUERIES:
        hits = bank_of(memory).grounds(query.text, 64)[0]
        reading = reference.Reading(all_entries, query, words and cosines(words, all_entries))
        expected = reference.leaders(reading, weights, prior, clock())
        by_text = {entry.text: entry for entry in expected}
        assert {hit.text for hit in hits} == by_text.keys(), query.text
        for hit in hits:
            entry = by_text[hit.text]
            shares = {name: weights[name] * expected[entry].get(name, 0) for name in weights}
            scale = 1 + math.copysign(prior["importance"] / 3, sum(shares.values()))
            found = {name: hit.why.get(name, 0) / scale for name in weights}
            assert found == pytest.approx(shares, abs=1e-3), (query.text, hit.text)
            score = reference.with_prior(sum(shares.values()), entry, prior, clock())
            assert hit.score == pytest.approx(score, abs=1e-2)
            seen |= hit.why.keys()
    assert not has_vectors or seen >= weights.keys()
