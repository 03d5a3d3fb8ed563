"""Finds, lists, states and undoes a bank's amendments.

Only what a person stated is stored. The mirror derives swaps and the model's guesses.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import tzinfo
from itertools import chain
from typing import Any, NamedTuple, TypeVar

from ebbtide import _checks
from ebbtide.conversation.changes import Change
from ebbtide.exceptions import InvalidType, InvalidValue
from ebbtide.memory import bank_operations
from ebbtide.memory.drafts import Edit
from ebbtide.memory.results import Amendment, Entry
from ebbtide.memory.schema import INITIAL_CONFIDENCE, SUPERSEDED_BY, EntryRow, has, select
from ebbtide.memory.scope import current
from ebbtide.privacy.firewall import Firewall, Refusal
from ebbtide.store.cells import AMENDERS, AMENDMENT, CHANGE, UNDONE, text_in
from ebbtide.store.mirror import Mirror, Queries
from ebbtide.store.table import Args, Step, Table

E = TypeVar("E", bound=Entry)
_LONGEST_REASON = 4096


class Amenders(NamedTuple):
    """An entry's newest valid amendment, and all those at any remove, newest first."""

    newest: str | None
    chain: list[str]


def question(what: object, guesses: bool, scope: Mapping[str, Any] | None = None) -> Args:
    """For `Mirror.standing`. Without `guesses`, only keys, cues and people amend."""
    asked = {"what": what, "guesses": guesses, "initial_confidence": INITIAL_CONFIDENCE}
    return asked | {"scope": current() if scope is None else scope}


def of_each(
    mirror: Queries,
    ids: list[str],
    guesses: bool,
    scope: Mapping[str, Any] | None = None,
    *,
    are_hits: bool = False,
) -> dict[str, Amenders]:
    """Among the hits of a query, replies and doubted changes count too."""
    found = mirror.standing("amended", question((ids, are_hits), guesses, scope)) if ids else []
    return {id: Amenders(newest, chain) for id, newest, chain in found}


def labelled(
    mirror: Mirror, entries: list[E], guesses: bool, scope: Mapping[str, Any] | None = None
) -> list[E]:
    found = of_each(mirror, [entry.id for entry in entries], guesses, scope)
    return [replace(e, amended_by=found[e.id].newest) if e.id in found else e for e in entries]


def log(
    mirror: Mirror, guesses: bool, zone: tzinfo, ids: list[str] | None = None
) -> list[Amendment]:
    """Oldest first. With `ids`, it may lack those that concern none of them."""
    in_chain = {"all": [has("key"), has(SUPERSEDED_BY)]}
    marked = select(mirror, scope={"filter": {"any": [has(AMENDMENT), has(AMENDERS), in_chain]}})
    targets: dict[str, dict[str, float | None]] = defaultdict(dict)
    for later, earlier, chance in mirror.standing("guesses", question(ids, guesses)):
        targets[later][earlier] = chance
    for row in marked:
        for later in row.amenders:
            targets[later][row.id] = None
    wanted = [*targets, *chain.from_iterable(targets.values())]
    wanted += (id for row in marked for id in (*row.amends, *row.superseded_by))
    known = {row.id: row for row in (*marked, *select(mirror, keys=wanted))}
    logged = [pair for row in known.values() for pair in _logged(row, targets[row.id], known, zone)]
    logged.sort(key=lambda pair: pair[0].moment)
    return [amendment for _, amendment in logged]


def _logged(
    row: EntryRow, targets: dict[str, float | None], known: dict[str, EntryRow], zone: tzinfo
) -> Iterator[tuple[EntryRow, Amendment]]:
    if row.key is not None:
        for later in (known[id] for id in row.superseded_by if id in known):
            reason = f"it has the same key, {row.key!r}"
            yield (
                later,
                Amendment(later.id, later.entry(zone).at, "key", reason, [row.id], [row.id]),
            )
    if targets or AMENDMENT in row.cells:
        derived = sorted(targets, key=lambda id: known[id].moment if id in known else (0, 0))
        amends = list(dict.fromkeys([*row.amends, *derived]))
        ended = [id for id in amends if id in known and known[id].superseded_by == [row.id]]
        stored = row.cells.get(AMENDMENT)
        kind, reason = json.loads(stored) if stored else _derived(row, targets, bool(ended))
        at = row.entry(zone).at
        yield row, Amendment(row.id, at, kind, reason, amends, ended, UNDONE in row.cells)


def _derived(row: EntryRow, targets: dict[str, float | None], ends_some: bool) -> tuple[str, str]:
    """The reason quotes only the amendment, so forgetting a target leaves none of its words."""
    if chances := [chance for chance in targets.values() if chance and not ends_some]:
        return "link", f"it reads as a change, with a chance of {max(chances):.2f}"
    change = Change(*text_in(row.cells[CHANGE]).split("\t")[:5])
    if ends_some:
        return "swap", f"it says {change.cue!r} and swaps {change.new!r} for {change.old!r}"
    return "link", f"it says {change.cue!r}" + " of the turn before" * (change.form == "back")


def swap_chain(mirror: Mirror, id: str, zone: tzinfo) -> list[Entry]:
    """The entry, and those that superseded it or that it superseded, at any remove."""
    joined: dict[str, list[str]] = defaultdict(list)
    for row in select(mirror, scope={"filter": {"all": [has(SUPERSEDED_BY), has(AMENDERS)]}}):
        for later in set(row.superseded_by).intersection(row.amenders):
            joined[row.id].append(later)
            joined[later].append(row.id)
    chain = [id]
    for member in chain:
        chain += [other for other in joined.pop(member, ()) if other in joined]
    rows = select(mirror, keys=list(dict.fromkeys(chain)))
    return [row.entry(zone) for row in sorted(rows, key=lambda row: row.moment)]


def concerning(log: list[Amendment], id: str) -> Amendment | None:
    """The newest amendment of the entry, else the one that the entry makes."""
    standing = [amendment for amendment in log[::-1] if not amendment.undone]
    of_it = (amendment for amendment in standing if id in amendment.amends)
    return next(of_it, None) or next((a for a in standing if a.id == id), None)


def undoing(table: Table, amendment: Amendment) -> list[Step[Any]]:
    """An entry that amended by key gives the key back."""
    undone = bank_operations.unamend(table, amendment.id, amendment.kind, amendment.reason)
    if amendment.kind != "key":
        return [undone]
    return [bank_operations.edit(table, amendment.id, Edit({"key": False})), undone]


def stating(
    table: Table, id: str, targets: Sequence[str], reason: str, supersede: bool
) -> Step[Any]:
    if not isinstance(supersede, bool):
        raise InvalidType(f"supersede must be True or False, not {type(supersede).__name__}")
    if not targets or id in targets:
        raise InvalidValue("an amendment needs the ids of other entries to amend")
    try:
        reason = Firewall().text(_checks.text(reason, "the reason", _LONGEST_REASON))
    except Refusal:
        raise InvalidValue("the reason must be text that may be stored, and not empty") from None
    return bank_operations.amend(table, id, targets, reason, supersede)
