import math

import pytest

from ebbtide import InvalidValue
from ebbtide.lab._evaluation import metrics


def test_the_measures_of_one_ranking():
    ids = ["x", "a", "a", None, "y", "b", *"pqrs", "c"]
    ideal = 1 + 1 / math.log2(3) + 1 / 2
    assert metrics.measures(ids, frozenset("abc")) == pytest.approx(
        {
            "recall@5": 1 / 3,
            "recall@10": 2 / 3,
            "hit@10": 1,
            "mrr": 1 / 2,
            "ndcg@10": (1 / math.log2(3) + 1 / math.log2(7)) / ideal,
        }
    )
    assert not any(metrics.measures([], frozenset("a")).values())


def test_the_interval_is_of_paired_differences():
    a = {str(number): number % 7 for number in range(400)}
    b = {id: value + (int(id) % 2) for id, value in a.items()}
    mean, low, high, n = found = metrics.paired_bootstrap(a, b)
    assert (mean, n) == (0.5, 400)
    assert (low, high) == pytest.approx((0.5 - 1.96 * 0.025, 0.5 + 1.96 * 0.025), abs=0.003)
    assert metrics.paired_bootstrap(a, dict(reversed(b.items()))) == found
    assert metrics.paired_bootstrap(a, a) == (0, 0, 0, 400)


def test_arms_must_answer_the_same_questions():
    with pytest.raises(InvalidValue, match="'b'"):
        metrics.paired_bootstrap({"a": 1, "b": 1}, {"a": 1})
