"""`ebbtide server`, `export`, `import` and `doctor`."""

import dataclasses
import functools
import os
import pkgutil
import sys

import click

from ebbtide import health
from ebbtide.constants import BANK_MODEL
from ebbtide.exceptions import StoreUnavailable
from ebbtide.health import Diagnosis, Problem
from ebbtide.memory import Memory
from ebbtide.models.base import Model, checked_model
from ebbtide.store.erasure import stop_private_server
from ebbtide.store.server import process
from ebbtide.store.store import Store, use_store
from ebbtide.terminal import output
from ebbtide.terminal.banks import Finder
from ebbtide.terminal.options import bank_url_option, json_option, on_bank, on_known_bank
from ebbtide.transfer import ImportReport, export_model, load_model


@click.group()
def server() -> None:
    """Manage the private server, which starts by itself when no URL is set."""


@server.command()
@json_option
def status(as_json: bool) -> None:
    """Show whether it is running, and where its data is."""
    state = process.status()
    if as_json:
        output.print_json(state)
        return
    click.echo(f"running ({state.version}, pid {state.pid})" if state.running else "stopped")
    click.echo(f"home: {state.home}")
    if state.running:
        click.echo(f"socket: {state.socket}\nprogram: {state.binary}")


@server.command()
@json_option
def stop(as_json: bool) -> None:
    """Stop it. The data stays, and the next use starts it again."""
    stopped = stop_private_server()
    if as_json:
        output.print_json({"stopped": stopped})
    else:
        click.echo(
            "Stopped the private server." if stopped else "The private server is not running."
        )


def _model(_: object, __: object, name: str | None) -> type[Model] | None:
    if name is None:
        return None
    sys.path.append(os.getcwd())
    try:
        return checked_model(pkgutil.resolve_name(name))
    except (ImportError, AttributeError, ValueError) as error:
        raise click.BadParameter(f"{error}; write it as module:Class") from None


_model_option = click.option(
    "--model", callback=_model, metavar="MODULE:CLASS", help="A model, in place of a bank."
)


def _subject(memory: Memory, model: type[Model] | None) -> str:
    return f"Model {model.__name__}" if model else f"Bank {memory.bank!r}"


@click.command()
@click.argument("file", default="-")
@_model_option
@on_known_bank
def export(memory: Memory, as_json: bool, file: str, model: type[Model] | None) -> None:
    """Write a bank, with all its state, to FILE as JSON Lines; by default to standard output."""
    target = sys.stdout.buffer if file == "-" else file
    with use_store(memory.store), output.progress("Exporting", "lines") as bar:
        if model:
            report = export_model(model, target, progress=bar.update)
        else:
            report = memory.export(target, progress=bar.update)
    if as_json and file != "-":
        output.print_json(report)
        return
    counts = f"{report.records:,} records and {report.state:,} lines of other state"
    click.echo(f"{_subject(memory, model)}: exported {counts}.", err=file == "-")


@click.command("import")
@click.argument("file")
@_model_option
@click.option("--agent", help="Whose memories to take from Popoto's hook data. [default: the bank]")
@on_bank
def load(
    memory: Memory, as_json: bool, file: str, model: type[Model] | None, agent: str | None
) -> None:
    """Add an export, ours or Popoto's, to a bank; - is standard input.

    Importing again adds nothing. A bad line is reported with its number, and the rest is stored.
    """
    source = sys.stdin.buffer if file == "-" else file
    with use_store(memory.store), output.progress("Importing", "lines") as bar:
        if model:
            report = load_model(model, source, progress=bar.update)
        else:
            report = memory.load(source, agent=agent, progress=bar.update)
    for remark in [*report.notes, *(f"line {bad.line}: {bad.cause}" for bad in report.problems)]:
        click.echo(f"ebbtide: {output.printable(' '.join(remark.split()))}", err=True)
    if as_json:
        output.print_json({"ok": report.ok, **dataclasses.asdict(report)})
    else:
        click.echo(f"{_subject(memory, model)}: {_summary(report)}.")
    if not report.ok:
        raise click.ClickException(f"{file}: bad lines: {report.failed:,}; the rest is stored")
    if report.dropped.keys() == {"other_agent"} and not report.stored + report.duplicates:
        raise click.ClickException("no memory is this bank's: choose an agent with --agent")


