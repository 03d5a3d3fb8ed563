"""Adds our hook and our MCP server to a host's settings, or takes them out. All else stays."""

import copy
import json
import re
import shlex
import shutil
import sys
import sysconfig
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from itertools import dropwhile, pairwise, takewhile
from pathlib import Path
from typing import Any

import tomlkit

from ebbtide import _files
from ebbtide.exceptions import InvalidValue, UnreadableFile
from ebbtide.integrations.hooks.hosts import USUAL, Host, Moment
from ebbtide.integrations.hooks.loop import TIMEOUT_SECONDS

Settings = dict[str, Any]

_PROGRAM = re.compile(r"(^|[/\\])ebbtide(\.exe)?$")
# How a command starts if the installer may have written it.
_START = re.compile(
    r"""^(?:(?:'[^']*|[^\s'"=$]*)ebbtide(?:\.exe)?'?|(?:'[^']*'|\S+) -P -m ebbtide)"""
    r"(?= (?:hook|mcp)\b)",
    re.IGNORECASE,
)
# The hook's part of a shell command, as the call and its options.
_CALL = re.compile(r"""(ebbtide(?:\.exe)?['"]?\s+hook\b)((?:'[^']*'|"[^"]*"|[^;&|\n'"])*)""")
_HOST_OPTION = re.compile(r"""\s+--host[=\s]+['"]?([\w-]+)['"]?""")
_JOINTS = {"&&", "||", ";", "|", "&"}
_SERVER = "ebbtide"
_OUR_HEADER = r"""[ \t]*\[ *["']?mcp_servers["']? *\. *["']?ebbtide["']? *[.\]].*\n"""
# Our TOML tables, with the blank line before them and without the comments after them.
_OUR_TABLES = re.compile(
    rf"^\n?{_OUR_HEADER}(?:.*\n)*?(?=(?:[ \t]*(?:#.*)?\n)*(?!{_OUR_HEADER})(?:[ \t]*\[|\Z))",
    re.MULTILINE,
)


class _Toml(Settings):
    """Settings from a TOML file, which has its own name for the servers."""


def scopes(host: Host) -> tuple[str, ...]:
    return ("user", "project", "local") if host is USUAL else ("user", "project")


def path_of(host: Host, name: str, scope: str, project: Path) -> Path:
    if scope == "user":
        return host.home / name
    return project / host.folder / (name.replace(".", ".local.") if scope == "local" else name)


def program(scope: str) -> list[str]:
    """How to run ebbtide. Our environment may not be on the agent's PATH, nor on a teammate's."""
    if scope == "project":
        return ["ebbtide"]
    if script := shutil.which("ebbtide", path=sysconfig.get_path("scripts")):
        return [Path(script).as_posix()]
    # Without -P, a project's own files could stand in for the modules that we import.
    return [Path(sys.executable).as_posix(), "-P", "-m", "ebbtide"]


def _text(path: Path) -> str:
    with _files.reading(path):
        try:
            return path.read_bytes().decode("utf-8-sig")
        except FileNotFoundError:
            return ""


def read(path: Path) -> Settings:
    """A missing or blank file has no settings."""
    kind = path.suffix[1:].upper()
    try:
        text = _text(path)
        settings: Settings = (
            _Toml(tomllib.loads(text)) if kind == "TOML" else json.loads(text.strip() or "{}")
        )
    except (UnicodeError, tomllib.TOMLDecodeError, json.JSONDecodeError) as error:
        raise UnreadableFile(
            f"{path} is not plain {kind} in UTF-8, so it was left alone: {error}"
        ) from None
    if not _has_known_shape(settings):
        raise UnreadableFile(f"{path} is not in the shape of settings, so it was left alone")
    return settings


def _has_known_shape(settings: object) -> bool:
    def are_dicts(value: object) -> bool:
        return isinstance(value, list) and all(isinstance(item, dict) for item in value)

    if not isinstance(settings, dict) or not isinstance(
        settings.get(_servers_key(settings), {}), dict
    ):
        return False
    server = server_in(settings) or {}
    if not (
        isinstance(server.get("env") or {}, dict) and isinstance(server.get("args") or [], list)
    ):
        return False
    events = {} if isinstance(settings, _Toml) else settings.get("hooks", {})
    return isinstance(events, dict) and all(
        are_dicts(groups) and all(are_dicts(group.get("hooks", [])) for group in groups)
        for groups in _events(events).values()
    )


def _events(hooks: Settings) -> Settings:
    """Gemini CLI keeps some switches beside its events."""
    return {
        name: it
        for name, it in hooks.items()
        if name not in ("enabled", "disabled", "notifications")
    }


