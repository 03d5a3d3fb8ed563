"""The entries through which a bank recalls the claims of the agent that has its name."""

from collections.abc import Iterable

from ebbtide.claims.entries import JournalEntry
from ebbtide.constants import MAX_NAME_BYTES
from ebbtide.memory.bank import Bank, entries_table
from ebbtide.memory.context import FEWEST_HITS, helpful
from ebbtide.memory.drafts import plain_cells
from ebbtide.memory.results import Hit
from ebbtide.store import operations
from ebbtide.store.cells import METADATA, encode, encode_tags
from ebbtide.store.store import default_store
from ebbtide.store.table import Step, Table, ignored

# The metadata that tells a claim's entry from the bank's others.
_MARK = {"claim": True}


def _table(entry: JournalEntry) -> Table:
    return entries_table(default_store(), entry.agent_id)


def show(entry: JournalEntry, uncertain: bool, is_restated: bool) -> Step[None]:
    """A claim is recalled from when it was said, even if it is about the future."""
    strings = {"text": entry._text, "speaker": entry.speaker, "source_id": entry.turn_id}
    row = plain_cells({n: s for n, s in strings.items() if s is not None}, float(entry.captured_at))
    typed = {} if entry.claim_type is None else {"claim_type": entry.claim_type}
    row |= {METADATA + name: encode(value, name) for name, value in (_MARK | typed).items()}
    if entry._topics:
        row["tags"] = encode_tags(entry._topics)
    args = {"key": entry.entry_id, "cells": row, "uncertain": uncertain, "is_restated": is_restated}
    return Step(_table(entry), "write.show_claim", args, ignored)


def end(entry: JournalEntry, at: float | None, successor_id: str | None = None) -> Step[None]:
    """Moves the claim into the bank's history. One that never came true goes at once."""
    args = {"key": entry.entry_id, "at": at, "start": entry.validity, "successor": successor_id}
    return Step(_table(entry), "remove.end_claim", args, ignored)


def hide(entry: JournalEntry, *, bar: bool = False) -> Step[operations.Deleted]:
    return operations.delete(_table(entry), entry.entry_id, bar=bar)


def recall(bank: Bank, cue: str, limit: int, exclude: Iterable[str]) -> list[Hit]:
    """The current claims that are likely to help. `exclude` may hold keys of any model."""
    ids = [key for key in exclude if 0 < len(key.encode(errors="replace")) <= MAX_NAME_BYTES]
    offers = bank.offer(cue, max(limit, FEWEST_HITS), {"where": _MARK, "exclude": ids})
    return [offer.hit for offer in helpful(offers)[:limit]]


def texts_with(bank: Bank, lines: list[str]) -> list[str]:
    """The claims, current or past, that hold any of the lines."""
    claims = bank.scope({"where": _MARK}, history=True)["filter"]
    holds = {"any": [{"contains": ("text", line)} for line in lines]}
    return [entry.text for entry in bank.select({"filter": {"all": [claims, holds]}})]
