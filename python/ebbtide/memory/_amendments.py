"""Lists, states and undoes a bank's amendments."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, tzinfo
from typing import Any

from ebbtide import _checks
from ebbtide.exceptions import InvalidType, InvalidValue
from ebbtide.memory import bank_operations
from ebbtide.memory.drafts import Edit
from ebbtide.memory.results import Amendment, Entry
from ebbtide.memory.schema import SUPERSEDED_BY, EntryRow, has, select
from ebbtide.privacy.firewall import Firewall, Refusal
from ebbtide.store.cells import AMENDMENT, UNDONE
from ebbtide.store.table import Step, Table

_LONGEST_REASON = 4096


def read(table: Table, zone: Callable[[], tzinfo]) -> list[Amendment]:
    """Oldest first. One by key is not stored: the chain of its key shows it."""
    in_chain = {"all": [has("key"), has(SUPERSEDED_BY)]}
    query = {"scope": {"filter": {"any": [has(AMENDMENT), in_chain]}}}
    with table.mirror() as mirror:
        found = select(mirror, **query)
        others = [id for row in found for id in (*row.amends, *row.superseded_by)]
        known = {row.id: row for row in map(EntryRow, mirror.select({"keys": others}))}
    logged = [pair for row in found for pair in _logged(row, known, zone())]
    logged.sort(key=lambda pair: pair[0].moment)
    return [amendment for _, amendment in logged]


def _logged(
    row: EntryRow, known: dict[str, EntryRow], zone: tzinfo
) -> Iterator[tuple[EntryRow, Amendment]]:
    if row.key is not None:
        for later in (known[id] for id in row.superseded_by if id in known):
            reason = f"it has the same key, {row.key!r}"
            yield later, _amendment(later, "key", reason, [row.id], [row.id], zone)
    if AMENDMENT in row.cells:
        kind, reason = json.loads(row.cells[AMENDMENT])
        amends = row.amends
        ended = [id for id in amends if id in known and known[id].superseded_by == [row.id]]
        amendment = _amendment(row, kind, reason, amends, ended, zone)
        yield row, replace(amendment, undone=UNDONE in row.cells)


def _amendment(
    row: EntryRow, kind: str, reason: str, amends: list[str], ended: list[str], zone: tzinfo
) -> Amendment:
    return Amendment(row.id, row.entry(zone).at, kind, reason, amends, ended)


def swap_chain(table: Table, id: str, zone: tzinfo) -> list[Entry]:
    """The entry, and those that superseded it or that it superseded, at any remove."""
    chain: dict[str, EntryRow] = {}
    with table.mirror() as mirror:
        found = list(map(EntryRow, mirror.select({"keys": [id]})))
        while found:
            row = found.pop()
            chain[row.id] = row
            linked = mirror.select({"keys": row.amends + row.superseded_by})
            found += [
                other
                for other in map(EntryRow, linked)
                if other.id not in chain
                and (other.id in row.superseded_by or row.id in other.superseded_by)
            ]
    return [s.entry(zone) for s in sorted(chain.values(), key=lambda s: s.moment)]


def concerning(table: Table, id: str) -> Amendment | None:
    """The newest amendment of the entry, else the one that the entry makes."""
    standing = [amendment for amendment in read(table, lambda: UTC)[::-1] if not amendment.undone]
    of_it = (amendment for amendment in standing if id in amendment.amends)
    return next(of_it, None) or next((a for a in standing if a.id == id), None)


def undoing(table: Table, amendment: Amendment) -> list[Step[Any]]:
    """An entry that amended by key gives the key back."""
    if amendment.kind != "key":
        return [bank_operations.unamend(table, amendment.id)]
    unkeyed = bank_operations.edit(table, amendment.id, Edit({"key": False}))
    return [unkeyed, bank_operations.unamend(table, amendment.id, amendment.reason)]


def stating(table: Table, id: str, targets: list[str], reason: str, supersede: bool) -> Step[Any]:
    if not isinstance(supersede, bool):
        raise InvalidType(f"supersede must be True or False, not {type(supersede).__name__}")
    if not targets or id in targets:
        raise InvalidValue("an amendment needs the ids of other entries to amend")
    try:
        reason = Firewall().text(_checks.text(reason, "the reason", _LONGEST_REASON))
    except Refusal:
        raise InvalidValue("the reason must be text that may be stored, and not empty") from None
    stated = [bank_operations.Amended(target, supersede) for target in targets]
    return bank_operations.amend(table, id, stated, "stated", reason)
