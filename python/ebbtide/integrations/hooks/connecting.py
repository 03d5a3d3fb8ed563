"""Decides what an install writes in a host's files, and reads what they give the hook."""

import importlib.util
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ebbtide.coding.bank_names import directory_bank, project_root, remote_bank
from ebbtide.exceptions import UnreadableFile
from ebbtide.integrations.hooks import installing
from ebbtide.integrations.hooks.hosts import USUAL, Host
from ebbtide.integrations.hooks.installing import Settings

# Each file with its new settings. That of the hook comes first.
Plan = dict[Path, Settings]

URL_VARIABLES = ("EBBTIDE_URL", "POPOTO_MEMORY_URL")
# What a command takes over from the hook's settings. None of it names a program or a folder.
_FOLLOWED = (
    *URL_VARIABLES,
    "EBBTIDE_BANK",
    "POPOTO_MEMORY_AGENT_ID",
    "EBBTIDE_NAMESPACE",
    "EBBTIDE_EMBEDDER",
    "EBBTIDE_HOOK_ENABLED",
)
# A value that only the hook's shell can work out.
_FOR_A_SHELL = re.compile(r"`|^\$|\$(\(|\{|$)")


def can_serve() -> bool:
    """Without the extra, a host would report a failed server at every start."""
    return importlib.util.find_spec("mcp") is not None


def adding(host: Host, scope: str) -> Plan:
    """All files are read before any is written, so a bad one leaves the others as they are."""
    path = _path(host, host.hooks_file, scope)
    plan = {path: installing.with_hook(installing.read(path), host, installing.program(scope))}
    if host.mcp_file and can_serve():
        path = _path(host, host.mcp_file, scope)
        plan[path] = _with_server(plan.get(path) or installing.read(path), host, scope)
    return _checked(plan)


def removing(host: Host, scope: str) -> Plan:
    path = _path(host, host.hooks_file, scope)
    plan = {path: installing.without_hook(installing.read(path))}
    if host.mcp_file:
        path = _path(host, host.mcp_file, scope)
        plan[path] = installing.without_server(
            plan[path] if path in plan else installing.read(path)
        )
    return _checked(plan)


def _checked(plan: Plan) -> Plan:
    for path, new in plan.items():
        installing.rendered(path, new)
    return plan


def _path(host: Host, name: str, scope: str) -> Path:
    return installing.path_of(host, name, scope, Path.cwd() if host is USUAL else project_root("."))


def _with_server(old: Settings, host: Host, scope: str) -> Settings:
    """It finds the chosen server as the hook does, so any --url in it is the user's."""
    # A host passes few variables to a server, which must still find the hook's data.
    names = () if scope == "project" else ("EBBTIDE_HOME", "XDG_DATA_HOME", "EBBTIDE_NAMESPACE")
    variables = {name: value for name in names if (value := os.environ.get(name))}
    return installing.with_server(old, installing.program(scope), _options(host, scope), variables)


def _options(host: Host, scope: str) -> dict[str, str]:
    if host.is_flat:
        return {"--project": "${workspaceFolder}"}
    if scope != "project":
        return {}
    # The file is the team's, so it names no path if there are other clones.
    if remote_bank("."):
        return {"--bank": directory_bank(".")}
    return {"--project": str(project_root("."))}


def server_warning(host: Host, scope: str) -> str | None:
    """Names what the user has given a host's MCP server that may part it from the hook."""
    if host.mcp_file is None:
        return None
    server = installing.server_in(installing.read(path := _path(host, host.mcp_file, scope)))
    if server is None:
        return None
    theirs = dict(installing.options_of(server).items() - _options(host, scope).items())
    names = ("--url", "--bank", "--project", *URL_VARIABLES, "EBBTIDE_BANK")
    kept = [name for name in names if name in theirs or name in (server.get("env") or {})]
    if not installing.is_plain(server):
        kept = ["command" if "command" in server else "URL"]
    if not kept:
        return None
    return (
        f"The MCP server in {path} keeps its own {' and '.join(kept)}, "
        "so it may not share the hook's memory."
    )


def hook_variables(host: Host, scopes: Iterable[str]) -> dict[str, tuple[str, Path]]:
    """What a host's settings give its hook here, each with its file. Options count as variables."""
    variables: dict[str, tuple[str, Path]] = {}
    options: dict[str, tuple[str, Path]] = {}
    folders = (project_root("."), Path.cwd())
    paths = (installing.path_of(host, host.hooks_file, s, one) for s in scopes for one in folders)
    for path in dict.fromkeys(paths):
        found = installing.read(path)
        if host is USUAL and isinstance(env := found.get("env"), dict):
            variables |= {name: (str(it), path) for name, it in env.items() if it is not None}
        for option, value in installing.hook_options(found).items():
            if option in ("--url", "--bank"):
                options[f"EBBTIDE_{option[2:].upper()}"] = os.path.expandvars(value), path
    return variables | options


@contextmanager
def as_hook(host: Host, tell: Callable[[str], object]) -> Iterator[None]:
    """Puts the hook's variables in the environment, where the store too looks for them."""
    scopes = installing.scopes(host)
    try:
        given = hook_variables(host, scopes)
        # A repository's settings are no word of the user's on where their prompts go.
        own = hook_variables(host, (one for one in scopes if one != "project"))
    except UnreadableFile as error:
        tell(f"The settings of {host.title} are not followed: {error}")
        given = own = {}
    taken = {
        name: value
        for name, (value, _) in own.items()
        if name in _FOLLOWED and not _FOR_A_SHELL.search(value)
    }
    for name in filter(given.__contains__, (*_FOLLOWED, "EBBTIDE_HOME")):
        value, path = given[name]
        if value != os.environ.get(name):
            tell(
                f"Using {name} as {path} gives it to the hook."
                if value == taken.get(name)
                else f"{path} gives the hook another {name}, which this command does not follow."
            )
    before = {name: os.environ[name] for name in taken if name in os.environ}
    os.environ.update(taken)
    try:
        yield
    finally:
        for name in taken:
            del os.environ[name]
        os.environ.update(before)
