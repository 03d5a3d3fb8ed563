"""The mirror's BM25 and filters agree with the reference while another client writes."""

import pytest

from ebbtide import Q, _core
from tests.engines.world import WORDS, Note, World
from tests.reference import ranking as reference


@pytest.mark.parametrize("seed", range(8))
def test_bm25_agrees_with_the_reference(store, clock, seed):
    world = World(store, clock, seed)
    for _ in range(8):
        world.write(25)
        query = " ".join(world.random.choices(WORDS, k=3))
        documents = {key: _core.tokenize(values["text"]) for key, values in world.values.items()}
        scores = reference.bm25(documents, _core.tokenize(query))
        valid = [key for key in scores if reference.is_valid(world.records[key], clock())]

        found = Note.query.filter(agent=world.agent).keyword_search(query, limit=1000)

        assert {note.pk: note._bm25_score for note in found} == pytest.approx(
            {key: scores[key] for key in valid}, rel=1e-12
        )
        order = [(-note._bm25_score, -note.relevance, note.pk.encode()) for note in found]
        assert order == sorted(order)
        assert Note.query.filter(agent=world.agent).keyword_search(query, limit=3) == found[:3]


@pytest.mark.parametrize("seed", range(8))
def test_filters_agree_with_python(store, clock, seed):
    world = World(store, clock, seed)
    for _ in range(6):
        world.write(30)
        when = world.some_time()
        condition = Q(group__in=[0, 2], relevance__lte=when) | ~Q(validity__as_of=when)
        expected = {
            key
            for key, record in world.records.items()
            if (world.values[key]["group"] != 1 and record.timestamp <= when)
            or not reference.is_valid(record, when)
        }
        query = Note.query.filter(condition, agent=world.agent)
        assert {note.pk for note in query} == expected
        assert query.count() == len(expected)
