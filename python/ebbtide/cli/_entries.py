"""The commands that write, read and delete a bank's entries."""

import functools
import sys
from typing import Any

import click

from ebbtide import _files
from ebbtide.cli._banks import banks
from ebbtide.coding.bank_names import directory_bank, project_bank
from ebbtide.conversation.source import read_text
from ebbtide.exceptions import InvalidValue, NotFound
from ebbtide.integrations.hooks.notes import Notes
from ebbtide.memory import Entry, Memory
from ebbtide.memory.bank import bank_of
from ebbtide.memory.schema import DEFAULT_IMPORTANCE
from ebbtide.terminal import output
from ebbtide.terminal.ids import entry_ids
from ebbtide.terminal.options import (
    on_bank,
    on_known_bank,
    ranking_options,
    scope_options,
    time,
)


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
        output.print_json(receipt)
    elif receipt.ids:
        click.echo(receipt.ids[0])
        click.echo(output.summary(receipt), err=True)
    if receipt.dropped:
        raise click.ClickException(f"the text was not stored: {receipt.dropped[0]}")


@click.command()
@click.argument("query")
@click.option("-n", "--limit", "n", type=int, default=10, show_default=True, help="The most hits.")
@click.option("--explain", is_flag=True, help="Show each signal's share of the score.")
@ranking_options
@scope_options
@on_known_bank
def recall(memory: Memory, as_json: bool, query: str, n: int, explain: bool, **scope: Any) -> None:
    """Find the entries that match QUERY best."""
    hits = memory.recall(query, n, **scope)
    if as_json:
        output.print_json(hits)
    elif hits:
        output.print_hits(hits, explain)
    else:
        output.print_nothing(memory, f"Nothing in the bank {memory.bank!r} matches.")


@click.command("list")
@click.option("-n", "--limit", type=int, help="The most entries.")
@click.option("--after", metavar="ID", help="Start after this entry.")
@click.option("--history", "include_history", is_flag=True, help="Include past entries.")
@scope_options
@on_known_bank
def list_entries(memory: Memory, as_json: bool, after: str | None, **options: Any) -> None:
    """List the current entries, oldest first."""
    if after is not None:
        (after,) = entry_ids(memory, [after], takes_lines=True)
    _show(memory, memory.entries(after=after, **options), as_json)


@click.command()
@click.argument("id")
@click.argument("more", nargs=-1, metavar="[ID]...")
@on_known_bank
def history(memory: Memory, as_json: bool, id: str, more: tuple[str, ...]) -> None:
    """List each entry ID with what it replaced and what replaced it, oldest first."""
    chains: list[list[Entry]] = []
    evicted = functools.cache(memory.evicted)
    for one in entry_ids(memory, (id, *more), takes_lines=True):
        alone = [] if memory.get(one) else [entry for entry in evicted() if entry.id == one]
        if (chain := alone or memory.history(one)) not in chains:
            chains.append(chain)
    if as_json:
        return output.print_json([entry for chain in chains for entry in chain])
    for place, chain in enumerate(chains):
        click.echo("\n" * bool(place), nl=False)
        output.print_entries(chain)


@click.command()
@click.argument("id", required=False)
@click.argument("more", nargs=-1, metavar="[ID]...")
@click.option(
    "--about",
    metavar="SUBJECT",
    help='List all on a subject, such as "Tom", and ask which to delete.',
)
@click.option("--keep", "kept", multiple=True, metavar="ID", help="With --about, spare this entry.")
@click.option("-y", "--yes", is_flag=True, help="With --about, delete without asking.")
@on_known_bank
def forget(
    memory: Memory,
    as_json: bool,
    id: str | None,
    more: tuple[str, ...],
    about: str | None,
    kept: tuple[str, ...],
    yes: bool,
) -> None:
    """Delete entries for good: those with these ids, or those --about a subject."""
    if (id is None) == (about is None) or (id is not None and kept):
        raise click.UsageError("give either ids, or --about with any --keep")
    if about is not None:
        return _forget_about(memory, as_json, memory.about(about), _spared(memory, kept), yes)
    ids = entry_ids(memory, (str(id), *more))
    bank = bank_of(memory)
    evicted = {entry.id for entry in memory.evicted()} if len(ids) > 1 else {ids[0]}
    unknown = (one for one in ids if one not in evicted and bank.stored(one) is None)
    if (missing := next(unknown, None)) or not memory.forget(ids):
        raise bank.not_found(missing or ids[0])
    if as_json:
        output.print_json({"forgotten": ids if more else ids[0]})
    else:
        click.echo(f"Forgot {', '.join(ids)}.")


