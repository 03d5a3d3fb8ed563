"""`ebbtide audit`."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import click

from ebbtide.cli import _output
from ebbtide.cli._options import on_bank
from ebbtide.memory import Memory
from ebbtide.store._default import use_store


@click.command()
@click.argument("id")
@click.option("--turn", is_flag=True, help="ID is a turn's: show what became of each span.")
@click.option("--text", help="The turn's text, if the bank lacks it. The log keeps none.")
@on_bank
def audit(memory: Memory, as_json: bool, id: str, turn: bool, text: str | None) -> None:
    """Show where a claim came from, and what confirms or disputes it."""
    # Slow to import, and most commands do not need it.
    from ebbtide.extraction import audit_claim, audit_turn

    if text is not None and not turn:
        raise click.UsageError("--text goes with --turn")
    with use_store(memory.store):
        if turn:
            said = [text] if text else [one.text for one in memory if one.source_id == id]
            report: Any = audit_turn(memory.bank, id, said)
        else:
            report = audit_claim(memory.bank, id)
    if as_json:
        return _output.print_json(report)
    for label, value in _turn_lines(report) if turn else _claim_lines(report):
        click.echo(f"{label:<14}{_output.printable(' '.join(value.split()))}")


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
