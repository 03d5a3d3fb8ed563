"""`ebbtide hook`, run as a process on Claude Code's events."""

import json
import signal
import subprocess
import sys
import time
from urllib.parse import urlsplit

import pytest

from ebbtide import Memory, Store
from ebbtide.coding.bank_names import directory_bank
from ebbtide.integrations.hooks.storing import with_notes
from ebbtide.store.server.process import PrivateServer
from tests import servers
from tests.inspection import holds
from tests.integrations.claude_code import Session, command, environment, files_holding, project
from tests.privacy.made_up import Secrets
from tests.server_fixtures import stop_private_servers

TOKEN = Secrets(7).github()


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    yield tmp_path / "home"
    stop_private_servers(tmp_path)


@pytest.fixture
def session(tmp_path, home, store):
    env = environment(home, EBBTIDE_URL=store.url, EBBTIDE_NAMESPACE=store.namespace)
    return Session(project(tmp_path / "api", "git@example.com:acme/api.git"), env)


@pytest.fixture
def bank(session, store):
    with Store(store.url, namespace=store.namespace) as live:
        yield Memory(directory_bank(session.cwd), store=live)


def texts(bank):
    return [entry.text for entry in bank.entries()]


def test_the_last_rule_wins_in_its_own_project_and_the_secret_is_nowhere(tmp_path, home):
    env = environment(home)
    api = project(tmp_path / "one" / "api", "git@example.com:acme/api.git")
    namesake = project(tmp_path / "two" / "api", "git@example.com:other/api.git")

    first = Session(api, env, "2025-03-03")
    assert first.send("SessionStart", source="startup") == ""
    first.turn("Always indent with tabs.", "Understood.")

    second = Session(api, env, "2025-03-10")
    assert "indent with tabs" in second.send("SessionStart", source="startup")
    amendment = "Actually, indent with spaces instead of tabs."
    second.send("UserPromptSubmit", prompt=(prompt := f"{amendment} Push with {TOKEN} today."))
    assert files_holding(amendment, home) and not files_holding(TOKEN, home)
    second.write("user", prompt)
    push = {"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": f"push {TOKEN}"}}
    second.write("assistant", [push])
    second.send("Stop", last_assistant_message=f"Pushed with {TOKEN}.")

    briefing = Session(api, env, "2025-03-17").send("SessionStart", source="startup")
    assert any("2025-03-10" in line and amendment in line for line in briefing.splitlines())
    assert "Always indent with tabs" not in briefing

    stranger = Session(namesake, env)
    assert stranger.send("SessionStart", source="startup") == ""
    assert stranger.send("UserPromptSubmit", prompt="Do we indent with tabs or spaces?") == ""

    with Store(f"unix://{PrivateServer(home / 'data').socket}") as server:
        assert holds(server, amendment) and not holds(server, TOKEN)
    assert files_holding(amendment, home / "data" / "server") and not files_holding(TOKEN, home)


def test_an_entry_is_shown_once_and_again_after_a_compaction(session, bank):
    bank.remember_many(["The staging port is 9090.", "Never commit to main."])
    ask = {"prompt": "Which port does staging listen on?"}
    assert "9090" in session.send("UserPromptSubmit", **ask)
    assert "9090" not in session.send("UserPromptSubmit", **ask)
    assert "Never commit to main." in session.send("SessionStart", source="compact")
    assert "9090" in session.send("UserPromptSubmit", **ask)


def test_only_a_short_prompt_leans_on_the_turn_before(session, bank):
    bank.remember("The staging port is 9090.")
    session.write("user", "Open the staging port.")
    assert session.send("UserPromptSubmit", prompt="Rename the billing module.") == ""
    assert "9090" in session.send("UserPromptSubmit", prompt="Do it.")


