"""Decides a bank's amendments after a write that unsettled them.

Decisions depend on when things were said, not on when they arrived. So an entry that arrives late
has the later amendments on its topic decided again.
"""

import hashlib

from ebbtide.conversation._changes import read_change
from ebbtide.conversation._cues import Cues
from ebbtide.memory._amendments.cells import AMENDS, CUE, Said, has, json_cell
from ebbtide.memory._amendments.judge import Judge, Verdict, change_of
from ebbtide.memory._amendments.reach import affected
from ebbtide.store._table import Table


def cue_cell(text: str, cues: Cues) -> bytes | None:
    """The change that a text states. It is stored, so that any client can judge it later."""
    change = read_change(text, cues)
    return json_cell(change) if change else None


def settle(table: Table, language: str) -> list[str]:
    """Returns the ids of the entries that were newly amended."""
    amended: list[str] = []
    while pending := table.call("read.unsettled", {}):
        with table.store._mirrors.of(table) as mirror:
            ids = affected(mirror, float(pending["first"]), language)
        if all(_decide(table, language, id, pending["ticket"], amended) for id in ids):
            # If a write has unsettled the bank again, its own client sees to that.
            table.call("write.settle", {"ticket": pending["ticket"]})
            break
    return list(dict.fromkeys(amended))


def _decide(table: Table, language: str, id: str, ticket: int, amended: list[str]) -> bool:
    """Returns False if a client that has seen later writes got there first."""
    with table.store._mirrors.of(table) as mirror:
        found = mirror.ask("select", {"keys": [id], "scope": {"filter": has(CUE)}})
        if not found:
            return True
        amender = Said(found[0])
        change = change_of(amender)
        verdict = Judge(mirror, language, amender, change).verdict()
    targets = _targets(verdict)
    if not (targets or amender.ids(AMENDS)):
        return True
    decision = json_cell(["swap" if verdict.superseded else "link", verdict.reason])
    args = {"key": id, "targets": targets, "decision": decision, "cue": amender.cells[CUE]}
    if not table.call("write.amend", {**args, "ticket": ticket}):
        return False
    amended += [target for target, _, _ in targets if target not in amender.ids(AMENDS)]
    return True


def _targets(verdict: Verdict) -> list[tuple[str, bool, str]]:
    return [
        (said.id, said in verdict.superseded, hashlib.sha1(said.cells["text"]).hexdigest())
        for said in (*verdict.superseded, *verdict.linked)
    ]
