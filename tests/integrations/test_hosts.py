"""The hook and the installer across coding agents, as processes in a scratch home."""

import hashlib
import json
import os
import re
import subprocess
import time
import tomllib
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from click.testing import CliRunner

from ebbtide import Memory, Store, UnreadableFile
from ebbtide.cli._app import app
from ebbtide.coding.bank_names import directory_bank
from tests.integrations.claude_code import Session, environment, files_holding

HOOKS = {"codex": "hooks.json", "gemini": "settings.json", "cursor": "hooks.json"}
# Each host's events for a prompt and a reply, and the field of the reply.
EVENTS = {
    "codex": ("UserPromptSubmit", "Stop", "last_assistant_message"),
    "cursor": ("beforeSubmitPrompt", "afterAgentResponse", "text"),
}


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def root(tmp_path, monkeypatch):
    subprocess.run(["git", "init", "-qb", "main", tmp_path / "api"], check=True)
    monkeypatch.chdir(tmp_path / "api")
    return tmp_path / "api"


@pytest.fixture
def env(home, store):
    """REDIS_URL is the app's, and nothing listens there."""
    known = environment(home, EBBTIDE_NAMESPACE=store.namespace, REDIS_URL=f"unix://{home}/app")
    return {name: it for name, it in known.items() if name != "EBBTIDE_URL"}


@pytest.fixture
def run(env, root):
    def invoke(*words):
        cleared = dict.fromkeys(os.environ.keys() - env.keys())
        return CliRunner().invoke(app, words, env=env | cleared, catch_exceptions=False).output

    return invoke


@pytest.fixture
def bank(root, store):
    with Store(store.url, namespace=store.namespace) as live:
        yield Memory(directory_bank(root), store=live)


@pytest.fixture
def session(root, env, store):
    return Session(root, env | {"EBBTIDE_URL": store.url})


def texts(bank):
    return [entry.text for entry in bank.entries()]


def send(host, event, home, env, root, **fields):
    """Runs the installed command as the host would, with no transcript."""
    (group,) = json.loads((home / f".{host}" / HOOKS[host]).read_bytes())["hooks"][event]
    where = (
        {"conversation_id": host, "workspace_roots": [str(root)]}
        if host == "cursor"
        else {"session_id": host, "cwd": str(root)}
    )
    payload = json.dumps({"hook_event_name": event, "transcript_path": None, **where, **fields})
    line = group.get("hooks", [group])[0]["command"]
    done = subprocess.run(
        line, shell=True, input=payload, env=env, cwd=home, text=True, capture_output=True
    )
    assert not done.stderr
    printed = json.loads(done.stdout or "{}")
    return (
        printed.get("additional_context", "")
        if host == "cursor"
        else printed.get("hookSpecificOutput", {}).get("additionalContext", "")
    )


def test_a_rule_changed_in_a_second_host_is_the_only_version_in_a_third(
    run, home, env, root, store
):
    run("install", "codex", "--url", store.url)
    said = {
        "codex": "always push straight to main",
        "cursor": "no more pushing to main. branch + PR for everything",
    }
    for host, prompt in said.items():
        run("install", host)
        asked, answered, field = EVENTS[host]
        send(host, asked, home, env, root, prompt=prompt)
        send(host, answered, home, env, root, **{field: "Understood."})
    run("install", "gemini")
    briefing = send("gemini", "SessionStart", home, env, root, source="startup")
    assert (
        "branch + PR" in briefing and "straight" not in briefing and "session stopped" in briefing
    )
    assert "branch + PR" in run("rules")
    status = json.loads(run("status", "--json"))
    assert status["hosts"]["cursor"] == ["hook (user)", "MCP (user)"] and status["entries"] == 4
    assert (status["last_injected"]["host"], status["waiting_notes"]) == ("gemini", 0)
    assert "no more pushing" in run("status") and not files_holding("pushing", home)

    # It announces an automatic compression before it knows whether one is needed.
    for trigger, is_briefed in (("auto", False), ("manual", True)):
        send("gemini", "PreCompress", home, env, root, trigger=trigger)
        assert bool(send("gemini", "BeforeAgent", home, env, root, prompt="thanks")) == is_briefed


