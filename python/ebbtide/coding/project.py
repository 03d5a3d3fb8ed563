"""A project's bank and the user's own, as `CodingMemory` and the hook use them."""

import math
import os
import zlib
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Unpack

from ebbtide import _checks
from ebbtide.coding import _earlier_turns, bank_names
from ebbtide.coding._teammates import Team
from ebbtide.constants import MAX_QUERY_BYTES
from ebbtide.conversation.messages import is_spoken, read_messages
from ebbtide.memory import Memory, bookkeeping, sessions
from ebbtide.memory.bank import MemoryOptions, bank_of
from ebbtide.memory.context import DOCUMENT, FEWEST_HITS, Offer, helpful, render
from ebbtide.memory.results import Context, Entry, Receipt
from ebbtide.memory.schema import has, select
from ebbtide.memory.scope import Scope, current, equals, within
from ebbtide.memory.standing import with_needs
from ebbtide.privacy import fence
from ebbtide.retrieval.budget import estimate_tokens
from ebbtide.store.cells import METADATA
from ebbtide.store.mirror import Condition
from ebbtide.store.table import several_writes

ITEMS, PROJECT_TOKENS = 8, 800
_QUERY_TURNS, _USER_ITEMS, _USER_TOKENS = 2, 2, 400
# So that the two budgets together stay under 9,000 characters, whatever the text.
_MOST_CHARS_PER_TOKEN = 7
_MOST_SHOWN = 1000
# Among what a session was shown, this says that it had a briefing.
_BRIEFING = 0
_USER_HEADING = "The user's preferences in all projects. A project's own rule wins over them:"


class View(NamedTuple):
    """What the model has before it: the turns of a thread `since` a time, and some documents."""

    thread: str | None = None
    since: float = math.inf
    documents: Sequence[Path] = ()

    @property
    def seen(self) -> Condition:
        # Another clone or worktree has the same document under another path.
        names = {
            one.name for path in self.documents if path.is_file() for one in (path, path.resolve())
        }
        held: list[Condition] = [{"endswith": ("thread", f"/{name}")} for name in names]
        if self.thread and self.since < math.inf:
            held.append({"all": [equals("thread", self.thread), {"gt": ("at", self.since)}]})
        return {"any": held}


