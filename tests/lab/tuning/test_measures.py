import pytest

from ebbtide.lab._tuning import trial


def test_binary_gains():
    found = trial.of_ranking(list("axbyz"), dict.fromkeys("abc", 1))
    assert found == pytest.approx({"ndcg@5": 0.7039, "precision@5": 0.4, "mrr": 1}, abs=5e-5)


def test_graded_gains():
    # (1 + 3 / log2(3)) / (3 + 1 / log2(3))
    found = trial.of_ranking(["low", "high"], {"high": 3, "low": 1})
    assert found["ndcg@5"] == pytest.approx(0.79671, abs=1e-5)


def test_a_repeat_gains_nothing_and_a_late_hit_counts_only_for_mrr():
    assert trial.of_ranking(["a", "a", None], {"a": 1})["precision@5"] == 0.2
    late = trial.of_ranking([*"uvwxy", "a"], {"a": 1})
    assert late == {"ndcg@5": 0, "precision@5": 0, "mrr": 1 / 6}


def test_an_empty_denominator_gives_0():
    assert set(trial.of_ranking([], {}).values()) == {0}
    assert trial.calibration_error([]) == trial.f1(0, 0, 0) == 0


def test_calibration_error_weighs_each_bin_by_its_share():
    beliefs = [(0.92, True), (1.0, False), (0.2, False), (0.55, True)]
    assert trial.calibration_error(beliefs) == pytest.approx(0.5 * 0.46 + 0.25 * (0.2 + 0.45))


def test_f1():
    assert trial.f1(right=3, found=4, wanted=6) == pytest.approx(2 * 0.75 * 0.5 / 1.25)