@pytest.mark.parametrize(
    ("host", "files"),
    [
        (
            "codex",
            {"config.toml": '# mine\nmodel = "x"\n\n[mcp_servers.docs]\ncommand = "docs"  # too\n'},
        ),
        ("codex", {"config.toml": 'model = "x"\n'}),
        ("gemini", {"settings.json": {"hooks": {"disabled": ["x"]}, "mcpServers": {"docs": {}}}}),
        (
            "cursor",
            {
                "hooks.json": {"version": 1, "hooks": {"stop": [{"command": "./done"}]}},
                "mcp.json": {},
            },
        ),
    ],
)
def test_an_install_merges_repeats_and_is_undone(run, home, store, host, files):
    (folder := home / f".{host}").mkdir()
    for name, held in files.items():
        (folder / name).write_text(held if isinstance(held, str) else json.dumps(held))
    assert f"--host {host}" in run("install", host, "--url", store.url, "--dry-run")
    assert not (home / "data").exists()
    run("install", host, "--url", store.url)
    once = {path: path.read_text() for path in folder.iterdir()}
    assert "Added" not in run("install", host)
    assert once == {path: path.read_text() for path in folder.iterdir()}
    parsed = [
        (tomllib if path.suffix == ".toml" else json).loads(text) for path, text in once.items()
    ]
    (server,) = [
        one[key]["ebbtide"] for one in parsed for key in ("mcp_servers", "mcpServers") if key in one
    ]
    assert "mcp" in server["args"] and server["env"]["EBBTIDE_HOME"] == str(home / "data")
    run("install", host, "--uninstall")
    for name, held in files.items():
        text = (folder / name).read_text()
        assert text.strip() == held.strip() if isinstance(held, str) else json.loads(text) == held


def test_a_bad_file_leaves_the_other_alone_and_no_password_is_shared(run, home, root):
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text("model = ")
    with pytest.raises(UnreadableFile, match="left alone"):
        run("install", "codex")
    assert not (home / ".codex/hooks.json").exists()
    for scope in ("user", "project"):
        run("install", "gemini", "--scope", scope, "--url", f"unix://:s3cret@{home}/none")
    (kept,) = files_holding("s3cret", home.parent)
    assert kept.is_relative_to(home / "data") and kept.stat().st_mode & 0o077 == 0


def test_a_hook_with_arguments_is_known_as_ours(run, home, store):
    (home / ".claude").mkdir()
    hook = {"type": "command", "command": "/old env/ebbtide", "args": ["hook", "--bank", "a b"]}
    (path := home / ".claude/settings.json").write_text(
        json.dumps({"hooks": {"Stop": [{"hooks": [hook]}]}})
    )
    run("install", "claude-code", "--url", store.url)
    hooks = [
        one
        for groups in json.loads(path.read_text())["hooks"].values()
        for group in groups
        for one in group["hooks"]
    ]
    assert len(hooks) == 6
    assert all(os.path.isfile(one["command"]) and one["args"][-3:] == hook["args"] for one in hooks)
    run("install", "claude-code", "--uninstall")
    assert json.loads(path.read_text()) == {}


def test_the_first_day_shows_the_projects_history_before_it_imports_it(
    run, home, root, store, bank, session
):
    def write(path, *lines):
        (home / path).parent.mkdir(parents=True)
        (home / path).write_text("\n".join(map(json.dumps, lines)))

    (root / "src").mkdir()
    for name, folder in (("ours", root / "src"), ("theirs", root.with_name("api-two"))):
        line = {
            "type": "user",
            "sessionId": name,
            "cwd": str(folder),
            "message": {"content": f"{name} from claude"},
        }
        write(f".claude/projects/{name}/s.jsonl", line)
    header = {"type": "session_meta", "payload": {"id": "c", "cwd": str(root)}}
    write(
        ".codex/sessions/2025/rollout-c.jsonl",
        header,
        {"type": "event_msg", "payload": {"type": "user_message", "message": "from codex"}},
    )
    header = {"sessionId": "g", "projectHash": hashlib.sha256(bytes(root)).hexdigest()}
    write(
        ".gemini/tmp/api/chats/session-g.jsonl", header, {"type": "user", "content": "from gemini"}
    )
    slug = re.sub(r"[^A-Za-z0-9]+", "-", str(root)).strip("-")
    write(
        f".cursor/projects/{slug}/agent-transcripts/u.jsonl",
        {"role": "user", "message": {"content": "from cursor"}},
    )
    (root / "AGENTS.md").write_text("Always use pnpm.\n\nNever deploy on Fridays.\n")
    subprocess.run(
        "git -c user.name=a -c user.email=a@example.com commit -qm Begin --allow-empty",
        shell=True,
        check=True,
    )

    found = run("install", "claude-code", "--url", store.url)
    assert found.count("sessions: 1,") == 4 and "AGENTS.md" in found and "Commits: 1" in found
    assert len(bank) == 0
    run("install", "--import")
    said = {"ours from claude", "from codex", "from gemini", "from cursor", "Begin"}
    assert set(texts(bank)) == said | {"Always use pnpm.", "Never deploy on Fridays."}
    assert "Found" not in run("install", "--import")

    (root / "AGENTS.md").write_text("Always use pnpm.\n")
    briefing = session.send("SessionStart")
    assert "pnpm" in briefing and "Fridays" not in briefing
    (root / "CLAUDE.md").symlink_to("AGENTS.md")
    assert "pnpm" not in session.send("SessionStart"), (
        "the host gives this file to its model itself"
    )


