"""The commands on amendments, mental models and git history."""

import os
from pathlib import Path

import click

from ebbtide.cli import output
from ebbtide.cli.options import on_bank
from ebbtide.conversation.project import project_bank
from ebbtide.memory import Amendment, Memory, MentalModel


@click.command()
@on_bank
def amendments(memory: Memory, as_json: bool) -> None:
    """List which entry amends which, and why, oldest first."""
    log = memory.amendments()
    if as_json:
        output.print_json(log)
    elif not log:
        click.echo(f"No amendments in the bank {memory.bank!r}.", err=True)
    for amendment in [] if as_json else log:
        print_amendment(memory, amendment)


def print_amendment(memory: Memory, amendment: Amendment) -> None:
    state = f"{amendment.kind}, undone" if amendment.undone else amendment.kind
    click.secho(output.printable(f"{state}: {amendment.reason}"), bold=True)
    entries = map(memory.get, [amendment.id, *amendment.amends])
    output.print_entries([entry for entry in entries if entry])


@click.command()
@click.argument("id")
@click.argument("earlier", nargs=-1, required=True)
@click.option("--reason", default="it was stated on the command line", help="For the log.")
@click.option("--supersede", is_flag=True, help="End the validity of the earlier entries too.")
@on_bank
def amend(
    memory: Memory, as_json: bool, id: str, earlier: tuple[str, ...], reason: str, supersede: bool
) -> None:
    """State that entry ID amends the EARLIER entries."""
    memory.amend(id, earlier, reason=reason, supersede=supersede)
    if as_json:
        output.print_json({"id": id, "amends": earlier})
    else:
        click.echo(f"{id} amends {', '.join(earlier)}.")


@click.command()
@click.argument("id")
@on_bank
def unamend(memory: Memory, as_json: bool, id: str) -> None:
    """Undo the newest amendment of entry ID, else the one that it makes. Both entries stay."""
    if not memory.unamend(id):
        raise click.ClickException(f"the entry {id!r} is not amended, and amends nothing")
    if as_json:
        output.print_json({"unamended": id})
    else:
        click.echo("The amendment is undone.")


@click.group()
def models() -> None:
    """Set up and read mental models: standing digests of a bank.

    Their names are architecture, conventions, decisions and preferences.
    """


@models.command()
@click.argument("names", nargs=-1)
@click.option("--max-tokens", type=int, help="Each one's cap. [default: 800; preferences 600]")
@on_bank
def setup(memory: Memory, as_json: bool, names: tuple[str, ...], max_tokens: int | None) -> None:
    """Create or resize the models NAMES, by default the three of a project."""
    _show(memory, memory.set_up_mental_models(*names, max_tokens=max_tokens), as_json)


@models.command()
@click.option("--rebuild", is_flag=True, help="Read every entry again, and not only the changes.")
@on_bank
def show(memory: Memory, as_json: bool, rebuild: bool) -> None:
    """Print the bank's models."""
    _show(memory, memory.mental_models(rebuild=rebuild), as_json)


@models.command()
@click.argument("names", nargs=-1)
@on_bank
def drop(memory: Memory, as_json: bool, names: tuple[str, ...]) -> None:
    """Delete the models NAMES, by default all. Their entries stay."""
    memory.drop_mental_models(*names)
    _show(memory, memory.mental_models(), as_json)


def _show(memory: Memory, found: list[MentalModel], as_json: bool) -> None:
    if as_json:
        output.print_json(found)
    elif not found:
        click.echo(f"The bank {memory.bank!r} has no mental models.", err=True)
    for model in [] if as_json else found:
        click.secho(f"{model.name} (version {model.version})", bold=True)
        click.echo(output.printable(model.text) or "Nothing yet.")


@click.command("import-git")
@click.argument("directory", default=".", type=click.Path(exists=True, file_okay=False))
@click.option("-n", "--limit", type=int, default=300, show_default=True, help="The most commits.")
@click.option("--apply", is_flag=True, help="Store them. Without it, nothing is written.")
@on_bank
def import_git(memory: Memory, as_json: bool, directory: str, limit: int, apply: bool) -> None:
    """Show or store the newest commits of the repository at DIRECTORY.

    The bank defaults to that repository's.
    """
    given = click.get_current_context().params
    is_named = given["bank"] or given["user"] or os.environ.get("EBBTIDE_BANK")
    if not is_named and (bank := project_bank(Path(directory))):
        memory = Memory(bank, store=memory.store, embedder=given["embedder"])
    done = memory.import_git(directory, limit=limit, apply=apply)
    if as_json:
        output.print_json(done)
        return
    click.echo(
        f"Bank {memory.bank!r}: of {done.commits:,} commits, {done.new:,} "
        f"{'stored' if apply else 'new'}, {done.known:,} already known, {done.dropped:,} dropped; "
        f"secrets redacted: {done.redacted:,}."
    )
    for subject in done.sample:
        click.echo(f"  {output.printable(subject)}")
    if not apply:
        click.echo("This was a dry run. Add --apply to store them.")


COMMANDS = (amendments, amend, unamend, models, import_git)
