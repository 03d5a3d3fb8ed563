"""Stores drafts in a bank, in bounded batches."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, TypeVar

from ebbtide.memory import bank_operations
from ebbtide.memory.bank_operations import Remembered
from ebbtide.memory.drafts import Draft
from ebbtide.memory.results import Progress, Receipt
from ebbtide.memory.schema import EntryRow, decay, select
from ebbtide.privacy.drop_log import note_drop
from ebbtide.retrieval.vectors import Unembedded
from ebbtide.store.cells import DIGEST
from ebbtide.store.mirror import Mirror
from ebbtide.store.overlap import Overlap, WhileWaiting
from ebbtide.store.table import Step, Table, run_together
from ebbtide.store.tombstones import Cap, Eviction, evict, retention

D = TypeVar("D", bound=Draft)

_BATCH_ENTRIES, _BATCH_BYTES = 200, 2 << 20


def eviction(table: Table, cap: int | None, spare: str) -> list[Step[Any]]:
    """History does not count towards a bank's cap, and pinned entries stay."""
    return (
        [] if cap is None else [evict(table, Cap(cap, decay(), retention(True), "pinned"), spare)]
    )


def run_capped(steps: list[Step[Any]], overlap: Overlap = None) -> list[Any]:
    """Runs the steps together, and finishes the last eviction among them."""
    results = run_together(steps, overlap) if steps else []
    if last := next((one for one in reversed(results) if isinstance(one, Eviction)), None):
        last.finish()
    return results


def store(
    table: Table,
    drafts: Iterable[Draft],
    cap: int | None,
    progress: Progress | None,
    first: Sequence[Step[Any]],
    last: Callable[[int], list[Step[Any]]],
) -> tuple[Receipt, Unembedded | None]:
    """Each batch is atomic. After a failure, the same call again stores only what is missing.

    The next batch is drawn while the server runs this one, so bad input must be refused before.
    Each script begins with `first`, and ends with what `last` gives for its number of drafts.
    """
    receipt = Receipt()
    results: list[Any] = []
    ready = (_with_steps(table, batch, cap, first, last) for batch in batches(drafts))
    ahead = next(ready, None)
    while ahead:
        (batch, steps), following = ahead, WhileWaiting(lambda: next(ready, None))
        results = run_capped(steps, following)
        _count(receipt, batch, (one for one in results if isinstance(one, Remembered)))
        if progress:
            progress(len(batch))
        ahead = following.result()
    return receipt, unembedded_in(results)


def unembedded_in(results: list[Any]) -> Unembedded | None:
    return results[-1] if results and isinstance(results[-1], Unembedded) else None


def _count(receipt: Receipt, batch: list[Draft], outcomes: Iterator[Remembered]) -> None:
    for draft in batch:
        if draft.refusal:
            receipt.dropped.append(draft.refusal.reason)
        elif (outcome := next(outcomes)).id is None:
            receipt.dropped.append("forgotten")
        else:
            receipt.ids.append(outcome.id)
            receipt.stored += outcome.is_new
            receipt.duplicates += not outcome.is_new
            receipt.redacted += draft.redacted


def _with_steps(
    table: Table,
    batch: list[Draft],
    cap: int | None,
    first: Sequence[Step[Any]],
    last: Callable[[int], list[Step[Any]]],
) -> tuple[list[Draft], list[Step[Any]]]:
    before = [step for draft in batch for step in draft.then]
    steps = [step for draft in batch for step in _steps(table, draft, cap)]
    return batch, [*first, *before, *steps, *last(len(batch))] if steps else before


def _steps(table: Table, draft: Draft, cap: int | None) -> list[Step[Any]]:
    if draft.refusal is None:
        return [bank_operations.remember(table, draft), *eviction(table, cap, draft.id)]
    reason, detector = draft.refusal.reason, draft.refusal.detector
    return [note_drop(table, reason, detector)] if detector else []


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


# Finds the facts of a call that only tell again a change which the bank has made already.
# Alone, an old value said again is a change back. Sent together with what replaced it, it is not.


def find_replays(table: Table, drafts: Sequence[Draft]) -> None:
    """Sets `repeats` on those drafts. The server finds those that have a date by itself."""
    undated = [draft for draft in drafts if not draft.refusal and "at" not in draft.cells]
    by_key: dict[object, list[Draft]] = defaultdict(list)
    for draft in undated:
        by_key[draft.cells.get("key")].append(draft)
    if changing := {key: values for key, values in by_key.items() if key and len(values) > 1}:
        with table.mirror() as mirror:
            _mark_values(mirror, changing)


def _mark_values(mirror: Mirror, changing: dict[object, list[Draft]]) -> None:
    """The call's first values of a key are told again if its history ends with them."""
    histories: dict[object, list[EntryRow]] = defaultdict(list)
    for row in select(mirror, scope={"filter": {"in": ("key", list(changing))}}, order_by="at"):
        histories[row.cells["key"]].append(row)
    for key, history in histories.items():
        if history[-1].valid_until <= mirror.now:
            continue
        runs = [list(run) for _, run in groupby(changing[key], lambda d: d.cells[DIGEST])]
        sent = [run[0].cells[DIGEST] for run in runs]
        stored = [row.cells.get(DIGEST) for row in history[-len(sent) :]]
        lengths = (n for n in range(len(stored), 1, -1) if sent[n - 1] == stored[-1])
        length = next((n for n in lengths if sent[:n] == stored[-n:]), 1)
        for run, row in zip(runs, history[-length:-1], strict=False):
            for draft in run:
                draft.repeats = row.id
