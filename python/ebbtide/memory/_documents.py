"""Makes a document's present text current, and the rest of what it has said history.

A paragraph that stays keeps its entry, and so its date. One that comes back gets a new entry, so
that `as_of` shows the gap.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ebbtide import _checks
from ebbtide.conversation.contents import Document, File
from ebbtide.conversation.messages import Message
from ebbtide.conversation.paragraphs import without_headings
from ebbtide.memory import _settings
from ebbtide.memory._messages import TurnDraft, drafter_for, message_id, stored_name
from ebbtide.memory.bank import Bank
from ebbtide.memory.context import DOCUMENT
from ebbtide.memory.drafts import ID_BYTES, digest, entry_id
from ebbtide.memory.results import Progress, Receipt
from ebbtide.memory.schema import RELEVANCE, VALIDITY, EntryRow, has, select
from ebbtide.memory.scope import current
from ebbtide.memory.threads import FORGOTTEN
from ebbtide.store import operations
from ebbtide.store.cells import (
    CREATED,
    DIGEST,
    METADATA,
    REJECTED,
    TRUE,
    Cell,
    Cells,
    text_cell,
    text_in,
)
from ebbtide.store.mirror import Condition
from ebbtide.store.table import Step

# Metadata. One tells a paragraph that left its file from one that a person retracted. The other
# tells the files apart in a thread that a person named.
_REMOVED, _FILE = METADATA + "removed", "file_id"


def replace(
    bank: Bank,
    documents: Sequence[tuple[File, Document]],
    thread: str | None,
    progress: Progress | None,
    revives: bool,
) -> tuple[Receipt, int]:
    """Returns also how many entries became history. The same call again finishes one cut short."""
    names = [text_cell(stored_name(bank.secrets, thread or one.path)) for _, one in documents]
    with bank.table.mirror() as mirror:
        rows, now = select(mirror, scope={"filter": {"in": ("thread", names)}}), mirror.now
    of_file: dict[tuple[Cell, Cell | None], list[EntryRow]] = defaultdict(list)
    for row in rows:
        # A correction has its paragraph's thread, but is no part of the file.
        if DIGEST not in row.cells:
            of_file[row.cells["thread"], row.cells.get(METADATA + _FILE)].append(row)
    change = _Change(bank, now, revives)
    for name, (file, document) in zip(names, documents, strict=True):
        file_id = None if thread is None else entry_id(document.path)
        own = of_file[name, text_cell(file_id) if file_id else None]
        if file_id and not own:
            # These paragraphs may be in that thread with no note of their file.
            texts = set(document.paragraphs)
            own = [row for row in of_file[name, None] if row.text in texts and row.role == "user"]
        change.add(document, file.modified or now, thread or document.path, file_id, own)
    change.number({row.id for row in rows})
    bank.rewrite(change.steps, [])
    return bank.write(change.turns, progress), change.closed


def deleted(bank: Bank, within: Condition) -> list[tuple[File, Document]]:
    """The bank's documents, of those `within`, whose files are gone. Each is now empty."""
    scope = current() | {
        "filter": {"all": [within, has(METADATA + DOCUMENT), {"null": METADATA + _FILE}]}
    }
    with bank.table.mirror() as mirror:
        paths = {text_in(row.cells["thread"]) for row in select(mirror, scope=scope)}
    # A path that leads into a file is that of a zip's member.
    gone = (
        path
        for path in paths
        if not any(one.is_file() for one in (Path(path), *Path(path).parents))
    )
    return [(File(path, None, ()), Document(path, "", [])) for path in sorted(gone)]


def _lasting_cells(row: EntryRow, text: str) -> Cells:
    """Its date, so that it amends nothing said since, and which of its lines were rejected."""
    moved, cells = len(text.encode()) - len(row.text.encode()), {"at": row.cells["at"]}
    for name, end in row.cells.items():
        if name.startswith(REJECTED) and isinstance(end, int | float):
            start = int(name.removeprefix(REJECTED))
            start = start and max(start + moved, 0)
            cells[f"{REJECTED}{start}"] = max(end + moved, start + 1.0)
    return cells


