"""The commands that say why a bank holds what it does: amendments, `audit` and `ui`."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any
from urllib.parse import urlencode

import click

from ebbtide._extras import needs_extra
from ebbtide.exceptions import InvalidValue, NotFound
from ebbtide.memory import Amendment, Memory, overruling
from ebbtide.store.store import use_store
from ebbtide.terminal import output
from ebbtide.terminal.ids import completed, entry_ids
from ebbtide.terminal.options import (
    RANKING,
    SETTINGS,
    interruptible,
    on_known_bank,
    ranking_options,
)


@click.command()
@on_known_bank
def amendments(memory: Memory, as_json: bool) -> None:
    """List which entry amends which, and why, oldest first."""
    log = memory.amendments()
    if as_json:
        output.print_json(log)
    elif not log:
        output.print_nothing(memory, f"No amendments in the bank {memory.bank!r}.")
    for amendment in [] if as_json else log:
        _print(memory, amendment)


def _print(memory: Memory, amendment: Amendment) -> None:
    state = f"{amendment.kind}, undone" if amendment.undone else amendment.kind
    click.secho(output.printable(f"{state}: {amendment.reason}"), bold=True)
    entries = map(memory.get, [amendment.id, *amendment.amends])
    output.print_entries([entry for entry in entries if entry])


@click.command()
@click.argument("id")
@click.argument("earlier", nargs=-1, required=True)
@click.option("--reason", default="it was stated on the command line", help="For the log.")
@click.option("--supersede", is_flag=True, help="End the validity of the earlier entries too.")
@on_known_bank
def amend(
    memory: Memory, as_json: bool, id: str, earlier: tuple[str, ...], reason: str, supersede: bool
) -> None:
    """State that entry ID amends the EARLIER entries."""
    (id,), amended = entry_ids(memory, [id]), entry_ids(memory, earlier)
    memory.amend(id, amended, reason=reason, supersede=supersede)
    if as_json:
        output.print_json({"id": id, "amends": amended})
    else:
        output.echo(f"{id} amends {', '.join(amended)}.")


@click.command()
@click.argument("id")
@click.argument("more", nargs=-1, metavar="[ID]...")
@on_known_bank
def unamend(memory: Memory, as_json: bool, id: str, more: tuple[str, ...]) -> None:
    """Undo the newest amendment of each entry ID, else the one that it makes. All entries stay."""
    ids = entry_ids(memory, (id, *more), takes_lines=True)
    try:
        overruling.unamend(memory, ids)
    except InvalidValue as error:
        raise click.ClickException(str(error)) from None
    if as_json:
        output.print_json({"unamended": ids if more else ids[0]})
    else:
        click.echo("The amendments are undone." if more else "The amendment is undone.")


COMMANDS = (amendments, amend, unamend)


@click.command()
@click.argument("id")
@click.option("--turn", is_flag=True, help="ID is a turn's: show what became of each span.")
@click.option("--text", help="The turn's text, if the bank lacks it. The log keeps none.")
@on_known_bank
def audit(memory: Memory, as_json: bool, id: str, turn: bool, text: str | None) -> None:
    """Show where a claim came from, and what confirms or disputes it."""
    # Slow to import, and most commands do not need it.
    from ebbtide.extraction import audit_turn

    if text is not None and not turn:
        raise click.UsageError("--text goes with --turn")
    with use_store(memory.store):
        if turn:
            said = [text] if text else [one.text for one in memory if one.source_id == id]
            report: Any = audit_turn(memory.bank, id, said)
        else:
            report = _audited(memory.bank, id)
    if as_json:
        return output.print_json(report)
    for label, value in _turn_lines(report) if turn else _claim_lines(report):
        click.echo(f"{label:<14}{output.printable(' '.join(value.split()))}")


def _audited(bank: str, id: str) -> dict[str, Any]:
    """The journal has claims that the bank lacks, so a short id is looked for there."""
    from ebbtide.claims.entries import JournalEntry
    from ebbtide.extraction import audit_claim

    try:
        return audit_claim(bank, id)
    except NotFound:
        journal = JournalEntry.query.filter(agent_id=bank)
        if whole := completed(id, {one.entry_id: one.statement or one.verbatim for one in journal}):
            return audit_claim(bank, whole)
        raise


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"


def _said(entry: dict[str, Any]) -> str:
    who = f" by {entry['speaker']}" if entry["speaker"] else ""
    return f"{'stated' if entry['stated'] else 'inferred'}{who} at {_time(entry['captured_at'])}"


def _other(entry: dict[str, Any]) -> str:
    words = f'"{entry["statement"]}", ' if entry["statement"] else ""
    return f"{words}{_said(entry)} (id {entry['id']})"


def _claim_lines(claim: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "claim", claim["statement"]
    yield "id", claim["id"]
    yield "about", f"{', '.join(claim['subjects']) or 'no subject'} ({claim['claim_type']})"
    until = f" until {_time(claim['valid_until'])}" if claim["valid_until"] else ""
    yield "status", claim["status"] + (", disputed" if claim["uncertain"] else "")
    yield "valid", f"from {_time(claim['valid_from'])}{until}"
    yield "said", _said(claim) + (f" in turn {claim['turn_id']}" if claim["turn_id"] else "")
    if claim["verbatim"]:
        yield "source", f'"{claim["verbatim"]}"'
    if decision := claim["decision"]:
        yield "verdict", f"{decision['state']}: {_span(decision)}"
    for reference in claim["references"]:
        meant = reference["resolved_text"] or " or ".join(reference["candidates"]) or "unknown"
        note = reference["assumption"] or reference["question"] or ""
        reading = f'"{reference["surface"]}" = {meant}. ' if reference["surface"] else ""
        yield reference["status"], reading + note
    for confirmation in claim["confirmations"]:
        yield "confirmed", _other(confirmation)
    confirming = {one["id"] for one in claim["confirmations"]}
    for other in claim["restatements"]:
        if other["id"] not in confirming:
            yield "same as", _other(other)
    for rival in claim["rivals"]:
        basis = f" on {rival['basis']}" if rival["basis"] else ""
        yield "rival", f"{rival['status']}{basis}: {_other(rival)}"
    if closure := claim["closed_by"]:
        yield "closed by", f"{closure['kind']}: {_other(closure)}"


def _span(row: dict[str, Any]) -> str:
    detail = f", {row['detail_code']}" if row["detail_code"] else ""
    where = f"{row['generator_rule']} at {row['span_start']}-{row['span_end']}"
    return f"{row['reason_code']}{detail} ({where})"


def _turn_lines(rows: list[dict[str, Any]]) -> Iterator[tuple[str, str]]:
    for row in rows:
        words = f' "{row["text"]}"' if row["text"] else ""
        yield (
            row["state"],
            _span(row) + words + (f" id {row['entry_id']}" if row["entry_id"] else ""),
        )


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65_535), default=0, help="On 127.0.0.1. [default: a free one]"
)
@ranking_options
@on_known_bank
def ui(memory: Memory, as_json: bool, port: int) -> None:
    """Look inside your banks in a browser, until Ctrl-C. It prints the address to open."""
    with needs_extra("ui"):
        from ebbtide.ui.app import create_app
        from ebbtide.ui.server import WebServer

    given = click.get_current_context().params
    exists = memory.bank in memory.store.banks()
    if not exists and (given["bank"] is not None or given["user"]):
        raise NotFound(f"there is no bank named {memory.bank!r}: `ebbtide ui` alone lists them")
    options = {name: given[name] for name in SETTINGS + RANKING}
    app = create_app(memory.store, partial(Memory, store=memory.store, **options))
    with interruptible(), suppress(KeyboardInterrupt), WebServer(app, port) as server:
        url = server.url + (f"bank?{urlencode({'bank': memory.bank})}" if exists else "")
        click.echo(json.dumps({"url": url}) if as_json else url)
        click.echo("Open that address, and keep it to yourself. Ctrl-C stops.", err=True)
        server.run()
