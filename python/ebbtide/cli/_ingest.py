"""`ebbtide ingest`."""

import sys
from collections import defaultdict

import click

from ebbtide.conversation.times import DATE_ORDERS, DateOrder
from ebbtide.memory import Memory
from ebbtide.memory.bank import bank_of
from ebbtide.terminal import output
from ebbtide.terminal.options import on_bank

_MOST_NAMES_FOR_A_REASON = 5


@click.command()
@click.argument("paths", nargs=-1, required=True)
@click.option("--thread", help="The conversation's name, in place of the one that the file gives.")
@click.option("--user-id", help="Whose memories to take from a file that has several people's.")
@click.option(
    "--date-order",
    type=click.Choice(DATE_ORDERS),
    help="How to read 01/02/24 where the file does not show it.",
)
@on_bank
def ingest(
    memory: Memory,
    as_json: bool,
    paths: tuple[str, ...],
    thread: str | None,
    user_id: str | None,
    date_order: DateOrder | None,
) -> None:
    """Store the chats and notes in files, folders or zips; - is standard input.

    It reads the exports of ChatGPT, Claude.ai, Slack, Telegram, WhatsApp, mem0 and MCP's memory
    server; coding agents' transcripts; messages as JSON; ShareGPT; CSV; Markdown and text.

    All is checked before anything is stored. A chat that comes again adds only what is new, and a
    note replaces its earlier text.
    """
    # Slow to import, and no other command needs them.
    from ebbtide.conversation.files import read_files
    from ebbtide.memory import files

    with output.progress("Reading", "files") as bar:
        found = read_files(paths, date_order, bar.update)
    if user_id is None and len(found.owners()) > 1 and sys.stdin and sys.stdin.isatty():
        click.echo(f"These are several people's memories: {found.owners_in_words()}.", err=True)
        choices = click.Choice(list(found.owners()))
        question = f"Whose belong in the bank {memory.bank!r}?"
        user_id = click.prompt(
            question, type=choices, show_choices=False, prompt_suffix=" ", err=True
        )
    found = found.of(user_id)
    _print_skipped(found.skipped)
    with output.progress("Ingesting", "texts", total=files.size_of(found)) as bar:
        receipt = files.store(bank_of(memory), found, thread=thread, progress=bar.update)
    if as_json:
        output.print_json(receipt)
        return
    parts = [output.summary(receipt)]
    parts += [f"{receipt.replaced:,} now history"] if receipt.replaced else []
    parts += [f"from {receipt.files:,} files"] if receipt.files > 1 else []
    click.echo(f"Bank {memory.bank!r}: {', '.join(parts)}.")


def _print_skipped(skipped: list[str]) -> None:
    """An export may have thousands of pictures."""
    by_reason: dict[str, list[str]] = defaultdict(list)
    for line in skipped:
        by_reason[line.rpartition(": ")[2]].append(line)
    for reason, lines in by_reason.items():
        shown, more = lines[:_MOST_NAMES_FOR_A_REASON], len(lines) - _MOST_NAMES_FOR_A_REASON
        shown += [f"{more:,} more, which --json lists: {reason}"] if more > 0 else []
        for line in shown:
            click.echo(f"ebbtide: skipped {output.printable(line)}", err=True)
