"""The `ebbtide` command, run as a process."""

import json
import os
import subprocess
import sys

import pytest

from ebbtide import Memory, Store, StoreError
from ebbtide.cli._app import main
from tests.inspection import keys_of


def run(*arguments, stdin="", cwd=None, **variables):
    command, environment = [sys.executable, "-m", "ebbtide", *arguments], os.environ | variables
    return subprocess.run(
        command, input=stdin, capture_output=True, text=True, cwd=cwd, env=environment
    )


def as_json(*arguments, **options):
    done = run(*arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture
def bank(store, monkeypatch):
    """The bank that commands use by default, on the server's own clock as they are."""
    monkeypatch.setenv("EBBTIDE_URL", store.url)
    monkeypatch.setenv("EBBTIDE_NAMESPACE", store.namespace)
    monkeypatch.setenv("EBBTIDE_BANK", "notes")
    return Memory("notes", store=Store())


def test_with_no_url_a_memory_outlives_the_private_server(private_home, tmp_path):
    chat = tmp_path / "chat.jsonl"
    chat.write_text('{"name": "Ada", "content": "I joined the choir yesterday."}\n')
    assert as_json("server", "status")["running"] is False

    ingested = run("ingest", str(chat), "--bank", "chat")
    assert "1 stored" in ingested.stdout
    assert as_json("server", "stop") == {"stopped": True}

    shown = run("recall", "When did Ada join the choir?", "--bank", "chat", "--explain").stdout
    assert "Ada: I joined the choir yesterday." in shown
    assert "speaker +" in shown and "matched: ada, join, choir" in shown
    assert run("server", "status").stdout.startswith("running")


def test_the_demo_tells_its_story_and_leaves_nothing(bank, store):
    story = run("demo").stdout
    recalled, past = story.split("Recall, with reasons")[1].split("as of a week ago")
    assert "Thursday" in recalled and "Tuesday" not in recalled
    assert "1. [" in past and "Tuesday" in past
    assert "[redacted:" in story and "0.50 -> 0.70" in story
    moved = story.split("where do I live?")[1]
    assert (
        moved.index("Porto")
        < moved.index("Leeds")
        < moved.index("amended by")
        < moved.index("link: ")
    )
    assert "shellfish" in story.split("book me a restaurant")[1]
    assert keys_of(store) == []


def test_the_life_of_a_fact(bank):
    old = run("remember", "Deploy on Tuesday", "--key", "day", "--at", "2024-01-01").stdout.strip()
    (new,) = as_json("remember", "Deploy on Thursday", "--key", "day", "--tag", "ops")["ids"]

    (hit,) = as_json("recall", "deploy", "--tag", "ops")
    assert (hit["id"], hit["why"]["terms"]) == (new, ["deploy"])
    assert sum(hit["why"]["shares"].values()) == pytest.approx(hit["score"])
    assert [hit["id"] for hit in as_json("recall", "deploy", "--as-of", "2024-06-01")] == [old]
    assert [entry["id"] for entry in as_json("history", new)] == [old, new]
    assert as_json("list", "--history", "-n", "1")[0]["at"] == "2024-01-01T00:00:00+00:00"

    assert as_json("forget", new) == {"forgotten": new}
    assert as_json("erase", "--bank", "notes") == {"bank": "notes", "erased": 1}
    assert as_json("list") == []


def test_ingest_checks_every_file_first_and_adds_nothing_twice(bank, tmp_path):
    good, bad = tmp_path / "notes.md", tmp_path / "bad.jsonl"
    good.write_bytes(b"\xef\xbb\xbfUse uv.\r\n\r\nNever force-push.\r\n")
    bad.write_text('{"content": "fine"}\n{broken\n')
    failed = run("ingest", str(good), str(bad))
    assert (failed.returncode, len(bank)) == (1, 0)
    assert "bad.jsonl" in failed.stderr and "line 2" in failed.stderr
    assert as_json("ingest", str(good), "-", stdin="From a pipe.")["stored"] == 3
    assert as_json("ingest", str(good))["duplicates"] == 2


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["recall"], 2, "QUERY"),
        (["recall", "x", "--as-of", "someday"], 2, "--as-of"),
        (["recall", "x", "--bank", ""], 1, "bank name"),
        (["recall", "x", "--url", "http://localhost"], 1, "URL"),
        (["remember", "x", "--importance", "nan"], 1, "importance"),
        (["remember", "off the record: x"], 1, "off_the_record"),
        (["forget", "nothing"], 1, "no entry"),
        (["ingest", "missing.json"], 1, "missing.json"),
        (["erase"], 2, "--yes"),
        (["frobnicate"], 2, "frobnicate"),
    ],
)
def test_a_mistake_gets_one_line(bank, arguments, code, cause):
    done = run(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (code, "", 1)
    assert cause in done.stderr


def test_stored_text_cannot_drive_the_terminal(bank):
    bank.remember("deploy \x1b[2J\rforged 日本")
    shown = run("list", PYTHONIOENCODING="ascii").stdout
    assert r"deploy \x1b[2J\rforged" in shown and "\x1b" not in shown


def test_the_usual_slips_get_a_hint(bank):
    bank.remember("Deploys go out on Tuesday.", pinned=True, ttl=3600)
    assert "`ebbtide banks`" in run("recall", "deploy", "--bank", "ntoes").stderr
    assert "'notes' matches" in run("recall", "kubernetes").stderr
    assert "Put quotes around" in run("remember", "Deploys", "go", "out").stderr
    listed = run("list").stdout
    assert "pinned" in listed and "expires" in listed


def test_the_default_bank_is_the_git_projects(bank, tmp_path, monkeypatch):
    monkeypatch.delenv("EBBTIDE_BANK")
    for project in ("one/api", "two/api"):
        (tmp_path / project / "src").mkdir(parents=True)
        subprocess.run(["git", "init", "-q", tmp_path / project], check=True)
    run("remember", "the rule", cwd=tmp_path / "one/api")
    assert len(as_json("list", cwd=tmp_path / "one/api/src")) == 1
    assert as_json("list", cwd=tmp_path / "two/api") == []
    assert as_json("erase", "--yes", cwd=tmp_path)["bank"] == "default"


@pytest.fixture
def in_process(bank, monkeypatch, capsys):
    """Runs a command here. Gives its exit code, and what it printed."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["ebbtide", *arguments])
        try:
            main()
        except SystemExit as stop:
            return stop.code, capsys.readouterr().err
        return 0, capsys.readouterr().out

    return call


def test_a_dash_remembers_standard_input(bank):
    assert run("remember", "-", stdin="\ufeffFirst line.\r\nSecond.\n").returncode == 0
    assert [entry.text for entry in bank] == ["First line.\nSecond."]


def test_any_metadata_prints_as_valid_json(bank, in_process):
    bank.remember("x", metadata={"grid": {(0, 1): [float("inf"), 2]}})
    assert json.loads(in_process("list", "--json")[1])[0]["metadata"] == {
        "grid": {"(0, 1)": ["inf", 2]}
    }


def test_closed_input_and_a_deleted_folder_get_one_line(in_process, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "stdin", None)
    assert "--yes" in in_process("erase")[1]
    assert "blank" in in_process("remember", "-")[1]
    monkeypatch.delenv("EBBTIDE_BANK")
    monkeypatch.chdir(tmp_path)
    tmp_path.rmdir()
    assert "has been deleted" in in_process("list")[1]


def test_an_unfinished_erasure_says_what_to_do(in_process, monkeypatch):
    def fail(_):
        raise StoreError("the rewrite failed")

    monkeypatch.setattr("ebbtide.store._transport.delivery.Transport.purge_files", fail)
    code, message = in_process("erase", "--yes")
    assert code == 1 and "the rewrite failed" in message and "erase again" in message
