"""Finds the thread of a list of messages that came before, under another file's name.

Each list leaves marks: a hash of its first 1, 2, 4, ... messages, and of all of them. A mark names
the thread, and says whether the thread ended there. It outlasts `forget`, which no copy may undo.
"""

from collections.abc import Sequence
from itertools import accumulate

from ebbtide.conversation.messages import Message
from ebbtide.memory import bookkeeping
from ebbtide.memory._messages import TurnDraft, drafter_for, look_up, stored_name
from ebbtide.memory.bank import Bank
from ebbtide.memory.drafts import digest
from ebbtide.memory.threads import NEW

_Mark = tuple[str, bool]


class Namesakes:
    """For the lists of one file, which are never taken for each other."""

    def __init__(self, bank: Bank) -> None:
        self._bank = bank
        self._marks: dict[str, _Mark] = {}
        self._continued: set[str] = set()

    def thread_of(self, messages: Sequence[Message], own: str) -> str:
        """The thread that they go on from or are the start of, or else `own`."""
        hashes = accumulate((turn.words for turn in self._turns(messages, None)), digest)
        keys = [f"chat:{hashed.hex()}" for hashed in hashes]
        stored = self._read(keys)
        thread = own
        if stored:
            last = max(stored)
            earlier, has_ended = stored[last]
            # Many conversations begin with the same "Hi".
            goes_on = has_ended and (0 < last < len(keys) - 1) and earlier not in self._continued
            is_same = has_ended and last == len(keys) - 1
            if goes_on:
                self._continued.add(earlier)
                self._marks[keys[last]] = earlier, False
            if goes_on or is_same or self._holds(earlier, messages):
                thread = earlier
        for at, key in enumerate(keys):
            is_end = at == len(keys) - 1
            if (is_end or at & (at + 1) == 0) and at not in stored:
                self._mark(key, (thread, is_end))
            elif is_end and stored[at][0] != thread:
                self._marks[key] = thread, True
        return thread

    def save(self) -> None:
        table, secrets = self._bank.table, self._bank.secrets
        marks = ((k, [stored_name(secrets, name), ends]) for k, (name, ends) in self._marks.items())
        self._bank.rewrite([bookkeeping.save(table, *mark, ttl=None) for mark in marks], [])

    def _mark(self, key: str, mark: _Mark) -> None:
        if mark[1] or key not in self._marks:
            self._marks[key] = mark

    def _read(self, keys: list[str]) -> dict[int, _Mark]:
        marks = bookkeeping.read(self._bank.table, *keys)
        return {at: (mark[0], mark[1]) for at, mark in enumerate(marks) if mark}

    def _holds(self, thread: str, messages: Sequence[Message]) -> bool:
        return NEW not in look_up(self._bank.thread(thread), self._turns(messages, thread))

    def _turns(self, messages: Sequence[Message], thread: str | None) -> list[TurnDraft]:
        """As they are stored, so that no mark is the hash of a secret."""
        bank = self._bank
        drafter = drafter_for(bank.table, bank.settings, bank.secrets, thread)
        return [turn for turn in map(drafter.draft, messages) if not turn.refusal]
