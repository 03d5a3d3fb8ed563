"""Prints entries, hits, receipts and tables, for people or as JSON."""

import dataclasses
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time
from typing import Any

import click

from ebbtide.memory import Entry, Hit, Memory, Receipt
from ebbtide.memory.bank import bank_of

# Control characters and bidirectional overrides would let stored text drive the terminal.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def _as_json(value: object) -> object:
    """Metadata may hold names and numbers that JSON does not allow. They become text."""
    if isinstance(value, dict):
        return {str(name): _as_json(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_json, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _plain(value: object) -> object:
    """What JSON lacks a form for."""
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if isinstance(value, Entry):
            fields["metadata"] = _as_json(value.metadata)
        if isinstance(value, Hit):
            fields["why"] = {"shares": dict(value.why), "terms": value.why.terms}
        if isinstance(value, Receipt):
            fields["amended"] = value.amended
        return fields
    if isinstance(value, date | time):
        return value.isoformat()
    return sorted(value, key=repr) if isinstance(value, set | frozenset) else str(value)


def to_json(value: object) -> str:
    return json.dumps(value, default=_plain, separators=(",", ":"))


def print_json(value: object) -> None:
    click.echo(json.dumps(value, default=_plain, indent=2))


def minute(moment: datetime | None) -> str | None:
    return f"{moment:%Y-%m-%d %H:%M %Z}" if moment else None


def _said(entry: Entry) -> str:
    speaker = f"{entry.speaker}: " if entry.speaker else ""
    line = f"[{entry.at.date().isoformat()}] {speaker}{entry.text}"
    return printable(line).replace("\n", "\n      ")


def _details(entry: Entry) -> str:
    known = {"id": entry.id, "key": entry.key, "thread": entry.thread, "source": entry.source_id}
    known |= {"tags": ",".join(entry.tags), "expires": minute(entry.expires_at)}
    known |= {"valid until": minute(entry.valid_until), "amended by": entry.amended_by}
    text = "  ".join(f"{name} {value}" for name, value in known.items() if value)
    return printable(text).replace("\n", " ") + "  pinned" * entry.pinned


def print_entries(entries: list[Entry]) -> None:
    for entry in entries:
        click.echo(_said(entry))
        click.secho(f"    {_details(entry)}", dim=True)


def print_hits(hits: list[Hit], explain: bool) -> None:
    for rank, hit in enumerate(hits, 1):
        click.echo(f"{rank:>2}. {_said(hit)}")
        click.secho(f"    score {hit.score:.2f}  {_details(hit)}", dim=True)
        if explain:
            shares = sorted(hit.why.items(), key=lambda item: -abs(item[1]))
            click.echo("    why: " + ", ".join(f"{name} {share:+.2f}" for name, share in shares))
            click.echo(
                "    matched: " + (printable(", ".join(hit.why.terms)) or "its context only")
            )


def print_nothing(memory: Memory, message: str) -> None:
    """A mistyped bank must not pass for one in which nothing was found."""
    if not bank_of(memory).exists():
        message = (
            f"Nothing is stored in the bank {memory.bank!r}. `ebbtide banks` lists the others."
        )
    click.echo(message, err=True)


def summary(receipt: Receipt) -> str:
    """One line on what a write did."""
    parts = [f"{receipt.stored:,} stored"]
    parts += [f"{receipt.duplicates:,} already known"] if receipt.duplicates else []
    parts += [f"secrets redacted: {receipt.redacted:,}"] if receipt.redacted else []
    parts += [f"{count:,} dropped ({why})" for why, count in Counter(receipt.dropped).items()]
    parts += ["vectors are left for later"] if receipt.embedding_error else []
    return ", ".join(parts)


def progress(title: str, unit: str, items: Iterable[Any] | None = None, **options: Any) -> Any:
    """A bar that shows once the work has taken a second, and goes when it is done."""
    # Slow to import, and few commands need it.
    from tqdm import tqdm

    return tqdm(items, title, unit=f" {unit}", delay=1, leave=False, **options)


def echo(text: str, *, bold: bool = False) -> None:
    click.secho(printable(text), bold=bold or None)


def notify(text: str) -> None:
    """One line on standard error."""
    click.echo(printable(text).replace("\n", " "), err=True)


def table(rows: Sequence[Sequence[str]], *, indent: str = "  ", of_text: bool = False) -> None:
    """The first column is flush left. So are the others, if they are not of numbers."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for label, *cells in rows:
        padded = map(str.ljust if of_text else str.rjust, cells, widths)
        echo(indent + "  ".join([label.ljust(first), *padded]).rstrip())


def interval(found: dict[str, float], digits: int) -> str:
    return "{mean:+.{0}f} [{low:+.{0}f}, {high:+.{0}f}]".format(digits, **found)
