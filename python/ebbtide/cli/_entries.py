"""The commands that write, read and delete a bank's entries."""

import sys
from typing import Any

import click

from ebbtide import _files
from ebbtide.cli import _output
from ebbtide.cli._options import (
    json_option,
    on_bank,
    opened_store,
    ranking_options,
    scope_options,
    time,
    url_option,
)
from ebbtide.cli._readers.files import read_text
from ebbtide.conversation._project import directory_bank, project_bank
from ebbtide.memory import Entry, Memory
from ebbtide.memory._coding.notes import Notes
from ebbtide.memory._drafts import DEFAULT_IMPORTANCE


@click.command()
@click.argument("text")
@click.option("--key", help="Names a fact that has one value at a time.")
@click.option(
    "--importance",
    type=float,
    default=DEFAULT_IMPORTANCE,
    show_default=True,
    help="Weighs its rank.",
)
@click.option("--at", type=time, help="When it was said. [default: now]")
@click.option("--tag", "tags", multiple=True, help="May be repeated.")
@click.option("--pin", "pinned", is_flag=True, help="Never evict it.")
@click.option("--ttl", type=float, help="Seconds until it is deleted.")
@on_bank
def remember(memory: Memory, as_json: bool, text: str, **options: Any) -> None:
    """Store TEXT, and print its id; - is standard input."""
    if text == "-":
        with _files.reading(text):
            text = read_text(text).strip()
    receipt = memory.remember(text, **options)
    if as_json:
        _output.print_json(receipt)
    elif receipt.ids:
        click.echo(receipt.ids[0])
        click.echo(_output.summary(receipt), err=True)
    if receipt.dropped:
        raise click.ClickException(f"the text was not stored: {receipt.dropped[0]}")


@click.command()
@click.argument("query")
@click.option("-n", "--limit", "n", type=int, default=10, show_default=True, help="The most hits.")
@click.option("--explain", is_flag=True, help="Show each signal's share of the score.")
@ranking_options
@scope_options
@on_bank
def recall(memory: Memory, as_json: bool, query: str, n: int, explain: bool, **scope: Any) -> None:
    """Find the entries that match QUERY best."""
    hits = memory.recall(query, n, **scope)
    if as_json:
        _output.print_json(hits)
    elif hits:
        _output.print_hits(hits, explain)
    else:
        _output.print_nothing(memory, f"Nothing in the bank {memory.bank!r} matches.")


@click.command("list")
@click.option("-n", "--limit", type=int, help="The most entries.")
@click.option("--after", metavar="ID", help="Start after this entry.")
@click.option("--history", "include_history", is_flag=True, help="Include past entries.")
@scope_options
@on_bank
def list_entries(memory: Memory, as_json: bool, **options: Any) -> None:
    """List the current entries, oldest first."""
    _show(memory, memory.entries(**options), as_json)


@click.command()
@click.argument("id")
@on_bank
def history(memory: Memory, as_json: bool, id: str) -> None:
    """List entry ID with what it replaced and what replaced it, oldest first."""
    _show(memory, memory.history(id), as_json)


@click.command()
@click.argument("id")
@on_bank
def forget(memory: Memory, as_json: bool, id: str) -> None:
    """Delete entry ID for good."""
    if not memory.forget(id):
        raise memory._not_found(id)
    if as_json:
        _output.print_json({"forgotten": id})
    else:
        click.echo(f"Forgot {id}.")


@click.command()
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@on_bank
def erase(memory: Memory, as_json: bool, yes: bool) -> None:
    """Delete the whole bank for good.

    At a terminal it asks first. Elsewhere it needs --bank or --yes.
    """
    if not yes and sys.stdin and sys.stdin.isatty():
        click.confirm(f"Erase the bank {memory.bank!r} for good?", abort=True, err=True)
    elif not yes and click.get_current_context().params["bank"] is None:
        raise click.UsageError(
            f"to erase the bank {memory.bank!r}, name it with --bank or add --yes"
        )
    if click.get_current_context().params["bank"] is None and memory.bank == _folders_bank():
        # Or the same command again would fall back on `default`, and erase that.
        Notes(memory.store, memory.bank).mark()
    erased = memory.erase()
    if as_json:
        _output.print_json({"bank": memory.bank, "erased": erased})
    else:
        click.echo(f"Erased the bank {memory.bank!r}. Entries deleted: {erased:,}.")


@click.command()
@url_option
@json_option
def banks(url: str | None, as_json: bool) -> None:
    """List the names of the banks."""
    with opened_store(url) as store:
        names = store.banks()
    if as_json:
        _output.print_json(names)
    elif names:
        click.echo("\n".join(_output.printable(name).replace("\n", "\\n") for name in names))
    else:
        click.echo("There are no banks yet.", err=True)


def _folders_bank() -> str | None:
    return None if project_bank(".") else directory_bank(".")


def _show(memory: Memory, entries: list[Entry], as_json: bool) -> None:
    if as_json:
        _output.print_json(entries)
    elif entries:
        _output.print_entries(entries)
    else:
        _output.print_nothing(memory, f"No entries in the bank {memory.bank!r}.")


COMMANDS = (remember, recall, list_entries, history, forget, erase, banks)
