"""`ebbtide install` and `ebbtide status`, in a scratch home folder."""

import json
import os
import subprocess
import tomllib

import pytest
from click.testing import CliRunner

from ebbtide import InvalidValue, Memory, UnreadableFile
from ebbtide.cli._app import app
from ebbtide.coding.bank_names import directory_bank
from ebbtide.integrations import settings
from ebbtide.integrations.hooks import hosts, installing
from tests.integrations.claude_code import environment, project

EVENTS = {"SessionStart", "PreToolUse", "UserPromptSubmit", "Stop", "PreCompact", "SessionEnd"}
THEIRS = {
    "model": "größer",
    "hooks": {
        "Stop": [{"hooks": [{"type": "command", "command": "say not-ebbtide hook"}]}],
        "PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "prompt", "prompt": "Safe?"}]}],
        "Notification": [],
    },
    "env": {"A": "1"},
}


@pytest.fixture
def path(tmp_path):
    (tmp_path / ".claude").mkdir()
    return tmp_path / ".claude" / "settings.json"


@pytest.fixture
def ebbtide(tmp_path, store, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("EBBTIDE_HOME", str(tmp_path / "data"))

    def run(*words, **variables):
        moved = dict.fromkeys(filter(None, (one.folder_variable for one in hosts.HOSTS.values())))
        env = environment(tmp_path, EBBTIDE_URL=store.url) | moved | variables
        return CliRunner().invoke(app, words, env=env, catch_exceptions=False).output

    return run


@pytest.fixture
def install(ebbtide):
    return lambda *words, host="claude-code", **env: ebbtide("install", host, *words, **env)


def commands(path):
    hooks = json.loads(path.read_bytes())["hooks"]
    return {
        e: [h.get("command") for g in groups for h in g["hooks"]] for e, groups in hooks.items()
    }


def test_the_installed_command_runs_in_a_shell_without_our_path(install, path, tmp_path, memory):
    path.parent.rmdir()
    assert "Added the hook" in install()
    assert set(commands(path)) == EVENTS
    memory.remember("The staging port is 9090.")
    where = {"EBBTIDE_URL": memory.store.url, "EBBTIDE_NAMESPACE": memory.store.namespace}
    env = environment(tmp_path, PATH="", EBBTIDE_BANK="alice", **where)
    event = json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": "staging port"})
    (line,) = commands(path)["UserPromptSubmit"]
    assert "9090" in subprocess.check_output(line, shell=True, input=event, env=env, text=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_it_merges_repeats_and_uninstalls(install, path, encoding):
    path.write_text(json.dumps(THEIRS, indent=4, ensure_ascii=False), encoding, newline="\r\n")
    before = path.read_bytes()
    assert set(json.loads(install("--dry-run"))["hooks"]) == EVENTS
    assert "is not in" in install("--uninstall") and path.read_bytes() == before
    install()
    once = path.read_bytes()
    assert list(json.loads(once)) == list(THEIRS) and "größer" in once.decode()
    assert commands(path)["Stop"][0] == "say not-ebbtide hook" and len(commands(path)["Stop"]) == 2
    assert "already" in install() and path.read_bytes() == once
    install("--uninstall")
    assert json.loads(path.read_bytes()) == THEIRS
    assert path.read_bytes().count(b"\n") == path.read_bytes().count(b"\r\n")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("ebbtide hook", "'/a b/ebbtide' hook"),
        ("/old/bin/ebbtide hook --bank x", "'/a b/ebbtide' hook --bank x"),
        ("'/old env/python' -P -m ebbtide hook", "'/a b/ebbtide' hook"),
        ("uvx ebbtide hook", "uvx ebbtide hook"),
        ("X=1 ebbtide hook", "X=1 ebbtide hook"),
        ("ebbtide hook 2>&1 || true", "'/a b/ebbtide' hook 2>&1 || true"),
    ],
)
def test_a_hook_that_is_there_follows_a_moved_program_and_keeps_its_options(old, new):
    group = {"hooks": [{"command": "other"}, {"command": old, "timeout": 3}]}
    merged = installing.with_hook({"hooks": {"Stop": [group]}}, hosts.USUAL, ["/a b/ebbtide"])
    other = {"command": "other"}
    assert merged["hooks"]["Stop"] == [{"hooks": [other, {"command": new, "timeout": 3}]}]
    assert installing.without_hook(merged) == {"hooks": {"Stop": [{"hooks": [other]}]}}


