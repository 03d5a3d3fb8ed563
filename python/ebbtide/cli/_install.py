"""`ebbtide install`: connects coding agents, and offers to import what the project already has."""

import json
import re
import sys
from collections import Counter
from datetime import date
from functools import cache

import click

from ebbtide.coding import instructions
from ebbtide.coding.bank_names import project_bank, project_root
from ebbtide.coding.project import Project
from ebbtide.exceptions import InvalidValue, ProviderError, StoreError, UnreadableFile
from ebbtide.integrations import settings
from ebbtide.integrations.clones import agree_on_bank
from ebbtide.integrations.hooks import connecting, history, installing
from ebbtide.integrations.hooks.hosts import HOSTS, INSTRUCTIONS, USUAL, Host
from ebbtide.memory.results import Receipt, total
from ebbtide.store.store import transport_of
from ebbtide.terminal import output

# As --url, it goes back to the private server.
_PRIVATE = "private"
_PASSWORD = re.compile(r"""(?<=://)[^/\s"]*(?=@)|(?<=password=)[^&\s"]*""")

_import_option = click.option(
    "--import/--no-import",
    "imports",
    default=None,
    help="Import this project's earlier sessions, instructions and commits. [default: ask]",
)
_yes_option = click.option("-y", "--yes", is_flag=True, help="The same as --import.")


def _can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


@click.group(invoke_without_command=True)
@_import_option
@_yes_option
@click.pass_context
def install(context: click.Context, imports: bool | None, yes: bool) -> None:
    """Connect a coding agent to ebbtide, and import this project's history.

    With no agent named, it asks about each one that is on this machine.
    """
    if context.invoked_subcommand:
        if imports is not None or yes:
            raise click.UsageError("put the option after the agent's name")
        return
    tell = cache(output.notify)
    for host in (one for one in HOSTS.values() if one.home.is_dir()):
        if not _can_ask():
            output.notify(f"To connect {host.title}, run `ebbtide install {host.name}`.")
        elif click.confirm(f"Connect {host.title}?", default=True, err=True):
            plan = connecting.adding(host, "user")
            with connecting.as_hook(host, tell):
                _connect(host, "user", None, plan)
    with connecting.as_hook(USUAL, tell):
        _first_day(settings.project_url(None, "."), True if yes else imports)


def _add_command(host: Host) -> None:
    what = "the hook" if host.mcp_file is None else "the hook and the MCP server"

    @install.command(host.name, help=f"Add {what} to {host.title}. It is safe to repeat.")
    @click.option(
        "--scope",
        type=click.Choice(["user", "project", *(["local"] if host is USUAL else [])]),
        default="user",
        show_default=True,
        help="All your projects, or this one for its whole team"
        + (", or this one for you." if host is USUAL else "."),
    )
    @click.option(
        "--url",
        help="The server, or `private`. [default: EBBTIDE_URL for this project, or as before]",
    )
    @_import_option
    @_yes_option
    @click.option("--uninstall", is_flag=True, help="Take it out. The memories stay.")
    @click.option("--dry-run", is_flag=True, help="Print our settings as they would be, and stop.")
    def command(
        scope: str, url: str | None, imports: bool | None, yes: bool, uninstall: bool, dry_run: bool
    ) -> None:
        plan = connecting.removing(host, scope) if uninstall else connecting.adding(host, scope)
        if url is not None and not uninstall:
            _check_url(host, url)
        if dry_run:
            _print_plan(plan)
        elif uninstall:
            _apply(plan, removes=True)
        else:
            with connecting.as_hook(host, output.notify):
                _connect(host, scope, url, plan)
                _first_day(settings.chosen_url("."), True if yes else imports)


for _host in HOSTS.values():
    _add_command(_host)


def _check_url(host: Host, url: str) -> None:
    """Refuses a bad URL, and one that the host's hook would not use."""
    if url != _PRIVATE:
        settings.opened(url).close()
    given = connecting.hook_variables(host, installing.scopes(host))
    for name in connecting.URL_VARIABLES:
        if name in given and given[name][0] != url:
            raise InvalidValue(
                f"{given[name][1]} gives the hook another server, as {name} or its own --url, "
                "and that outranks this --url: take it out there first"
            )


def _print_plan(plan: connecting.Plan) -> None:
    parts = [installing.our_parts(one) for one in plan.values()]
    shown = parts[-1] | {"hooks": parts[0]["hooks"]}
    click.echo(_PASSWORD.sub("***", json.dumps(shown, indent=2)))


def _apply(plan: connecting.Plan, *, removes: bool = False) -> None:
    for (path, new), what in zip(plan.items(), ("the hook", "the MCP server"), strict=False):
        old = installing.read(path)
        server = installing.server_in(old if removes else new)
        what += " with the MCP server" * ("hook" in what and installing.is_plain(server or {}))
        if new == old:
            output.echo(f"T{what[1:]} is {'not' if removes else 'already'} in {path}.")
        else:
            installing.write(path, new)
            output.echo(f"Took {what} out of {path}." if removes else f"Added {what} to {path}.")


