"""`ebbtide status`: what the hook uses in this project, and what it has last done."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from ebbtide.coding.bank_names import current_branch, directory_bank, project_root, short_name
from ebbtide.exceptions import StoreError, UnreadableFile
from ebbtide.integrations import settings
from ebbtide.integrations.hooks import connecting, installing, log
from ebbtide.integrations.hooks.hosts import HOSTS, USUAL, Host
from ebbtide.integrations.hooks.notes import Notes
from ebbtide.memory import Memory
from ebbtide.memory.bank import bank_of
from ebbtide.store.store import transport_of
from ebbtide.terminal import output
from ebbtide.terminal.banks import Finder, Located
from ebbtide.terminal.options import json_option

_MOST_QUOTED, _QUOTED_CHARS = 12, 100


@click.command()
@click.option(
    "--bank", help="The bank, or a project's short name. [default: EBBTIDE_BANK, or the project's]"
)
@click.option("--url", help="The server. [default: EBBTIDE_URL, as installed, or private]")
@json_option
def status(bank: str | None, url: str | None, as_json: bool) -> None:
    """Show this project's bank, server and agents, and what the hook last gave a model."""
    click.get_current_context().with_resource(connecting.as_hook(USUAL, output.notify))
    root, (name, url) = project_root("."), _located(bank, url)
    with settings.opened(url) as store:
        memory = Memory(name, store=store, embedder="none")
        notes = Notes(store, memory.bank, url)
        report: dict[str, Any] = {
            "project": str(root),
            "branch": current_branch(root),
            "bank": memory.bank,
            "server": transport_of(store).address,
            "is_private": transport_of(store).is_private,
            "hosts": {host.name: _installed(host, root) for host in HOSTS.values()},
            "is_hook_enabled": settings.hook_is_enabled(),
            "waiting_notes": len(notes.waiting()),
            "last_injected": notes.last_shown() or None,
            "last_failure": log.last_line() or None,
            "entries": None,
            "server_error": None,
        }
        try:
            report["entries"] = len(memory)
            if shown := report["last_injected"]:
                # Only ids are kept, so what has been forgotten since is not shown.
                shown["entries"] = list(filter(None, map(bank_of(memory).stored, shown.pop("ids"))))
        except StoreError as error:
            report["server_error"] = str(error)
    (output.print_json if as_json else _print)(report)
    if report["server_error"]:
        raise click.ClickException(report["server_error"])


def _located(bank: str | None, url: str | None) -> Located:
    """A bank that is no project's is looked for where a hook would keep it."""
    own = settings.project_url(url, ".")
    if bank is None:
        return Located(settings.place("EBBTIDE_BANK") or directory_bank("."), own)
    try:
        with Finder(url) as finder:
            found = finder.named_bank(bank, "take")
    except StoreError as error:
        # The rest of the report is of most use when a server is away.
        output.notify(f"Taking {bank!r} as a full name: {error}")
        return Located(bank, own)
    return found if short_name(found.bank) else Located(bank, own)


def _installed(host: Host, root: Path) -> list[str]:
    parts: list[tuple[str, str, Callable[[dict[str, Any]], object]]] = [
        ("hook", host.hooks_file, installing.has_hook)
    ]
    parts += [("MCP", host.mcp_file, installing.server_in)] if host.mcp_file else []
    found = []
    for scope in installing.scopes(host):
        for what, name, is_in in parts:
            paths = {installing.path_of(host, name, scope, one) for one in (root, Path.cwd())}
            try:
                found += [f"{what} ({scope})"] * any(is_in(installing.read(one)) for one in paths)
            except UnreadableFile as error:
                found.append(str(error))
    return list(dict.fromkeys(found))


def _print(report: dict[str, Any]) -> None:
    entries, shown = report["entries"], report["last_injected"]
    rows = [
        ["Project", report["project"] + (f", on {report['branch']}" if report["branch"] else "")],
        ["Bank", report["bank"] + ("" if entries is None else f", with {entries:,} entries")],
        [
            "Server",
            report["server"]
            + " (private)" * report["is_private"]
            + ", not reached" * (entries is None),
        ],
        *(
            [HOSTS[name].title, ", ".join(its) or "not installed"]
            for name, its in report["hosts"].items()
        ),
        *([] if report["is_hook_enabled"] else [["Hook", "turned off by EBBTIDE_HOOK_ENABLED"]]),
        ["Waiting notes", f"{report['waiting_notes']:,}"],
        *([["Last failure", report["last_failure"]]] if report["last_failure"] else []),
        ["Last injected", _described(shown) if shown else "nothing yet"],
    ]
    output.table(rows, indent="", of_text=True)
    quoted = shown.get("entries", []) if shown else []
    for entry in quoted[:_MOST_QUOTED]:
        text = " ".join(entry.text.split())
        output.echo(f"  {entry.id[:8]}  {text[:_QUOTED_CHARS]}{'…' * (len(text) > _QUOTED_CHARS)}")
    if len(quoted) > _MOST_QUOTED:
        output.echo(f"  and {len(quoted) - _MOST_QUOTED:,} more, which --json lists")


def _described(shown: dict[str, Any]) -> str:
    when = output.minute(datetime.fromtimestamp(shown["time"]).astimezone())
    return f"{shown['tokens']:,} tokens at {shown['event']} in {HOSTS[shown['host']].title}, {when}"
