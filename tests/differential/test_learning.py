import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest

import ebbtide
from tests import servers
from tests.differential import learning, recipes

SEEDS = range(3)


@pytest.fixture(scope="module")
def popoto():
    """A process of its own. Its consumer needs a TCP server."""
    context = multiprocessing.get_context("spawn")
    with (
        servers.start_server() as server,
        ProcessPoolExecutor(1, context, learning.connect, (server.url,)) as process,
    ):
        yield lambda *args: process.submit(learning.play, "popoto", *args).result()


def leaves(value):
    if isinstance(value, dict):
        value = sorted(value.items())
    if not isinstance(value, list | tuple):
        return [value]
    return [len(value), *(leaf for item in value for leaf in leaves(item))]


@pytest.mark.parametrize(
    "scenario", learning.SCENARIOS + recipes.SCENARIOS, ids=lambda scenario: scenario.__name__
)
def test_both_libraries_observe_the_same(popoto, store, scenario):
    observations = 0
    with ebbtide.Store(store.url, namespace=store.namespace) as live, ebbtide.use_store(live):
        for seed in SEEDS:
            theirs, ours = popoto(scenario, seed), learning.play("ebbtide", scenario, seed)
            # Popoto's scripts hand numbers back with 14 digits.
            assert leaves(ours) == pytest.approx(leaves(theirs), abs=1e-12), f"seed {seed}"
            observations += len(ours)
    assert observations > 20
