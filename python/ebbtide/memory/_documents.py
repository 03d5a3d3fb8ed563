"""Makes a document's present text current, and the rest of what it has said history.

A paragraph that stays keeps its entry, and so its date. One that comes back gets a new entry, so
that `as_of` shows the gap.
"""

import os
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from ebbtide import _checks
from ebbtide.conversation.contents import Containers, Document, File
from ebbtide.conversation.messages import Message
from ebbtide.conversation.paragraphs import without_headings
from ebbtide.memory import _paragraph_ids, _settings
from ebbtide.memory._messages import TurnDraft, drafter_for, stored_name
from ebbtide.memory._moved_documents import FILE_ID, REMOVED, Finder, Moves
from ebbtide.memory._paragraph_ids import Paragraph, words_of
from ebbtide.memory.bank import Bank
from ebbtide.memory.context import DOCUMENT
from ebbtide.memory.drafts import entry_id
from ebbtide.memory.results import Progress, Receipt
from ebbtide.memory.schema import RELEVANCE, VALIDITY, EntryRow, select
from ebbtide.store import operations
from ebbtide.store.cells import (
    CREATED,
    DIGEST,
    METADATA,
    REJECTED,
    TRUE,
    Cells,
    text_cell,
    text_in,
)
from ebbtide.store.mirror import Mirror
from ebbtide.store.table import Step, Table

_FILE_ID = METADATA + FILE_ID


class Replaced(NamedTuple):
    """`closed` entries became history. The bank has later downloads of the `outdated` files."""

    receipt: Receipt
    closed: int
    outdated: list[str]


def replace(
    bank: Bank,
    documents: Sequence[tuple[File, Document]],
    thread: str | None,
    progress: Progress | None,
    revives: bool,
    containers: Containers | None = None,
) -> Replaced:
    """The same call again finishes one cut short.

    Only with `containers` are documents followed to other paths, and those that are gone retired.
    """
    names = [stored_name(bank.secrets, thread or one.path) for _, one in documents]
    whole = containers or Containers()
    folders = [os.path.join(stored_name(bank.secrets, one), "") for one in whole.folders]
    zips = [f"{stored_name(bank.secrets, one)}/" for one in whole.zips]
    origin, moves = _settings.origin_of(bank.table), Moves()
    with bank.table.mirror() as mirror:
        rows = _rows(mirror, names)
        if containers is not None and thread is None:
            present = {*names, *(stored_name(bank.secrets, one) for one in whole.members)}
            given = zip(names, documents, strict=True)
            new = {name: one for name, (_, one) in given if not _has_text(rows[name])}
            moves = Finder(mirror, origin, present, folders, zips).moves(new)
            rows |= _rows(mirror, [*moves.origins.values(), *moves.dropped])
        change, outdated = _Change(bank, origin, mirror.now), []
    for name, old in moves.origins.items():
        change.move(rows[old], name)
        rows[name] += rows[old]
    # What was taken out of a folder or a zip is wanted again only if all of it was.
    groups = [
        next((it for it in folders + zips if one.path.startswith(it)), one.path)
        for _, one in documents
    ]
    owns = [_own(rows, name, one, thread) for name, (_, one) in zip(names, documents, strict=True)]
    held = {group for group, own in zip(groups, owns, strict=True) if change.has_current(own)}
    for name, (file, document), group, own in zip(names, documents, groups, owns, strict=True):
        if name in moves.outdated:
            outdated.append(document.path)
            if progress:
                progress(len(document.paragraphs))
        else:
            wanted = group if revives and group not in held else None
            change.add(document, file.modified, thread, own, wanted, is_given=revives)
    for name in moves.dropped:
        change.close(r for r in rows[name] if DIGEST not in r.cells and change.has_current([r]))
    _paragraph_ids.assign(bank, change.new)
    bank.rewrite(change.steps, [])
    return Replaced(bank.write(change.turns, progress), change.closed, outdated)


