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
from ebbtide.conversation import screening
from ebbtide.conversation.messages import Message, listed, read_message, read_messages
from ebbtide.exceptions import InvalidType, InvalidValue
from ebbtide.memory import Memory, bookkeeping, drafts
from ebbtide.memory.bank import bank_of
from ebbtide.memory.tracing import traced
from ebbtide.privacy.firewall import Firewall, Policy, Refusal
from ebbtide.store import operations
from ebbtide.store.cells import SLOT, Cell, json_in, text_cell
from ebbtide.store.table import Schema, Step, run_together, several_writes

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
        self._bank = bank_of(memory)
        self.session_id = Firewall().key(_checks.name(session_id, "a session id"))
        self.session_settings = session_settings
        self.memory = memory
        self._redacts = redact
        self._table = self._bank.table.beside(_ITEMS)
        self._slot = drafts.key_slot(session_id)
        self._unconfirmed: dict[bytes, list[tuple[str, bool]]] = {}
        self._cleared_key = bookkeeping.session_key("cleared", session_id)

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

    @traced("ebbtide.session.get_items")
    def _latest(self, limit: int | None) -> list[TResponseInputItem]:
        found: list[TResponseInputItem] = []
        before = None
        while (room := _PAGE if limit is None else min(_PAGE, limit - len(found))) > 0:
            page, before = self._last_items(room, before).run()
            found += page
            if not before:
                break
        return found[::-1]

    def _last_items(self, limit: int, before: bytes | None) -> Step[tuple[list[Any], bytes | None]]:
        """Its result is a page of items, newest first, and where to go on if there are more."""
        args = {"slot": self._slot, "limit": limit, "before": before}
        return Step(
            self._table, "read.tail", args, lambda got: (list(map(json_in, got[0])), got[1] or None)
        )

    def _take_last(self, limit: int) -> Step[list[tuple[str, TResponseInputItem]]]:
        """Deletes items. Its result has each with its key, newest first."""
        args = {"slot": self._slot, "limit": limit, "echo": True}
        return Step(
            self._table,
            "remove.tail",
            args,
            lambda got: [(key.decode(), json_in(cell)) for key, cell in got],
        )

    @traced("ebbtide.session.add_items")
    @several_writes()
    def _add(self, items: list[TResponseInputItem]) -> None:
        if not (written := [_as_json(item) for item in items]):
            return
        messages = read_messages(_NOTHING if _is_encrypted(item) else item for item in items)
        clean = self._screened(items, messages)
        # A call that failed may have applied. With the same keys, its retry adds nothing.
        attempt = hashlib.sha256("\0".join(written).encode()).digest()
        keys = self._unconfirmed.pop(attempt, None) or self._keys(clean)
        cells = [text_cell(_as_json(item)) for item in (clean if self._redacts else items)]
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
        """The bank's ingest keeps the carryover, so this only reads it."""
        carryover = self._bank.thread(self.session_id).carryover()
        firewall = Firewall(Policy(keep=self._bank.secrets.keep), carryover=carryover)

        def screened(item: Any, message: Message) -> Any:
            if _is_encrypted(item):
                return item
            try:
                screening.begin(firewall, message)
            except Refusal:
                item = screening.blanked(item)
            return screening.screened(item, firewall.in_place)

        return list(map(screened, items, messages))

    def _keys(self, items: list[Any]) -> list[tuple[str, bool]]:
        """Each item's key, and whether the bank has yet to hear it.

        Compaction clears a session and adds some of its items again. Those get their old keys.
        """
        earlier: dict[str, list[str]] = defaultdict(list)
        # One item alone is more likely a new conversation that begins as an earlier one did.
        for key, fingerprint in list(self._cleared().items())[-1 if len(items) == 1 else 0 :]:
            earlier[fingerprint].append(key)
        if earlier and self._latest(1):
            earlier.clear()
        found = [earlier[_fingerprint(item)] if earlier else [] for item in reversed(items)]
        keys = [(old.pop(), False) if old else (os.urandom(10).hex(), True) for old in found]
        return keys[::-1]

    def _cleared(self) -> dict[str, str]:
        """The key and the fingerprint of each message that was cleared, oldest first."""
        return bookkeeping.read(self._bank.table, self._cleared_key)[0] or {}

    def _write(self, cells: dict[str, bytes], said: list[Message]) -> None:
        """One script writes the session and the bank."""
        # With one time for all, a slot keeps its rows in the order of their arrival.
        place: dict[str, Cell] = {
            SLOT: self._slot,
            "at": 0.0,
            "session": text_cell(self.session_id),
        }
        steps = [
            operations.save(self._table, key, set={**place, "item": cell})
            for key, cell in cells.items()
        ]
        if not (turns := list(self._bank.draft_messages(said, self.session_id))):
            run_together(steps)
            return
        for turn in turns:
            turn.joins_next = True
        turns[-1].then = [*turns[-1].then, *steps]
        self._bank.write(turns)

    @traced("ebbtide.session.pop_item")
    @several_writes()
    def _pop(self) -> TResponseInputItem | None:
        self._unconfirmed.clear()
        taken = self._take_last(1).run()
        if not taken:
            return None
        key, item = taken[0]
        for entry in bank_of(self.memory).entries(thread=self.session_id, history=True):
            if entry.source_id == key:
                self.memory.forget(entry.id)
        if item.get("role") == "user":
            # No reply will come to it, so the next one is not off the record for its sake.
            thread = self._bank.thread(self.session_id)
            if steps := thread.saving(thread.carryover().lasting()):
                run_together([*steps, operations.allow_when_full(steps[0].table)])
        return item

    @traced("ebbtide.session.clear_session")
    @several_writes()
    def _clear(self) -> None:
        self._unconfirmed.clear()
        taken = []
        while page := self._take_last(_PAGE).run():
            taken += [(key, _fingerprint(item)) for key, item in page]
        if fingerprints := {
            key: fingerprint for key, fingerprint in reversed(taken) if fingerprint
        }:
            older = {
                key: fingerprint
                for key, fingerprint in self._cleared().items()
                if key not in fingerprints
            }
            kept = dict(list((older | fingerprints).items())[-_MOST_CLEARED:])
            note = bookkeeping.save(self._bank.table, self._cleared_key, kept, _CLEARED_TTL)
            run_together([note, operations.allow_when_full(note.table)])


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


def _fingerprint(item: Any) -> str:
    """Tells a message by its words, whatever shape compaction gives it. Other items have none."""
    if _is_encrypted(item) or not (message := read_message(item)).text:
        return ""
    return drafts.digest(message.role, message.text.encode(errors="replace"), size=6).hex()