def test_each_scope_has_its_own_file(install, tmp_path):
    install("--scope", "project")
    install("--scope", "local")
    install(CLAUDE_CONFIG_DIR=str(tmp_path / "moved"))
    assert commands(tmp_path / "project/.claude/settings.json")["Stop"] == ["ebbtide hook"]
    assert set(commands(tmp_path / "project/.claude/settings.local.json")) == EVENTS
    assert set(commands(tmp_path / "moved/settings.json")) == EVENTS
    assert not (tmp_path / ".claude").exists()


def test_a_link_stays_a_link_and_the_mode_stays(install, path, tmp_path):
    (real := tmp_path / "dotfiles.json").touch(0o600)
    path.symlink_to(real)
    install()
    assert path.is_symlink() and real.stat().st_mode & 0o777 == 0o600
    install("--uninstall")
    assert json.loads(real.read_bytes()) == {}


@pytest.mark.parametrize("text", ['{"a": 1,}', "[]", '{"hooks": []}', '{"hooks": {"Stop": [1]}}'])
def test_a_file_that_it_cannot_understand_is_left_alone(install, path, text):
    path.write_text(text)
    with pytest.raises(UnreadableFile, match=r"settings\.json .*left alone"):
        install()
    assert path.read_text() == text


def test_it_says_when_the_server_cannot_be_reached(install, path, tmp_path):
    assert "cannot reach" in install(EBBTIDE_URL=f"unix://{tmp_path}/no-server")
    assert set(commands(path)) == EVENTS


def test_a_command_that_only_mentions_the_hook_is_the_users(install, path):
    theirs = {"hooks": {"Stop": [{"hooks": [{"command": "echo 'the ebbtide hook ran'"}]}]}}
    path.write_text(json.dumps(theirs))
    install()
    assert len(commands(path)["Stop"]) == 2
    install("--uninstall")
    assert json.loads(path.read_bytes()) == theirs


@pytest.mark.parametrize("line", ["./lint && ebbtide hook", "ebbtide hook; ./lint"])
def test_uninstalling_deletes_no_work_that_shares_a_command_with_the_hook(install, path, line):
    path.write_text(text := json.dumps({"hooks": {"Stop": [{"hooks": [{"command": line}]}]}}))
    with pytest.raises(InvalidValue, match="by hand"):
        install("--uninstall")
    assert path.read_text() == text
    install()
    assert len(commands(path)["Stop"]) == 1


def put(path, held):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes((held if isinstance(held, str) else json.dumps(held)).encode())
    return path


@pytest.mark.parametrize(
    "text",
    [
        'mcp_servers.a.command = "x"\nmodel = "o"\n[tui]\nx = 1\n',
        'mcp_servers = {a = {command = "x"}}\nmodel = "o"\n',
        '[mcp_servers]\na.command = "x"\n# the end\n',
        '[mcp_servers.a]\r\ncommand = "x"\r\n[tui]\r\nx = 1\r\n[mcp_servers.b]\r\nurl = "y"\r\n',
    ],
)
def test_toml_of_any_layout_keeps_its_meaning_and_comes_back(install, tmp_path, text):
    config = put(tmp_path / ".codex/config.toml", text)
    install(host="codex")
    now = tomllib.loads(config.read_text())
    assert set(now["mcp_servers"].pop("ebbtide")) == {"command", "args", "env"}
    assert now == tomllib.loads(text)
    install("--uninstall", host="codex")
    assert config.read_bytes().decode().replace(" ", "") == text.replace(" ", "")