class _Change:
    def __init__(self, bank: Bank, now: float, revives: bool) -> None:
        self.turns: list[TurnDraft] = []
        self.steps: list[Step[Any]] = []
        self.closed = 0
        self._bank, self._now, self._revives = bank, now, revives
        self._origin = _settings.origin_of(bank.table)
        self._new: list[TurnDraft] = []
        self._revived: set[bytes] = set()

    def add(
        self,
        document: Document,
        modified: float,
        thread: str,
        file_id: str | None,
        rows: list[EntryRow],
    ) -> None:
        # A file that seems older than its last ingest was copied or restored, at an unknown time.
        stored_at = max((row.cells[CREATED] for row in rows), default=0.0)
        changed = modified if stored_at < modified < self._now else self._now
        held: dict[str, deque[EntryRow]] = defaultdict(deque)
        for row in rows:
            if _REMOVED not in row.cells:
                held[row.text].append(row)
        # A paragraph says nothing new under another heading, or when git goes back to its branch.
        known = {
            without_headings(row.text): row
            for row in rows
            if document.time is None and not (self._revives and row.valid_until <= self._now)
        }
        # A document that has left the bank is wanted again. A paragraph that was taken out is not.
        revives = self._revives and all(row.valid_until <= self._now for row in rows)
        gone = []
        for turn in self._drafts(document, modified, thread, file_id):
            self.turns.append(turn)
            if turn.refusal:
                continue
            alike = held[turn.text]
            while alike and revives and self._is_retracted(alike[0]):
                gone.append(alike.popleft())
            if alike:
                self._keep(alike.popleft(), turn, is_dated=document.time is not None)
            else:
                # What was forgotten must be known again under another heading.
                bare = without_headings(turn.text)
                turn.words = digest(
                    self._origin, turn.cells["thread"], file_id, bare, size=ID_BYTES
                )
                turn.valid_from = changed if rows else None
                turn.cells |= _lasting_cells(known[bare], turn.text) if bare in known else {}
                self._new.append(turn)
                self._revived |= {turn.words} if revives else set()
        for row in (*gone, *(row for alike in held.values() for row in alike)):
            self._close(row, changed)

    def _drafts(
        self, document: Document, modified: float, thread: str, file_id: str | None
    ) -> Iterator[TurnDraft]:
        bank = self._bank
        drafter = drafter_for(bank.table, bank.settings, bank.secrets, thread)
        time = _checks.epoch(modified, "its time") if document.time is None else document.time
        metadata = {DOCUMENT: document.title} | ({_FILE: file_id} if file_id else {})
        for text in document.paragraphs:
            yield drafter.draft(Message("user", text, None, None, time, document.tags, metadata))

    def _is_retracted(self, row: EntryRow) -> bool:
        return row.valid_until <= self._now and not row.superseded_by

    def _keep(self, row: EntryRow, turn: TurnDraft, *, is_dated: bool) -> None:
        """It takes a new title or new tags, and a date that the document gives itself."""
        turn.id = row.id
        names = (METADATA + DOCUMENT, METADATA + _FILE, "tags", *(["at"] if is_dated else []))
        cells = {
            n: turn.cells[n]
            for n in names
            if turn.cells.get(n, False) not in (False, row.cells.get(n))
        }
        if isinstance(at := cells.get("at"), float):
            cells |= {RELEVANCE: min(at, self._now), VALIDITY: min(at, row.cells[VALIDITY])}
        if cells:
            self.steps.append(operations.save(self._bank.table, row.id, set=cells, optional=True))

    def _close(self, row: EntryRow, changed: float) -> None:
        table, at = self._bank.table, max(changed, row.cells[VALIDITY])
        self.closed += row.valid_until > self._now
        self.steps += [
            operations.close(table, row.id, VALIDITY, at=at, optional=True, hastens=True),
            operations.save(table, row.id, set={_REMOVED: TRUE}, optional=True),
        ]

    def number(self, taken: set[str]) -> None:
        """Gives each new paragraph its first free id. The server turns away a forgotten one."""
        counts: Counter[bytes] = Counter()
        waiting, thread = self._new, self._bank.thread(None)
        while waiting:
            for turn in waiting:
                counts[turn.words] += 1
                while message_id(turn.words, counts[turn.words]) in taken:
                    counts[turn.words] += 1
                turn.renumber(counts[turn.words])
            waiting = [turn for turn in waiting if turn.words in self._revived]
            states = thread.states([turn.id for turn in waiting])
            waiting = [turn for turn, it in zip(waiting, states, strict=True) if it == FORGOTTEN]
