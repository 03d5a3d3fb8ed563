"""`ebbtide eval`, and the floors that recall must keep.

everyday.json was written and labelled by a model. No weight is fitted on it.
"""

import json
import signal
from pathlib import Path
from statistics import fmean

import pytest
from click.testing import CliRunner

from ebbtide import InvalidValue, Memory, ProviderError, UnreadableFile, _core
from ebbtide.cli._app import app
from ebbtide.lab._evaluation import metrics
from ebbtide.lab._evaluation.bench import Arm, Bench
from ebbtide.lab._evaluation.sets import read_set
from tests.embedders import Words
from tests.inspection import keys_of
from tests.reference.recall import bm25

EVERYDAY = Path(__file__).with_name("everyday.json")
DATA = Path(__file__).parents[3] / "shared" / "data"
needs_locomo = pytest.mark.skipif(not DATA.is_dir(), reason=f"LoCoMo is not in {DATA}")


@pytest.fixture
def run(store, monkeypatch):
    monkeypatch.setenv("EBBTIDE_URL", store.url)
    monkeypatch.setenv("EBBTIDE_NAMESPACE", store.namespace)

    def run(*arguments):
        done = CliRunner().invoke(app, ["eval", *map(str, arguments)], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

    return run


@pytest.fixture
def write(tmp_path):
    def write(cases, encoding="utf-8"):
        (tmp_path / "set.json").write_text(json.dumps(cases, ensure_ascii=False), encoding)
        return tmp_path / "set.json"

    return write


def drinks(id, **more):
    """The evidence is always the turn that asks, which the default weights distrust."""
    names = ["tea", "café", "milk", "juice", "cider", "cocoa", "soda", "water"]
    turns = [
        {"id": name + mark, "session": name + mark, "speaker": "user", "text": name + mark}
        for name in names
        for mark in ".?"
    ]
    questions = [{"question": f"the {name}", "evidence": [f"{name}?"]} for name in names]
    return {"id": id, "turns": turns, "questions": questions, **more}


def plain_bm25(case, question):
    def terms(text):
        return _core.tokenize(text, case.get("language", "english"))

    entries = case.get("facts", []) + case.get("turns", [])
    documents = {e["id"]: terms(f"{e.get('speaker', '')}: {e['text']}") for e in entries}
    scores = bm25(documents, set(terms(question["question"])))
    ids = sorted(filter(scores.get, reversed(scores)), key=scores.get, reverse=True)
    return metrics.measures(ids, frozenset(question["evidence"]))


def test_no_kind_of_everyday_question_does_worse_than_plain_bm25(run):
    ours = run(EVERYDAY, "--json")["arms"]["base"]["categories"]
    for case in json.loads(EVERYDAY.read_bytes()):
        plain = [plain_bm25(case, question) for question in case["questions"]]
        category = case["questions"][0]["category"]
        for metric in plain[0]:
            floor = fmean(measures[metric] for measures in plain)
            assert ours[category][metric] >= floor - 1e-9, (category, metric)


@needs_locomo
def test_the_published_file_reads_as_the_conversation_set_does(run):
    (published,), notes = read_set(str(DATA / "locomo-original-sample.json"))
    converted = read_set(str(DATA / "locomo-dev.json")).cases[0]
    assert [q.evidence for q in published.questions] == [q.evidence for q in converted.questions]
    assert notes["adversarial questions left out"] > 0
    report = run(DATA / "locomo-original-sample.json", "--json")
    assert report["arms"]["base"]["overall"]["recall@10"] > 0.8


def test_arms_are_independent_and_leave_nothing(run, write, store, tmp_path):
    Memory("mine").remember("My own tea.")
    before, path, rows = keys_of(store), write([drinks("a")]), tmp_path / "rows.jsonl"
    arms = ["name=same", "weights=bm25", "fusion=rrf,rrf_k=10", "without=brevity+echo"]
    first, second = (
        run(path, "--json", "--rows", rows, *(f"--arm={arm}" for arm in order))
        for order in (arms, arms[::-1])
    )
    assert first["comparisons"] == second["comparisons"]
    same = {"mean": 0, "low": 0, "high": 0, "n": 8, "winner": None}
    assert first["comparisons"]["same"]["overall"]["mrr"] == same
    assert first["settings"]["fusion=rrf,rrf_k=10"]["rrf_k"] == 10
    lines = [json.loads(line) for line in rows.read_text().splitlines()]
    assert len(lines) == 8
    assert lines[0]["arms"]["base"] == {"ids": ["tea.", "tea?"], "first_hit_rank": 2}
    assert sorted(keys_of(store)) == sorted(before)


def test_the_table_names_the_settings_that_production_would_use(run, write, monkeypatch):
    monkeypatch.setenv("EBBTIDE_RRF_K", "10")
    shown = run(write([drinks("a")], "utf-8-sig"), "--arm", "fusion=rrf")
    assert "fusion score (k has no effect)" in shown and "fusion rrf, rrf_k 10" in shown
    assert "recall@10: no winner" in shown


def test_a_changed_bank_is_restored_before_the_next_arm(run, write):
    (case,), arm = read_set(str(write([drinks("a")]))).cases, Arm("base")
    with Bench(None, [arm], "english", lambda: None) as bench:
        first = list(bench.ask(case, arm, arm.tuning(), 10))
        (bank,) = bench.store.banks()
        Memory(bank, store=bench.store).forget(first[0].hits[0].id)
        assert [a.ids for a in bench.ask(case, arm, arm.tuning(), 10)] == [a.ids for a in first]


def test_a_fit_learns_what_a_set_rewards(run, write, tmp_path):
    path, weights = write([drinks("a")]), tmp_path / "weights.json"
    run("fit", path, "-o", weights)
    arms = run(path, "--json", "--arm", f"name=fitted,weights={weights}")["arms"]
    assert arms["base"]["overall"]["mrr"] < arms["fitted"]["overall"]["mrr"] == 1


def test_a_held_out_conversation_teaches_nothing_about_itself(run, write):
    opposite = drinks("b")
    for question in opposite["questions"]:
        question["evidence"] = [question["evidence"][0].replace("?", ".")]
    for cases, mrr in (([drinks("a"), drinks("b")], 1), ([drinks("a"), opposite], 0.5)):
        assert run(write(cases), "--held-out", "--json")["arms"]["base"]["overall"]["mrr"] == mrr
    with pytest.raises(InvalidValue, match="one group"):
        run(write([drinks("a", group="g"), drinks("b", group="g")]), "--held-out")


@pytest.mark.parametrize(
    ("cases", "message"),
    [
        ([], "no 'questions'"),
        ([drinks("a"), drinks("a")], "conversation 2.*id 'a'"),
        ([drinks("a", turns=[])], "no 'turns'"),
        ([drinks("a", language="klingon")], "language is one of"),
        ([drinks("a", questions=[{"evidence": ["tea."]}])], "question 1.*no text"),
        ([drinks("a", questions=[{"question": "tea", "evidence": [[1]]}])], "list of ids"),
        ([drinks("a", questions=[{"question": " ", "evidence": ["tea."]}])], "question 1.*no text"),
        ([drinks("a", questions=[{"question": "x" * 70_000}])], "question 1.*over the limit"),
        ([drinks("a", facts=["Tea is hot.", {"id": 2, "text": " "}])], "fact 2.*no 'text'"),
    ],
)
def test_a_bad_set_names_the_cause(run, write, cases, message):
    with pytest.raises(UnreadableFile, match=message):
        run(write(cases))


@pytest.mark.parametrize(
    "arm", ["colour=red", "without=txet", "fusion=best", "name=base", "rrf_k=x"]
)
def test_a_bad_arm_is_refused(run, arm):
    with pytest.raises(InvalidValue):
        run(EVERYDAY, "--arm", arm)


def test_rows_never_overwrite_the_set(run, write):
    path = write([drinks("a")])
    with pytest.raises(InvalidValue, match="the set itself"):
        run(path, "--rows", path)


@pytest.mark.parametrize("target", ["-", "set.json/rows", "absent/rows", "."])
def test_a_bad_target_is_refused_before_the_work(run, write, tmp_path, monkeypatch, target):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InvalidValue, match=r"a file"):
        run(write([drinks("a")]), "--rows", target)


