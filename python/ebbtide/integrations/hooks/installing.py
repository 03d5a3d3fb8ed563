"""Adds our hook to a settings file of Claude Code, or takes it out. All else in the file stays."""

import json
import os
import re
import shlex
import shutil
import sys
import sysconfig
from itertools import pairwise
from pathlib import Path
from typing import Any

from ebbtide import _files
from ebbtide.exceptions import InvalidValue, UnreadableFile
from ebbtide.integrations.hooks.loop import EVENTS, TIMEOUT_SECONDS

Settings = dict[str, Any]

_PROGRAM = re.compile(r"(^|[/\\])ebbtide(\.exe)?$")
_JOINTS = {"&&", "||", ";", "|", "&"}


def settings_path(scope: str) -> Path:
    if scope == "user":
        folder = os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"
        return Path(folder).expanduser() / "settings.json"
    return Path.cwd() / ".claude" / ("settings.local.json" if scope == "local" else "settings.json")


def program(scope: str) -> str:
    """How to run ebbtide. Our environment may not be on the agent's PATH, nor on a teammate's."""
    if scope == "project":
        return "ebbtide"
    if script := shutil.which("ebbtide", path=sysconfig.get_path("scripts")):
        return shlex.quote(Path(script).as_posix())
    # Without -P, a project's own files could stand in for the modules that we import.
    return shlex.join([Path(sys.executable).as_posix(), "-P", "-m", "ebbtide"])


def read(path: Path) -> Settings:
    """A missing or blank file has no settings."""
    try:
        text = path.read_text("utf-8-sig")
        settings = json.loads(text) if text.strip() else {}
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise UnreadableFile(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise UnreadableFile(
            f"{path} is not JSON in UTF-8, so it was left alone: {error}"
        ) from None
    if not _has_known_shape(settings):
        raise UnreadableFile(f"{path} is not in the shape of settings, so it was left alone")
    return dict(settings)


def _has_known_shape(settings: object) -> bool:
    def are_dicts(value: object) -> bool:
        return isinstance(value, list) and all(isinstance(item, dict) for item in value)

    events = settings.get("hooks", {}) if isinstance(settings, dict) else None
    return isinstance(events, dict) and all(
        are_dicts(groups) and all(are_dicts(group.get("hooks", [])) for group in groups)
        for groups in events.values()
    )


def _words(hook: Settings) -> list[str]:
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


def with_hook(settings: Settings, program: str) -> Settings:
    """A hook that is there keeps its place and its options, and now runs `program`."""
    events = json.loads(json.dumps(settings.get("hooks", {})))
    for event in EVENTS:
        groups = events.setdefault(event, [])
        ours = [hook for group in groups for hook in group.get("hooks", ()) if _is_ours(hook)]
        for hook in ours:
            hook["command"] = _aimed_at(program, hook["command"])
        if not ours:
            hook = {"type": "command", "command": f"{program} hook", "timeout": TIMEOUT_SECONDS}
            groups.append({"hooks": [hook]})
    return settings | {"hooks": events}


def _aimed_at(program: str, command: str) -> str:
    """Only a command that starts as the installer writes them is changed."""
    start = r"""^(?:(?:'[^']*|[^\s'"=$]*)ebbtide(?:\.exe)?'?|(?:'[^']*'|\S+) -P -m ebbtide)"""
    return re.sub(start + r"(?= hook\b)", lambda _: program, command, flags=re.IGNORECASE)


def without_hook(settings: Settings) -> Settings:
    """What held nothing but our hook goes with it."""
    before, events = settings.get("hooks", {}), {}
    for event, groups in before.items():
        kept = [rest for group in groups if (rest := _group_without_hook(group)) is not None]
        if kept or not groups:
            events[event] = kept
    if events == before:
        return settings
    return {k: events if k == "hooks" else v for k, v in settings.items() if k != "hooks" or events}


def _group_without_hook(group: Settings) -> Settings | None:
    others = [hook for hook in group.get("hooks", ()) if not _is_ours_alone(hook)]
    if len(others) == len(group.get("hooks", ())):
        return group
    return group | {"hooks": others} if others else None


def rendered(settings: Settings) -> str:
    return json.dumps(settings, indent=2, ensure_ascii=False) + "\n"


def write(path: Path, settings: Settings) -> None:
    """Replaces the file in one step. It keeps its mode, and a link to it stays a link."""
    with _files.writing(path):
        path.resolve().parent.mkdir(parents=True, exist_ok=True)
    _files.write(path, rendered(settings))
