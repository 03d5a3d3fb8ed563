import json
import os

import pytest
from click.testing import CliRunner

from ebbtide import Defaults, Memory
from ebbtide.cli._app import app
from ebbtide.lab import _calibration
from ebbtide.lab._calibration import CLOSURES, CalibrationSample, crossover, estimate, gate_timer
from ebbtide.store.table import Step


@pytest.mark.parametrize(
    ("costs", "expected"),
    [
        ({1: 0.5, 4: 0.5, 16: 2.0}, 8),
        ({1: 1.01, 2: 0.9, 4: 1.0, 8: 1.5}, 4),
        ({1: 1.1, 2: 1.5}, 0),
        ({1: 0.2, 2: 0.4}, 2),
    ],
)
def test_the_crossover_is_where_the_costs_tie(costs, expected):
    assert crossover(costs) == pytest.approx(expected)


def test_the_interval_is_as_wide_as_the_rounds_disagree():
    def tied_at(ties):
        return [{ratio: ratio / tie for ratio in _calibration.RATIOS} for tie in ties]

    assert estimate(tied_at([3] * 11)) == pytest.approx((3, 3, 3))
    assert estimate(tied_at([3] * 10 + [30])) == pytest.approx((3, 3, 3))
    # A median of 11 draws is the second lowest or less in 0.7% of cases, and the third in 5.1%.
    assert estimate(tied_at(range(1, 12))) == pytest.approx((6, 3, 9))
    assert estimate(tied_at([0.1] * 6 + [2] * 5)) == pytest.approx((0, 0, 2))


def test_the_timed_calls_use_each_strategy_and_agree(store, clock, monkeypatch):
    timed, read = Step.timed, []

    def counted(step):
        now, reply = timed(step)
        read[-1] += reply["read"] if step.operation == "read.scan" else 0
        return now, reply

    with gate_timer(store, 200, "uniform") as timer, monkeypatch.context() as patch:
        patch.setattr(Step, "timed", counted)
        for call in (timer.filtered(1), timer.whole_table):
            answers = []
            for setting in (_calibration.PER_MEMBER, _calibration.PRETRIM):
                read.append(0)
                with Defaults.override(**setting):
                    answers.append(call())
            assert answers[0] == answers[1] != []
    # The table's hash also has an empty field.
    assert read == [100, 50, 201, 100]
    assert "EBBTIDE_ENGINE" not in os.environ


def test_a_skew_closes_what_it_says(store):
    open_among_newest = {}
    for closure in CLOSURES:
        with gate_timer(store, 400, closure):
            valid = CalibrationSample.query.filter(validity__current=True)
            assert len(valid) == 200
            open_among_newest[closure] = sum(one.number < 200 for one in valid)
    assert open_among_newest == {"uniform": 100, "old": 180, "top": 20}


@pytest.mark.parametrize(("cost", "found", "side"), [(2, 0, "below 0.5"), (0.5, 32, "above 32")])
def test_the_command_says_when_there_is_no_crossover(store, monkeypatch, cost, found, side):
    monkeypatch.setattr(_calibration, "relative_time", lambda *_: cost)
    command = ["calibrate", "--url", store.url, "--records", "200"]
    shown = CliRunner().invoke(app, command).stdout
    assert f"There is no crossover from 0.5 to 32: it is {side}" in shown
    report = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    assert (report["crossover"], report["in_range"]) == (found, False)


def test_the_command_prints_a_setting_and_leaves_nothing(any_store, monkeypatch):
    monkeypatch.setenv("EBBTIDE_NAMESPACE", any_store.namespace)
    monkeypatch.setattr(_calibration, "ROUNDS", 3)
    Memory("mine").remember("kept")
    keys = set(any_store._transport.client.scan_iter(f"{any_store.namespace}:*"))
    command = ["calibrate", "--url", any_store.url, "--records", "200"]
    assert "Defaults.VALIDITY_GATE_PRETRIM_MAX_RATIO = " in CliRunner().invoke(app, command).stdout
    report = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    costs = {row["ratio"]: row["pretrim_cost"] for row in report["measured"]}
    assert report["crossover"] == round(crossover(costs), 1)
    assert report["interval"][0] <= report["crossover"] <= report["interval"][1]
    assert set(any_store._transport.client.scan_iter(f"{any_store.namespace}:*")) == keys
