"""Decides a bank's amendments after a write that unsettled them.

Decisions depend on when things were said, not on when they arrived. So an entry that arrives late
has the later amendments on its topic decided again.
"""

import hashlib
import json
from collections.abc import Iterator

from ebbtide.conversation.changes import Change, read_change
from ebbtide.conversation.cues import Cues
from ebbtide.memory.amendment_cells import AMENDS, CUE, Said, has, json_cell
from ebbtide.memory.amendment_judge import Judge, Verdict, terms_of
from ebbtide.store.mirrors import Mirror
from ebbtide.store.table import Table

# With more new entries than this, nearly every later amendment shares a word with one of them.
_MOST_COMPARED = 64


def cue_cell(text: str, cues: Cues) -> bytes | None:
    """The change that a text states. It is stored, so that any client can judge it later."""
    change = read_change(text, cues)
    return json_cell(change) if change else None


def settle(table: Table, language: str) -> list[str]:
    """Returns the ids of the entries that were newly amended."""
    amended: list[str] = []
    while pending := table.call("read.unsettled", {}):
        with table.store._mirrors.of(table) as mirror:
            ids = list(_affected(mirror, float(pending["first"]), language))
        if all(_decide(table, language, id, pending["ticket"], amended) for id in ids):
            # If a write has unsettled the bank again, its own client sees to that.
            table.call("write.settle", {"ticket": pending["ticket"]})
            break
    return list(dict.fromkeys(amended))


def _affected(mirror: Mirror, first: float, language: str) -> Iterator[str]:
    """The entries with a cue that are new, or that a new entry may bear on, oldest first."""
    is_new = {"any": [{"gte": ("#serial", first)}, {"gte": ("#restated", first)}]}
    query = {"scope": {"filter": is_new}, "order_by": "at", "limit": _MOST_COMPARED + 1}
    new = [Said(found) for found in mirror.ask("select", query)]
    if not new:
        return
    since, ids = new[0].moment[0], {said.id for said in new}
    words = {term for said in new for term in terms_of(said.text, language)}
    is_later = {"any": [{"gte": ("at", since)}, {"gte": ("#repeated", since)}]}
    is_open = [has(CUE), {"null": "#undone"}, {"null": "#stated"}, is_later]
    query = {"scope": {"filter": {"all": is_open}}, "order_by": "at"}
    for said in map(Said, mirror.ask("select", query)):
        if (
            len(new) > _MOST_COMPARED
            or not ids.isdisjoint([said.id, *said.ids(AMENDS)])
            or (said.same_thread and any(said.same_thread == other.same_thread for other in new))
            or not words.isdisjoint(terms_of(said.text, language))
        ):
            yield said.id


def _decide(table: Table, language: str, id: str, ticket: int, amended: list[str]) -> bool:
    """Returns False if a client that has seen later writes got there first."""
    with table.store._mirrors.of(table) as mirror:
        found = mirror.ask("select", {"keys": [id], "scope": {"filter": has(CUE)}})
        if not found:
            return True
        amender = Said(found[0])
        change = Change(*json.loads(amender.cells[CUE]))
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