def test_either_of_two_equal_facts_is_found(run, write):
    facts = [{"id": id, "text": "Rehearsals are on Mondays."} for id in "ab"]
    questions = [{"question": "When are rehearsals?", "evidence": [id]} for id in "ab"]
    report = run(write([{"facts": facts, "questions": questions}]), "--json")
    assert report["arms"]["base"]["overall"]["mrr"] == 1


def test_a_fit_counts_only_the_questions_that_taught_it(run, write, tmp_path):
    case = drinks("a")
    case["questions"].append({"question": "zebras", "evidence": ["no turn"]})
    assert "8 of 9 questions" in run("fit", write([case]), "-o", tmp_path / "weights.json")


class Failing:
    def rerank(self, query, texts):
        raise ConnectionError("the model is down")


@pytest.mark.parametrize("role", ["embedder", "reranker"])
def test_a_model_that_fails_on_a_question_stops_the_run(run, write, store, role):
    words = Words()
    words.rejects = "the tea"
    arm = Arm("failing", {role: words if role == "embedder" else Failing()})
    (case,) = read_set(str(write([drinks("a")]))).cases
    with (
        pytest.raises(ProviderError, match=r"not allowed|is down"),
        Bench(store.url, [arm], "english", lambda: None) as bench,
    ):
        list(bench.ask(case, arm, arm.tuning(), 10))
    assert store.banks() == []