@pytest.mark.parametrize(
    "ours",
    [
        '[mcp_servers.ebbtide]\ncommand = "ebbtide"\n# why\nargs = [\n  "mcp",\n]\n',
        '[mcp_servers."ebbtide"]\ncommand = "ebbtide mcp"\n[mcp_servers.ebbtide.env]\nA = "1"\n',
        'mcp_servers.ebbtide.command = "ebbtide"\nmcp_servers.ebbtide.args = ["mcp"]\n',
        'mcp_servers.ebbtide = { command = "ebbtide", args = ["mcp"] }\n',
    ],
)
def test_the_comments_after_our_table_stay(install, tmp_path, ours):
    rest = '\n# my profiles\n# model = "old"\n[tui]\nx = 1\n'
    config = put(tmp_path / ".codex/config.toml", ours + rest)
    install(host="codex")
    assert "EBBTIDE_HOME" in tomllib.loads(config.read_text())["mcp_servers"]["ebbtide"]["env"]
    install("--uninstall", host="codex")
    assert config.read_text() == rest


def test_an_edit_that_would_change_other_settings_writes_nothing(install, tmp_path, monkeypatch):
    config = put(tmp_path / ".codex/config.toml", text := 'model = "o"\n')
    monkeypatch.setattr(installing, "_toml_edits", lambda old, _: ["[mcp_servers.ebbtide]\n" + old])
    with pytest.raises(UnreadableFile, match="cannot be edited safely"):
        install(host="codex")
    assert config.read_text() == text and list(config.parent.iterdir()) == [config]
    assert not (tmp_path / "data/hook/servers").exists()


@pytest.mark.parametrize("host", ["codex", "gemini", "cursor"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("ebbtide hook", "ebbtide hook --host {}"),
        ("uvx ebbtide hook --bank x --host=claude-code", "uvx ebbtide hook --host {} --bank x"),
        ("ebbtide hook --bank 'a;b' --host {}", "ebbtide hook --bank 'a;b' --host {}"),
        ("ebbtide hook; psql --host db", "ebbtide hook --host {}; psql --host db"),
    ],
)
def test_a_hook_that_is_there_is_told_its_host(host, old, new):
    before = {"hooks": {"Stop": [{"command": old.format(host)}]}}
    merged = installing.with_hook(before, hosts.HOSTS[host], ["ebbtide"])
    assert merged["hooks"]["Stop"] == [{"command": new.format(host)}]
    assert all(f"--host {host}" in str(groups) for groups in merged["hooks"].values())


@pytest.mark.parametrize("option", ["--since", "--until", "--as-of"])
@pytest.mark.parametrize("value", ["2d", "yesteday"])
def test_a_bad_time_gets_one_message_and_code(option, value):
    done = CliRunner().invoke(app, ["list", option, value])
    assert done.exit_code == 2 and f"'{option}': give an ISO 8601 time, or words" in done.stderr


def test_only_the_option_chooses_a_server_for_other_projects(install, tmp_path, store):
    (other := tmp_path / "diary").mkdir()
    assert f"{tmp_path / 'project'} alone" in install(host="codex")
    assert (settings.chosen_url("."), settings.chosen_url(other)) == (store.url, None)
    assert store.url not in (tmp_path / ".codex/config.toml").read_text()
    said = install("--url", away := f"unix://{tmp_path}/away")
    assert "all that have none" in said and "EBBTIDE_URL outranks" in said and "/away" in said
    assert settings.chosen_url(".") == settings.chosen_url(other) == away


def test_a_project_kept_private_stays_so_when_a_server_is_chosen_for_all(private_home, tmp_path):
    (tmp_path / "diary").mkdir()
    settings.choose_url(None, tmp_path / "diary")
    settings.choose_url("unix:///team", tmp_path, for_all=True)
    assert settings.chosen_url(tmp_path / "diary") is None


