"""`ebbtide mcp`."""

import math
import os
import re
from functools import cache
from pathlib import Path

import click

from ebbtide.coding.bank_names import directory_bank
from ebbtide.exceptions import InvalidValue
from ebbtide.integrations import settings
from ebbtide.integrations.clones import agree_on_bank
from ebbtide.integrations.hooks.notes import Notes
from ebbtide.memory import Memory
from ebbtide.terminal import output
from ebbtide.terminal.options import embedder_option

# A host passes on a variable that it does not know as it was written.
_UNEXPANDED = re.compile(r"\$\{[^}]*\}")


@click.command()
@click.option("--bank", help="The bank. [default: EBBTIDE_BANK, or the project's]")
@click.option(
    "--project",
    metavar="DIR",
    help="The project's folder. [default: CLAUDE_PROJECT_DIR, the client's root, or this folder]",
)
@click.option(
    "--url", help="The server. [default: EBBTIDE_URL, the one chosen at install, or private]"
)
@embedder_option
def mcp(bank: str | None, project: str | None, url: str | None, embedder: str | None) -> None:
    """Serve one bank to an MCP client, over standard input and output."""
    from ebbtide.integrations import mcp_server

    named = settings.place("EBBTIDE_BANK") if bank is None else bank
    given = _given_folder(project, settings.text("CLAUDE_PROJECT_DIR"))
    limit = math.ceil(settings.positive("EBBTIDE_MAX_ITEMS", mcp_server.DEFAULT_RESULTS))
    context = click.get_current_context()
    opened = cache(lambda server: context.with_resource(settings.opened(server)))
    tell = cache(output.notify)

    @cache
    def memory_at(server: str | None, name: str) -> Memory:
        return Memory(name, store=opened(server), embedder=embedder)

    def of_project(roots: list[Path]) -> Memory:
        folder = given or _open_project(roots)
        server = settings.project_url(url, folder)
        if news := agree_on_bank(opened(server), folder):
            tell(news)
        return memory_at(server, directory_bank(folder))

    # Made in any case, so that a bad option fails at the start.
    server = settings.project_url(url, given or ".")
    first = memory_at(server, "default" if named is None else named)
    if named is None:
        return mcp_server.build(of_project, limit, asks_for_roots=given is None).run()
    if server is None:
        # So that commands look for this bank here too, and not at REDIS_URL.
        Notes(first.store, named).mark()
    mcp_server.build(first, limit).run()


def _given_folder(*choices: str | None) -> Path | None:
    given = next((one for one in choices if one and not _UNEXPANDED.search(one)), None)
    if given is None:
        return None
    if not os.path.isdir(folder := os.path.expanduser(given)):
        raise click.UsageError(f"the project {given!r} is not a folder")
    return Path(folder)


def _open_project(roots: list[Path]) -> Path:
    """The root that holds the working directory, else the first, else that directory itself."""
    working, home = (Path(os.path.realpath(one)) for one in (".", os.path.expanduser("~")))
    folders = sorted(
        (Path(os.path.realpath(root)) for root in roots),
        key=lambda root: not working.is_relative_to(root),
    )
    for folder in (*folders, working):
        if folder not in (home, folder.parent):
            return folder
    raise InvalidValue(
        f"ebbtide was started in {working} and the client names no project, so all projects would "
        "share one bank. In the client's MCP settings, add `--project DIR` or `--bank NAME` to "
        "the arguments of `ebbtide mcp`"
    )
