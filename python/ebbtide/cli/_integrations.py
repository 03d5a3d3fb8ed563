"""`ebbtide install`, `hook` and `mcp`. Each loads its integration late."""

import math

import click

from ebbtide.cli._options import embedder_option, url_option
from ebbtide.conversation._project import directory_bank
from ebbtide.exceptions import StoreError
from ebbtide.integrations import _settings
from ebbtide.memory import Memory
from ebbtide.store._store import Store

_MCP_RESULTS = 5


@click.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("arguments", nargs=-1)
def hook(arguments: tuple[str, ...]) -> None:
    """Answer one Claude Code hook event."""
    from ebbtide.integrations._claude_code import process

    process.main(list(arguments))


@click.command()
@click.option("--bank", help="The bank. [default: EBBTIDE_BANK, or the project's]")
@url_option
@embedder_option
def mcp(bank: str | None, url: str | None, embedder: str | None) -> None:
    """Serve one bank to an MCP client, over standard input and output."""
    from ebbtide.integrations import _mcp_server

    if bank is None:
        bank = _settings.place("EBBTIDE_BANK") or directory_bank(_settings.project_directory("."))
    limit = math.ceil(_settings.positive("EBBTIDE_MAX_ITEMS", _MCP_RESULTS))
    with Store(_settings.url(url)) as store:
        _mcp_server.build(Memory(bank, store=store, embedder=embedder), limit).run()


@click.group()
def install() -> None:
    """Connect a coding agent to ebbtide."""


@install.command("claude-code")
@click.option(
    "--scope",
    type=click.Choice(["user", "project", "local"]),
    default="user",
    show_default=True,
    help="All your projects, this one for its whole team, or this one for you.",
)
@click.option("--uninstall", is_flag=True, help="Take the hook out. The memories stay.")
@click.option("--dry-run", is_flag=True, help="Print the hooks as they would be, and stop.")
def claude_code(scope: str, uninstall: bool, dry_run: bool) -> None:
    """Add the hook to Claude Code's settings. It is safe to repeat."""
    from ebbtide.integrations._claude_code import installing as claude

    path = claude.settings_path(scope)
    old = claude.read(path)
    new = claude.without_hook(old) if uninstall else claude.with_hook(old, claude.program(scope))
    if dry_run:
        # The rest of the file may hold keys.
        click.echo(claude.rendered({"hooks": new.get("hooks", {})}), nl=False)
        return
    if new == old:
        click.echo(f"The hook is {'not' if uninstall else 'already'} in {path}.")
    else:
        claude.write(path, new)
        click.echo(f"{'Took the hook out of' if uninstall else 'Added the hook to'} {path}.")
    if not uninstall:
        _check_server()


def _check_server() -> None:
    """A hook fails quietly and has no time for a download, so the first start happens here."""
    with Store(_settings.url()) as store:
        try:
            store.banks()
        except StoreError as error:
            click.echo(f"Turns will wait on disk until this is mended: {error}", err=True)
        else:
            click.echo(f"New sessions keep their memory at {store._transport.address}.")


COMMANDS = (hook, install, mcp)
