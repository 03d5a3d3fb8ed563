"""`ebbtide eval stressor`."""

import json

import pytest
from click.testing import CliRunner

from ebbtide import InvalidValue, Memory, UnreadableFile
from ebbtide.cli._app import app
from ebbtide.lab._evaluation import stressor
from ebbtide.retrieval.provider import Embedder
from tests.embedders import Words
from tests.inspection import keys_of


@pytest.fixture
def run(store, monkeypatch):
    monkeypatch.setenv("EBBTIDE_NAMESPACE", store.namespace)

    def run(options):
        words = ["eval", "stressor", "--url", store.url, *options.split()]
        return CliRunner().invoke(app, words, catch_exceptions=False).stdout

    return run


def test_by_default_both_facts_come_back_in_hard_trials(store):
    """The command runs all 100."""
    words, both = stressor.filler_words("prose"), 0
    for seed in range(25):
        memory = Memory(f"trial-{seed}", store=store)
        turns = stressor.hard(words, 512, seed).turns
        memory.ingest({"content": text, "time": day * 86_400} for day, text in enumerate(turns))
        both += stressor._recalled(memory)["co_recall"]
    assert both == 25


def test_the_basic_form_with_the_real_embedder(run):
    scalar, hybrid, gated = json.loads(run("--form basic --json"))["basic"]["arms"]
    assert [arm["co_recall"] for arm in (scalar, hybrid, gated)] == [1, 1, 1]
    assert [arm["traces"] for arm in (scalar, hybrid, gated)] == [4, 4, 3]
    assert scalar["memory_bytes"] == hybrid["memory_bytes"] > gated["memory_bytes"]
    assert hybrid["consolidation_strength"] == pytest.approx(2)
    assert hybrid["cold_drift"] == pytest.approx(2 * scalar["cold_drift"]) != 0


def test_the_hard_form_answers_its_questions_and_leaves_nothing(run, store, monkeypatch):
    monkeypatch.setattr(stressor, "checked_embedder", lambda _: Embedder(Words(dimensions=32)))
    report = json.loads(run("--form hard --trials 4 --length 70 --json"))["hard"]
    arms = {arm["arm"]: arm for arm in report["arms"]}
    assert [arms[name]["traces"] for name in ("scalar, default", "scalar, default, cap 8")] == [
        42,
        16,
    ]
    assert [one["n"] for one in report["questions"]] == [4, 4, 4]
    assert report["questions"][0]["mean"] == arms["scalar, vector"]["co_recall"]
    assert keys_of(store) == []


def test_a_cap_of_one_keeps_the_facts_only_if_they_came_last(run):
    words = stressor.filler_words("prose")
    last = sum(stressor.hard(words, 40, seed).fact_turn == 20 for seed in range(12))
    report = run("--form hard --trials 12 --length 40 --embedder none --cap 1")
    assert (
        report.splitlines()[2].split()[:7]
        == ["scalar,", "default,", "cap", "1"] + [f"{last / 12:.2f}"] * 3
    )


def test_bad_options_name_their_cause(run, tmp_path):
    with pytest.raises(InvalidValue, match="needs an embedder"):
        run("--embedder none --retriever vector")
    with pytest.raises(InvalidValue, match="at least 40 words"):
        run("--embedder none --length 5")
    with pytest.raises(UnreadableFile, match="No such file"):
        run(f"--embedder none --filler {tmp_path}/none.txt")
