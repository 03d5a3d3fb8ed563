import json

import pytest
from click.testing import CliRunner

from ebbtide import Memory
from ebbtide.cli._app import app
from ebbtide.lab._calibration import CLOSURES, CalibrationSample, crossover, gate_timer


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


@pytest.mark.parametrize("closure", CLOSURES)
def test_both_strategies_run_and_agree(store, clock, closure):
    with gate_timer(store, 200, closure) as timer:
        assert CalibrationSample.query.count(validity__current=False) == 100
        per_member, pretrim = timer.scan(2, 0)(), timer.scan(2, 4)()
    assert (per_member.is_pretrimmed, pretrim.is_pretrimmed) == (False, True)
    assert per_member.found == pretrim.found != []


def test_a_skew_closes_what_it_says(store):
    open_among_newest = {}
    for closure in CLOSURES:
        with gate_timer(store, 400, closure) as timer:
            newest = CalibrationSample.query.filter(order_by="-relevance", validity__current=True)
            open_among_newest[closure] = len({one.pk for one in newest} & set(timer._keys[:200]))
    assert open_among_newest == {"uniform": 100, "old": 180, "top": 20}


def test_the_command_prints_a_setting_and_leaves_nothing(any_store, monkeypatch):
    monkeypatch.setenv("EBBTIDE_NAMESPACE", any_store.namespace)
    Memory("mine").remember("kept")
    keys = set(any_store._transport.client.scan_iter(f"{any_store.namespace}:*"))
    command = ["calibrate", "--url", any_store.url, "--records", "200"]
    assert "Defaults.VALIDITY_GATE_PRETRIM_MAX_RATIO = " in CliRunner().invoke(app, command).stdout
    report = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    costs = {row["ratio"]: row["pretrim_cost"] for row in report["measured"]}
    assert report["crossover"] == round(crossover(costs), 1)
    assert set(any_store._transport.client.scan_iter(f"{any_store.namespace}:*")) == keys
