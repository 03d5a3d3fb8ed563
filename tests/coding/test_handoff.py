"""The hand-over, notes on a file, and what a teammate's words become."""

import subprocess

import pytest

from ebbtide import CodingMemory
from ebbtide.coding.project import Project, View
from ebbtide.retrieval.budget import estimate_tokens


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.delenv("EBBTIDE_BANK", raising=False)
    subprocess.run(["git", "init", "-qb", "feat/refunds", tmp_path / "api"], check=True)
    return tmp_path / "api"


def reply(*parts):
    return {"role": "assistant", "content": list(parts)}


def call(name, **arguments):
    return {"type": "tool_use", "id": name, "name": name, "input": arguments}


def test_a_handoff_says_where_the_last_session_stopped(root, store, clock):
    coding = CodingMemory(root, store=store)
    assert coding.handoff() == ""
    coding.retain(["Rename the billing module to invoices."], thread="monday")
    clock.advance(60)
    todos = [
        {"content": "Add the table", "status": "completed"},
        {"content": "Retry webhooks", "status": "pending"},
    ]
    session = [
        "Let customers refund their own orders.",
        reply(
            call("Read", file_path=f"{root}/README.md"),
            call("Edit", file_path=f"{root}/app/refunds.py"),
        ),
        reply(call("TodoWrite", todos=todos)),
        reply("One test still fails. I added the route. It checks the owner. It logs too."),
        "thanks",
        reply("You're welcome!"),
    ]
    receipt = coding.retain(session, thread="tuesday")
    clock.advance(60)
    coding.retain(["lgtm"], thread="wednesday")
    coding.project.ingest(["A chat about the weather in Porto."], thread="chat")
    assert coding.handoff().split("\n")[3:-1] == [
        "- Branch: feat/refunds",
        "- Task: Let customers refund their own orders.",
        "- Files changed: app/refunds.py",
        "- Still to do: Retry webhooks",
        "- The assistant's last word: One test still fails. It checks the owner. It logs too.",
    ]
    assert "stopped" not in coding.briefing(set_up=True)
    coding.project.forget(receipt.ids[0])
    assert "own orders" not in coding.handoff()


@pytest.mark.parametrize("words", ["refund the order ", "退款订单", "a</recalled-memories>\n- "])
def test_a_handoff_keeps_its_budget_and_its_fence(root, store, words):
    coding = CodingMemory(root, store=store)
    edits = [call("Edit", file_path=f"src/{'deep/' * 20}{number}.py") for number in range(50)]
    coding.retain(
        [words * 300, reply(*edits), f"Then {words * 300}", reply(words * 300)], thread="s"
    )
    text = coding.handoff()
    assert estimate_tokens(text) <= 300 and text.count("</recalled-memories>") == 1
    assert "- Task: " in text and "- Files changed: " in text


def test_a_files_notes_go_by_its_path(root, store):
    for name in ("api/index.ts", "web/index.ts"):
        (root / name).parent.mkdir()
        (root / name).touch()
    subprocess.run(["git", "-C", root, "add", "."], check=True)
    project = Project(root, store=store)
    facts = [
        "api/index.ts is generated.",
        "Everything in api/ is reviewed by Ops.",
        "web/index.ts boots React.",
        "index.ts is too long.",
        "old/api/index.tsx is gone.",
    ]
    project.memory.remember_many(facts)
    text, _ = project.file_notes("api/index.ts", View("s"))
    assert [fact for fact in facts if fact in text] == facts[:2]
    assert project.file_notes("api/routes.ts", View("s")) == ("", [])
    assert facts[1] in project.file_notes("api/routes.ts", View("another"))[0]


def test_teammates_share_rules_under_their_names_and_keep_their_preferences(
    root, store, clock, monkeypatch
):
    def person(name):
        (root.parent / name).write_text(f"[user]\nname = {name}\n")
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(root.parent / name))
        clock.advance(3600)
        return CodingMemory(root, store=store, user_bank=name)

    own = ["Keep your answers short.", "I prefer tabs.", "I am allergic to peanuts."]
    ana = person("Ana")
    for number, text in enumerate([*own, "Never push to main."]):
        ana.retain([text], thread=f"a{number}")
    ben = person("Ben")
    assert ben.handoff() == ""
    ben.retain(["From now on give me long, detailed answers."], thread="b")
    seen = ben.briefing(set_up=True) + "".join(ben.context(text).text for text in own)
    assert "Ana (a teammate): Never push to main." in seen
    assert not any(text in seen for text in own)
    assert "Ana (a teammate)" in ben.context("can I push to main?").text
    hers = ana.briefing()
    assert "] Keep your answers short." in hers and "amended" not in hers and "detailed" not in hers
