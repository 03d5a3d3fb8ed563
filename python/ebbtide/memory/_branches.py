"""Keeps the branch that a chat app shows current, and makes history of what was edited away."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ebbtide.conversation.contents import Conversation
from ebbtide.memory._documents import REMOVED, removal
from ebbtide.memory._messages import stored_name
from ebbtide.memory.bank import Bank
from ebbtide.memory.schema import VALID_UNTIL, EntryRow, has, select
from ebbtide.store import operations
from ebbtide.store.cells import DIGEST, SERIAL, text_cell, text_in
from ebbtide.store.table import Step

# By the app's id of each.
_Rows = dict[str, EntryRow]


def follow(bank: Bank, chats: Sequence[Conversation], thread: str | None) -> int:
    """Call it once they are stored. Returns how many entries became history."""
    named = [
        (stored_name(bank.secrets, name), one)
        for one in chats
        if one.abandoned is not None and one.messages and (name := thread or one.thread)
    ]
    if not named:
        return 0
    within = [{"in": ("thread", [text_cell(name) for name, _ in named])}, has("source_id")]
    held: dict[str, _Rows] = defaultdict(dict)
    with bank.table.mirror() as mirror:
        for row in select(mirror, scope={"filter": {"all": within}}):
            # What a person has reworded is their own.
            if DIGEST not in row.cells:
                held[text_in(row.cells["thread"])][text_in(row.cells["source_id"])] = row
        now = mirror.now
    is_shown: dict[EntryRow, bool] = {}
    for name, one in named:
        # In a thread that a person named, later messages may be another conversation's.
        is_shown |= _shown(held[name], one, [] if thread else _later(held[name], one))
    closing = [row for row, it in is_shown.items() if not it and row.valid_until > now]
    steps: list[Step[Any]] = [step for row in closing for step in removal(bank.table, row, now)]
    steps += [
        operations.save(bank.table, row.id, set={VALID_UNTIL: False, REMOVED: False}, optional=True)
        for row, it in is_shown.items()
        if it and REMOVED in row.cells and not row.superseded_by
    ]
    bank.rewrite(steps, [])
    return len(closing)


def _later(rows: _Rows, chat: Conversation) -> list[EntryRow]:
    """What only a newer export has."""
    known = {message.id for message in chat.messages} | (chat.abandoned or frozenset())
    end = max(message.time or 0 for message in chat.messages)
    return [row for id, row in rows.items() if id not in known and row.cells["at"] > end]


def _shown(rows: _Rows, chat: Conversation, later: list[EntryRow]) -> dict[EntryRow, bool]:
    """Whether the app shows each entry, as far as this export tells."""
    ours = [rows[message.id] for message in chat.messages if message.id in rows]
    if later:
        # What an older export adds to a newer one had been edited away by then.
        newer = min(row.cells[SERIAL] for row in later)
        return {row: False for row in ours if row.cells[SERIAL] > newer}
    return dict.fromkeys(ours, True) | {
        rows[id]: False for id in chat.abandoned or () if id in rows
    }
