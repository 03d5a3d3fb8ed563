"""Lua, Rust and the plain reference spread activation alike."""

import random

import pytest

import ebbtide
from tests.inspection import second_client
from tests.reference import ranking as reference


class Web(ebbtide.Model):
    both = ebbtide.CoOccurrenceField()
    one_way = ebbtide.CoOccurrenceField(symmetric=False)


@pytest.mark.parametrize("seed", range(6))
def test_engines_agree_with_the_reference(any_store, monkeypatch, seed):
    rng, edges = random.Random(seed), {}
    field, nodes = rng.choice([Web.both, Web.one_way]), [*"abcdeé中", "1", "2", "", "a\0b"]
    stores = (any_store, second_client(any_store))
    for _ in range(6):
        for _ in range(8):
            source, target = rng.sample(nodes, 2)
            pairs = [(source, target), (target, source)][: 1 + field.symmetric]
            with ebbtide.use_store(rng.choice(stores)):
                if rng.random() < 0.25:
                    field.unlink(Web, source, target)
                    edges = {pair: weight for pair, weight in edges.items() if pair not in pairs}
                else:
                    weight = rng.choice([1.0, 0.5, rng.random()])
                    field.link(Web, source, target, weight)
                    edges = dict.fromkeys(pairs, weight) | edges
        query = (rng.sample(nodes, 2), rng.randint(1, 4), rng.random(), rng.choice([0, 0.01, 0.1]))
        for engine in ("server", "mirror"):
            monkeypatch.setenv("EBBTIDE_ENGINE", engine)
            assert field.propagate(Web, *query) == reference.spread(edges, *query)
