"""Stores drafts in a bank, in bounded batches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from ebbtide.memory._drafts import Draft
from ebbtide.memory._record import META
from ebbtide.memory._results import Receipt
from ebbtide.privacy.never_record import drop_step
from ebbtide.recipes import _tombstones
from ebbtide.store._meanwhile import Meanwhile, Overlap
from ebbtide.store._table import Step, Table, run_together

# Told the size of each batch that is done.
Progress = Callable[[int], object]

D = TypeVar("D", bound=Draft)

_BATCH_ENTRIES, _BATCH_BYTES = 200, 2 << 20
_REFUSED = (b"", False, False)


def eviction(table: Table, cap: int | None, spare: str) -> list[Step]:
    """History does not count towards a bank's cap, and pinned entries stay."""
    if cap is None:
        return []
    return [_tombstones.eviction(table, META, cap, spare, True, current_only=True, pin="pinned")]


def run_capped(steps: list[Step], meanwhile: Overlap = None) -> list[Any]:
    """Runs the steps together, and finishes the last eviction among them."""
    results = run_together(steps, meanwhile)
    for step, result in zip(reversed(steps), reversed(results), strict=True):
        if step.operation == "write.evict":
            _tombstones.finish_eviction(step, result)
            break
    return results


def store(
    table: Table,
    drafts: Iterable[Draft],
    cap: int | None,
    progress: Progress | None,
    settings: Sequence[Step],
) -> tuple[Receipt, bool]:
    """Returns the receipt, and whether the bank has amendments to decide.

    Each batch is atomic. After a failure, the same call again stores only what is missing. The next
    batch is drawn while the server runs this one, so bad input must have been refused by then.
    """
    receipt, is_unsettled = Receipt(), False
    ready = (_with_steps(table, batch, cap, settings) for batch in batches(drafts))
    ahead = next(ready, None)
    while ahead:
        (batch, steps), following = ahead, Meanwhile(lambda: next(ready, None))
        results = zip(steps, run_capped(steps, following) if steps else [], strict=True)
        outcomes = [result for step, result in results if step.operation == "write.remember"]
        is_unsettled |= any(outcome[2] for outcome in outcomes)
        _count(receipt, batch, iter(outcomes))
        if progress:
            progress(len(batch))
        ahead = following.result()
    return receipt, is_unsettled


def _count(receipt: Receipt, batch: list[Draft], outcomes: Iterator[Any]) -> None:
    for draft in batch:
        id, is_new, _ = _REFUSED if draft.refusal else next(outcomes)
        if not id:
            receipt.dropped.append(draft.refusal.reason if draft.refusal else "forgotten")
            continue
        receipt.ids.append(id.decode())
        receipt.stored += is_new
        receipt.duplicates += not is_new
        receipt.redacted += draft.redacted


def _with_steps(
    table: Table, batch: list[Draft], cap: int | None, settings: Sequence[Step]
) -> tuple[list[Draft], list[Step]]:
    before = [step for draft in batch for step in draft.then]
    steps = [step for draft in batch for step in _steps(table, draft, cap)]
    return batch, [*(settings if steps else ()), *before, *steps]


def _steps(table: Table, draft: Draft, cap: int | None) -> list[Step]:
    if draft.refusal is None:
        args: dict[str, object] = {"key": draft.id, "cells": draft.cells, "ttl": draft.ttl}
        if draft.alias or draft.grows or draft.repeats:
            args |= {"alias": draft.alias, "grows": draft.grows, "repeats": draft.repeats}
        return [Step(table, "write.remember", args), *eviction(table, cap, draft.id)]
    reason, detector = draft.refusal.reason, draft.refusal.detector
    return [drop_step(table, reason, detector)] if detector else []


def batches(drafts: Iterable[D]) -> Iterator[list[D]]:
    batch: list[D] = []
    size = 0
    for draft in drafts:
        batch.append(draft)
        for cell in draft.cells.values():
            if type(cell) is bytes:
                size += len(cell)
        if (len(batch) >= _BATCH_ENTRIES or size >= _BATCH_BYTES) and not draft.joins_next:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
