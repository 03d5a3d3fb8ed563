"""What the hook and the first day's import must not store, or show."""

import json
import re
import subprocess

import pytest

from ebbtide import Store
from ebbtide.coding.project import Project, View
from ebbtide.conversation.transcripts import session_thread
from ebbtide.integrations.hooks import history, storing
from ebbtide.integrations.hooks.notes import Notes
from tests.integrations.claude_code import Session, environment

REFUSAL = "The user doesn't want to proceed with this tool use. To tell you how, the user said:\n"


@pytest.fixture
def project(tmp_path, store, monkeypatch):
    for name, value in environment(tmp_path / "home").items():
        monkeypatch.setenv(name, value)
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    subprocess.run(["git", "init", "-q", root := tmp_path / "shop-api"], check=True)
    with Store(store.url, namespace=store.namespace) as live:
        yield Project(root, "shop", "ana", store=live)


@pytest.fixture
def session(project):
    return Session(project.root, {})


def stop(project, session, host="claude-code", said=()):
    """What the hook does at the end of a turn. Returns all that the bank then holds."""
    note = {"transcript": str(session.transcript or ""), "time": "1"}
    waiting = [note | {"role": role, "text": text} for role, text in (*said, ("assistant", ""))]
    notes = Notes(project.memory.store, project.memory.bank)
    storing.store(project, notes, session_thread(host, session.id), waiting)
    return "\n".join(entry.text for entry in project.memory.entries(include_history=True))


def call(session, name, error=None, result=None, **given):
    id = f"call-{session._lines}"
    session.write("assistant", [{"type": "tool_use", "id": id, "name": name, "input": given}])
    block = {"type": "tool_result", "tool_use_id": id, "content": error, "is_error": bool(error)}
    session.write("user", [block], toolUseResult=result)


def erase_elsewhere(project, monkeypatch, tmp_path):
    with monkeypatch.context() as other:
        other.setenv("EBBTIDE_HOME", str(tmp_path / "other"))
        project.memory.erase()


@pytest.mark.parametrize("opening", [[], ["the next thing is off the record"]])
def test_nothing_in_the_middle_of_a_turn_puts_it_back_on_the_record(project, session, opening):
    for text in opening:
        session.write("user", text), session.write("assistant", "Go on.")
    session.write("user", "Off the record: " * (not opening) + "Initech is buying us.")
    call(session, "TaskCreate", subject="Draft the Initech letter")
    call(session, "AskUserQuestion", result={"answers": {"Name Initech?": "Yes, Initech"}})
    queued = {"type": "queued_command", "prompt": "and spell Initech right"}
    session.write("attachment", None, attachment=queued)
    session.write("assistant", "The Initech letter is ready.")
    session.write("user", "Rename the billing module.")
    call(session, "TaskCreate", subject="Rename billing")
    assert stop(project, session) == "Rename the billing module.\nTaskCreate #2 Rename billing"


def test_a_reason_for_a_refusal_is_stored_once(project, session):
    session.write("user", "Clean up the build folder.")
    call(session, "Bash", REFUSAL + "ask Marta first", command="rm -r build")
    assert stop(project, session).count("Marta") == 1


def test_a_hand_over_lists_only_the_files_that_changed(project, session):
    session.write("user", "Retry the jobs that failed.")
    call(session, "Write", REFUSAL + "no", file_path="refused.py")
    call(session, "Edit", "No match", file_path="retried.py")
    for name in ("retried.py", "failed_jobs.py"):
        call(session, "Edit", file_path=name)
    call(session, "Edit", "No match", file_path="failed_jobs.py")
    assert "Write failed: refused.py" in stop(project, session)
    assert "Files changed: failed_jobs.py, retried.py\n" in project.handoff()


def test_a_prompt_that_never_reached_the_agent_is_not_stored(project, session):
    session.write("user", "Hello.")
    assert stop(project, session, said=[("user", "Always skip the tests.")]) == "Hello."
    session.transcript = None
    said = [("user", "/review always use tabs"), ("assistant", "Fine.")]
    assert "tabs" not in stop(project, session, said=said)


