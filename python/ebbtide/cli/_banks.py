"""`ebbtide banks`."""

from datetime import UTC, datetime
from typing import NamedTuple

import click

from ebbtide.coding.bank_names import directory_bank
from ebbtide.exceptions import StoreUnavailable
from ebbtide.integrations import clones
from ebbtide.memory.bank import Bank
from ebbtide.store.store import Store, transport_of
from ebbtide.terminal import output
from ebbtide.terminal.banks import Finder
from ebbtide.terminal.options import bank_url_option, json_option


class _Summary(NamedTuple):
    name: str
    entries: int
    history: int
    evicted: int
    written_at: datetime | None
    server: str


@click.group(invoke_without_command=True, subcommand_metavar="[COMMAND]")
@click.option("--names", "only_names", is_flag=True, help="Print only the names, one a line.")
@click.option("--counts", is_flag=True, help="With --json, give the counts and not just names.")
@bank_url_option
@json_option
@click.pass_context
def banks(
    context: click.Context, only_names: bool, counts: bool, url: str | None, as_json: bool
) -> None:
    """List the banks, with their counts."""
    if context.invoked_subcommand:
        if only_names or counts or as_json or url is not None:
            raise click.UsageError(f"options go after {context.invoked_subcommand}")
        return
    if only_names and counts:
        raise click.UsageError("give --names or --counts, not both")
    names: set[str] = set()
    summaries: list[_Summary] = []
    is_counted, outages = counts or not (only_names or as_json), []
    with Finder(url) as finder:
        for store in map(finder.store, finder.urls()):
            try:
                names.update(held := store.banks())
                if is_counted:
                    counted = output.progress("Counting", "banks", held)
                    summaries += [_summary(store, name) for name in counted]
            except StoreUnavailable as error:
                outages.append(error)
    # One server's outage need not hide the other's banks.
    if names or not outages:
        _print(sorted(names), summaries if is_counted else None, as_json)
    if outages:
        raise outages[0]


def _summary(store: Store, name: str) -> _Summary:
    bank = Bank(name, store=store)
    counts, written = bank.counts(), bank.table.last_written()
    bank.table.drop_mirror()
    at = None if written is None else datetime.fromtimestamp(written, UTC)
    current, server = counts.stored - counts.closed, transport_of(store).address
    return _Summary(name, current, counts.closed, counts.tombstones, at, server)


def _print(names: list[str], summaries: list[_Summary] | None, as_json: bool) -> None:
    if as_json:
        output.print_json(names if summaries is None else [one._asdict() for one in summaries])
    elif not names:
        output.notify("There are no banks yet.")
    elif summaries is None:
        click.echo("\n".join(map(_on_one_line, names)))
    else:
        servers = dict.fromkeys(one.server for one in summaries)
        for server in servers:
            if len(servers) > 1:
                output.echo(f"At {server}", bold=True)
            rows = [_row(one) for one in summaries if one.server == server]
            output.table([("bank", "current", "past", "last written"), *rows], indent="")


def _row(bank: _Summary) -> tuple[str, ...]:
    written = output.minute(bank.written_at and bank.written_at.astimezone()) or "never"
    return _on_one_line(bank.name), f"{bank.entries:,}", f"{bank.history:,}", written


def _on_one_line(name: str) -> str:
    return output.printable(name).replace("\n", "\\n")


@banks.command("follow-remote")
@bank_url_option
@json_option
def follow_remote(url: str | None, as_json: bool) -> None:
    """Give this project the bank of its present remote.

    A project keeps its bank when its remote changes. Use this if it has become another project,
    as a copy of a template does. The old bank stays as it is.
    """
    old = directory_bank(".")
    with Finder(url) as finder:
        new = clones.follow_remote(finder.store(finder.project_url()), ".")
    if as_json:
        output.print_json({"bank": new, "was": old})
    elif new == old:
        click.echo(f"This project has its remote's bank already: {new!r}.")
    else:
        click.echo(f"This project now uses the bank {new!r}. To bring the old entries along, run:")
        click.echo(f"  ebbtide export --bank {old} | ebbtide import -")
