"""A session for the OpenAI Agents SDK, whose dialogue also becomes long-term memory."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ebbtide import _checks
from ebbtide._extras import needs_extra
from ebbtide._interruptions import in_thread
from ebbtide.constants import MAX_TEXT_BYTES
from ebbtide.conversation import _screening
from ebbtide.conversation._messages import Message, listed, read_message, read_messages
from ebbtide.exceptions import InvalidType, InvalidValue
from ebbtide.memory import Memory, _bookkeeping, _drafts
from ebbtide.memory._messages.threads import Thread
from ebbtide.memory._sync_memory import checked_memory
from ebbtide.privacy._firewall import Firewall, Policy, Refusal
from ebbtide.store._parts import in_parts
from ebbtide.store._table import Schema, Step, run_together

with needs_extra("agents"):
    from agents import SessionSettings, TResponseInputItem
    from agents.memory.session import await_session_mutation
    from agents.memory.session_settings import resolve_session_limit

__all__ = ["EbbtideSession"]

_ITEMS = Schema("ebbtide.SessionItem")
_PAGE = 200
# Compaction adds items back at once, and a hash of a short text can test a guess at it.
_MOST_CLEARED, _CLEARED_TTL = 20_000, 3600
_NOTHING = Message("tool", "")


class EbbtideSession:
    """One conversation's items, kept in the partition of `memory`.

    What the user and the assistant say is also ingested into `memory`, with the session's id as
    its thread. With `redact=False`, items are replayed with their secrets, and so stored with them.
    """

    def __init__(
        self,
        session_id: str,
        memory: Memory,
        *,
        session_settings: SessionSettings | None = None,
        redact: bool = True,
    ) -> None:
        checked_memory(memory)
        self.session_id = Firewall().key(_checks.name(session_id, "a session id"))
        self.session_settings = session_settings
        self.memory = memory
        self._redacts = redact
        self._table = memory.store._table(_ITEMS, (memory.bank,))
        self._slot = _drafts.key_slot(session_id)
        self._unconfirmed: dict[bytes, list[tuple[str, bool]]] = {}
        self._cleared_key = _bookkeeping.session_key("cleared", session_id)

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """The latest `limit` items, oldest first."""
        most = resolve_session_limit(limit, self.session_settings)
        return await in_thread(self._latest, None if most is None else _checks.whole(most, "limit"))

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        """Appends all of the items, or none. After an error it is safe to call again."""
        await await_session_mutation(in_thread(self._add, listed(items)))

    async def pop_item(self) -> TResponseInputItem | None:
        """Takes the newest item back, from the bank too."""
        return await await_session_mutation(in_thread(self._pop))

    async def clear_session(self) -> None:
        """Deletes the items. The bank still remembers what was said."""
        await await_session_mutation(in_thread(self._clear))

    def _latest(self, limit: int | None) -> list[TResponseInputItem]:
        found: list[bytes] = []
        before = None
        while (room := _PAGE if limit is None else min(_PAGE, limit - len(found))) > 0:
            args = {"slot": self._slot, "limit": room, "before": before}
            page, before = self._table.call("read.tail", args)
            found += page
            if not before:
                break
        return [json.loads(cell[1:]) for cell in reversed(found)]

    @in_parts()
    def _add(self, items: list[TResponseInputItem]) -> None:
        if not (written := [_as_json(item) for item in items]):
            return
        messages = read_messages(_NOTHING if _is_encrypted(item) else item for item in items)
        clean = self._screened(items, messages)
        # A call that failed may have applied. With the same keys, its retry adds nothing.
        attempt = hashlib.sha256("\0".join(written).encode()).digest()
        keys = self._unconfirmed.pop(attempt, None) or self._keys(clean)
        cells = [b"s" + _as_json(item).encode() for item in (clean if self._redacts else items)]
        said = [
            replace(m, id=key) for (key, is_new), m in zip(keys, messages, strict=True) if is_new
        ]
        try:
            self._write({key: cell for (key, _), cell in zip(keys, cells, strict=True)}, said)
        except BaseException:
            self._unconfirmed[attempt] = keys
            raise
        self._unconfirmed.clear()

    def _screened(self, items: list[TResponseInputItem], messages: list[Message]) -> list[Any]:
        """The bank's ingest keeps the trail, so this only reads it."""
        trail = Thread(self.memory._table, self.session_id).trail()
        firewall = Firewall(Policy(keep=self.memory._secrets.keep), trail=trail)

        def screened(item: Any, message: Message) -> Any:
            if _is_encrypted(item):
                return item
            try:
                _screening.begin(firewall, message)
            except Refusal:
                item = _screening.blanked(item)
            return _screening.screened(item, firewall.in_place)

        return list(map(screened, items, messages))

    def _keys(self, items: list[Any]) -> list[tuple[str, bool]]:
        """Each item's key, and whether the bank has yet to hear it.

        Compaction clears a session and adds some of its items again. Those get their old keys.
        """
        earlier: dict[str, list[str]] = defaultdict(list)
        # One item alone is more likely a new conversation that begins as an earlier one did.
        for key, mark in list(self._cleared().items())[-1 if len(items) == 1 else 0 :]:
            earlier[mark].append(key)
        if earlier and self._latest(1):
            earlier.clear()
        found = [earlier[_mark(item)] if earlier else [] for item in reversed(items)]
        keys = [(old.pop(), False) if old else (os.urandom(10).hex(), True) for old in found]
        return keys[::-1]

    def _cleared(self) -> dict[str, str]:
        """The key and the mark of each message that was cleared, oldest first."""
        return _bookkeeping.read(self.memory._table, self._cleared_key)[0] or {}

    def _write(self, cells: dict[str, bytes], said: list[Message]) -> None:
        """One script writes the session and the bank."""
        # With one time for all, a slot keeps its rows in the order of their arrival.
        place = {"#slot": self._slot, "at": 0.0, "session": b"s" + self.session_id.encode()}
        rows = [{"key": key, "set": {**place, "item": cell}} for key, cell in cells.items()]
        steps = [Step(self._table, "write.save", row) for row in rows]
        if not (turns := list(self.memory._turns(said, self.session_id))):
            run_together(steps)
            return
        for turn in turns:
            turn.joins_next = True
        turns[-1].then = [*turns[-1].then, *steps]
        self.memory._store(turns)

    @in_parts()
    def _pop(self) -> TResponseInputItem | None:
        self._unconfirmed.clear()
        taken = self._table.call("remove.tail", {"slot": self._slot, "limit": 1, "echo": True})
        if not taken:
            return None
        key, cell = taken[0]
        for entry in self.memory.entries(thread=self.session_id, include_history=True):
            if entry.source_id == key.decode():
                self.memory.forget(entry.id)
        item: TResponseInputItem = json.loads(cell[1:])
        if item.get("role") == "user":
            # No reply will come to it, so the next one is not off the record for its sake.
            thread = Thread(self.memory._table, self.session_id)
            if steps := thread.saving(thread.trail().lasting()):
                run_together([*steps, Step(steps[0].table, "remove.freeing", {})])
        return item

    @in_parts()
    def _clear(self) -> None:
        self._unconfirmed.clear()
        taken, args = [], {"slot": self._slot, "limit": _PAGE, "echo": True}
        while page := self._table.call("remove.tail", args):
            taken += [(key.decode(), _mark(json.loads(cell[1:]))) for key, cell in page]
        if marks := {key: mark for key, mark in reversed(taken) if mark}:
            older = {key: mark for key, mark in self._cleared().items() if key not in marks}
            kept = dict(list((older | marks).items())[-_MOST_CLEARED:])
            bank = self.memory._table
            note = _bookkeeping.save_for_session(bank, self._cleared_key, kept, _CLEARED_TTL)
            run_together([note, Step(note.table, "remove.freeing", {})])


def _as_json(item: object) -> str:
    if not isinstance(item, Mapping):
        raise InvalidType(f"an item must be a dict, not {type(item).__name__}")
    try:
        text = json.dumps(item, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidValue(f"an item cannot be stored as JSON: {error}") from None
    return _checks.text(_checks.mended(text), "an item", MAX_TEXT_BYTES)


def _is_encrypted(item: Mapping[str, object]) -> bool:
    """Whether it is an envelope of the SDK's `EncryptedSession`."""
    return item.get("__enc__") == 1 and isinstance(item.get("payload"), str)


def _mark(item: Any) -> str:
    """Tells a message by its words, whatever shape compaction gives it. Other items have none."""
    if _is_encrypted(item) or not (message := read_message(item)).text:
        return ""
    return _drafts.digest(message.role, message.text.encode(errors="replace"), size=6).hex()
