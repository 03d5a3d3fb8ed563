"""Wilson bounds for a million pairs, against the plain numpy expression. It needs no server.

pytest benches/test_wilson_race.py
"""

import timeit

import numpy as np
import pytest

from ebbtide.recipes.policy_cache import wilson_ci_lower

PAIRS = 1_000_000


def plain_numpy(successes, n, z=1.96):
    p = successes / n
    return (p + z**2 / (2 * n) - z * np.sqrt(p * (1 - p) / n + z**2 / (4 * n**2))) / (1 + z**2 / n)


@pytest.fixture(scope="module", params=["float64", "int64"])
def pairs(request):
    random = np.random.default_rng(0)
    totals = random.integers(1, 1000, PAIRS)
    return random.binomial(totals, 0.7).astype(request.param), totals.astype(request.param)


@pytest.mark.parametrize("bounds", [wilson_ci_lower, plain_numpy], ids=["ebbtide", "numpy"])
def test_a_million_bounds(benchmark, pairs, bounds):
    benchmark.group = f"Wilson bounds of {PAIRS:,} {pairs[0].dtype} pairs"
    np.testing.assert_allclose(benchmark(bounds, *pairs), plain_numpy(*pairs), atol=1e-12)


def test_ebbtide_is_no_slower(pairs):
    def best(bounds):
        return min(timeit.repeat(lambda: bounds(*pairs), number=1, repeat=15))

    assert best(wilson_ci_lower) <= best(plain_numpy)
