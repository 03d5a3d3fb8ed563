"""`ebbtide tune`."""

import base64
import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import click
import pytest
from click.testing import CliRunner

from ebbtide import Defaults, EbbtideError, Memory, Store, StoreUnavailable
from ebbtide.lab._evaluation.sets import Case
from ebbtide.lab._tuning import knobs, scenarios, study
from ebbtide.lab._tuning.recall import RecallSweep, split
from ebbtide.lab._tuning.trial import Scenario
from ebbtide.lab._tuning.workers import throwaway_server
from ebbtide.lab.commands import tune
from ebbtide.retrieval.weights import default_weights, load_weights
from tests import servers
from tests.cli.test_commands import run


@pytest.fixture
def out(tmp_path):
    return tmp_path / "my results"


@pytest.fixture
def call(server_url, out):
    """Runs the command in this process, where a test can make its sweeps small."""

    def call(*arguments):
        usual = ["--url", server_url, "--out", str(out), "--jobs", "1", "--no-report"]
        done = CliRunner().invoke(
            tune, [*usual, *map(str, arguments)], standalone_mode=False, catch_exceptions=False
        )
        return done.stdout, json.loads((out / "latest.json").read_text())

    return call


def timeless(results):
    return results | {"run": None, "findings": results["findings"][:-1]}


def test_a_run_is_repeatable_and_leaves_only_its_files(private_home, out):
    done = run("tune", "--tier", "3", "--jobs", "2", "--out", str(out))
    assert done.returncode == 0, done.stderr
    assert "100%" in done.stderr and "WILSON_CI_THRESHOLD" in done.stdout
    assert not private_home.exists()
    first = json.loads((out / "latest.json").read_text())
    assert re.fullmatch(r"sweep_\d{8}_\d{6}\.json", str((out / "latest.json").readlink()))
    assert len(first["evaluations"]) == 180 and len(first["findings"]) == 14
    assert 0 < first["run"]["query_ms"]["p50"] <= first["run"]["query_ms"]["p99"]

    page = (out / "latest.html").read_text()
    sources = re.findall(r'(?:src|href)="([^#"][^"]*)"', page)
    assert len(sources) == 5 and "://" not in page
    for source in sources:
        image = base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"))
        assert "default" in "".join(ElementTree.fromstring(image).itertext())

    with servers.start_server(servers.redis_binary()) as server, Store(server.url) as store:
        Memory("default", store=store).remember("Deploys go out on Tuesday.")
        client = store._transport.client
        before = {key: client.dump(key) for key in client.scan_iter()}
        arguments = ("--tier", "3", "--jobs", "1", "--no-report", "--json", "--out", str(out))
        again = run("tune", *arguments, EBBTIDE_URL=server.url)
        assert {key: client.dump(key) for key in client.scan_iter()} == before
        assert client.info("commandstats")["cmdstat_evalsha"]["calls"] > 180
    assert timeless(json.loads(again.stdout)) == timeless(first)
    assert len(list(out.glob("sweep_*.json"))) == 2


def test_a_stopped_run_leaves_nothing(out):
    with servers.start_server(servers.redis_binary()) as server, Store(server.url) as store:
        client = store._transport.client
        command = [sys.executable, "-m", "ebbtide", "tune", "--url", server.url, "--out", out]
        with subprocess.Popen([*command, "--jobs", "2"], stderr=subprocess.PIPE) as process:
            while not client.dbsize() and process.poll() is None:
                time.sleep(0.01)
            process.send_signal(signal.SIGTERM)
            said = process.communicate()[1].decode()
        assert (process.returncode, client.dbsize(), list(out.iterdir())) == (1, 0, [])
        assert said.endswith("ebbtide: stopped\n") and "Traceback" not in said


def test_a_throwaway_server_goes_with_its_folder():
    with throwaway_server() as url, Store(url) as store:
        assert store.banks() == []
    assert not Path(url.removeprefix("unix://")).parent.exists()
    with pytest.raises(StoreUnavailable):
        store.banks()


