"""`ebbtide doctor`."""

import dataclasses
import functools

import click

from ebbtide.cli import _output
from ebbtide.cli._options import json_option, url_option
from ebbtide.health import Diagnosis, Problem, _diagnosis
from ebbtide.store._store import BANK_MODEL, Store


@click.command()
@click.option("--repair", is_flag=True, help="Rebuild what is derived. No record changes.")
@click.option("--set-aside", metavar="FILE", help="Move unreadable bytes to FILE, and repair.")
@click.option("--bank", help="Check only this bank. [default: the whole namespace]")
@url_option
@json_option
def doctor(
    repair: bool, set_aside: str | None, bank: str | None, url: str | None, as_json: bool
) -> None:
    """Check the servers' settings, and every index against the records."""
    progress = functools.partial(_output.progress, "Checking", "tables")
    with Store(url) as store:
        found = _diagnosis.run(store, repair, bank, set_aside, progress)
    if as_json:
        _output.print_json({"ok": found.ok, **dataclasses.asdict(found)})
    else:
        click.echo(_output.printable("\n".join(_lines(found))))
    if not found.ok:
        left = {problem.kind for problem in found.problems if not problem.repaired}
        advice = "" if repair or set_aside else ": --repair rebuilds what is derived"
        if left & {"unreadable_row", "unreadable_state"}:
            advice = ": --set-aside FILE moves what cannot be read into that file"
        raise click.ClickException(f"the store has problems{advice}")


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