def test_a_lagging_transcript_and_an_interrupt_store_each_message_once(session, bank):
    session.send("UserPromptSubmit", prompt="First, a prompt that is interrupted.")
    session.send("UserPromptSubmit", prompt=f"Then use {TOKEN} here.")
    assert texts(bank) == ["First, a prompt that is interrupted."]
    session.send("Stop", last_assistant_message="Done.")
    assert len(texts(bank)) == 3
    session.write("user", "First, a prompt that is interrupted.")
    session.write("user", f"Then use {TOKEN} here.<system-reminder>Be brief.</system-reminder>")
    session.write("assistant", "Done.")
    session.send("SessionEnd", reason="other")
    assert texts(bank)[1:] == ["Then use [redacted:credential_prefix] here.", "Done."]


def test_broken_and_foreign_lines_cost_no_other(session, bank):
    session.write("user", "Half an emoji: \ud83d")
    session.write("user", "A bad time.", timestamp="yesterday")
    session.write("user", "Of a subagent.", isSidechain=True)
    with session.transcript.open("ab") as file:
        file.write(b'\xff\xfe\n[1]\n{"type": "user", "message": {"content": 5}}\r\n\n')
    session.write("assistant", "Kept.")
    with session.transcript.open("a") as file:
        file.write('{"type": "user", "mess')
    session.send("PreCompact", trigger="auto")
    assert texts(bank) == ["Half an emoji: \ufffd", "Kept."]


def test_a_turn_waits_on_disk_through_an_outage_and_erasing_takes_it(session, home, tmp_path):
    socket = tmp_path / "s"
    session.env = live = session.env | {"EBBTIDE_URL": f"unix://{socket}"}
    session.turn(f"Always deploy on Thursday, with {TOKEN}.", f"I will use {TOKEN}.", may_fail=True)
    assert "cannot reach" in session.errors
    assert "cannot reach" in (home / "data" / "hook" / "hook.log").read_text()
    assert files_holding("on Thursday", home) and (home / "data" / "hook").stat().st_mode & 63 == 0
    assert not files_holding(TOKEN, home)

    session.transcript.unlink()
    later = Session(session.cwd, live)
    with servers.start_server(unix=True) as server:
        socket.symlink_to(urlsplit(server.url).path)
        assert "on Thursday" in later.send(
            "UserPromptSubmit", prompt="Which day do we deploy code?"
        )
        with Store(server.url, namespace=live["EBBTIDE_NAMESPACE"]) as store:
            stored = texts(Memory(directory_bank(session.cwd), store=store))
        said = ("Always deploy on Thursday, with", "I will use")
        assert stored == [f"{words} [redacted:credential_prefix]." for words in said]
        assert not files_holding("on Thursday", home) and files_holding("Which day", home)
        assert command("erase", "--yes", env=live, cwd=session.cwd).returncode == 0
    assert not files_holding("Which day", home)


def test_nothing_comes_back_after_the_library_erases_a_bank(session, bank, home, monkeypatch):
    monkeypatch.setenv("EBBTIDE_HOME", str(home / "data"))
    session.turn("My salary is 90.", "Noted.")
    session.send("UserPromptSubmit", prompt="My bonus is 10.")
    session.write("user", "My bonus is 10.")
    assert bank.erase() == 2
    assert not files_holding("bonus", home)
    session.day = "2999-01-01"
    session.write("user", "Indent with tabs.")
    session.send("Stop")
    assert texts(bank) == ["Indent with tabs."]


