"""Makes a document's present text current, and the rest of what it has said history.

A paragraph that stays keeps its entry, and so its date. One that comes back gets a new entry, so
that `as_of` shows the gap.
"""

import os
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ebbtide import _checks
from ebbtide.conversation.contents import Containers, Document, File
from ebbtide.conversation.messages import Message
from ebbtide.conversation.paragraphs import without_headings
from ebbtide.memory import _moved_documents, _settings
from ebbtide.memory._messages import TurnDraft, drafter_for, message_id, stored_name
from ebbtide.memory._moved_documents import FILE_ID
from ebbtide.memory.bank import Bank
from ebbtide.memory.context import DOCUMENT
from ebbtide.memory.drafts import ID_BYTES, digest, entry_id
from ebbtide.memory.results import Progress, Receipt
from ebbtide.memory.schema import RELEVANCE, VALIDITY, EntryRow, select
from ebbtide.memory.threads import FORGOTTEN, STORED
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
from ebbtide.store.mirror import Mirror
from ebbtide.store.table import Step, Table

# It tells an entry that left its file from one that a person retracted.
REMOVED = METADATA + "removed"
# A moved document's ids come from its first path. What was forgotten there stays out of a copy too.
_FIRST_PATH, _COPY_OF = METADATA + "first_path", METADATA + "copy_of"
_FILE_ID = METADATA + FILE_ID


def replace(
    bank: Bank,
    documents: Sequence[tuple[File, Document]],
    thread: str | None,
    progress: Progress | None,
    revives: bool,
    containers: Containers | None = None,
) -> tuple[Receipt, int]:
    """Returns also how many entries became history. The same call again finishes one cut short.

    Only with `containers` are documents followed to other paths, and those that are gone retired.
    """
    names = [stored_name(bank.secrets, thread or one.path) for _, one in documents]
    with bank.table.mirror() as mirror:
        of_file, kin = _rows(mirror, names), _moved_documents.Kin({}, {}, [])
        if containers is not None:
            paths = dict(zip(names, (one for _, one in documents), strict=True))
            kin = _kin(bank, mirror, paths, {name for name, _ in of_file}, containers)
            of_file |= _rows(mirror, [*kin.moved.values(), *kin.copied.values(), *kin.dropped])
        change = _Change(bank, mirror.now, revives)
    for name, (file, document) in zip(names, documents, strict=True):
        file_id = None if thread is None else entry_id(document.path)
        own = of_file[kin.moved.get(name, name), text_cell(file_id) if file_id else None]
        if file_id and not own:
            # These paragraphs may be in that thread with no note of their file.
            texts = set(document.paragraphs)
            own = [row for row in of_file[name, None] if row.text in texts and row.role == "user"]
        lineage = {
            it: row.cells[it] for row in own for it in (_FIRST_PATH, _COPY_OF) if it in row.cells
        }
        if name in kin.moved:
            lineage.setdefault(_FIRST_PATH, text_cell(kin.moved[name]))
            change.move(own, {"thread": text_cell(name), **lineage})
        elif original := of_file.get((kin.copied.get(name, ""), None)):
            first = original[0].cells.get(_FIRST_PATH, original[0].cells["thread"])
            lineage = {} if first == text_cell(name) else {_COPY_OF: first}
        change.add(document, file.modified, thread or document.path, file_id, own, lineage)
    for name in kin.dropped:
        change.close(row for row in of_file[name, None] if REMOVED not in row.cells)
    change.number({row.id for rows in of_file.values() for row in rows})
    bank.rewrite(change.steps, [])
    return bank.write(change.turns, progress), change.closed


def _rows(mirror: Mirror, threads: list[str]) -> dict[tuple[str, Cell | None], list[EntryRow]]:
    """By their thread and their file's id. It has those that moved away, whose ids are taken."""
    found, cells = defaultdict(list), list(map(text_cell, threads))
    either = [{"in": ("thread", cells)}, {"in": (_FIRST_PATH, cells)}]
    for row in select(mirror, scope={"filter": {"any": either}}):
        # A correction has its paragraph's thread, but is no part of the file.
        if DIGEST not in row.cells:
            found[text_in(row.cells["thread"]), row.cells.get(_FILE_ID)].append(row)
    return found


