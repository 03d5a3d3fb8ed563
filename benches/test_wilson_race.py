"""Wilson bounds for a million pairs, against the plain numpy expression."""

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


def test_a_million_bounds(pairs, medians, race):
    np.testing.assert_allclose(wilson_ci_lower(*pairs), plain_numpy(*pairs), atol=1e-12)
    ours, theirs = medians(lambda: wilson_ci_lower(*pairs), lambda: plain_numpy(*pairs), 30, 30)
    race(f"Wilson bounds of a million {pairs[0].dtype} pairs", ours, theirs, 1, "numpy")