def _spared(memory: Memory, kept: tuple[str, ...]) -> list[str]:
    try:
        return entry_ids(memory, kept, takes_lines=True)
    except (NotFound, InvalidValue) as error:
        raise click.ClickException(f"--keep: {error}, so nothing was deleted") from None


def _forget_about(
    memory: Memory, as_json: bool, found: list[Entry], kept: list[str], yes: bool
) -> None:
    if unknown := set(kept) - {entry.id for entry in found}:
        raise click.ClickException(
            f"--keep {min(unknown)!r} is not among the entries found, so nothing was deleted"
        )
    found = [entry for entry in found if entry.id not in kept]
    if not as_json:
        output.print_entries(found)
    can_ask = bool(found) and not as_json and sys.stdin is not None and sys.stdin.isatty()
    chosen = found if yes else _chosen(found) if can_ask else []
    memory.forget(chosen)
    if as_json:
        output.print_json({"entries": found, "forgotten": [entry.id for entry in chosen]})
    elif not found:
        output.print_nothing(memory, f"Nothing in the bank {memory.bank!r} is about that.")
    elif yes or can_ask:
        click.echo(f"Entries deleted: {len(chosen):,}.")
    else:
        click.echo(
            "Nothing was deleted. Add --yes to delete these, with --keep ID for any to spare.",
            err=True,
        )


def _chosen(found: list[Entry]) -> list[Entry]:
    choices = click.Choice(["all", "none", "choose"])
    answer = click.prompt(f"Delete these {len(found):,} for good?", "none", type=choices, err=True)
    if answer != "choose":
        return found if answer == "all" else []
    return [
        one
        for one in found
        if click.confirm(output.printable(f"Delete {one.text[:70]!r}?"), err=True)
    ]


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
        output.print_json({"bank": memory.bank, "erased": erased})
    else:
        click.echo(f"Erased the bank {memory.bank!r}. Entries deleted: {erased:,}.")


def _folders_bank() -> str | None:
    return None if project_bank(".") else directory_bank(".")


def _show(memory: Memory, entries: list[Entry], as_json: bool) -> None:
    if as_json:
        output.print_json(entries)
    elif entries:
        output.print_entries(entries)
    else:
        output.print_nothing(memory, f"No entries in the bank {memory.bank!r}.")


COMMANDS = (remember, recall, list_entries, history, forget, erase, banks)


@click.command()
@click.option("--replace", is_flag=True, help="First delete all vectors, to change the embedder.")
@on_bank
def embed(memory: Memory, as_json: bool, replace: bool) -> None:
    """Embed the entries that lack vectors. It needs --embedder or EBBTIDE_EMBEDDER."""
    # Slow to import, and most commands do not need it.
    from tqdm import tqdm

    with tqdm(desc="Embedding", unit=" entries", delay=0.5) as bar:

        def advance(done: int, waiting: int) -> None:
            bar.total = waiting
            bar.update(done)

        embedded = bank_of(memory).embed_all(replace, advance)
    if as_json:
        output.print_json({"bank": memory.bank, "embedded": embedded})
    else:
        click.echo(f"Bank {memory.bank!r}: {embedded:,} embedded.")
