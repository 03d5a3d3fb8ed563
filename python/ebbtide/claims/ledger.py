"""A working copy of some of an agent's classes, whose changes commit in one script.

The agent has one revision, which each commit checks and each annotation moves. So decisions
apply one at a time with no lock, and one that was made on stale classes is made again.
"""

import json
import os
import warnings
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, TypeVar

from ebbtide.claims import recallable
from ebbtide.claims.classes import (
    ClaimClass,
    ClaimMembership,
    Decision,
    Member,
    confirmations,
    fetch,
    is_disputed,
    leaders,
    split_class_id,
)
from ebbtide.claims.entries import ENDS, JournalEntry
from ebbtide.constants import switch_is_on
from ebbtide.exceptions import RecordChanged
from ebbtide.models.base import Model
from ebbtide.models.saving import SavePlan
from ebbtide.store import operations
from ebbtide.store.cells import text_cell, unpack_row
from ebbtide.store.store import default_store, table_of
from ebbtide.store.table import Schema, Step, Table, run_together

T = TypeVar("T")

_REVISIONS = Schema("ebbtide.ClaimRevision")
_HEAD = "revision"


def _revisions(agent_id: str) -> Table:
    return table_of(default_store(), _REVISIONS, (agent_id,))


def new_revision(agent_id: str) -> Step[Any]:
    """Makes every decision in progress start again."""
    return operations.save(_revisions(agent_id), _HEAD, set=_new_head())


def _new_head(**cells: float) -> dict[str, Any]:
    """The id is random, since a count would repeat after an erasure."""
    return {"id": text_cell(os.urandom(8).hex()), **cells}


def save_steps(record: Model) -> list[Step[Any]]:
    """Saves a record that holds nothing but ids and text that was screened when it came in."""
    plan = SavePlan(record)
    if problem := plan.check():
        raise problem
    for planner in record._planners:
        planner(record, plan)
    return plan.steps()


