import csv
import json

import pytest
from click.testing import CliRunner

from ebbtide import Store
from ebbtide.cli._app import app
from ebbtide.lab.simulation.running import read_turns
from tests.compaction.chats import SHAPES, chat


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def test_it_names_the_cheapest_and_what_it_cannot_price():
    printed = run("simulate")
    assert "Cheapest: lcm-subagent, at $6.47." in printed and "not priced" in printed
    assert "$8.84" in run("simulate", "--reliability=0.9", "--coefficient=1000", "--tool-ratio=3")
    assert "Nothing was compacted" in run("simulate", "--cycles=5")
    assert "--cache-hit-factor" in run("simulate", "--help")


def test_a_sweep_is_the_same_as_csv_and_json(tmp_path):
    sweep = ("simulate", "--cycles=30", "--interval=1000:4000:3:log", "--reliability=0.5,1")
    run(*sweep, "--out=a.csv", "--plot=a.svg")
    run(*sweep, "--out=a.json")
    report = json.loads((tmp_path / "a.json").read_text())
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert rows == [{name: str(value) for name, value in row.items()} for row in report["runs"]]
    assert len(rows) == 36 and {row["interval"] for row in rows} == {"1000", "2000", "4000"}
    assert "reliability" in (tmp_path / "a.svg").read_text()


def test_the_steps_add_up_to_the_total(tmp_path):
    run("simulate", "--strategy=incremental", "--steps=steps.json", "--plot=a.png")
    steps = json.loads((tmp_path / "steps.json").read_text())
    assert (len(steps), round(sum(step["cost"] for step in steps), 2)) == (712, 6.70)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("shape", SHAPES)
def test_a_real_transcript_is_priced_however_it_was_saved(tmp_path, shape):
    messages = chat(shape, 3, turns=40)
    forms = [
        json.dumps(messages).encode(),
        "\r\n".join(map(json.dumps, messages)).encode("utf-8-sig"),
        json.dumps({"system": messages[0]["content"], "messages": messages[1:]}).encode(),
        json.dumps({"model": "any", "input": messages}, indent=2, ensure_ascii=False).encode(),
    ]
    reports = []
    for form in forms:
        (tmp_path / "chat.json").write_bytes(form)
        reports.append(json.loads(run("simulate", "chat.json", "--interval=800", "--json")))
    assert all(report == reports[0] for report in reports)
    runs = {row["strategy"]: row for row in reports[0]["runs"]}
    assert runs["lossless-tool-results"]["archive_tokens"] > 2000
    assert reports[0]["cheapest"][0] == min(runs.values(), key=lambda row: row["total_cost"])


def test_one_reply_of_claude_code_is_one_call(tmp_path):
    call = {"type": "tool_use", "id": "a", "name": "Read", "input": {"path": "x"}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": "line " * 500}
    lines = [
        {"type": "summary", "leafUuid": "x"},
        {"type": "user", "message": {"content": "Go."}},
        {"type": "assistant", "message": {"content": [{"type": "thinking", "thinking": "Hm."}]}},
        {"type": "assistant", "message": {"content": [call]}},
        {"type": "user", "message": {"content": "Aside."}, "isSidechain": True},
        {"type": "user", "message": {"content": [result]}},
    ]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, lines)) + '\n{"type": "us')
    turns, notes = read_turns("a.jsonl")
    assert [turn.kind for turn in turns] == ["user", "assistant", "tool_result"]
    assert turns[-1].tokens >= 500 and "line 7" in notes[0]


@pytest.mark.parametrize(
    ("arguments", "content", "cause"),
    [
        ("--strategy=best", b"", "strategy is one of"),
        ("--interval=30,000", b"", "without them"),
        ("--interval=1.5", b"", "whole number"),
        ("--ratio=ten", b"", "must be a number"),
        ("--ratio=nan", b"", "finite"),
        ("--ratio=1:5", b"", "LOW:HIGH:COUNT"),
        ("--min-cached=0:5:3:log", b"", "cannot reach 0"),
        ("--reliability=90", b"", "from 0 to 1"),
        ("--ratio=1:9:999 --window=1:9999:999", b"", "the most is"),
        ("--out=a.xlsx", b"", "must end in"),
        ("--out=absent/a.csv", b"", "no such folder"),
        ("--ratio=2,3 --steps=a.csv", b"", "not for a sweep"),
        ("a.json --out=a.json", b"", "would overwrite"),
        ("a.json --cycles=3", b"", "not a transcript"),
        ("absent.json", b"", "No such file"),
        ("a.json", b"", "no call to price"),
        ("a.json", b'[{"role": "user",}]', "not valid JSON"),
        ("a.json", "[]".encode("utf-16"), "UTF-8"),
        ("a.json", b"[3]", "item 1"),
    ],
)
def test_a_mistake_gets_its_cause(tmp_path, arguments, content, cause):
    (tmp_path / "a.json").write_bytes(content)
    done = CliRunner().invoke(app, ["simulate", *arguments.split()], standalone_mode=False)
    assert cause in str(done.exception) and (tmp_path / "a.json").read_bytes() == content


def test_evidence_is_measured_in_scratch_banks(tmp_path, store, monkeypatch):
    monkeypatch.setenv("EBBTIDE_NAMESPACE", store.namespace)
    texts = ["My parrot is called Gus.", *["Plain talk of the weather."] * 60, "I moved to Oslo."]
    turns = [{"id": f"t{n}", "speaker": "AB"[n % 2], "text": text} for n, text in enumerate(texts)]
    questions = [
        {"question": "What is the parrot called?", "evidence": ["t0"]},
        {"question": "Where did B move?", "evidence": ["t61"]},
    ]
    (tmp_path / "set.json").write_text(json.dumps({"turns": turns, "questions": questions}))
    command = ("eval", "compaction", "set.json", "--window=600", f"--url={store.url}", "--json")
    rows = json.loads(run(*command))["strategies"]
    assert [(row["in_context"], row["recalled"], row["reachable"]) for row in rows] == [
        (0.5, share, 0.5 + share) for share in (0, 0, 0.5, 0, 0.5, 0.5)
    ]
    assert all(row["cost"] > 0 for row in rows)
    with Store(store.url) as own:
        assert own.banks() == []