def _rows(mirror: Mirror, threads: list[str]) -> defaultdict[str, list[EntryRow]]:
    """By their thread, or by their file's id if they have one."""
    found = defaultdict(list)
    for row in select(mirror, scope={"filter": {"in": ("thread", list(map(text_cell, threads)))}}):
        found[text_in(row.cells.get(_FILE_ID) or row.cells["thread"])].append(row)
    return found


def _has_text(rows: list[EntryRow]) -> bool:
    return any(row.cells.keys().isdisjoint((REMOVED, DIGEST)) for row in rows)


def _file_id(document: Document, thread: str | None) -> str | None:
    return None if thread is None else entry_id(document.path)


def _own(
    rows: defaultdict[str, list[EntryRow]], name: str, document: Document, thread: str | None
) -> list[EntryRow]:
    own = rows[_file_id(document, thread) or name]
    if thread and not own:
        # These paragraphs may be in that thread with no note of their file.
        texts = set(document.paragraphs)
        own = [row for row in rows[name] if row.text in texts and row.role == "user"]
    return own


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
    def __init__(self, bank: Bank, origin: str, now: float) -> None:
        self.turns: list[TurnDraft] = []
        self.new: list[Paragraph] = []
        self.steps: list[Step[Any]] = []
        self.closed = 0
        self._bank, self._origin, self._now = bank, origin, now

    def has_current(self, rows: list[EntryRow]) -> bool:
        return any(row.valid_until > self._now for row in rows)

    def move(self, rows: list[EntryRow], thread: str) -> None:
        table, cells = self._bank.table, {"thread": text_cell(thread)}
        self.steps += [operations.save(table, row.id, set=cells, optional=True) for row in rows]

    def add(
        self,
        document: Document,
        modified: float | None,
        thread: str | None,
        stored: list[EntryRow],
        wanted: str | None,
        *,
        is_given: bool,
    ) -> None:
        """It may be `wanted` back as part of that. It `is_given` by a person, and not refreshed."""
        modified, file_id = modified or self._now, _file_id(document, thread)
        # A correction has its paragraph's thread, but is no part of the file.
        rows = [row for row in stored if DIGEST not in row.cells]
        reworded = [row for row in stored if DIGEST in row.cells]
        # A file that seems older than its last ingest was copied or restored, at an unknown time.
        stored_at = max((row.cells[CREATED] for row in rows), default=0.0)
        changed = modified if stored_at < modified < self._now else self._now
        held: dict[str, deque[EntryRow]] = defaultdict(deque)
        # What a person has retracted or corrected stays so, whatever the file does meanwhile.
        ended: dict[str, deque[EntryRow]] = defaultdict(deque)
        for row in rows:
            if REMOVED not in row.cells:
                is_ended = row.valid_until <= self._now
                (ended[without_headings(row.text)] if is_ended else held[row.text]).append(row)
        # A paragraph says nothing new under another heading, or when git goes back to its branch.
        known = {
            without_headings(row.text): row
            for row in rows
            if document.time is None and not (is_given and row.valid_until <= self._now)
        }
        reworded_ids = {row.id for row in reworded}
        corrections = {row.text: row for row in reworded if row.valid_until > self._now}
        gone, new = [], []
        for turn in self._drafts(document, modified, thread or document.path, file_id):
            self.turns.append(turn)
            if turn.refusal:
                continue
            bare = without_headings(turn.text)
            alike = held[turn.text] or ended[bare]
            while alike and wanted and self._is_retracted(alike[0]):
                gone.append(alike.popleft())
            turn.words = words_of(self._origin, turn.text, document.time)
            turn.renumber(1)
            if alike:
                self._keep(alike.popleft(), turn, is_dated=document.time is not None)
            elif turn.id not in reworded_ids:
                turn.valid_from = changed if rows else None
                turn.cells |= _lasting_cells(known[bare], turn.text) if bare in known else {}
                new.append((turn, bare))
                # The file has caught up with a correction, and speaks for it from now on.
                gone += filter(
                    None, [corrections.pop(bare, None) or corrections.pop(turn.text, None)]
                )
        left = list(chain(*held.values()))
        displaced = {without_headings(row.text) for row in left}
        self.new += [Paragraph(turn, wanted, bare in displaced) for turn, bare in new]
        self.close(gone + left, changed)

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
