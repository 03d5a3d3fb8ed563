"""Tells the lines that a forked session has copied from its parent.

A copy keeps its id and its time, under a new session. So the bank notes which session first had
each message, as hashes in a row for each hour. They outlast `forget`, which a copy must not undo.
"""

from collections.abc import Sequence

from ebbtide.conversation.messages import Message, is_spoken
from ebbtide.conversation.transcripts import SESSION_PREFIX
from ebbtide.memory import bookkeeping
from ebbtide.memory.bank import Bank
from ebbtide.memory.drafts import digest
from ebbtide.store.table import run_together

# Hosts number some messages, and a number is no sign of a copy.
_SHORTEST_UNIQUE_ID = 20
_ROWS_PER_SCRIPT = 100


def copies(bank: Bank, messages: Sequence[Message], thread: str | None) -> set[int]:
    """The places of the messages that another session had first. The others are now this one's."""
    if not (thread or "").startswith(SESSION_PREFIX):
        return set()
    hours: dict[str, dict[int, str]] = {}
    for place, message in enumerate(messages):
        is_known = message.time is not None and len(message.id or "") >= _SHORTEST_UNIQUE_ID
        if is_known and is_spoken(message):
            key = f"owners:{(message.time or 0) // 3600:.0f}"
            hours.setdefault(key, {})[place] = digest(message.id, size=6).hex()
    own, found, waiting = digest(thread, size=4).hex(), set(), list(hours)
    while waiting:
        keys, waiting, claims = waiting[:_ROWS_PER_SCRIPT], waiting[_ROWS_PER_SCRIPT:], {}
        for key, stored in zip(keys, bookkeeping.read(bank.table, *keys), strict=True):
            owners = dict.fromkeys(hours[key].values(), own) | (stored or {})
            found |= {place for place, mark in hours[key].items() if owners[mark] != own}
            if owners != stored:
                claims[key] = bookkeeping.replace(bank.table, key, stored, owners)
        results = run_together(list(claims.values())) if claims else []
        waiting += [key for key, is_claimed in zip(claims, results, strict=True) if not is_claimed]
    # A copied turn's tool calls go with it.
    return found | {at for at in range(max(found, default=0)) if not is_spoken(messages[at])}


def without_copies(bank: Bank, messages: list[Message], thread: str | None) -> list[Message]:
    found = copies(bank, messages, thread)
    return [message for place, message in enumerate(messages) if place not in found]
