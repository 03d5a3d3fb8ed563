"""Keeps the branch that a chat app shows current, and makes history of what was edited away."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from ebbtide.conversation.contents import Conversation
from ebbtide.memory import bookkeeping
from ebbtide.memory._documents import removal
from ebbtide.memory._messages import stored_name
from ebbtide.memory._moved_documents import REMOVED
from ebbtide.memory.bank import Bank
from ebbtide.memory.drafts import digest
from ebbtide.memory.schema import VALID_UNTIL, EntryRow, has, select
from ebbtide.store import operations
from ebbtide.store.cells import DIGEST, SERIAL, text_cell, text_in
from ebbtide.store.table import Step


class _Extent(NamedTuple):
    """How far an export has a conversation. Its tree of messages only grows."""

    size: int
    end: float

    @classmethod
    def of(cls, chat: Conversation) -> "_Extent":
        end = max(message.time or 0 for message in chat.messages)
        return cls(len(chat.messages) + len(chat.abandoned or ()), end)


def follow(bank: Bank, chats: Sequence[Conversation], thread: str | None) -> int:
    """Call it once they are stored. Returns how many entries became history."""
    trees = (one for one in chats if one.abandoned is not None and one.messages)
    latest = {f"branch:{digest(one.origin).hex()}": one for one in sorted(trees, key=_Extent.of)}
    if not latest:
        return 0
    names = {
        key: stored_name(bank.secrets, thread or str(one.thread)) for key, one in latest.items()
    }
    held, now = _held(bank, set(names.values()))
    is_shown: dict[EntryRow, bool] = {}
    marks = []
    for (key, chat), mark in zip(
        latest.items(), bookkeeping.read(bank.table, *latest), strict=True
    ):
        rows, own = held[names[key]], _Extent.of(chat)
        ours = [rows[message.id] for message in chat.messages if message.id in rows]
        size, end, serial = mark or (0, 0, 0)
        if own.size < size and own.end <= end:
            # What an older export adds to a newer one had been edited away by then.
            is_shown |= {row: False for row in ours if row.cells[SERIAL] > serial}
            continue
        is_shown |= dict.fromkeys(ours, True)
        is_shown |= {rows[id]: False for id in chat.abandoned or () if id in rows}
        serial = max([serial, *(row.cells[SERIAL] for row in ours)])
        if mark != (new := [own.size, max(own.end, end), serial]):
            marks.append(bookkeeping.save(bank.table, key, new, ttl=None))
    closing = [row for row, it in is_shown.items() if not it and row.valid_until > now]
    steps: list[Step[Any]] = [step for row in closing for step in removal(bank.table, row, now)]
    steps += [
        operations.save(bank.table, row.id, set={VALID_UNTIL: False, REMOVED: False}, optional=True)
        for row, it in is_shown.items()
        if it and REMOVED in row.cells and not row.superseded_by
    ]
    bank.rewrite(steps + marks, [])
    return len(closing)


def _held(bank: Bank, threads: set[str]) -> tuple[dict[str, dict[str, EntryRow]], float]:
    """Each thread's messages by the app's ids, and the time."""
    within = [{"in": ("thread", list(map(text_cell, threads)))}, has("source_id")]
    held: dict[str, dict[str, EntryRow]] = defaultdict(dict)
    with bank.table.mirror() as mirror:
        for row in select(mirror, scope={"filter": {"all": within}}):
            # What a person has reworded is their own.
            if DIGEST not in row.cells:
                held[text_in(row.cells["thread"])][text_in(row.cells["source_id"])] = row
        return held, mirror.now
