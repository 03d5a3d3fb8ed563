"""Runs every check."""

import os
from collections.abc import Callable, Iterable

from ebbtide import _checks
from ebbtide.health import _servers
from ebbtide.health._report import Diagnosis
from ebbtide.health._tables import TableCheck
from ebbtide.health._unreadable import Aside
from ebbtide.store._default import checked_store, default_store
from ebbtide.store._parts import in_parts
from ebbtide.store._store import Store
from ebbtide.store._table import Schema, Table


def diagnose(
    store: Store | None = None,
    *,
    repair: bool = False,
    bank: str | None = None,
    set_aside: str | os.PathLike[str] | None = None,
) -> Diagnosis:
    """Checks the servers' settings, and every index of the namespace against its records.

    `repair` rebuilds what is derived, and never changes a record. `bank` keeps to one partition.
    `set_aside` names a new file, to which it moves what cannot be read; it then repairs too.
    It is safe beside live writers. An unreachable server raises `StoreUnavailable`.
    """
    return run(default_store() if store is None else checked_store(store), repair, bank, set_aside)


@in_parts()
def run(
    store: Store,
    repair: bool,
    bank: str | None,
    set_aside: str | os.PathLike[str] | None,
    progress: Callable[[list[Table]], Iterable[Table]] = iter,
) -> Diagnosis:
    only = None if bank is None else (_checks.name(bank, "a bank name"),)
    aside = None if set_aside is None else Aside(set_aside)
    store._transport.require_files()
    store._transport.require_disk()
    diagnosis, primaries = Diagnosis(), store._transport.primaries()
    found = set(store._registry)
    for address, slot in sorted(primaries.items()):
        _servers.check(store, address, slot, diagnosis)
        if (listed := _servers.tables_on(store, slot)) is None:
            diagnosis.warnings.append(
                f"the server at {address} refuses SCAN, so only registered tables were checked"
            )
        found |= listed or set()
    wanted = sorted((name for name in found if only in (None, name[1])), key=repr)
    if only and not wanted:
        diagnosis.warnings.append(f"there is no bank {bank!r}, so no record was checked")
    for table in progress([Table(store, Schema(model), part) for model, part in wanted]):
        TableCheck(table, repair or aside is not None, aside, diagnosis).run()
    return diagnosis
