"""`ebbtide rules` and `ebbtide profile`: what holds now, and a person's say in it."""

import click

from ebbtide.memory import Memory, Receipt, overruling
from ebbtide.terminal import output
from ebbtide.terminal.options import on_bank


class _ListsByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_bare = not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names)
        return super().parse_args(ctx, ["list", *args] if is_bare else args)


def _group(which: overruling.Listing, what: str) -> click.Group:
    @click.command("list")
    @on_bank
    def list_lines(memory: Memory, as_json: bool) -> None:
        """List the lines, each with its id. This is the default."""
        _print(memory, which, as_json)

    summary = f"List {what}, and add, reject or replace a line."
    return _ListsByDefault(which, [list_lines, add, reject, replace], help=summary)


def _print(memory: Memory, which: overruling.Listing, as_json: bool) -> None:
    groups = overruling.listed(memory, which)
    if as_json:
        return output.print_json(
            [
                {
                    "id": line.id,
                    "heading": heading,
                    "text": line.text,
                    "at": line.hit.at,
                    "amended_by": line.hit.amended_by,
                }
                for heading, lines in groups.items()
                for line in lines
            ]
        )
    if not groups:
        output.print_nothing(memory, f"Nothing in the bank {memory.bank!r} qualifies yet.")
    for heading, lines in groups.items():
        output.echo(heading, bold=True)
        for line in lines:
            output.echo(f"  {line.id}  {line.item().removeprefix('- ')}")


def _print_new(receipt: Receipt, as_json: bool) -> None:
    if as_json:
        return output.print_json(receipt)
    click.echo(receipt.ids[0])
    click.echo(output.summary(receipt), err=True)


@click.command()
@click.argument("text")
@on_bank
def add(memory: Memory, as_json: bool, text: str) -> None:
    """Add TEXT as a line, and print its id."""
    _print_new(overruling.add(memory, text), as_json)


@click.command()
@click.argument("id")
@on_bank
def reject(memory: Memory, as_json: bool, id: str) -> None:
    """Keep line ID out for good. Its entry stays, and recall still finds it."""
    memory.reject(id)
    if as_json:
        output.print_json({"rejected": id})
    else:
        output.echo(f"Rejected {id}. Its entry stays.")


@click.command()
@click.argument("id")
@click.argument("text")
@on_bank
def replace(memory: Memory, as_json: bool, id: str, text: str) -> None:
    """Put TEXT in the place of line ID, and print its id. The old text is kept."""
    _print_new(overruling.replace(memory, id, text), as_json)


rules = _group("rules", "the standing rules")
profile = _group("profile", "what is true of the user now")