@pytest.mark.parametrize(
    ("command", "step"),
    [
        (["eval", str(EVERYDAY)], "ebbtide.Memory.recall"),
        (["demo"], "ebbtide.Memory.recall"),
        (["calibrate", "--records", "200"], "ebbtide.lab._calibration.relative_time"),
        (["eval", "stressor", "--form", "basic", "--embedder", "none"], "ebbtide.Memory.recall"),
        (
            ["eval", "compaction", str(EVERYDAY), "--window", "200", "--strategy", "lcm-subagent"],
            "ebbtide.Memory.recall",
        ),
    ],
    ids=["eval", "demo", "calibrate", "stressor", "compaction"],
)
def test_a_terminated_command_leaves_nothing(run, store, monkeypatch, command, step):
    def terminate(*_, **__):
        assert keys_of(store)
        # Raising the signal itself would end the tests, if nothing handled it.
        signal.getsignal(signal.SIGTERM)(signal.SIGTERM, None)

    monkeypatch.setattr(step, terminate)
    assert "Aborted" in CliRunner().invoke(app, command, catch_exceptions=False).output
    assert not keys_of(store)


def test_what_reaches_the_prompt_is_measured(run, write):
    said = {"old": "I live in Leeds.", "new": "I live in Porto now.", "late": "My cat is Mochi."}
    turns = [
        {"id": id, "session": id, "role": "user", "text": text, "time": f"2026-0{month}-01"}
        for month, (id, text) in enumerate(said.items(), 1)
    ]
    questions = [
        {"question": "Do I live in Porto?", "evidence": "new", "stale": ["old"], "category": "a"},
        {"question": "Do I live in Leeds?", "evidence": "old", "stale": ["new"], "category": "b"},
        {"question": "my cat?", "evidence": "late", "asked_at": "2026-02-15", "category": "c"},
        {"question": "hi", "category": "off_topic"},
        {"question": "What is my cat called?", "category": "off_topic"},
    ]
    profile = {"current": ["Porto", "Tokyo"], "stale": ["Leeds"]}
    path = write([{"id": "a", "turns": turns, "questions": questions, "profile": profile}])
    report = run(path, "--json", "--arm", "weights=bm25")
    assert (report["profile_current"], report["profile_stale"]) == (0.5, 0)
    found = report["arms"]["base"]["categories"]
    assert [found[name].get("current_first") for name in "abc"] == [1, 0, None]
    assert (found["a"]["in_context"], found["c"]["in_context"], found["c"]["recall@10"]) == (
        1,
        0,
        0,
    )
    assert found["off_topic"]["junk"] == 0.5 and "recall@10" not in found["off_topic"]
    assert "junk" in run(path)
