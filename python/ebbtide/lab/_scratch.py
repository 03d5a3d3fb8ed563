"""Stores and banks for one run, which leave nothing behind."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ebbtide.constants import TemporalPeriod
from ebbtide.memory.bank import entries_table
from ebbtide.store.erasure import erase_partition
from ebbtide.store.store import Store

DAY = float(TemporalPeriod.DAILY)


@contextmanager
def reached_store(url: str | None, clock: Callable[[], float] | float | None) -> Iterator[Store]:
    """An unreachable server fails here, once, and not again while its banks are erased."""
    with Store(url, clock=clock) as store:
        store.banks()
        yield store


@contextmanager
def scratch_bank(store: Store) -> Iterator[str]:
    """The name of a partition, which is erased afterwards."""
    name = f"eval-{uuid.uuid4().hex}"
    try:
        yield name
    finally:
        erase_partition(entries_table(store, name))
