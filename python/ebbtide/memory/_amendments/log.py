"""Lists, states and undoes a bank's amendments."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, tzinfo
from typing import Any

from ebbtide import _checks
from ebbtide.exceptions import InvalidType, InvalidValue
from ebbtide.memory._amendments.cells import AMENDS, DECISION, Said, has, json_cell
from ebbtide.memory._record import to_entry
from ebbtide.memory._results import Amendment, Entry
from ebbtide.privacy._firewall import Firewall, Refusal
from ebbtide.store._table import Step, Table

_LONGEST_REASON = 4096
_NEXT = "validity#next"


def read(table: Table, zone: Callable[[], tzinfo]) -> list[Amendment]:
    """Oldest first. One by key is not stored: the chain of its key shows it."""
    in_chain = {"all": [has("key"), has(_NEXT)]}
    query = {"scope": {"filter": {"any": [has(DECISION), in_chain]}}}
    with table.store._mirrors.of(table) as mirror:
        found = [Said(row) for row in mirror.ask("select", query)]
        others = [id for said in found for id in (*said.ids(AMENDS), *said.ids(_NEXT))]
        known = {said.id: said for said in map(Said, mirror.ask("select", {"keys": others}))}
    logged = [pair for said in found for pair in _logged(said, known, zone())]
    logged.sort(key=lambda pair: pair[0].moment)
    return [amendment for _, amendment in logged]


def _logged(said: Said, known: dict[str, Said], zone: tzinfo) -> Iterator[tuple[Said, Amendment]]:
    if "key" in said.cells:
        for later in (known[id] for id in said.ids(_NEXT) if id in known):
            reason = f"it has the same key, {said.cells['key'][1:].decode()!r}"
            yield later, _amendment(later, "key", reason, [said.id], [said.id], zone)
    if DECISION in said.cells:
        kind, reason = json.loads(said.cells[DECISION])
        amends = said.ids(AMENDS)
        ended = [id for id in amends if id in known and known[id].ids(_NEXT) == [said.id]]
        amendment = _amendment(said, kind, reason, amends, ended, zone)
        yield said, replace(amendment, undone="#undone" in said.cells)


def _amendment(
    said: Said, kind: str, reason: str, amends: list[str], ended: list[str], zone: tzinfo
) -> Amendment:
    return Amendment(said.id, to_entry(said.id, said.row, zone).at, kind, reason, amends, ended)


def swap_chain(table: Table, id: str, zone: tzinfo) -> list[Entry]:
    """The entry, and those that superseded it or that it superseded, at any remove."""
    chain: dict[str, Said] = {}
    with table.store._mirrors.of(table) as mirror:
        found = list(map(Said, mirror.ask("select", {"keys": [id]})))
        while found:
            said = found.pop()
            chain[said.id] = said
            linked = mirror.ask("select", {"keys": said.ids(AMENDS) + said.ids(_NEXT)})
            found += [
                other
                for other in map(Said, linked)
                if other.id not in chain
                and (other.id in said.ids(_NEXT) or said.id in other.ids(_NEXT))
            ]
    return [to_entry(s.id, s.row, zone) for s in sorted(chain.values(), key=lambda s: s.moment)]


def concerning(table: Table, id: str) -> Amendment | None:
    """The newest amendment of the entry, else the one that the entry makes."""
    standing = [amendment for amendment in read(table, lambda: UTC)[::-1] if not amendment.undone]
    of_it = (amendment for amendment in standing if id in amendment.amends)
    return next(of_it, None) or next((a for a in standing if a.id == id), None)


def undoing(table: Table, amendment: Amendment) -> list[Step]:
    """An entry that amended by key gives the key back."""
    args: dict[str, Any] = {"key": amendment.id}
    if amendment.kind != "key":
        return [Step(table, "write.unamend", args)]
    return [
        Step(table, "write.edit", args | {"set": {"key": False}}),
        Step(table, "write.unamend", args | {"decision": json_cell(["key", amendment.reason])}),
    ]


def stating(table: Table, id: str, targets: list[str], reason: str, supersede: bool) -> Step:
    if not isinstance(supersede, bool):
        raise InvalidType(f"supersede must be True or False, not {type(supersede).__name__}")
    if not targets or id in targets:
        raise InvalidValue("an amendment needs the ids of other entries to amend")
    try:
        reason = Firewall().text(_checks.text(reason, "the reason", _LONGEST_REASON))
    except Refusal:
        raise InvalidValue("the reason must be text that may be stored, and not empty") from None
    args = {"key": id, "targets": [(target, supersede) for target in targets]}
    return Step(table, "write.amend", args | {"decision": json_cell(["stated", reason])})