def test_the_ratchet_writes_a_file_that_loads_and_edits_nothing(call, out, monkeypatch):
    monkeypatch.setattr(scenarios, "COUNT", 3)
    monkeypatch.setattr(scenarios, "TRAINING", 2)
    grids = {"CO_OCCURRENCE_INITIAL_WEIGHT": (0.3, 0.5, 0.7), "delta": (0.1, 0.2, 0.3)}
    monkeypatch.setitem(knobs.GROUPS, "2", [knobs.Knob(*item) for item in grids.items()])
    monkeypatch.setattr("ebbtide.lab._tuning.analysis.CLIFF", 2)
    shown, results = call("--ratchet", "--tier", "2")
    ratchet = results["ratchet"]
    assert not set(ratchet["training"]) & set(ratchet["validation"])
    assert ratchet["accepted"].keys() == grids.keys() and "delta is an argument" in shown
    assert "- CO_OCCURRENCE_INITIAL_WEIGHT = 0.1\n+ CO_OCCURRENCE_INITIAL_WEIGHT = " in shown
    assert Defaults.CO_OCCURRENCE_INITIAL_WEIGHT == 0.1
    with Defaults.override(CO_OCCURRENCE_INITIAL_WEIGHT=0.1):
        Defaults.load(*out.glob("settings_*.json"))
        assert (
            ratchet["accepted"]["CO_OCCURRENCE_INITIAL_WEIGHT"]
            == Defaults.CO_OCCURRENCE_INITIAL_WEIGHT
        )


def test_feedback_and_secrets_with_their_plots(call, out, tmp_path, monkeypatch):
    monkeypatch.setattr(scenarios, "NOISE_LEVELS", (0.2,))
    monkeypatch.setattr(scenarios, "_DRAWS", 1)
    monkeypatch.setattr(scenarios, "_DAYS", 3)
    for group in ("modulation", "lifecycle", "secrets"):
        monkeypatch.setitem(knobs.GROUPS, group, knobs.GROUPS[group][:1])
    (tmp_path / "app.go").write_text("package main\n")
    shown, results = call("--feedback", "--interactions", "--source", tmp_path, "--report")
    assert [one["experiment"] for one in results["sensitivities"]] == [
        "modulation",
        "lifecycle",
        "secrets",
    ]
    assert "false_alarms_per_100k_lines" in shown and results["findings"] == []
    assert (out / "latest.html").read_text().count("<img") == 4


def labelled_set(path, count):
    """A newer note that matches a little less well is always the wrong answer."""
    cases = [
        {
            "id": f"c{case}",
            "facts": [
                {"id": f"{age}{at}", "text": f"Locker {at}00 holds {what}.", "time": time}
                for at in range(1, 17)
                for age, what, time in (
                    ("old", "rope", "2020-01-01"),
                    ("new", "wet boots", "2024-01-01"),
                )
            ],
            "questions": [
                {"question": f"locker {at}00", "evidence": [f"old{at}"]} for at in range(1, 17)
            ],
        }
        for case in range(count)
    ]
    path.write_text(json.dumps(cases))
    return path


