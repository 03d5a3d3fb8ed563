"""The commands on amendments."""

import click

from ebbtide.cli import _output
from ebbtide.cli._options import on_bank
from ebbtide.memory import Amendment, Memory


@click.command()
@on_bank
def amendments(memory: Memory, as_json: bool) -> None:
    """List which entry amends which, and why, oldest first."""
    log = memory.amendments()
    if as_json:
        _output.print_json(log)
    elif not log:
        _output.print_nothing(memory, f"No amendments in the bank {memory.bank!r}.")
    for amendment in [] if as_json else log:
        _print(memory, amendment)


def _print(memory: Memory, amendment: Amendment) -> None:
    state = f"{amendment.kind}, undone" if amendment.undone else amendment.kind
    click.secho(_output.printable(f"{state}: {amendment.reason}"), bold=True)
    entries = map(memory.get, [amendment.id, *amendment.amends])
    _output.print_entries([entry for entry in entries if entry])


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
        _output.print_json({"id": id, "amends": earlier})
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
        _output.print_json({"unamended": id})
    else:
        click.echo("The amendment is undone.")


COMMANDS = (amendments, amend, unamend)