def _summary(report: ImportReport) -> str:
    parts = [f"{report.stored:,} records and {report.state:,} lines of other state stored"]
    parts += [f"{report.duplicates:,} already known"] if report.duplicates else []
    parts += [f"secrets redacted: {report.redacted:,}"] if report.redacted else []
    parts += [f"{count:,} dropped ({why})" for why, count in report.dropped.items()]
    return ", ".join(parts)


@click.command()
@click.option("--repair", is_flag=True, help="Rebuild what is derived. No record changes.")
@click.option("--set-aside", metavar="FILE", help="Move unreadable bytes to FILE, and repair.")
@click.option("--bank", help="Check only this bank. [default: the whole namespace]")
@bank_url_option
@json_option
def doctor(
    repair: bool, set_aside: str | None, bank: str | None, url: str | None, as_json: bool
) -> None:
    """Check the servers' settings, and every index against the records."""
    with Finder(url) as finder:
        if bank is None:
            urls = finder.urls()
        else:
            bank, its_url = finder.named_bank(bank, "ask" if set_aside else "take")
            urls = [its_url]
        found, outages = _diagnosed(list(map(finder.store, urls)), repair, bank, set_aside)
    if len(outages) == len(urls):
        raise outages[0]
    if as_json:
        output.print_json({"ok": found.ok and not outages, **dataclasses.asdict(found)})
    else:
        click.echo(output.printable("\n".join(_lines(found))))
    if outages:
        raise outages[0]
    if not found.ok:
        left = {problem.kind for problem in found.problems if not problem.repaired}
        advice = "" if repair or set_aside else ": --repair rebuilds what is derived"
        if left & {"unreadable_row", "unreadable_state"}:
            advice = ": --set-aside FILE moves what cannot be read into that file"
        raise click.ClickException(f"the store has problems{advice}")


def _diagnosed(
    stores: list[Store], repair: bool, bank: str | None, set_aside: str | None
) -> tuple[Diagnosis, list[StoreUnavailable]]:
    """One server's outage does not keep the other from being checked."""
    progress = functools.partial(output.progress, "Checking", "tables")
    total, outages = Diagnosis(), []
    for store in stores:
        try:
            found = health.run(store, repair, bank, set_aside, progress)
        except StoreUnavailable as error:
            outages.append(error)
        else:
            for name in (field.name for field in dataclasses.fields(total)):
                setattr(total, name, getattr(total, name) + getattr(found, name))
        if set_aside and os.path.lexists(set_aside):
            # A file holds the bytes of one server. The other's wait for the next run.
            repair, set_aside = True, None
    return total, outages


def _lines(found: Diagnosis) -> list[str]:
    lines = [
        f"server {server.address}: {server.version or 'version unknown'}; "
        f"persistence: {server.persistence or 'unknown'}; "
        f"eviction: {server.eviction_policy or 'unknown'}"
        for server in found.servers
    ]
    lines += [f"warning: {warning}" for warning in found.warnings]
    lines += map(_problem_line, found.problems)
    checked = f"Checked {found.records:,} records in {found.tables:,} tables"
    return [*lines, f"{checked}." if found.problems else f"{checked}: every index is right."]


def _problem_line(problem: Problem) -> str:
    owner = "bank" if problem.model == BANK_MODEL else problem.model
    place = " ".join([owner, *map(repr, problem.partition)])
    examples = f" ({', '.join(problem.examples)})" if problem.examples else ""
    state = "repaired" if problem.repaired else "problem"
    return f"{state}: {place}: {problem.count:,} {problem.kind}{examples}"