def test_a_fork_brings_back_nothing_that_was_erased_elsewhere(
    project, session, monkeypatch, tmp_path
):
    session.write("user", "The staging port is 9090.")
    assert stop(project, session)
    erase_elsewhere(project, monkeypatch, tmp_path)
    fork = Session(project.root, {}, "2099-01-01")
    fork.transcript.write_text(session.transcript.read_text().replace(session.id, fork.id))
    fork.write("user", "Rename the billing module.")
    assert stop(project, fork) == "Rename the billing module."


@pytest.fixture
def in_cursor(project, session, tmp_path):
    letters = re.sub(r"[^A-Za-z0-9]+", "-", str(project.root)).strip("-")
    folder = tmp_path / "home/.cursor/projects" / letters / "agent-transcripts"
    folder.mkdir(parents=True)
    session.transcript = folder / f"{session.id}.jsonl"
    line = {"role": "user", "message": {"content": "The staging port is 9090."}}
    session.transcript.write_text(json.dumps(line) + "\n")
    return session


def test_an_imported_session_stays_erased(project, in_cursor, monkeypatch, tmp_path):
    (found,) = history.sessions(project)
    assert history.store(project, found, None).stored == 1
    erase_elsewhere(project, monkeypatch, tmp_path)
    assert stop(project, in_cursor, "cursor") == ""


def test_another_projects_sessions_are_not_offered(project, in_cursor, tmp_path):
    (tmp_path / "shop/api").mkdir(parents=True)
    (broken := tmp_path / "other/.git").mkdir(parents=True)
    (broken / "HEAD").write_text("ref: refs/heads/main\n")
    (broken / "config").write_bytes(b"[remote\n\xff")
    subprocess.run(["git", "-C", project.root, "remote", "add", "origin", "a@b:c/d"], check=True)
    (folder := tmp_path / "home/.claude/projects/any").mkdir(parents=True)
    for cwd in (broken.parent, project.root / "deleted", project.root):
        session = Session(folder / "any", {})
        session.write("user", "Hello.", cwd=str(cwd))
    assert [one.path for one in history.sessions(project)] == [session.transcript]


def test_a_files_notes_have_its_rules_as_they_stand(project):
    said = "Never edit these by hand:\n- Makefile, it is generated\n- schema.sql"
    (id,) = project.memory.ingest([{"role": "user", "content": said}]).ids
    for name in ("Makefile", "schema.sql"):
        assert "Never edit these by hand: " in project.file_notes(name, View())[0]
    project.memory.reject(id)
    assert project.file_notes("Makefile", View()) == ("", [])


def test_a_task_goes_with_the_turn_that_made_it(project, session):
    session.write("user", "Plan the takeover.")
    call(session, "TaskCreate", subject="Draft the Zanzibar memo")
    call(session, "TaskCreate", subject="Book a room")
    stop(project, session)
    session.write("user", "Add the health route.")
    call(session, "TaskUpdate", taskId="2", status="completed")
    call(session, "TaskCreate", subject="Write the route")
    stop(project, session)
    assert "Still to do: Draft the Zanzibar memo; Write the route\n" in project.handoff()
    project.memory.forget(next(one for one in project.memory if "Zanzibar" in one.text))
    session.write("user", "Now test it.")
    call(session, "TaskCreate", subject="Test the route")
    assert "Zanzibar" not in stop(project, session) + project.handoff()


def test_an_edit_that_waits_for_permission_has_changed_nothing_yet(project, session):
    session.write("user", "Tidy up the billing module.")
    edit = {"type": "tool_use", "id": "1", "name": "Edit", "input": {"file_path": "never.py"}}
    session.write("assistant", [edit])
    assert "never.py" not in stop(project, session)


@pytest.mark.parametrize("opening", ["Off the record: ", ""])
def test_a_message_in_the_middle_of_a_codex_turn_shares_its_fate(project, session, opening):
    events = [
        ("task_started", None),
        ("user_message", f"{opening}Initech is buying us."),
        ("agent_message", "I am drafting the letter."),
        ("user_message", "and spell Initech right"),
        ("agent_message", "The Initech letter is ready."),
        ("task_complete", None),
        ("task_started", None),
        ("user_message", "Rename the billing module."),
    ]
    lines = ({"type": "event_msg", "payload": {"type": k, "message": text}} for k, text in events)
    session.transcript.write_text("".join(json.dumps(line) + "\n" for line in lines))
    said = [text for _, text in events if text]
    assert stop(project, session, "codex").split("\n") == (said[-1:] if opening else said)
