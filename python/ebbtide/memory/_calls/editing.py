"""The calls that change or delete entries."""

from collections.abc import Mapping
from typing import Any, Unpack

from ebbtide import _checks
from ebbtide._checks import Time
from ebbtide.exceptions import (
    NotFound,
    RecordDeleted,
    ValidityMemberAbsentError,
)
from ebbtide.fields import _recall_proposal, observation
from ebbtide.memory import _drafts, _forgetting, _writing
from ebbtide.memory._amendments import log as amendment_log
from ebbtide.memory._amendments.cells import CUE
from ebbtide.memory._calls.reading import Reading
from ebbtide.memory._record import META, EntryRecord, to_entry
from ebbtide.memory._results import Entry
from ebbtide.memory._scope import Id, Ids, Scope, checked_id, id_list, span_of
from ebbtide.recipes import _tombstones
from ebbtide.store._parts import in_parts
from ebbtide.store._store import BANK_MODEL
from ebbtide.store._table import Step


class Editing(Reading):
    def report(self, ids: Ids, outcome: str) -> None:
        """Says what came of entries: acted, used, dismissed, deferred or contradicted.

        `acted` raises their confidence and renews their decay. `contradicted` lowers confidence.
        """
        effects = observation.effects(EntryRecord, _recall_proposal.checked_outcome(outcome))
        effects.insert(0, ("write.save", {"exists": True}))
        self._change([self._step(name, id, args) for id in id_list(ids) for name, args in effects])

    @in_parts()
    def update(self, /, id: Id, **changes: Unpack[_drafts.Changes]) -> Entry:
        """Edits an entry in place, keeping no history, and returns it.

        The changes are named as in `remember`. What is not named stays, and None clears `key`,
        `tags`, `ttl` or `metadata`.
        """
        id = checked_id(id)
        args = _drafts.edit(self._secrets, self._settings.zone_on_demand(), changes)
        if "text" in changes:
            args["set"][CUE] = self._cue(args["set"]["text"][1:].decode()) or False
        steps = [self._step("write.edit", id, args), Step(self._table, "read.unsettled", {})]
        row, is_unsettled = self._change(steps)
        entry = to_entry(id, row, self._settings.zone)
        if is_unsettled:
            self._settle()
            entry = self.get(id) or entry
        if "text" in changes and (vectors := self._vectors):
            vectors.embed_new([entry.id])
        return entry

    def retract(self, id: Id, at: Time | None = None) -> None:
        """Ends an entry's validity. It stays in history, and `as_of` still finds it."""
        when = None if at is None else _checks.epoch(at, "at", self._settings.zone_on_demand())
        args = {"field": "validity", "at": when, "hastens": True}
        self._change([self._step("write.close", checked_id(id), args)])

    def amend(self, id: Id, earlier: Ids, *, reason: str, supersede: bool = False) -> None:
        """States what an entry amends, in place of what its cues gave.

        With `supersede`, the earlier entries stop being current. `reason` goes in the log.
        """
        ids = checked_id(id), id_list(earlier)
        self._change([amendment_log.stating(self._table, *ids, reason, supersede)])

    def unamend(self, id: Id) -> bool:
        """Undoes the newest amendment of an entry, else the one that it makes. Both entries stay.

        Returns whether there was one. An entry that amended by key loses its key.
        """
        if found := amendment_log.concerning(self._table, checked_id(id)):
            self._change(amendment_log.undoing(self._table, found))
        elif self.get(id) is None:
            raise self._not_found(id)
        return found is not None

    @in_parts()
    def restore(self, id: Id) -> Entry:
        """Brings an evicted entry back, and starts its decay afresh. The cap still holds."""
        id = checked_id(id)
        # The guard below would let a stored entry pass, and the cap would then evict others.
        if self.get(id) is not None:
            raise NotFound(f"the entry {id!r} has not been evicted")
        steps = [_tombstones.restoration(self._table, META, id)]
        # Without a tombstone, the call must not evict either.
        steps.append(self._step("write.save", id, {"exists": True}))
        row = self._change([*steps, *_writing.eviction(self._table, self._cap, id)])[0]
        if not row:
            raise NotFound(f"the entry {id!r} has not been evicted")
        return to_entry(id, row, self._settings.zone)

    @in_parts()
    def forget(self, id: Id) -> bool:
        """Deletes an entry for good. Returns whether there was one.

        A hash of its id stays, so that ingesting the same messages cannot bring it back.
        A claim also leaves the journal, with its restatements.
        """
        return bool(_forgetting.forget(self._table, [checked_id(id)]))

    @in_parts()
    def forget_where(self, **scope: Unpack[Scope]) -> int:
        """Forgets every entry in scope, past and evicted ones too. Returns how many."""
        narrowed = self._scope(scope, history=True, required=True)
        span = span_of(scope, self._settings.zone_on_demand())
        return _forgetting.forget_in(self._table, narrowed, span)

    @in_parts()
    def erase(self) -> int:
        """Deletes every key of the bank. Returns how many entries it held, history included.

        Records of models whose partition has the bank's name go too, and so do turns that the hook
        on this machine has yet to store.
        """
        from ebbtide.memory._coding.notes import Notes

        Notes(self.store, self.bank).erase()
        return self.store._erase(self._table.partition).get(BANK_MODEL, 0)

    def _step(self, operation: str, id: str, args: Mapping[str, object]) -> Step:
        return Step(self._table, operation, {**args, "key": id})

    def _change(self, steps: list[Step]) -> list[Any]:
        """Runs steps that need their entries to exist. If one does not, nothing changes."""
        try:
            return _writing.run_capped(steps) if steps else []
        except (RecordDeleted, ValidityMemberAbsentError) as error:
            raise self._not_found(error.key) from None
