"""`ebbtide export` and `ebbtide import`."""

import dataclasses
import os
import pkgutil
import sys

import click

from ebbtide.cli import _output
from ebbtide.cli._options import on_bank
from ebbtide.memory import Memory
from ebbtide.models.base import Model, checked_model
from ebbtide.store._default import use_store
from ebbtide.transfer import ImportReport, export_model, load_model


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
@on_bank
def export(memory: Memory, as_json: bool, file: str, model: type[Model] | None) -> None:
    """Write a bank, with all its state, to FILE as JSON Lines; by default to standard output."""
    target = sys.stdout.buffer if file == "-" else file
    with use_store(memory.store), _output.progress("Exporting", "lines") as bar:
        if model:
            report = export_model(model, target, progress=bar.update)
        else:
            report = memory.export(target, progress=bar.update)
    if as_json and file != "-":
        _output.print_json(report)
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
    with use_store(memory.store), _output.progress("Importing", "lines") as bar:
        if model:
            report = load_model(model, source, progress=bar.update)
        else:
            report = memory.load(source, agent=agent, progress=bar.update)
    for remark in [*report.notes, *(f"line {bad.line}: {bad.cause}" for bad in report.problems)]:
        click.echo(f"ebbtide: {_output.printable(' '.join(remark.split()))}", err=True)
    if as_json:
        _output.print_json({"ok": report.ok, **dataclasses.asdict(report)})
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