class Project:
    """Takes the arguments of `CodingMemory`."""

    def __init__(
        self,
        directory: str | os.PathLike[str],
        bank: str | None = None,
        user_bank: str | None = None,
        **options: Unpack[MemoryOptions],
    ) -> None:
        self._directory = os.path.abspath(_checks.path(directory, "directory"))
        if bank is None:
            bank = _checks.variable("EBBTIDE_BANK") or bank_names.directory_bank(directory)
        self.memory = Memory(bank, **options)
        self.bank = bank_of(self.memory)
        is_named = user_bank is not None or _checks.variable("EBBTIDE_USER_BANK")
        own = bank_names.user_bank(self.memory.store) if user_bank is None else user_bank
        self.user, self.team = Memory(own, **options), Team(self.bank, own)
        self._preferences = [self.user] if own != bank else []
        if not is_named and bank_names.SHARED not in (own, bank):
            self._preferences.append(Memory(bank_names.SHARED, **options))

    @cached_property
    def root(self) -> Path:
        return bank_names.project_root(self._directory)

    def setting(self, root: Path, branch: str | None) -> sessions.Setting:
        return sessions.Setting(
            root, self.team.signature | ({sessions.BRANCH: branch} if branch else {})
        )

    @several_writes()
    def retain(
        self,
        messages: Iterable[object],
        thread: str,
        setting: sessions.Setting,
        compact: bool = True,
    ) -> Receipt:
        return sessions.retain(self.bank, messages, thread, compact, setting)

    def context(
        self,
        prompt: str | Iterable[object],
        view: View,
        n: int = ITEMS,
        max_tokens: int = PROJECT_TOKENS,
    ) -> Context:
        n, max_tokens = _checks.whole(n, "n", 1), _checks.whole(max_tokens, "max_tokens", 0)
        said = _last_turns([prompt] if isinstance(prompt, str) else prompt)
        query = _query(said)
        shown = self._shown(view)
        ours = self._offers(query, FEWEST_HITS + n + len(said), view, said, shown)
        theirs = [
            offer
            for memory in self._preferences
            for offer in helpful(bank_of(memory).offer(query, FEWEST_HITS + n, {}))
            if not self._is_overruled(offer.hit, memory)
        ]
        ours = ours[: n - min(len(theirs), _USER_ITEMS, n // 2)]
        theirs = theirs[: n - len(ours)]
        news = (
            [one for one in some if _fingerprint(one.hit) not in shown] for some in (ours, theirs)
        )
        context = _rendered(query, max_tokens, *news)
        self._add_shown(view, shown, context.hits)
        return context

    def _shown(self, view: View) -> list[int]:
        """The fingerprints of what the thread has been shown in its briefing and since."""
        if view.thread is None:
            return []
        return (
            bookkeeping.read(self.bank.table, bookkeeping.session_key("shown", view.thread))[0]
            or []
        )

    def _add_shown(self, view: View, shown: list[int], entries: Sequence[Entry]) -> None:
        if view.thread is not None and entries:
            key, marks = bookkeeping.session_key("shown", view.thread), map(_fingerprint, entries)
            bookkeeping.save(self.bank.table, key, [*shown, *marks][-_MOST_SHOWN:]).run()

    def _offers(
        self, query: str, n: int, view: View, said: list[str], shown: list[int]
    ) -> list[Offer]:
        def is_news(offer: Offer) -> bool:
            return not (offer.hit.thread == view.thread and offer.hit.text in said)

        scope: Scope = {"exclude": self._ids(view.seen)}
        helping = helpful(list(filter(is_news, self.bank.offer(query, n, scope))))
        offers = list(filter(is_news, with_needs(self.bank, query, scope, helping)))
        is_briefed = (lambda hit: _as_briefed(hit.id) in shown) if _BRIEFING in shown else None
        offers = _earlier_turns.chosen(self.bank, query, offers, is_briefed)
        personal = self.team.personal([offer.hit for offer in offers])
        return [
            one._replace(hit=self.team.signed(one.hit))
            for one in offers
            if one.hit.id not in personal
        ]

    def _ids(self, condition: Condition) -> list[str]:
        with self.bank.table.mirror() as mirror:
            return [found.key for found in mirror.select({"scope": {"filter": condition}})]

    def _with_copies(self, condition: Condition) -> list[str]:
        """A project often has the same rules in the files of several agents."""
        with self.bank.table.mirror() as mirror:
            texts = [
                row.cells["text"] for row in select(mirror, scope=within(current(), condition))
            ]
        copies = {"all": [has(METADATA + DOCUMENT), {"in": ("text", texts)}]}
        return self._ids({"any": [condition, copies]})

    # The rest imports late, since a process that only recalls has no time to spare.

    @several_writes()
    def briefing(self, view: View, set_up: bool) -> tuple[str, list[str]]:
        """The text, and the ids of the project's entries behind it."""
        from ebbtide.coding import _briefing

        known = self._with_copies(View(documents=view.documents).seen) if view.documents else []
        models = _briefing.project_models(self.memory, set_up, known, self.team.shared)
        sections = {f"{model.name.capitalize()}:": model.text for model in models}
        texts = []
        for memory in self._preferences:
            entries = bank_of(memory).entries()
            overruled = [one.id for one in entries if self._is_overruled(one, memory)]
            texts.append(_briefing.preferences(memory, set_up, overruled))
        sections[_USER_HEADING] = "\n".join(filter(None, texts))
        ids = [id for model in models for id in model.sources]
        if view.thread is not None:
            key = bookkeeping.session_key("shown", view.thread)
            marks = [*map(_as_briefed, ids), _BRIEFING]
            # An empty bank must stay one that does not exist.
            (
                bookkeeping.save(self.bank.table, key, marks)
                if ids
                else bookkeeping.delete(self.bank.table, key)
            ).run()
        return _briefing.fitted(sections), ids

    def handoff(self, thread: str | None = None) -> str:
        from ebbtide.coding import _handoff

        return _handoff.handoff(self.bank, self.team.own_entries, thread)

    def file_notes(self, path: str, view: View) -> tuple[str, list[str]]:
        """What is known about a file of the repository, and the ids of the entries quoted."""
        from ebbtide.coding import _file_notes

        notes = _file_notes.notes(self.bank, self.team, self.root, path, {"not": view.seen})
        shown = self._shown(view) if notes else []
        notes = [note for note in notes if _fingerprint(note[0]) not in shown]
        notes.sort(key=lambda note: note[0].at)
        # A reply may tell of other files too.
        self._add_shown(view, shown, [entry for entry, _ in notes if entry.role != "assistant"])
        lines = [_file_notes.line(note, self.team.speaker) for note in notes]
        heading = fence.item(f"About {' '.join(path.split())}:").removeprefix("- ")
        return fence.enclose([heading, *lines]) if lines else "", [entry.id for entry, _ in notes]

    def _is_overruled(self, preference: Entry, memory: Memory) -> bool:
        """The project's word on a key wins, and then the person's own."""
        above = [self.memory] if memory is self.user else [self.memory, self.user]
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


def _fingerprint(hit: Entry) -> int:
    return zlib.crc32(f"{hit.id}{hit.amended_by}{hit.text}".encode())


def _as_briefed(id: str) -> int:
    return zlib.crc32(id.encode())


def _cost(text: str) -> int:
    return max(estimate_tokens(text), len(text) // _MOST_CHARS_PER_TOKEN)


def _rendered(query: str, max_tokens: int, ours: list[Offer], theirs: list[Offer]) -> Context:
    parts = (
        render(query, ours, max_tokens, _cost),
        render(query, theirs, _USER_TOKENS, _cost, _USER_HEADING),
    )
    return Context("\n".join(part.text for part in parts if part), parts[0].hits + parts[1].hits)
