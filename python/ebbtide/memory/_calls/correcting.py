"""The calls for a person who has found a wrong entry. Neither loses its text."""

from ebbtide.exceptions import InvalidValue, NotFound
from ebbtide.memory import _drafts, _writing
from ebbtide.memory._amendments import log as amendment_log
from ebbtide.memory._amendments.cells import Said
from ebbtide.memory._calls.editing import Editing
from ebbtide.memory._record import METADATA, UNNAMED_THREAD
from ebbtide.memory._results import Receipt
from ebbtide.memory._scope import checked_id
from ebbtide.recipes import _tombstones
from ebbtide.store._parts import in_parts

# What a correction takes over, so that it ranks and is in scope as the entry was.
_INHERITED = ("importance", "tags", "pinned", "speaker", "thread", UNNAMED_THREAD)


class Correcting(Editing):
    @in_parts()
    def correct(self, id: str, text: str) -> Receipt:
        """Supersedes a current entry with a new text. The old one stays in history.

        The new entry takes its key, tags, pin, importance, metadata, speaker, thread and expiry.
        If the firewall drops the text, the receipt says so and the entry stays as it is.
        """
        now, old = self._current(checked_id(id))
        draft = _drafts.fact(self._secrets, self._settings.zone, text)
        if draft.refusal:
            return self._store([draft])
        if draft.cells["text"] == old.cells["text"]:
            raise InvalidValue("the entry has that text already")
        ttl = old.cells["#expires"] - now if "#expires" in old.cells else None
        args = {"cells": draft.cells | _inherited(old, now), "ttl": ttl, "keeps_id": True}
        steps = [self._step("write.remember", draft.id, args), *self._settings.steps]
        # Both must exist afterwards, so a repeat of a current text takes the whole write back.
        steps += [self._step("write.save", one, {"exists": True}) for one in (old.id, draft.id)]
        if "key" not in old.cells:
            steps.append(amendment_log.stating(self._table, draft.id, [old.id], "corrected", True))
        try:
            results = self._change([*steps, *_writing.eviction(self._table, self._cap, draft.id)])
        except NotFound:
            self._current(old.id)
            raise InvalidValue("a current entry has that text already") from None
        receipt = Receipt([draft.id], stored=1, redacted=draft.redacted, amended=[old.id])
        if results[0][2]:
            self._settle()
        if vectors := self._vectors:
            receipt.embedding_error = vectors.embed_new(receipt.ids)
        return receipt

    @in_parts()
    def evict(self, id: str) -> None:
        """Takes a current entry out of recall, as the cap would. `restore` brings it back."""
        id = checked_id(id)
        keep = _tombstones.retention(self._cap is not None, least=1)
        if not self._change([self._step("write.evict_entry", id, {"keep": keep})])[0]:
            raise _not_current(id)

    def _current(self, id: str) -> tuple[float, Said]:
        now, (row,) = self._table.timed_call("read.get", {"keys": [id]})
        if not row:
            raise self._not_found(id)
        said = Said((id, 0.0, 0.0, row))
        if said.cells.get("validity#until", now + 1) <= now:
            raise _not_current(id)
        return now, said


def _inherited(old: Said, now: float) -> dict[str, object]:
    names = (*_INHERITED, *(("key", "#slot") if "key" in old.cells else ()))
    cells = {n: cell for n, cell in old.cells.items() if n in names or n.startswith(METADATA)}
    # The last word wins, also over an entry that is dated in the future.
    return cells | ({"at": old.last_said[0]} if old.last_said[0] > now else {})


def _not_current(id: str) -> InvalidValue:
    return InvalidValue(f"the entry {id!r} is no longer current")