def test_data_is_split_by_conversation_and_gives_weights(call, out, tmp_path, monkeypatch):
    start = {"signals": {"text": 1}, "prior": {"recency": 1, "restatement": False}}
    start["signals"] = dict.fromkeys(default_weights()["signals"], 0) | start["signals"]
    (tmp_path / "start.json").write_text(json.dumps(start))
    monkeypatch.setenv("EBBTIDE_WEIGHTS", str(tmp_path / "start.json"))
    every, wanted = RecallSweep.knobs.fget, ("rrf_k", "prior.recency", "signals.text")
    few = property(lambda sweep: [knob for knob in every(sweep) if knob.name in wanted])
    monkeypatch.setattr(RecallSweep, "knobs", few)
    shown, results = call("--data", labelled_set(tmp_path / "set.json", 3))
    ratchet = results["recall_ratchet"]
    assert sorted(ratchet["training"] + ratchet["validation"]) == ["c0", "c1", "c2"]
    assert len(ratchet["validation"]) == 1
    assert f"EBBTIDE_WEIGHTS='{next(out.glob('weights_*.json'))}'" in shown
    assert [one["constant"] for one in results["sensitivities"] if one["gain_intervals"]] == [
        *wanted
    ]
    assert ratchet["accepted"]["prior.recency"] < 0.3 and ratchet["joint_interval"][0] > 0.3
    weights = load_weights(*out.glob("weights_*.json"))
    assert weights["prior"]["recency"] == ratchet["accepted"]["prior.recency"]

    shown, results = call("--data", labelled_set(tmp_path / "set.json", 1))
    assert results["recall_ratchet"] is None and "needs a second conversation" in shown


def test_a_group_is_on_one_side_of_the_split():
    cases = [Case(f"{group}{n}", group, None, {}, [], []) for group in "abc" for n in range(4)]
    for random_state in range(5):
        training, validation = split(cases, random_state)
        assert (len(training), len(validation)) == (8, 4)
        assert len({one.name[0] for one in validation}) == 1
    assert split(cases[:4], 0)[1] == []


@pytest.mark.parametrize("option", ["--language", "--embedder"])
def test_a_mistake_about_the_data_comes_before_the_tiers(call, tmp_path, monkeypatch, option):
    monkeypatch.setattr(study._Study, "tiers", lambda *_: pytest.fail("the tiers came first"))
    with pytest.raises((click.UsageError, EbbtideError), match="klingon"):
        call("--tier", "3", "--data", labelled_set(tmp_path / "set.json", 1), option, "klingon")


def test_failed_evaluations_are_written_and_fail_the_command(call, out, monkeypatch):
    monkeypatch.setitem(knobs.GROUPS, "3", [knobs.Knob("TD_GAMMA", ())])
    monkeypatch.setattr(study, "SCENARIOS", [Scenario("broken", "broken", lambda _: 1 / 0)])
    with pytest.raises(
        EbbtideError, match="evaluations that failed: 1; the first with ZeroDivisionError"
    ):
        call("--tier", "3")
    assert json.loads((out / "latest.json").read_text())["sensitivities"][0]["left_out"] == [
        "broken"
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--tier 5", "'5' is not one of"),
        ("--tier 4 --ratchet", "--ratchet is for tiers 1 to 3"),
        ("--tier 4 --parametric", "--parametric is for tiers 1 to 3"),
        ("--secrets --interactions", "needs --tier or --feedback"),
        ("--jobs 0", "not in the range"),
        ("--data {}/none.json", "none.json: No such file"),
        ("--data {}/latest.json", "latest.json: "),
        ("--source {}", "holds no source files"),
        ("--out {}/latest.json", "is a file"),
        ("--out {}/latest.json/below", "cannot write .*below: Not a directory"),
        ("--out {}", "latest.json is not a link"),
        ("--url unix://{}/none", "none"),
    ],
)
def test_a_mistake_is_named_before_any_work(call, tmp_path, arguments, message):
    (tmp_path / "latest.json").write_text("mine")
    with pytest.raises((click.UsageError, EbbtideError)) as caught:
        call(*(word.format(tmp_path) for word in arguments.split()))
    assert re.search(message, str(caught.value))
    assert (tmp_path / "latest.json").read_text() == "mine" and not list(tmp_path.rglob("sweep_*"))


def test_the_report_names_its_extra(call, monkeypatch):
    monkeypatch.setattr("ebbtide._extras.find_spec", lambda name: None)
    with pytest.raises(EbbtideError, match=r"(?s)ebbtide\[lab\].*pass --no-report"):
        call("--report")
