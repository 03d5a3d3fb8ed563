"""`ebbtide rules` and `ebbtide profile`: what holds now, and a person's say in it."""

import os
from pathlib import Path

import click

from ebbtide import _files
from ebbtide.coding.bank_names import project_root
from ebbtide.conversation.source import read_text
from ebbtide.exceptions import InvalidValue
from ebbtide.memory import Memory, Receipt, overruling, shared_rules
from ebbtide.terminal import output, rules_file
from ebbtide.terminal.ids import line_ids
from ebbtide.terminal.options import on_known_bank

_SHOWN_CHARS = 70


class _ListsByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_bare = not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names)
        return super().parse_args(ctx, ["list", *args] if is_bare else args)


def _group(which: overruling.Listing, what: str, *others: click.Command) -> click.Group:
    @click.command("list")
    @on_known_bank
    def list_lines(memory: Memory, as_json: bool) -> None:
        """List the lines, each with its id. This is the default."""
        _print(memory, which, as_json)

    summary = f"List {what}, and add, reject or replace a line."
    return _ListsByDefault(which, [list_lines, add, reject, replace, *others], help=summary)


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
@on_known_bank
def add(memory: Memory, as_json: bool, text: str) -> None:
    """Add TEXT as a line, and print its id."""
    _print_new(overruling.add(memory, text), as_json)


@click.command()
@click.argument("id")
@click.argument("more", nargs=-1, metavar="[ID]...")
@on_known_bank
def reject(memory: Memory, as_json: bool, id: str, more: tuple[str, ...]) -> None:
    """Keep each line ID out for good. Its entry stays, and recall still finds it."""
    ids = line_ids(memory, (id, *more))
    overruling.reject(memory, ids)
    if as_json:
        output.print_json({"rejected": ids if more else ids[0]})
    else:
        stays = "Their entries stay" if len(ids) > 1 else "Its entry stays"
        output.echo(f"Rejected {', '.join(ids)}. {stays}.")


@click.command()
@click.argument("id")
@click.argument("text")
@on_known_bank
def replace(memory: Memory, as_json: bool, id: str, text: str) -> None:
    """Put TEXT in the place of line ID, and print its id. The old text is kept."""
    (id,) = line_ids(memory, [id])
    _print_new(overruling.replace(memory, id, text), as_json)


@click.command()
@click.argument("file", default="-")
@on_known_bank
def export(memory: Memory, as_json: bool, file: str) -> None:
    """Write the project's rules to FILE as Markdown; by default to standard output.

    Amended and personal lines are left out, and listed on standard error.
    """
    found = shared_rules.chosen(memory)
    for line, reason in [] if as_json else found.left_out:
        output.notify(f"Left out ({reason}): {line.id}  {line.text[:_SHOWN_CHARS]}")
    if not found.rules:
        raise click.ClickException(f"the bank {memory.bank!r} has no rules to export")
    markdown = rules_file.written(found.rules.values())
    if file != "-":
        _files.write(file, markdown)
    if as_json:
        exported = [{"id": id, **rule._asdict()} for id, rule in found.rules.items()]
        left_out = [{"id": line.id, "reason": reason} for line, reason in found.left_out]
        output.print_json({"rules": exported, "left_out": left_out})
    elif file == "-":
        click.echo(markdown, nl=False)
    else:
        output.echo(f"Rules written to {file}: {len(found.rules):,}. Read it before you share it.")


@click.command("import")
@click.argument("file")
@on_known_bank
def load(memory: Memory, as_json: bool, file: str) -> None:
    """Make each list item of a Markdown FILE a rule; - is standard input.

    Import it again after an edit: new rules are added, and those that it has lost are retired.
    """
    with _files.reading(file):
        if not (found := rules_file.read(read_text(file))):
            raise InvalidValue('it has no rules, which are list items such as "- Use pnpm."')
    taken = shared_rules.take(memory, found, None if file == "-" else _name_in_project(file))
    if as_json:
        return output.print_json({"bank": memory.bank, **taken._asdict()})
    counts = f"{taken.added:,} added, {taken.known:,} already known, {taken.retired:,} retired"
    redacted = f", secrets redacted: {taken.redacted:,}" if taken.redacted else ""
    click.echo(f"Rules of the bank {memory.bank!r}: {counts}{redacted}.")


def _name_in_project(file: str) -> str:
    """The same in every clone and worktree."""
    path = Path(os.path.realpath(file))
    root = project_root(path.parent)
    return (path.relative_to(root) if (root / ".git").exists() else path).as_posix()


rules = _group("rules", "the standing rules", export, load)
profile = _group("profile", "what is true of the user now")
