"""A session for the OpenAI Agents SDK, whose dialogue also becomes long-term memory."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ebbtide import _checks
from ebbtide._extras import needs_extra
from ebbtide._interruptions import in_thread
from ebbtide.constants import MAX_TEXT_BYTES
from ebbtide.conversation._messages import Message, listed, read_messages
from ebbtide.exceptions import InvalidType, InvalidValue
from ebbtide.integrations._screening import screened, screened_key
from ebbtide.memory import Memory, _drafts
from ebbtide.memory._sync_memory import checked_memory
from ebbtide.privacy._firewall import Firewall
from ebbtide.store._parts import in_parts
from ebbtide.store._table import Schema, Step, run_together

with needs_extra("agents"):
    from agents import SessionSettings, TResponseInputItem
    from agents.memory.session import await_session_mutation
    from agents.memory.session_settings import resolve_session_limit

__all__ = ["EbbtideSession"]

_ITEMS = Schema("ebbtide.SessionItem")
_PAGE = 200
# These are random by design, and the API rejects an item in which one has changed.
_OPAQUE = ("encrypted_content", "signature", "thought_signature", "fingerprint", "file_data")
_DATA_URL = re.compile(r"data:[\w.+/-]+;base64,[A-Za-z0-9+/=]*")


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
        self._unconfirmed: dict[bytes, list[str]] = {}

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
        if not (cells := [self._cell(item) for item in items]):
            return
        # A call that failed may have applied. With the same keys, its retry adds nothing.
        attempt = hashlib.sha256(b"\0".join(cells)).digest()
        keys = self._unconfirmed.pop(attempt, None) or [os.urandom(10).hex() for _ in cells]
        said = [replace(m, id=key) for key, m in zip(keys, read_messages(items), strict=True)]
        try:
            self._write(dict(zip(keys, cells, strict=True)), said)
        except BaseException:
            self._unconfirmed[attempt] = keys
            raise
        self._unconfirmed.clear()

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

    def _cell(self, item: object) -> bytes:
        if not isinstance(item, Mapping):
            raise InvalidType(f"an item must be a dict, not {type(item).__name__}")
        try:
            text = json.dumps(item, ensure_ascii=False)
        except (TypeError, ValueError, RecursionError) as error:
            raise InvalidValue(f"an item cannot be stored as JSON: {error}") from None
        _checks.text(text, "an item", MAX_TEXT_BYTES)
        if self._redacts:
            text = json.dumps(_screened_item(item), ensure_ascii=False)
        return b"s" + text.encode()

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
        return item

    @in_parts()
    def _clear(self) -> None:
        self._unconfirmed.clear()
        while len(self._table.call("remove.tail", {"slot": self._slot, "limit": _PAGE})) == _PAGE:
            pass


def _screened_item(value: Any, name: str = "") -> Any:
    if isinstance(value, Mapping):
        opaque = ("result",) if value.get("type") == "image_generation_call" else _OPAQUE
        return {
            screened_key(key): part if key in opaque else _screened_item(part, str(key))
            for key, part in value.items()
        }
    if isinstance(value, list | tuple):
        return [_screened_item(part, name) for part in value]
    if isinstance(value, str) and _DATA_URL.fullmatch(value):
        return value
    if isinstance(value, str) and name == "arguments":
        return _screened_arguments(value)
    return screened(value, name)


def _screened_arguments(text: str) -> object:
    """A call's arguments are JSON in a string, and must stay valid."""
    try:
        arguments = json.loads(text)
    except ValueError:
        return screened(text)
    clean = screened(arguments)
    return text if clean == arguments else json.dumps(clean, ensure_ascii=False)
