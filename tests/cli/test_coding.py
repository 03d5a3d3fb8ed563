"""The commands of coding memory."""

import json
import subprocess

import pytest
from click.testing import CliRunner

from ebbtide import CodingMemory, EbbtideError, NotFound, Store
from ebbtide.cli._app import app
from ebbtide.lab._evaluation import coding
from ebbtide.lab._evaluation.coding import run
from tests.inspection import keys_of


@pytest.fixture
def ebbtide(store, monkeypatch, tmp_path):
    monkeypatch.setenv("EBBTIDE_URL", store.url)
    monkeypatch.setenv("EBBTIDE_NAMESPACE", store.namespace)
    monkeypatch.delenv("EBBTIDE_BANK", raising=False)
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, code=0):
        done = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert done.exit_code == code, done.output
        return done.stdout.strip()

    return invoke


def test_amendments_are_listed_undone_and_stated(ebbtide):
    old = ebbtide("remember", "Retry webhooks 3 times, and then page the owner.")
    new = ebbtide("remember", "Correction: retry webhooks 5 times.")
    assert f"amended by {new}" in ebbtide("recall", "page")
    assert ebbtide("amendments").startswith("link: it reads as a change")
    ebbtide("unamend", old)
    ebbtide("unamend", old, code=1)
    assert ebbtide("amendments").startswith("link, undone")
    ebbtide("amend", new, old, "--supersede", "--reason", "I said so")
    (logged,) = json.loads(ebbtide("amendments", "--json"))
    assert (logged["reason"], logged["superseded"], logged["undone"]) == ("I said so", [old], False)


def test_models_are_set_up_shown_and_dropped(ebbtide):
    ebbtide("remember", "Answer briefly.", "--user")
    ebbtide("mental-models", "setup", "preferences", "--user")
    assert "] Answer briefly." in ebbtide("mental-models", "show", "--user")
    assert "Answer briefly." in CodingMemory(store=Store()).briefing()
    assert json.loads(ebbtide("mental-models", "drop", "--user", "--json")) == []
    ebbtide("list", "--user", "--bank", "other", code=2)


def test_commits_go_to_their_repository_s_bank_only_with_apply(ebbtide, store, tmp_path):
    identity = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com"]
    subprocess.run(["git", "init", "-q", "api"], check=True)
    commit = ["commit", "-q", "--no-gpg-sign", "--allow-empty", "-m", "Cache the prices"]
    subprocess.run(["git", "-C", "api", *identity, *commit], check=True)
    assert "dry run" in ebbtide("import-git", "api") and keys_of(store) == []
    assert "1 stored" in ebbtide("import-git", "api", "--apply")
    assert "Cache the prices" in CodingMemory(tmp_path / "api", store=Store()).context("price").text


def test_the_evaluation_passes_and_leaves_nothing(ebbtide, store):
    report = json.loads(ebbtide("eval", "coding", "--json"))
    assert report["passed"] and len(report["tasks"]) == 4
    assert report["amendments_among_chats"] == 0
    for score in report["amendments"].values():
        assert (score["amendments"], score["near_misses"]) == (40, 40)
    assert keys_of(store) == []


def test_the_evaluation_fails_without_amendments(ebbtide, monkeypatch):
    monkeypatch.setattr("ebbtide.memory.bank.Bank.change_in", lambda *_: None)
    monkeypatch.setattr("ebbtide.lab._evaluation.coding.TASKS", {"one": coding.final_state})
    assert not run(None, halves=())["passed"]


@pytest.mark.parametrize("which", ["rules", "profile"])
def test_lines_are_listed_added_rejected_and_replaced(ebbtide, which):
    first, second = (
        ebbtide(which, "add", text) for text in ("Never push to main.", "Lunch is at noon.")
    )
    assert f"{first}  [" in ebbtide(which)
    ebbtide(which, "reject", first)
    third = ebbtide(which, "replace", second, "Lunch is at one.")
    assert [(one["id"], one["text"]) for one in json.loads(ebbtide(which, "--json"))] == [
        (third, "Lunch is at one.")
    ]
    assert "Never push" in ebbtide("recall", "main")
    assert ebbtide(which, "add", "Never push to main.") == first and first in ebbtide(which, "list")
    for words in (
        ["reject", "nobody"],
        ["replace", "nobody", "Text."],
        ["add", "Off the record: x"],
    ):
        with pytest.raises(EbbtideError if words[0] == "add" else NotFound):
            ebbtide(which, *words)


def test_forgetting_a_subject_lists_first_and_deletes_only_when_told(ebbtide):
    owes, born, other = (
        ebbtide("remember", text)
        for text in ("Tom owes me 800.", "Tom was born in May.", "I like tea.")
    )
    listed = ebbtide("forget", "--about", "Tom")
    assert owes in listed and born in listed and other not in listed
    ebbtide("forget", "--about", "Tom", "--yes", "--keep", "mistyped", code=1)
    with pytest.raises(NotFound):
        ebbtide("forget", other, "nobody")
    assert len(json.loads(ebbtide("list", "--json"))) == 3
    done = json.loads(ebbtide("forget", "--about", "Tom", "--yes", "--keep", born, "--json"))
    assert done["forgotten"] == [owes]
    ebbtide("forget", born, other)
    assert json.loads(ebbtide("list", "--json")) == []