def test_erasing_needs_no_home_and_makes_none(memory, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    for home in (tmp_path / "absent", tmp_path / "file", "~nobody-at-all/data"):
        monkeypatch.setenv("EBBTIDE_HOME", str(home))
        memory.remember("Indent with tabs.")
        assert memory.erase() == 1
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_outside_git_the_commands_see_what_the_hook_stored(session, tmp_path):
    def listed(*arguments, cwd, **variables):
        done = command(*arguments, "--json", env=session.env | variables, cwd=cwd)
        return json.loads(done.stdout), done.stderr

    (folder := tmp_path / "plain").mkdir()
    listed("remember", "Elsewhere.", cwd=tmp_path)
    Session(folder, session.env).send("Stop", last_assistant_message="Here.")
    ((here,), hint), ((elsewhere,), _) = listed("list", cwd=folder), listed("list", cwd=tmp_path)
    assert (here["text"], elsewhere["text"]) == ("Here.", "Elsewhere.") and "--bank default" in hint
    assert listed("banks", cwd=folder)[0] == ["default", directory_bank(folder)]
    assert listed("list", cwd=folder, POPOTO_MEMORY_AGENT_ID="default")[0] == [elsewhere]


def test_erasing_a_folders_bank_twice_spares_the_default_one(session, bank, tmp_path):
    (folder := tmp_path / "plain").mkdir()
    default, own = (Memory(name, store=bank.store) for name in ("default", directory_bank(folder)))
    default.remember("Elsewhere."), own.remember("As the MCP server would.")
    for _ in range(2):
        assert own.bank in command("erase", "--yes", env=session.env, cwd=folder).stdout
    assert (len(default), len(own)) == (1, 0)


def test_only_its_own_session_takes_a_turn_to_another_server(session, bank, home):
    private = Session(session.cwd, session.env | {"EBBTIDE_URL": f"unix://{home}/no-server"})
    private.send("Stop", last_assistant_message="For my eyes.", may_fail=True)
    session.send("Stop", last_assistant_message="For the team.")
    assert texts(bank) == ["For the team."]
    private.env = session.env
    private.send("SessionStart", source="resume")
    assert texts(bank) == ["For my eyes.", "For the team."]


def test_a_fork_neither_doubles_its_parent_nor_revives_what_was_forgotten(session, bank):
    said = ["Indent with tabs.", "My salary is 90."]
    fork = Session(session.cwd, session.env)
    for number, text in enumerate(said):
        session.write("user", text, uuid=str(number))
        fork.write("user", text, forkedFrom={"sessionId": session.id, "messageUuid": str(number)})
    session.send("Stop")
    bank.forget(bank.entries()[1].id)
    fork.write("user", "Try another way.")
    fork.send("Stop")
    assert texts(bank) == [said[0], "Try another way."]


def test_an_event_that_two_hooks_noted_is_one_message():
    heard = [("user", "Go."), ("user", "Go."), ("assistant", "Done."), ("assistant", "Done.")]
    notes = [{"role": role, "text": text, "time": "1"} for role, text in heard]
    assert [message["content"] for message in with_notes([], notes)] == ["Go.", "Done."]


@pytest.mark.parametrize("replicas", ["0", "1"])
def test_it_gives_up_on_a_hung_server_and_stores_the_turn_later(session, replicas):
    with servers.start_server(unix=True) as server, Store(server.url) as store:
        patient = session.env | {"EBBTIDE_URL": server.url, "EBBTIDE_NAMESPACE": "ebbtide"}
        session.env = patient | {"EBBTIDE_HOOK_TIMEOUT": "", "EBBTIDE_WAIT_FOR_REPLICAS": replicas}
        server.process.send_signal(signal.SIGSTOP)
        session.send("Stop", last_assistant_message="The cache is warm.", may_fail=True)
        assert "did not answer within 0.6 s" in session.errors
        server.process.send_signal(signal.SIGCONT)
        session.env = patient
        session.send("SessionStart", source="resume")
        (entry,) = Memory(directory_bank(session.cwd), store=store).entries()
        assert entry.text == "The cache is warm." and entry.at.timestamp() < time.time() - 0.6


def test_a_full_server_keeps_the_turn_waiting_and_the_event_goes_on(session, home):
    with servers.start_server(unix=True) as server, Store(server.url) as store:
        session.env |= {"EBBTIDE_URL": server.url, "EBBTIDE_NAMESPACE": "ebbtide"}
        server.admin.config_set("maxmemory", 1)
        session.send("Stop", last_assistant_message="The cache is warm.", may_fail=True)
        assert "still waits" in session.errors and files_holding("The cache is warm.", home)
        server.admin.config_set("maxmemory", 0)
        session.send("SessionEnd", reason="other")
        assert texts(Memory(directory_bank(session.cwd), store=store)) == ["The cache is warm."]


@pytest.mark.parametrize(
    ("arguments", "stdin", "told"),
    [
        ((), "", "JSONDecodeError"),
        ((), "[]", "one JSON object"),
        ((), '{"hook_event_name": "Notification"}', ""),
        (("--nope",), "{}", "unrecognized"),
        (("--url", "http://x"), '{"hook_event_name": "Stop"}', "must start with"),
    ],
)
def test_it_exits_with_0_and_prints_nothing_whatever_it_is_given(session, arguments, stdin, told):
    done = command("hook", *arguments, env=session.env, stdin=stdin, cwd=session.cwd)
    assert (done.returncode, done.stdout) == (0, "")
    assert told in done.stderr and bool(done.stderr) == bool(told)


def test_the_output_stays_within_the_limit_and_inside_its_fence(session, bank):
    bank.remember_many(f"Deploy note {n}: " + "🚀 lift " * 150 for n in range(30))
    session.env |= {"EBBTIDE_MAX_TOKENS": "50000", "EBBTIDE_MAX_ITEMS": "30"}
    context = session.send("UserPromptSubmit", prompt="Show every deploy note about lift.")
    assert context.count("Deploy note") > 5 and context.endswith("\n</recalled-memories>")


def test_popotos_variables_are_fallbacks(session, store):
    Memory("old-agent", store=store).remember_many(["Port 1 is open.", "Port 2 is open."])
    url = session.env.pop("EBBTIDE_URL")
    settings = {"URL": url, "AGENT_ID": "old-agent", "MAX_ITEMS": "1", "ENABLED": "0"}
    session.env |= {f"POPOTO_MEMORY_{name}": value for name, value in settings.items()}
    assert session.send("UserPromptSubmit", prompt="Which port is open?") == ""
    session.env["EBBTIDE_HOOK_ENABLED"] = "1"
    assert session.send("UserPromptSubmit", prompt="Which port is open?").count("is open") == 1


def test_a_session_that_changes_directory_stays_in_its_project(session, bank, tmp_path):
    session.env["CLAUDE_PROJECT_DIR"] = str(session.cwd)
    session.cwd = project(tmp_path / "vendor", "git@example.com:other/vendor.git")
    session.send("Stop", last_assistant_message="Read the vendor's code.")
    assert bank.store.banks() == [bank.bank]


def test_a_prompt_loads_no_package_that_it_does_not_need(session):
    event = {"hook_event_name": "UserPromptSubmit", "prompt": "hello", "cwd": str(session.cwd)}
    env = session.env | {"PYTHONPROFILEIMPORTTIME": "1"}
    lines = command("hook", env=env, stdin=json.dumps(event)).stderr.splitlines()
    loaded = {line.rpartition("|")[2].strip() for line in lines}
    assert "ebbtide.coding.project" in loaded
    assert not loaded & {"click", "numpy", "tqdm", "argparse", "filelock", "redis", "asyncio"}


def test_a_secret_is_followed_from_the_prompt_into_the_reply(session, store, home):
    session.turn("the staging password is maple-Otter-4471", "I signed in with maple-Otter-4471.")
    assert holds(store, "I signed in") and not holds(store, "maple-Otter")
    assert not files_holding("maple-Otter", home)


def test_the_user_is_told_of_a_drop_and_the_reply_goes_too(session, bank, home):
    session.turn("Off the record, I am pregnant.", "Congratulations on your pregnancy!")
    assert "off the record" in session.notices[0] and not files_holding("pregnan", home)
    session.turn("Book the ferry.", "Booked.")
    assert texts(bank) == ["Book the ferry.", "Booked."]


def test_a_hook_in_two_scopes_answers_once(session, bank):
    bank.remember("Never commit to main.")
    event = {"hook_event_name": "SessionStart", "session_id": "s", "cwd": str(session.cwd)}
    # Each has started, and waits for its input, when it writes the empty line.
    script = "import sys; from ebbtide.integrations.hooks import process as p\n"
    script += "p.settings.hook_is_enabled = lambda: not print(flush=True); p.main([])"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    for _ in range(2):
        twins = [
            subprocess.Popen([sys.executable, "-c", script], env=session.env, **pipes) for _ in "ab"
        ]
        assert [one.stdout.readline() for one in twins] == ["\n"] * 2
        answers = [one.communicate(json.dumps(event))[0] for one in twins]
        assert "".join(answers).count("Never commit to main.") == 1
