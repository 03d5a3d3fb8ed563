"""`CodingMemory`: a project's bank and the user's own, as a coding agent's loop uses them."""

import os
import zlib
from collections.abc import Iterable
from typing import Unpack

from ebbtide import _checks
from ebbtide.coding import bank_names
from ebbtide.coding.bank_names import directory_bank
from ebbtide.constants import MAX_QUERY_BYTES
from ebbtide.conversation.messages import is_spoken, read_messages
from ebbtide.memory import Memory, bookkeeping
from ebbtide.memory.bank import MemoryOptions, bank_of
from ebbtide.memory.context import FEWEST_HITS, Offer, helpful, render
from ebbtide.memory.results import Context, Entry, Hit, Receipt
from ebbtide.memory.standing import with_needs
from ebbtide.privacy import fence
from ebbtide.retrieval.budget import estimate_tokens
from ebbtide.store.table import several_writes

_QUERY_TURNS = 2
_ITEMS, _USER_ITEMS = 8, 2
_PROJECT_TOKENS, _USER_TOKENS = 800, 400
# So that the two budgets together stay under 9,000 characters, whatever the text.
_MOST_CHARS_PER_TOKEN = 7
_MOST_SHOWN = 1000
_USER_HEADING = "The user's preferences in all projects. A project's own rule wins over them:"


class CodingMemory:
    """The memory of the project around `directory`. Other options are those of `Memory`.

    `project` is the bank that sessions go to: `bank`, else EBBTIDE_BANK, else one named after the
    project. `user` holds preferences for all projects, and only what is written to it directly.
    It is `user_bank`, else EBBTIDE_USER_BANK, else "user-wide" on the private server. On any other
    it is a bank of this person's own, and "user-wide" is read as well.
    """

    project: Memory
    """The project's bank."""
    user: Memory
    """The user's bank for all projects."""

    def __init__(
        self,
        directory: str | os.PathLike[str] = ".",
        *,
        bank: str | None = None,
        user_bank: str | None = None,
        **options: Unpack[MemoryOptions],
    ) -> None:
        if bank is None:
            bank = _checks.variable("EBBTIDE_BANK") or directory_bank(directory)
        self.project = Memory(bank, **options)
        is_named = user_bank is not None or _checks.variable("EBBTIDE_USER_BANK")
        own = bank_names.user_bank(self.project.store) if user_bank is None else user_bank
        self.user = Memory(own, **options)
        self._preferences = [self.user] if own != bank else []
        if not is_named and bank_names.SHARED not in (own, bank):
            self._preferences.append(Memory(bank_names.SHARED, **options))

    def __repr__(self) -> str:
        return f"CodingMemory(bank={self.project.bank!r})"

    def retain(
        self, messages: Iterable[object], *, thread: str, compact_tool_calls: bool = True
    ) -> Receipt:
        """Stores a session so far in the project's bank. See `Memory.retain`."""
        return self.project.retain(messages, thread=thread, compact_tool_calls=compact_tool_calls)

    def context(
        self,
        prompt: str | Iterable[object],
        *,
        thread: str | None = None,
        n: int = _ITEMS,
        max_tokens: int = _PROJECT_TOKENS,
    ) -> Context:
        """What both banks know about a prompt, or about the end of a list of messages.

        At most `n` entries are shown, and those of the project's bank fit `max_tokens`.
        With a `thread`, an entry that has not changed is shown only once until its next briefing.
        """
        n, max_tokens = _checks.whole(n, "n", 1), _checks.whole(max_tokens, "max_tokens", 0)
        said = _last_turns([prompt] if isinstance(prompt, str) else prompt)
        query = _query(said)
        found = bank_of(self.project).offer(query, FEWEST_HITS + n + len(said), {})

        def is_news(offer: Offer) -> bool:
            return not (offer.hit.thread == thread and offer.hit.text in said)

        helping = helpful(list(filter(is_news, found)))
        ours = list(filter(is_news, with_needs(bank_of(self.project), query, {}, helping)))
        theirs = [
            offer
            for memory in self._preferences
            for offer in helpful(bank_of(memory).offer(query, FEWEST_HITS + n, {}))
            if not self._is_overruled(offer.hit, memory)
        ]
        ours = ours[: n - min(len(theirs), _USER_ITEMS, n // 2)]
        theirs = theirs[: n - len(ours)]
        if thread is None or not (ours or theirs):
            return _rendered(query, max_tokens, ours, theirs)
        table, key = bank_of(self.project).table, bookkeeping.session_key("shown", thread)
        shown = bookkeeping.read(table, key)[0] or []
        context = _rendered(
            query,
            max_tokens,
            *(
                [one for one in some if _fingerprint(one.hit) not in shown]
                for some in (ours, theirs)
            ),
        )
        if context:
            fingerprints = [*shown, *map(_fingerprint, context.hits)][-_MOST_SHOWN:]
            bookkeeping.save(table, key, fingerprints).run()
        return context

    @several_writes()
    def briefing(self, *, thread: str | None = None, set_up: bool = False) -> str:
        """The mental models of both banks, for the start of a session or after a compaction.

        `set_up` first creates the usual ones, unless they were dropped or their bank is empty.
        """
        # Imported here, since a process that only recalls has no time to spare.
        from ebbtide.coding import _briefing

        if thread is not None:
            key = bookkeeping.session_key("shown", thread)
            bookkeeping.delete(bank_of(self.project).table, key).run()
        sections = _briefing.project_sections(self.project, set_up)
        texts = []
        for memory in self._preferences:
            entries = bank_of(memory).entries()
            overruled = [one.id for one in entries if self._is_overruled(one, memory)]
            texts.append(_briefing.preferences(memory, set_up, overruled))
        sections[_USER_HEADING] = "\n".join(filter(None, texts))
        return _briefing.fitted(sections)

    def _is_overruled(self, preference: Entry, memory: Memory) -> bool:
        """The project's word on a key wins, and then the person's own."""
        above = [self.project] if memory is self.user else [self.project, self.user]
        return preference.key is not None and any(one.current(preference.key) for one in above)


def _last_turns(messages: Iterable[object]) -> list[str]:
    """The texts of the last two turns, oldest first."""
    texts: list[str] = []
    turns = 0
    for message in reversed(read_messages(messages)):
        if is_spoken(message) and turns < _QUERY_TURNS:
            texts.append(fence.without_blocks(message.text))
            turns += message.role == "user"
    return texts[::-1]


def _query(said: list[str]) -> str:
    """Recall finds what a long prompt asks. Past its limit, the request is near one of the ends."""
    query, most = "\n".join(said), MAX_QUERY_BYTES // 8 - 1
    return query if len(query) <= 2 * most else f"{query[:most]}\n{query[-most:]}"


def _fingerprint(hit: Hit) -> int:
    return zlib.crc32(f"{hit.id}{hit.amended_by}{hit.text}".encode())


def _cost(text: str) -> int:
    return max(estimate_tokens(text), len(text) // _MOST_CHARS_PER_TOKEN)


def _rendered(query: str, max_tokens: int, ours: list[Offer], theirs: list[Offer]) -> Context:
    parts = (
        render(query, ours, max_tokens, _cost),
        render(query, theirs, _USER_TOKENS, _cost, _USER_HEADING),
    )
    return Context("\n".join(part.text for part in parts if part), parts[0].hits + parts[1].hits)
