import pytest

from ebbtide.compaction.rules import STRATEGIES, Rules
from ebbtide.lab.simulation.parameters import NAMES, Parameters, read_values
from ebbtide.lab.simulation.simulator import made_up, simulate

STRESSED = {"reliability": 0.9, "growth": "logarithmic", "tool_compression": True, "tool_ratio": 3}


def run(strategy, **changes):
    parameters = Parameters(**changes)
    return simulate(made_up(parameters), STRATEGIES[strategy], parameters)


@pytest.mark.parametrize(
    ("strategy", "usual", "stressed"),
    [
        ("full-compaction", 14.06, 15.93),
        ("incremental", 6.70, 9.06),
        ("lossless-append", 7.00, 9.22),
        ("lossless-tool-results", 6.83, 9.02),
        ("lossless-hierarchical", 6.83, 8.95),
        ("lcm-subagent", 6.47, 8.84),
    ],
)
def test_the_published_costs_to_the_cent(strategy, usual, stressed):
    assert round(run(strategy).totals()["total_cost"], 2) == usual
    assert round(run(strategy, **STRESSED).totals()["total_cost"], 2) == stressed


def test_the_published_sizes():
    turns = list(made_up(Parameters()))
    assert (len(turns), sum(turn.tokens for turn in turns)) == (712, 152_930)
    for growth, sizes in (
        ("fixed", [3024, 3333, 3339, 3345]),
        ("logarithmic", [3442, 4175, 4598, 4898]),
    ):
        assert [s.summary for s in run("lcm-subagent", growth=growth).steps if s.summary] == sizes


def test_appended_summaries_merge_above_their_limit():
    appending = STRATEGIES["incremental"]
    assert Rules().plan(appending, [47_000], 30_000, 0) == (3000, False)
    assert Rules().plan(appending, [47_001], 30_000, 0) == (5001, True)
    assert Rules(growth="logarithmic").plan(appending, [47_001], 30_000, 970_000) == (6909, True)


def test_each_token_of_a_call_is_billed_once():
    for strategy in STRATEGIES:
        for step in run(strategy, window=13_000, interval=150, merge_above=90, **STRESSED).steps:
            parts = step.cache_hit, step.cache_write, step.uncached
            is_call = step.kind in ("assistant", "reasoning")
            assert min(parts) >= 0 and sum(parts) == step.context * is_call


def test_every_parameter_counts():
    base = STRESSED | {"cycles": 40, "window": 14_000, "interval": 900, "merge_above": 1500}
    base |= {"coefficient": 80.0, "retrieval_full_at": 5000, "min_cached": 8000}

    def costs(changes):
        return [run(strategy, **base | changes).totals()["total_cost"] for strategy in STRATEGIES]

    usual, others = costs({}), {"growth": "fixed", "tool_compression": False, "min_cached": 12_000}
    for name, field in NAMES.items():
        value = others[name] if name in others else field.type(base.get(name, field.default) / 2)
        assert costs({name: value}) != usual, name


@pytest.mark.parametrize(
    ("name", "text", "values"),
    [
        ("ratio", "5, 10,5", [5, 10]),
        ("reliability", "0.7:1:4", [0.7, 0.8, 0.9, 1]),
        ("interval", "1e3:1e5:3:log,7", [1000, 10_000, 100_000, 7]),
        ("tool_compression", "ON,off", [True, False]),
    ],
)
def test_lists_and_ranges(name, text, values):
    assert read_values(name, text) == values