class Ledger:
    """Classes are read on demand, and whole. `steps` gathers what else commits with them."""

    def __init__(self, agent_id: str) -> None:
        self.agent_id = agent_id
        self.now, (row,) = operations.get(_revisions(agent_id), [_HEAD]).timed()
        self._head = unpack_row(row) if row else {}
        self.members: dict[str, Member] = {}
        self.steps: list[Step[Any]] = []
        self.changed: set[str] = set()
        # Whether it erases, which a full server must allow.
        self.frees = False
        self._stored: dict[str, ClaimMembership] = {}
        self._loaded: set[str] = set()

    @classmethod
    def run(cls, agent_id: str, work: Callable[["Ledger"], T]) -> T:
        """Does the work, and commits it. If another writer came between, it starts again."""
        while True:
            ledger = cls(agent_id)
            try:
                result = work(ledger)
                ledger.commit()
            except RecordChanged:
                continue
            return result

    def load(self, class_ids: Iterable[str]) -> None:
        if wanted := set(class_ids) - self._loaded:
            self._loaded |= wanted
            places = ClaimMembership.query.filter(agent_id=self.agent_id, class_id__in=wanted)
            self._add({place.entry_redis_key: place for place in places})

    def find(self, keys: Iterable[str]) -> list[Member]:
        """The agent's entries with these keys, in a class or not."""
        home = (self.agent_id,)
        own = [key for key in keys if JournalEntry._meta.partition_of(key) == home]
        if unknown := [key for key in own if key not in self.members]:
            places = ClaimMembership.query.filter(
                agent_id=self.agent_id, entry_redis_key__in=unknown
            )
            self.load(place.class_id for place in places)
            self._add(dict.fromkeys(unknown))
        return [self.members[key] for key in own if key in self.members]

    def _add(self, places: dict[str, ClaimMembership] | dict[str, None]) -> None:
        if not (keys := [key for key in places if key not in self.members]):
            return
        counts = confirmations(self.agent_id, keys)
        for entry in fetch(JournalEntry, keys):
            member = Member(entry, counts[entry.pk], entry._state(ENDS))
            self.members[member.key] = member
            if place := places[member.key]:
                self._stored[member.key] = place
                member.class_id, member.slot = place.class_id, place.claim_slot
                member.restates, member.disjunction_id = place.restates, place.disjunction_id

    def members_of(self, class_id: str) -> list[Member]:
        self.load([class_id])
        return [member for member in self.members.values() if member.class_id == class_id]

    def apply(self, target_key: str, decision: Decision) -> None:
        """Makes a decision's change to the classes. Reconciliation and replay both come here."""
        self.changed |= {decision.class_a, decision.class_b} - {""}
        for target in self.find([target_key]) if decision.restates else ():
            self.changed |= {target.class_id} - {""}
            target.class_id, target.slot = decision.class_a, decision.slot
            target.restates = decision.restates
        for member in self.members_of(decision.class_b) if decision.class_b else ():
            member.class_id = decision.class_a
            if member.restates == decision.other:
                member.restates = decision.restates
        for side in self.find([target_key, decision.other]) if decision.disjunction_id else ():
            side.disjunction_id = decision.disjunction_id
            self.changed |= {side.class_id} - {""}

    def commit(self, most_steps: int | None = None) -> None:
        """Writes the steps, and all that follows from the changed classes.

        With `most_steps` it may take several scripts, and no class is split between two.
        """
        self.load(self.changed)
        classes: dict[str, list[Member]] = {class_id: [] for class_id in sorted(self.changed)}
        for member in self.members.values():
            if member.class_id in classes:
                classes[member.class_id].append(member)
            elif not member.class_id and (place := self._stored.get(member.key)):
                self.steps += [operations.delete(*place._locate()), recallable.hide(member.entry)]
        for class_id, members in classes.items():
            self.steps += self._class_steps(class_id, members)
            if most_steps and len(self.steps) >= most_steps:
                self._send()
        self.changed = set()
        self._send()

    def _send(self) -> None:
        steps, self.steps = self.steps, []
        if not steps:
            return
        table, head = _revisions(self.agent_id), _new_head(number=self._head.get("number", 0) + 1)
        guard = operations.expect(table, _HEAD, "id", self._head.get("id"), exists=bool(self._head))
        if self.frees:
            steps.append(operations.allow_when_full(table))
        # A full server opens no table. With no revision, a decision is guarded by its own entry.
        if self._head or not self.frees:
            steps.append(operations.save(table, _HEAD, set=head))
        run_together([guard, *steps])
        self._head = head

    def _class_steps(self, class_id: str, members: list[Member]) -> list[Step[Any]]:
        row = ClaimClass(agent_id=self.agent_id, local_id=split_class_id(class_id)[1])
        if not members:
            return [operations.delete(*row._locate())]
        shown = leaders(members)
        row.class_id, row.member_count, row.updated_at = class_id, len(members), self.now
        row.revision = self._head.get("number", 0)
        row.slots = [member.slot for member in members if member.until is None]
        if shown:
            row.representative_key, row.statement = shown[0].key, shown[0].entry._text
        steps, uncertain = save_steps(row), is_disputed(members)
        restated = {member.restates for member in members if member.key not in self._stored}
        for member in members:
            place, stored = member.membership(), self._stored.get(member.key)
            if stored is None or stored.to_dict() != place.to_dict():
                steps += save_steps(place)
            if member in shown:
                steps.append(recallable.show(member.entry, uncertain, member.key in restated))
            elif member.until is None:
                steps.append(recallable.hide(member.entry))
            else:
                steps.append(recallable.end(member.entry, member.until))
        return steps


def is_coupled() -> bool:
    """Whether a closing annotation closes its target."""
    if switch_is_on("JOURNAL_COUPLING_DISABLE"):
        _warn_uncoupled()
        return False
    return True


@cache
def _warn_uncoupled() -> None:
    message = (
        "EBBTIDE_JOURNAL_COUPLING_DISABLE is set, so superseded and retracted claims stay valid"
    )
    warnings.warn(message, stacklevel=2)


def still_stored(target: JournalEntry) -> Step[None]:
    return operations.expect(*target._locate(), "validity", target.validity)


def closing(target: JournalEntry, annotation: JournalEntry, heir: JournalEntry) -> list[Step[Any]]:
    """Closes the target where the annotation starts. The first result says if this did it."""
    heir_id = heir.entry_id if annotation.kind == "supersede" and heir._text else None
    return [
        operations.close(
            *target._locate(), "validity", at=annotation.validity, successor=annotation.pk
        ),
        recallable.end(target, annotation.validity, heir_id),
    ]


def source_payload(source: JournalEntry) -> str:
    """Marks an annotation that reconciliation made from an entry, and that goes with it."""
    return json.dumps({"source": source.pk})


def source_of(annotation: JournalEntry) -> str | None:
    if not annotation.payload.startswith('{"source": "JournalEntry:'):
        return None
    return str(json.loads(annotation.payload)["source"])
