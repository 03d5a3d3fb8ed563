"""Stores drafts in a bank, in bounded batches."""

from collections.abc import Callable, Iterator
from typing import Any

from ebbtide.memory.drafts import Draft
from ebbtide.memory.record import META
from ebbtide.memory.results import Receipt
from ebbtide.privacy.never_record import drop_step
from ebbtide.recipes import tombstones
from ebbtide.store.table import Step, Table, run_together

# Told the size of each batch that is done.
Progress = Callable[[int], object]

_BATCH_ENTRIES, _BATCH_BYTES = 200, 2 << 20
_REFUSED = (b"", False, False)


def eviction(table: Table, cap: int | None, spare: str) -> list[Step]:
    """History does not count towards a bank's cap, and pinned entries stay."""
    if cap is None:
        return []
    return [tombstones.eviction(table, META, cap, spare, current_only=True, pin="pinned")]


def run_capped(steps: list[Step]) -> list[Any]:
    """Runs the steps together, and finishes an eviction that is the last of them."""
    results = run_together(steps)
    if steps[-1].operation == "write.evict":
        tombstones.finish_eviction(steps[-1], results[-1])
    return results


def store(table: Table, drafts: list[Draft], cap: int | None, progress: Progress | None) -> Receipt:
    """Each batch is atomic. After a failure, the same call again stores only what is missing."""
    receipt = Receipt()
    for batch in _batches(drafts):
        steps = [step for draft in batch for step in _steps(table, draft, cap)]
        # An eviction must stay last.
        steps[:0] = [draft.then for draft in batch if draft.then]
        outcomes = iter(
            result
            for step, result in zip(steps, run_capped(steps) if steps else [], strict=True)
            if step.operation == "write.remember"
        )
        for draft in batch:
            id, is_new, draft.left_unsettled = _REFUSED if draft.refusal else next(outcomes)
            if not id:
                receipt.dropped.append(draft.refusal.reason if draft.refusal else "forgotten")
                continue
            receipt.ids.append(id.decode())
            receipt.stored += is_new
            receipt.duplicates += not is_new
            receipt.redacted += draft.redacted
        if progress:
            progress(len(batch))
    return receipt


def _steps(table: Table, draft: Draft, cap: int | None) -> list[Step]:
    if draft.refusal is None:
        args: dict[str, object] = {"key": draft.id, "cells": draft.cells, "ttl": draft.ttl}
        if draft.alias or draft.grows:
            args |= {"alias": draft.alias, "grows": draft.grows}
        return [Step(table, "write.remember", args), *eviction(table, cap, draft.id)]
    reason, detector = draft.refusal.reason, draft.refusal.detector
    return [drop_step(table, reason, detector)] if detector else []


def _batches(drafts: list[Draft]) -> Iterator[list[Draft]]:
    batch: list[Draft] = []
    size = 0
    for draft in drafts:
        batch.append(draft)
        for cell in draft.cells.values():
            if type(cell) is bytes:
                size += len(cell)
        if len(batch) == _BATCH_ENTRIES or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
