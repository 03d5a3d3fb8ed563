"""Decides a bank's amendments after a write that may bear on them.

Decisions depend on when things were said, not on when they arrived. So an entry that arrives late
has the later amendments on its topic decided again.
"""

import hashlib

from ebbtide.memory import bank_operations
from ebbtide.memory._judge import Judge, Ruling, change_of
from ebbtide.memory._reach import affected
from ebbtide.memory.schema import EntryRow, has
from ebbtide.store.cells import CUE
from ebbtide.store.table import Table


def decide_amendments(table: Table, language: str) -> list[str]:
    """Returns the ids of the entries that were newly amended."""
    amended: list[str] = []
    while pending := bank_operations.undecided(table).run():
        with table.mirror() as mirror:
            ids = affected(mirror, pending.first, language)
        if all(_decide(table, language, id, pending.ticket, amended) for id in ids):
            # If a later write has left more to decide, its own client sees to that.
            bank_operations.mark_decided(table, pending.ticket).run()
            break
    return list(dict.fromkeys(amended))


def _decide(table: Table, language: str, id: str, ticket: int, amended: list[str]) -> bool:
    """Returns False if a client that has seen later writes got there first."""
    with table.mirror() as mirror:
        found = mirror.select({"keys": [id], "scope": {"filter": has(CUE)}})
        if not found:
            return True
        amender = EntryRow(found[0])
        change = change_of(amender)
        ruling = Judge(mirror, language, amender, change).ruling()
    targets = _targets(ruling)
    if not (targets or amender.amends):
        return True
    kind, cue = "swap" if ruling.superseded else "link", amender.cells[CUE]
    if not bank_operations.amend(
        table, id, targets, kind, ruling.reason, ticket=ticket, cue=cue
    ).run():
        return False
    amended += [target.id for target in targets if target.id not in amender.amends]
    return True


def _targets(ruling: Ruling) -> list[bank_operations.Amended]:
    return [
        bank_operations.Amended(
            row.id, row in ruling.superseded, hashlib.sha1(row.cells["text"]).hexdigest()
        )
        for row in (*ruling.superseded, *ruling.linked)
    ]
