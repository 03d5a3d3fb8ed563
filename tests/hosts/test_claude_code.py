"""Whose words are whose in Claude Code, by the hook and by `ingest`."""

import json
import time

import pytest

from tests.hosts.api import Call
from tests.hosts.user import EBBTIDE

TASK = "Set up the basket page."


@pytest.fixture(params=["hook", "ingest"])
def said(request, claude, user):
    """Gives what the bank takes for the user's words after a run."""
    if request.param == "hook":
        user.install(claude)

    def after(run):
        if request.param == "ingest":
            user.ebbtide("ingest", claude.transcript(run.session))
        return user.said()

    return after


def test_a_message_typed_during_a_turn_is_the_users(claude, said):
    def interrupt():
        claude.type("Always use tabs here.")
        return claude.shell("sleep 0.5")

    run = claude.run(TASK, interrupt, "It is set up.")
    assert '"queued_command"' in claude.transcript(run.session).read_text()
    assert said(run) == [TASK, "Always use tabs here."]


def test_the_end_of_a_background_task_is_not_the_users(claude, said):
    def later():
        time.sleep(1)
        return claude.shell("true")

    start = Call("Bash", {"command": "echo built", "run_in_background": True})
    run = claude.run(TASK, start, later, "It is set up.")
    assert "<task-notification>" in run.seen()
    assert said(run) == [TASK]


def test_an_answer_to_a_question_is_the_users(claude, said):
    options = [{"label": name, "description": name} for name in ("Postgres", "SQLite")]
    question = {"question": "Which?", "header": "Store", "options": options, "multiSelect": False}

    def answer(arguments):
        answers = {"Which?": "Always use MariaDB."}
        return {"behavior": "allow", "updatedInput": arguments | {"answers": answers}}

    run = claude.run(TASK, Call("AskUserQuestion", {"questions": [question]}), decide=answer)
    _, words = said(run)
    assert "Always use MariaDB." in words


def test_the_reason_for_rejecting_a_call_is_the_users(claude, said):
    refusal = {"behavior": "deny", "message": "Never add files at the top level."}
    run = claude.run(TASK, claude.shell("touch basket.html"), decide=lambda _: refusal)
    assert said(run) == [TASK, refusal["message"]]


def test_a_call_that_the_settings_refuse_has_no_words_of_the_users(claude, said):
    options = ["--disallowed-tools", "Bash(touch *)"]
    run = claude.run(TASK, claude.shell("touch basket.html"), options=options)
    assert "denied" in run.seen()
    assert said(run) == [TASK]


def test_what_an_editor_adds_is_not_the_users(claude, said):
    texts = (
        "<ide_opened_file>src/cart.py is open.</ide_opened_file>",
        "<ide_selection># Never round the total.</ide_selection>",
        TASK,
    )
    assert said(claude.run([{"type": "text", "text": text} for text in texts])) == [TASK]


def test_a_slash_command_is_not_the_users(claude, user, said):
    commands = user.project / ".claude" / "commands"
    commands.mkdir(parents=True)
    (commands / "mend.md").write_text("Always write a test first. Mend this: $ARGUMENTS\n")
    run = claude.run("/mend the basket total")
    assert "Mend this: the basket total" in run.seen()
    assert said(claude.run(TASK, resume=run.session)) == [TASK]


def test_a_subagents_brief_is_not_the_users(claude, said):
    brief = {"description": "Look", "prompt": "Never skip a file.", "run_in_background": False}
    run = claude.run(TASK, Call("Agent", brief), "I looked.", "It is set up.")
    assert TASK not in run.seen(1)
    assert said(run) == [TASK]


def test_open_tasks_are_handed_over(claude, user):
    user.install(claude)
    claude.run(
        TASK,
        Call("TaskCreate", {"subject": "Draw the table", "description": "Rows"}),
        Call("TaskCreate", {"subject": "Wire the coupon field", "description": "Form"}),
        Call("TaskUpdate", {"taskId": "1", "status": "completed"}),
        options=["--tools", "TaskCreate,TaskUpdate"],
    )
    seen = claude.run("Good morning.").seen()
    assert "Wire the coupon field" in seen
    assert "Draw the table" not in seen


def test_a_hook_written_with_args_runs_and_is_known_as_ours(claude, user):
    hook = {"type": "command", "command": EBBTIDE, "args": ["hook"]}
    claude.hooks_file.write_text(json.dumps({"hooks": {"Stop": [{"hooks": [hook]}]}}))
    claude.run(TASK)
    assert user.said() == [TASK]
    user.install(claude)
    groups = json.loads(claude.hooks_file.read_text())["hooks"]["Stop"]
    assert [len(group["hooks"]) for group in groups] == [1]