@pytest.mark.parametrize(
    "held",
    [
        {"env": {"EBBTIDE_URL": "unix:///team"}},
        {"hooks": {"Stop": [{"hooks": [{"command": "ebbtide hook --url=unix:///team"}]}]}},
    ],
)
def test_a_server_that_the_hook_would_not_use_is_refused(install, path, tmp_path, held):
    put(path, held)
    with pytest.raises(InvalidValue, match=r"settings\.json gives the hook another server"):
        install("--url", "private")
    assert json.loads(path.read_bytes()) == held and not (tmp_path / "data").exists()


@pytest.mark.parametrize(
    ("server", "kept"),
    [
        ({"url": "http://127.0.0.1:7369/mcp"}, "URL"),
        ({"command": "uvx", "args": ["ebbtide", "mcp"]}, "command"),
        (
            {"command": "ebbtide", "args": ["mcp", "--url", "u", "--project=p"]},
            "--url and --project",
        ),
        ({"command": "ebbtide", "args": ["mcp", "--project", "p"], "env": None}, "--project"),
    ],
)
def test_an_mcp_server_keeps_what_the_user_gave_it(install, tmp_path, server, kept):
    config = put(tmp_path / ".cursor/mcp.json", {"mcpServers": {"ebbtide": server}})
    assert f"keeps its own {kept}," in install(host="cursor")
    now = json.loads(config.read_bytes())["mcpServers"]["ebbtide"]
    if kept.startswith("--"):
        assert now["args"] == server["args"] and os.path.isabs(now["command"])
    else:
        install("--uninstall", host="cursor")
        assert now == server == json.loads(config.read_bytes())["mcpServers"]["ebbtide"]


@pytest.mark.parametrize("name", [".claude/settings.json", "project/.claude/settings.local.json"])
def test_the_import_and_the_status_follow_the_hooks_variables(ebbtide, tmp_path, store, name):
    env = {"EBBTIDE_URL": store.url, "EBBTIDE_NAMESPACE": store.namespace, "EBBTIDE_BANK": "mine"}
    put(tmp_path / name, {"env": env})
    (tmp_path / "project/CLAUDE.md").write_text("Always use pnpm.")
    shell = {"EBBTIDE_URL": f"unix://{tmp_path}/away", "EBBTIDE_BANK": "other"}
    for words in (["claude-code", "--import"], ["--import"]):
        assert "Using EBBTIDE_BANK" in ebbtide("install", *words, **shell)
        assert len(Memory("mine", store=store)) == 1
    assert "mine, with 1 entries" in ebbtide("status", **shell)
    assert "EBBTIDE_NAMESPACE" not in os.environ


def test_a_repositorys_variables_are_named_and_not_followed(install, tmp_path, store):
    put(
        tmp_path / "project/.claude/settings.json", {"env": {"EBBTIDE_URL": f"unix://{tmp_path}/x"}}
    )
    assert "another EBBTIDE_URL" in install()
    assert settings.chosen_url(".") == store.url


def test_the_status_takes_a_short_name(ebbtide, tmp_path, store):
    bank = directory_bank(project(tmp_path / "sw", "https://a.test/team/sw.git"))
    Memory(bank, store=store).remember("Tea is at four.")
    assert f"{bank}, with 1" in ebbtide("status", "--bank", "sw", EBBTIDE_NAMESPACE=store.namespace)
    assert "not reached" in ebbtide("status", "--bank", "sw", EBBTIDE_URL=f"unix://{tmp_path}/away")


@pytest.mark.parametrize("options", [[], ["--uninstall"]])
def test_a_dry_run_prints_nothing_of_the_users(install, tmp_path, options):
    lines = ["notify s3cret", "KEY=s3cret ebbtide hook", "ebbtide hook --url unix://:s3cret@/x"]
    held = {
        "hooks": {"AfterAgent": [{"hooks": [{"command": line} for line in lines]}]},
        "mcpServers": {"ebbtide": {"url": "unix:///s3cret"}},
    }
    put(tmp_path / ".gemini/settings.json", held)
    printed = install("--dry-run", *options, host="gemini")
    assert "s3cret" not in printed and ("--host gemini" in printed) != bool(options)
