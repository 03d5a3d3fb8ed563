"""Decides what an install writes for a host, and in which files."""

import importlib.util
import os
from pathlib import Path
from urllib.parse import urlsplit

from ebbtide.coding.bank_names import directory_bank, project_root, remote_bank
from ebbtide.integrations import settings
from ebbtide.integrations.hooks import installing
from ebbtide.integrations.hooks.hosts import USUAL, Host
from ebbtide.integrations.hooks.installing import Settings

# Each file with its new settings. That of the hook comes first.
Plan = dict[Path, Settings]


def can_serve() -> bool:
    """Without the extra, a host would report a failed server at every start."""
    return importlib.util.find_spec("mcp") is not None


def adding(host: Host, scope: str, url: str | None) -> Plan:
    """All files are read before any is written, so a bad one leaves the others as they are."""
    path = _path(host, host.hooks_file, scope)
    plan = {path: installing.with_hook(installing.read(path), host, installing.program(scope))}
    if host.mcp_file and can_serve():
        path = _path(host, host.mcp_file, scope)
        plan[path] = _with_server(plan.get(path) or installing.read(path), host, scope, url)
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


def follow_choice(host: Host) -> None:
    """Points a host's MCP server, if it has ours, at the server that the hooks now use."""
    if host.mcp_file and installing.server_in(
        old := installing.read(path := host.home / host.mcp_file)
    ):
        new = _with_server(old, host, "user", settings.chosen_url("."))
        if new != old:
            installing.write(path, new)


def _path(host: Host, name: str, scope: str) -> Path:
    return installing.path_of(host, name, scope, Path.cwd() if host is USUAL else project_root("."))


def _with_server(old: Settings, host: Host, scope: str, url: str | None) -> Settings:
    program = installing.program(scope)
    options = ["--project", "${workspaceFolder}"] if host.is_flat else []
    if scope == "project":
        # The file is the team's. It names no server, and no path if there are other clones.
        own = (
            ["--bank", directory_bank(".")]
            if remote_bank(".")
            else ["--project", str(project_root("."))]
        )
        return installing.with_server(old, program, options or own, {})
    # Other users can read a process's arguments. With no --url, it finds the choice as a hook does.
    is_plain = url is not None and not urlsplit(url).password and "password=" not in url
    options += ["--url", url] if url and is_plain and not settings.has_project_choices() else []
    # A host passes few variables to a server, which must still find the hook's data.
    names = ("EBBTIDE_HOME", "XDG_DATA_HOME", "EBBTIDE_NAMESPACE")
    variables = {name: value for name in names if (value := os.environ.get(name))}
    return installing.with_server(old, program, options, variables)