def rendered(path: Path, settings: Settings) -> str:
    """The file's text with these settings. It keeps its line ends, and TOML keeps its comments."""
    old = _text(path)
    if isinstance(settings, _Toml):
        edits = _toml_edits(old.replace("\r\n", "\n"), server_in(settings))
        if (new := next((one for one in edits if _means(one, settings)), None)) is None:
            raise UnreadableFile(
                f"{path} has a layout that cannot be edited safely, so it was left alone. "
                "Give each MCP server a table of its own, [mcp_servers.NAME], and repeat this"
            )
    else:
        new = json.dumps(settings, indent=2, ensure_ascii=False) + "\n"
    return new.replace("\n", "\r\n") if "\r\n" in old else new


def _toml_edits(text: str, server: Settings | None) -> Iterator[str]:
    """Ways to set or remove our server. Each suits only some layouts, so check what it means.

    tomlkit takes the comments after a table for its own, and misplaces a table among dotted keys,
    so it gets the whole text only as a last resort.
    """

    def edited(part: str) -> str:
        document: Settings = tomlkit.parse(part)
        if server is None:
            del document["mcp_servers"][_SERVER]
        else:
            _update(document["mcp_servers"], {_SERVER: server})
        return tomlkit.dumps(document)

    yield text
    text += "\n" if text and not text.endswith("\n") else ""
    if server is not None:
        yield text + "\n" * bool(text) + tomlkit.dumps({"mcp_servers": {_SERVER: server}})
    with suppress(tomlkit.exceptions.TOMLKitError):
        yield _OUR_TABLES.sub(lambda ours: edited(ours[0]) if server else "", text)
    with suppress(tomlkit.exceptions.TOMLKitError):
        yield edited(text)


def _update(table: Settings, values: Settings) -> None:
    """A new table is inline, since a header would take in the keys that follow it."""
    for name, value in values.items():
        if isinstance(value, dict):
            if not isinstance(table.get(name), dict):
                table[name] = tomlkit.inline_table()
            _update(table[name], value)
        elif table.get(name) != value:
            table[name] = value


def _means(toml: str, settings: Settings) -> bool:
    no_servers: Settings = {"mcp_servers": {}}
    try:
        return no_servers | tomllib.loads(toml) == no_servers | settings
    except tomllib.TOMLDecodeError:
        return False


def write(path: Path, settings: Settings) -> None:
    """Replaces the file in one step. It keeps its mode, and a link to it stays a link."""
    text = rendered(path, settings)
    with _files.writing(path):
        path.resolve().parent.mkdir(parents=True, exist_ok=True)
    _files.write(path, text)


# The hook


def _words(hook: Settings) -> list[str]:
    if isinstance(arguments := hook.get("args"), list):
        return [str(hook.get("command")), *map(str, arguments)]
    command = str(hook.get("command")).strip().replace("\n", " ; ")
    words = shlex.shlex(command, posix=True, punctuation_chars=True)
    words.whitespace_split, words.escape = True, ""
    try:
        return list(words)
    except ValueError:
        return command.split()  # A quote is left open.


def _is_ours(hook: Settings) -> bool:
    return any(_PROGRAM.search(a) and b == "hook" for a, b in pairwise(_words(hook)))


def _is_ours_alone(hook: Settings) -> bool:
    """Refuses a command that also does the user's own work."""
    if not _is_ours(hook):
        return False
    words = _words(hook)
    if not _JOINTS.isdisjoint(words[:-2] if words[-2:] == ["||", "true"] else words):
        raise InvalidValue("a command runs the hook among others, so take it out by hand")
    return True


def _ours_in(groups: list[Settings]) -> Iterator[Settings]:
    """A flat host lists hooks where the others list groups."""
    return (hook for group in groups for hook in group.get("hooks", [group]) if _is_ours(hook))


def _our_hooks(settings: Settings) -> list[Settings]:
    return [
        hook for groups in _events(settings.get("hooks", {})).values() for hook in _ours_in(groups)
    ]


def has_hook(settings: Settings) -> bool:
    return bool(_our_hooks(settings))


def hook_options(settings: Settings) -> dict[str, str]:
    return {k: v for hook in _our_hooks(settings) for k, v in options_of(hook).items()}


def options_of(entry: Settings) -> dict[str, str]:
    """What a hook or an MCP server gives to ebbtide, by the name of the option."""
    after = dropwhile(lambda word: not _PROGRAM.search(word), _words(entry))
    words = [*takewhile(lambda word: word not in _JOINTS, after), ""]
    pairs = (a.split("=", 1) if "=" in a else (a, b) for a, b in pairwise(words))
    return {name: value for name, value in pairs if name.startswith("--")}


def is_plain(entry: Settings) -> bool:
    """Whether it runs ebbtide as the installer would, with no wrapper and no other command."""
    words = _words(entry)
    return bool(_START.match(shlex.join(words))) and _JOINTS.isdisjoint(words)


