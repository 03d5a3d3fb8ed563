import asyncio
import random
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pytest

from ebbtide import Defaults, InvalidType, InvalidValue
from ebbtide.recipes import policy_cache
from ebbtide.recipes.policy_cache import (
    PolicyEntry,
    chi_squared_uniform,
    compute_fingerprint,
    crystallization_handler,
    temporal_discovery_handler,
    wilson_ci_lower,
)
from tests.reference.stats import wilson_lower

DAY, WEEK = 86_400, 604_800
MONDAY = datetime(2024, 1, 1, 9, tzinfo=UTC).timestamp()


def test_a_fingerprint_ignores_order_and_fields_left_out():
    assert compute_fingerprint({"task": "deploy", "env": "prod"}) == "02a4c9bf6c55ffe9"
    features = {"env": "prod", "user": "kim", "task": "deploy"}
    assert compute_fingerprint(features, ["task", "env"]) == "02a4c9bf6c55ffe9"
    with pytest.raises(InvalidValue, match="region"):
        compute_fingerprint(features, ["region"])
    with pytest.raises(InvalidType, match="JSON"):
        compute_fingerprint({1: "a", "b": 2})


def test_a_timed_fingerprint_lasts_an_hour(store, clock):
    expected = compute_fingerprint({"a": 1, "__hour_bucket__": int(clock.now // 3600)})
    clock.advance(3599)
    assert compute_fingerprint({"a": 1}, include_timestamp=True) == expected
    clock.advance(1)
    assert compute_fingerprint({"a": 1}, include_timestamp=True) != expected


@pytest.mark.parametrize(
    ("successes", "total", "bound"),
    [(3, 3, 0.4385), (5, 5, 0.5655), (6, 6, 0.6097), (9, 10, 0.5958), (0, 0, 0), (0, 9, 0)],
)
def test_known_wilson_bounds(successes, total, bound):
    assert round(wilson_ci_lower(successes, total), 4) == bound


def test_lua_rust_and_the_reference_give_one_bound(any_store):
    rng = random.Random(7)
    pairs = [(rng.randint(0, n), n) for n in (rng.randint(1, 60) for _ in range(80))]
    entries = [
        (f"{k}-0", {"state_fingerprint": at, "action_type": "a", "outcome": outcome})
        for at, (won, total) in enumerate(pairs)
        for k, outcome in enumerate(["success"] * won + ["failure"] * (total - won))
    ]
    with Defaults.override(WILSON_CI_THRESHOLD=-1, MIN_EVENTS_FOR_CRYSTALLIZATION=1):
        asyncio.run(crystallization_handler(entries))
    lua = {int(one.state_fingerprint): float(one.q_value) for one in PolicyEntry.query.all()}
    expected = pytest.approx([wilson_lower(*pair) for pair in pairs], rel=1e-12, abs=1e-15)
    assert [lua[at] for at in range(len(pairs))] == expected
    assert [wilson_ci_lower(*pair) for pair in pairs] == expected
    assert wilson_ci_lower(*zip(*pairs, strict=True)).tolist() == expected


@pytest.mark.parametrize("z", [0.0, 1.0, 2.576])
def test_arrays_of_any_layout_match_scalars(z):
    rng = np.random.default_rng(7)
    totals = rng.integers(0, 10 ** rng.integers(1, 10, (9, 14)))
    won, totals = rng.binomial(totals, 0.4).T[::2], totals.astype(float).T[::2]
    bounds = wilson_ci_lower(won, totals, z)
    assert bounds.shape == (7, 9)
    for bound, pair in zip(bounds.flat, zip(won.flat, totals.flat, strict=True), strict=True):
        assert bound == wilson_ci_lower(*pair, z)
        assert bound == pytest.approx(wilson_lower(*pair, z), abs=1e-12)
    assert wilson_ci_lower([1, 2], 2, z)[1] == wilson_ci_lower(2, 2, z)
    assert wilson_ci_lower([], []).shape == (0,)


@pytest.mark.parametrize(
    "arguments",
    [
        *[(4, 3), (-1, 3), (float("nan"), 3), (1, float("inf")), (1, 2, -1), (1, 2, 1e200)],
        *[([1, 4], 3), ([np.nan], 3), ([1, 2], [3, 3, 3]), ("1", "2"), (None, 3)],
    ],
)
def test_impossible_counts_are_refused(arguments):
    with pytest.raises(InvalidValue):
        wilson_ci_lower(*arguments)


def test_scalar_bounds_do_not_load_numpy():
    program = (
        "import sys; from ebbtide.recipes import policy_cache;"
        "policy_cache.wilson_ci_lower(1, 2); assert 'numpy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def discover(times):
    entries = [(f"{number}-0", {"ts": str(ts)}) for number, ts in enumerate(times)]
    return asyncio.run(temporal_discovery_handler(entries))


def weekly(*counts):
    return [MONDAY + d * DAY + w * WEEK for d, count in enumerate(counts) for w in range(count)]


def test_seven_mondays_make_a_weekly_cycle():
    assert chi_squared_uniform([7, 0, 0, 0, 0, 0, 0], 1.0) == 42.0
    assert chi_squared_uniform([7, 0], 0) == 0
    assert discover(weekly(7)) == [(604_800, 0.5, 388_800)]


def test_the_phase_is_noon_of_the_earliest_peak():
    [(_, _, phase)] = discover(weekly(0, 0, 9, 0, 9))
    assert datetime.fromtimestamp(phase, UTC).strftime("%A %H:%M") == "Wednesday 12:00"


def test_a_burst_an_even_week_and_too_few_valid_times_make_none():
    assert discover([MONDAY + second for second in range(7)]) == []
    assert discover(weekly(*[3] * 7)) == []
    assert discover([*weekly(6), "soon", "nan", "inf", "1e300", ""]) == []


def test_the_critical_value_follows_the_level():
    # Statistics of 12.5 and 12.67 lie on either side of the tables' 12.592.
    below, above = (10, 3, 3, 3, 3, 5, 1), (8, 4, 3, 3, 1, 1, 1)
    assert chi_squared_uniform(below, 4) == 12.5
    assert chi_squared_uniform(above, 3) == pytest.approx(12.667, abs=1e-3)
    assert (bool(discover(weekly(*below))), bool(discover(weekly(*above)))) == (False, True)
    with Defaults.override(CHI_SQUARED_P_THRESHOLD=0.01):
        assert discover(weekly(*above)) == []
    with Defaults.override(CHI_SQUARED_P_THRESHOLD=0.1, INITIAL_CYCLE_AMPLITUDE=2.0):
        assert discover(weekly(*below)) == [(604_800, 2.0, 388_800)]
        assert policy_cache.CHI_SQUARED_P_THRESHOLD == 0.1