def _kin(
    bank: Bank, mirror: Mirror, given: dict[str, Document], known: set[str], containers: Containers
) -> _moved_documents.Kin:
    """What a folder or a zip no longer has counts as dropped too."""
    folders = [os.path.join(stored_name(bank.secrets, one), "") for one in containers.folders]
    zips = [f"{stored_name(bank.secrets, one)}/" for one in containers.zips]
    # A member that could not be read this time is still there.
    present = {*given, *(stored_name(bank.secrets, one) for one in containers.members)}
    new = {name: one for name, one in given.items() if name not in known}
    kin = _moved_documents.kin(mirror, new, present, folders + zips)
    within = list(map(_moved_documents.within, folders + zips))
    missing = _moved_documents.stored(mirror, {"any": within}).keys() - present
    kin.dropped.extend(
        path
        for path in sorted(missing - {*kin.moved.values(), *kin.dropped})
        if path.startswith(tuple(zips)) or _moved_documents.is_gone(path)
    )
    return kin


def removal(table: Table, row: EntryRow, at: float) -> list[Step[Any]]:
    """Makes history of an entry that its file no longer shows."""
    at = max(at, row.cells[VALIDITY])
    return [
        operations.close(table, row.id, VALIDITY, at=at, optional=True, hastens=True),
        operations.save(table, row.id, set={REMOVED: TRUE}, optional=True),
    ]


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
        # Each new paragraph of a copy, with the words that it has in the original.
        self._copies: list[tuple[TurnDraft, bytes]] = []

    def move(self, rows: list[EntryRow], cells: Cells) -> None:
        table = self._bank.table
        self.steps += [operations.save(table, row.id, set=cells, optional=True) for row in rows]

    def add(
        self,
        document: Document,
        modified: float | None,
        thread: str,
        file_id: str | None,
        rows: list[EntryRow],
        lineage: Cells,
    ) -> None:
        modified = modified or self._now
        # A file that seems older than its last ingest was copied or restored, at an unknown time.
        stored_at = max((row.cells[CREATED] for row in rows), default=0.0)
        changed = modified if stored_at < modified < self._now else self._now
        held: dict[str, deque[EntryRow]] = defaultdict(deque)
        for row in rows:
            if REMOVED not in row.cells:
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
                first = lineage.get(_FIRST_PATH, turn.cells["thread"])
                turn.words = digest(self._origin, first, file_id, bare, size=ID_BYTES)
                if original := lineage.get(_COPY_OF):
                    words = digest(self._origin, original, file_id, bare, size=ID_BYTES)
                    self._copies.append((turn, words))
                turn.cells |= lineage
                turn.valid_from = changed if rows else None
                turn.cells |= _lasting_cells(known[bare], turn.text) if bare in known else {}
                self._new.append(turn)
                self._revived |= {turn.words} if revives else set()
        self.close((*gone, *(row for alike in held.values() for row in alike)), changed)

    def _drafts(
        self, document: Document, modified: float, thread: str, file_id: str | None
    ) -> Iterator[TurnDraft]:
        bank = self._bank
        drafter = drafter_for(bank.table, bank.settings, bank.secrets, thread)
        time = _checks.epoch(modified, "its time") if document.time is None else document.time
        metadata = {DOCUMENT: document.title} | ({FILE_ID: file_id} if file_id else {})
        for text in document.paragraphs:
            yield drafter.draft(Message("user", text, None, None, time, document.tags, metadata))

    def _is_retracted(self, row: EntryRow) -> bool:
        return row.valid_until <= self._now and not row.superseded_by

    def _keep(self, row: EntryRow, turn: TurnDraft, *, is_dated: bool) -> None:
        """It takes a new title or new tags, and a date that the document gives itself."""
        turn.id = row.id
        names = (METADATA + DOCUMENT, _FILE_ID, "tags", *(["at"] if is_dated else []))
        cells = {
            n: turn.cells[n]
            for n in names
            if turn.cells.get(n, False) not in (False, row.cells.get(n))
        }
        if isinstance(at := cells.get("at"), float):
            cells |= {RELEVANCE: min(at, self._now), VALIDITY: min(at, row.cells[VALIDITY])}
        if cells:
            self.steps.append(operations.save(self._bank.table, row.id, set=cells, optional=True))

    def close(self, rows: Iterable[EntryRow], changed: float | None = None) -> None:
        for row in rows:
            self.closed += row.valid_until > self._now
            self.steps += removal(self._bank.table, row, changed or self._now)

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
        copies, number = self._copies, 1
        while copies:
            ids = [message_id(words, number) for _, words in copies]
            found = list(zip(copies, ids, thread.states(ids), strict=True))
            for (turn, _), id, state in found:
                turn.id = id if state == FORGOTTEN else turn.id
            copies, number = [copy for copy, _, state in found if state == STORED], number + 1