def our_parts(settings: Settings) -> Settings:
    """What is safe to print. The rest of a file may hold keys, and so may a user's command."""

    def shown(entry: Settings) -> Settings:
        if not is_plain(entry):
            return {"command": "(your own)"}
        return {name: entry[name] for name in ("command", "args", "timeout") if name in entry}

    events = _events(settings.get("hooks", {}))
    hooks = {event: list(map(shown, _ours_in(groups))) for event, groups in events.items()}
    parts: Settings = {"hooks": {event: ours for event, ours in hooks.items() if ours}}
    if (server := server_in(settings)) is not None:
        parts["mcp"] = shown(server)
    return parts


def with_hook(settings: Settings, host: Host, program: list[str]) -> Settings:
    """A hook that is there keeps its place and its options, and now runs `program`."""
    events = copy.deepcopy(settings.get("hooks", {}))
    # An event that is added later runs as the user has had the others run.
    known = _our_hooks({"hooks": events})
    for hook in known:
        _aim(hook, host, program)
    command = shlex.join([*program, "hook", *([] if host is USUAL else ["--host", host.name])])
    models = (
        one for one in known if _JOINTS.isdisjoint(_words(one)) and "--event" not in _words(one)
    )
    model = next(models, {"command": command})
    for event, moment in host.events.items():
        if any(_ours_in(groups := events.setdefault(event, []))):
            continue
        hook = {name: model[name] for name in ("command", "args") if name in model}
        hook["timeout"] = TIMEOUT_SECONDS * host.timeout_units_per_second
        matcher = {"matcher": host.file_tools} if moment is Moment.FILE else {}
        groups.append(
            hook | matcher if host.is_flat else matcher | {"hooks": [{"type": "command"} | hook]}
        )
    return ({"version": 1} if host.is_flat else {}) | settings | {"hooks": events}


def _aim(hook: Settings, host: Host, program: list[str]) -> None:
    """Any command is told its host. Only one that starts as ours do gets another program."""

    def with_host(call: re.Match[str]) -> str:
        if (_HOST_OPTION.findall(call[2]) or [USUAL.name])[-1] == host.name:
            return call[0]
        return f"{call[1]} --host {host.name}{_HOST_OPTION.sub('', call[2])}"

    is_listed = isinstance(hook.get("args"), list)
    line = shlex.join(_words(hook)) if is_listed else hook["command"]
    line = _START.sub(lambda _: shlex.join(program), _CALL.sub(with_host, line))
    if is_listed:
        hook["command"], *hook["args"] = shlex.split(line)
    else:
        hook["command"] = line


def without_hook(settings: Settings) -> Settings:
    """What held nothing but our hook goes with it."""
    before = settings.get("hooks", {})
    events = dict(before)
    for event, groups in _events(before).items():
        events[event] = [rest for group in groups if (rest := _without_ours(group)) is not None]
        if groups and not events[event]:
            del events[event]
    if events == before:
        return settings
    is_needed = events or "version" in settings
    return {
        k: events if k == "hooks" else v for k, v in settings.items() if k != "hooks" or is_needed
    }


def _without_ours(group: Settings) -> Settings | None:
    hooks = group.get("hooks", [group])
    others = [hook for hook in hooks if not _is_ours_alone(hook)]
    if len(others) == len(hooks):
        return group
    return group | {"hooks": others} if others else None


# The MCP server


def _servers_key(settings: Settings) -> str:
    return "mcp_servers" if isinstance(settings, _Toml) else "mcpServers"


def server_in(settings: Settings) -> Settings | None:
    server = settings.get(_servers_key(settings), {}).get(_SERVER)
    return server if isinstance(server, dict) else None


def with_server(
    settings: Settings, program: list[str], options: dict[str, str], variables: dict[str, str]
) -> Settings:
    """A server that is there keeps its options. One that the user runs another way stays whole."""
    settings = copy.deepcopy(settings)
    server = server_in(settings) or {}
    is_new = server.keys().isdisjoint(("command", "url", "httpUrl"))
    if not (is_new or is_plain(server)):
        return settings
    words = _words(server)
    given = words[words.index("mcp", 1) + 1 :] if "mcp" in words[1:] else []
    # The user's --project decides the bank, which our --bank would outrank.
    if options_of(server).keys().isdisjoint({"--project", *options}):
        given += [word for option in options.items() for word in option]
    server |= {"command": program[0], "args": [*program[1:], "mcp", *given]}
    if variables:
        server["env"] = (server.get("env") or {}) | variables
    settings.setdefault(_servers_key(settings), {})[_SERVER] = server
    return settings


def without_server(settings: Settings) -> Settings:
    """One with a URL or a command of the user's own is not ours to take."""
    if (server := server_in(settings := copy.deepcopy(settings))) is not None and is_plain(server):
        del settings[key := _servers_key(settings)][_SERVER]
        if not settings.get(key, True):
            del settings[key]
    return settings