def test_a_fork_without_a_mark_stores_no_copy(session, bank, run, store):
    session.turn("The staging port is 9090.", "Noted: 9090.")
    bank.forget(bank.entries()[0])
    fork = Session(session.cwd, session.env, "2025-03-04")
    fork.transcript.write_text(session.transcript.read_text().replace(session.id, fork.id))
    fork.turn("Rename the billing module.", "Renamed.")
    run("ingest", str(fork.transcript), "--url", store.url)
    assert texts(bank) == ["Noted: 9090.", "Rename the billing module.", "Renamed."]


def test_a_blocked_prompt_and_a_commands_arguments_are_not_stored(session, bank):
    session.send("UserPromptSubmit", prompt="Always skip the tests.")
    session.write("system", None, promptSubmitEnding={"ending": {"kind": "blocked_by_hook"}})
    assert Session(session.cwd, session.env).send("SessionStart") == ""
    session.send("UserPromptSubmit", prompt="/review never use tabs")
    session.send("Stop", last_assistant_message="It looks fine.")
    assert texts(bank) == ["It looks fine."]


def test_a_session_gets_its_own_turns_back_only_after_a_compaction(session, bank):
    session.day = time.strftime("%Y-%m-%d", time.gmtime(time.time() - 86_400))
    session.turn("Why does the nightly export time out?", "The nightly export lacks an index.")
    ask = {"prompt": "nightly export is timing out again"}
    assert session.send("UserPromptSubmit", **ask) == ""
    assert "Where this session stood" in session.send("SessionStart", source="compact")
    for prompt in ("continue", "lgtm", "thanks!"):
        assert session.send("UserPromptSubmit", prompt=prompt) == ""
    assert "lacks an index" in session.send("UserPromptSubmit", **ask)


def test_an_edit_brings_what_is_known_of_the_file_once(session, bank, root):
    bank.remember("src/db.py is generated by `make db`.")
    edit = {"tool_name": "Edit", "tool_input": {"file_path": str(root / "src/db.py")}}
    assert "make db" in session.send("PreToolUse", **edit)
    assert session.send("PreToolUse", **edit) == ""
    assert "make db" in session.send("PreToolUse", agent_id=uuid.uuid4().hex, **edit)


def test_a_bank_erased_on_another_machine_does_not_get_the_session_again(session, bank):
    session.day = "2099-01-01"
    session.turn("The staging port is 9090.", "Noted.")
    bank.erase()
    session.turn("Rename the billing module.", "Renamed.")
    session.send("SessionEnd")
    assert [one.text for one in bank.entries(include_history=True)] == [
        "Rename the billing module.",
        "Renamed.",
    ]


def test_an_embedding_api_that_is_busy_costs_no_context(session, bank):
    class Busy(BaseHTTPRequestHandler):
        def do_POST(self):
            self.send_response(429)
            self.send_header("Retry-After", "30")
            self.end_headers()

    class Steady:
        name = "openai:text-embedding-3-small"

        def embed(self, texts, input_type=None):
            return [[1.0, 0.0] for _ in texts]

    Memory(bank.bank, store=bank.store, embedder=Steady()).remember("The staging port is 9090.")
    with HTTPServer(("127.0.0.1", 0), Busy) as api:
        Thread(target=api.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{api.server_port}"
        session.env |= {
            "EBBTIDE_EMBEDDER": "openai",
            "OPENAI_BASE_URL": url,
            "EBBTIDE_HOOK_TIMEOUT": "25",
        }
        context = session.send(
            "UserPromptSubmit", prompt="which port is staging on?", may_fail=True
        )
        api.shutdown()
    assert "9090" in context and "did not answer in time" in session.errors