def _choose(scope: str, url: str | None) -> str | None:
    """Keeps the server for hosts that pass on no variable, and says what the choice covers."""
    variable, here = settings.place("EBBTIDE_URL"), f"{project_root('.')} alone"
    if url is not None:
        settings.choose_url(None if url == _PRIVATE else url, ".", for_all=scope == "user")
        if variable not in (None, url):
            output.notify(
                "EBBTIDE_URL outranks --url in an agent started from this shell: unset it."
            )
        covered = "this project and all that have none of their own" if scope == "user" else here
        return f"--url is now the server of {covered}, in every agent."
    if variable in (None, settings.chosen_url(".")):
        return None
    # It refuses a bad URL.
    settings.opened(variable).close()
    # A variable may have been set for one project, so only --url reaches the others.
    settings.choose_url(variable, ".")
    return f"EBBTIDE_URL is now the server of {here}, in every agent. For all projects, give --url."


def _connect(host: Host, scope: str, url: str | None, plan: connecting.Plan) -> None:
    if news := _choose(scope, url):
        output.echo(news)
    _apply(plan)
    for one in HOSTS.values() if news else [host]:
        try:
            if warning := connecting.server_warning(one, scope if one is host else "user"):
                output.notify(warning)
        except UnreadableFile as error:
            output.notify(f"{one.title} may keep another server for MCP: {error}")
    if host.mcp_file and not connecting.can_serve():
        output.notify("For the MCP server too, install the extra `ebbtide[mcp]` and repeat this.")
    if host.next_step:
        output.echo(host.next_step)


def _first_day(url: str | None, imports: bool | None) -> None:
    """A hook fails quietly and has no time for a download, so the first start happens here."""
    embedder = settings.text("EBBTIDE_EMBEDDER")
    with settings.opened(url) as store:
        try:
            store.banks()
        except StoreError as error:
            if imports:
                raise
            return output.notify(f"Turns will wait on disk until this is mended: {error}")
        output.echo(f"New sessions keep their memory at {transport_of(store).address}.")
        if url is None and settings.text("REDIS_URL"):
            output.notify(
                'REDIS_URL is left to your app. To use that server, add --url "$REDIS_URL".'
            )
        if news := agree_on_bank(store, "."):
            output.notify(news)
        project = Project(".", settings.place("EBBTIDE_BANK"), store=store, embedder=embedder)
        _try_embedder(project)
        if imports is not False:
            _offer(project, url, imports)


def _try_embedder(project: Project) -> None:
    project.bank.settings.refresh()
    try:
        if vectors := project.bank.settings.vectors:
            vectors.space.embedder.embed(["hello"], "document")
    except ProviderError as error:
        output.notify(f"The hook will do without the embedder until this is mended: {error}")


def _offer(project: Project, url: str | None, imports: bool | None) -> None:
    memory, sessions = project.memory, history.sessions(project)
    files = instructions.missing(project, INSTRUCTIONS)
    commits = _new_commits(project)
    if not (sessions or files or commits):
        return output.echo("This folder has no history that its bank lacks.") if imports else None
    output.echo(f"Found for {project.root}, and not yet in the bank {memory.bank!r}:")
    for title, count in Counter(one.host.title for one in sessions).items():
        own = [one for one in sessions if one.host.title == title]
        first, last = (date.fromtimestamp(end(one.began_at for one in own)) for end in (min, max))
        prompts = sum(one.prompts for one in own)
        output.echo(f"  {title} sessions: {count:,}, prompts: {prompts:,}, {first} to {last}")
    for path in files:
        output.echo(f"  {path.relative_to(project.root)}")
    if commits:
        output.echo(f"  Commits: {commits:,}")
    if imports is None and not _can_ask():
        return output.echo("Nothing was imported. To import it, run `ebbtide install --import`.")
    is_shared = not transport_of(memory.store).is_private
    question = "Import it" + ", for all who use this server to recall" * is_shared + "?"
    if imports or click.confirm(question, default=not is_shared, err=True):
        receipts: list[Receipt] = [
            instructions.store(project, path, INSTRUCTIONS) for path in files
        ]
        receipts += [
            history.store(project, one, url)
            for one in output.progress("Importing", "sessions", sessions)
        ]
        stored = memory.import_git(project.root, apply=True).new if commits else 0
        receipt = total(receipts)
        receipt.stored += stored
        # Most of a transcript is tool calls, whose lines are kept all the same.
        receipt.dropped = [why for why in receipt.dropped if why not in ("no_text", "tool")]
        output.echo(f"Imported: {output.summary(receipt)}. `ebbtide rules` lists the rules found.")


def _new_commits(project: Project) -> int:
    try:
        return project.memory.import_git(project.root).new if project_bank(".") else 0
    except UnreadableFile as error:
        output.notify(f"The commits are left out: {error}")
        return 0
