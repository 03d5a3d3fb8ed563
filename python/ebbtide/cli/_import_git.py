"""`ebbtide import-git`."""

import click

from ebbtide.cli import _output
from ebbtide.cli._options import on_bank
from ebbtide.memory import Memory


@click.command("import-git")
@click.argument("directory", default=".", type=click.Path(exists=True, file_okay=False))
@click.option("-n", "--limit", type=int, default=300, show_default=True, help="The most commits.")
@click.option("--apply", is_flag=True, help="Store them. Without it, nothing is written.")
@on_bank
def import_git(memory: Memory, as_json: bool, directory: str, limit: int, apply: bool) -> None:
    """Show or store the newest commits of the repository at DIRECTORY.

    The bank defaults to that repository's.
    """
    done = memory.import_git(directory, limit=limit, apply=apply)
    if as_json:
        _output.print_json(done)
        return
    click.echo(
        f"Bank {memory.bank!r}: of {done.commits:,} commits, {done.new:,} "
        f"{'stored' if apply else 'new'}, {done.known:,} already known, {done.dropped:,} dropped; "
        f"secrets redacted: {done.redacted:,}."
    )
    for subject in done.sample:
        click.echo(f"  {_output.printable(subject)}")
    if not apply:
        click.echo("This was a dry run. Add --apply to store them.")
