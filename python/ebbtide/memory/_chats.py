"""Stores the conversations of files, and knows them again under another file's name."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby

from ebbtide.conversation.contents import EDITED, Conversation, File
from ebbtide.memory import _settings, _writing, bank_operations
from ebbtide.memory._messages import TurnDraft, drafter_for
from ebbtide.memory._namesakes import Namesakes
from ebbtide.memory.bank import Bank
from ebbtide.memory.drafts import Draft, Edit, entry_id
from ebbtide.memory.forks import without_copies
from ebbtide.memory.results import Progress, Receipt
from ebbtide.memory.threads import NEW, STORED
from ebbtide.store import operations
from ebbtide.store.cells import CHANGE, DIGEST, METADATA, Cell, Cells, unpack_row

Chat = tuple[File, Conversation]

# How many messages at each end of a chat are looked up to find its thread.
_END = 200
_EDITED = METADATA + EDITED


def store(
    bank: Bank, chats: Sequence[Chat], thread: str | None, progress: Progress | None
) -> list[Receipt]:
    receipts: list[Receipt] = []
    for goes_alone, group in groupby(
        chats, lambda chat: chat[1].origin is None or _is_unnamed(*chat)
    ):
        if goes_alone:
            for _, of_file in groupby(group, lambda chat: id(chat[0])):
                receipts += _store_each(bank, list(of_file), thread, progress)
        else:
            # These need no lining up with their threads, so many share a batch.
            drafts = (_identified(bank, file, one, thread or one.thread) for file, one in group)
            receipts.append(_write_with_edits(bank, chain.from_iterable(drafts), progress))
    return receipts


def _write_with_edits(bank: Bank, drafts: Iterable[Draft], progress: Progress | None) -> Receipt:
    """A message that its author has edited since it was stored takes the new text, as in the app.

    It keeps its id, so one that was forgotten or retracted stays so. The time of the edit decides,
    since an older export may come later, and a text also changes with the names that it mentions.
    """
    edited: list[Draft] = []

    def noted(draft: Draft) -> Draft:
        if isinstance(draft.cells.get(_EDITED), float):
            edited.append(draft)
        return draft

    receipt = bank.write(map(noted, drafts), progress)
    latest = {one.id: one for one in sorted(edited, key=lambda one: one.cells[_EDITED])}
    for batch in _writing.batches(latest.values()):
        steps, reworded = [], []
        rows = operations.get(bank.table, [draft.id for draft in batch]).run()
        for draft, row in zip(batch, rows, strict=True):
            if row and (cells := _edit(unpack_row(row), draft)):
                steps.append(bank_operations.edit(bank.table, draft.id, Edit(cells)))
                if "text" in cells:
                    reworded.append(draft.id)
                    receipt.redacted += draft.redacted
        bank.rewrite(steps, reworded)
        receipt.stored += len(reworded)
        receipt.duplicates -= len(reworded)
    return receipt


def _edit(stored: Cells, draft: Draft) -> dict[str, Cell]:
    """The cells that change. A message has a digest only if `update` gave it its text."""
    was, time = stored.get(_EDITED), draft.cells[_EDITED]
    if DIGEST in stored or (isinstance(was, int | float) and was >= float(time)):
        return {}
    # Telegram counts a reaction as an edit.
    names = () if stored["text"] == draft.cells["text"] else ("text", CHANGE)
    return {_EDITED: time} | {name: draft.cells.get(name, False) for name in names}


def _is_unnamed(file: File, conversation: Conversation) -> bool:
    """Whether only its file gives it a thread."""
    return file.path is not None and f"{conversation.thread}/".startswith(f"{file.path}/")


def _store_each(
    bank: Bank, chats: list[Chat], thread: str | None, progress: Progress | None
) -> Iterator[Receipt]:
    """The conversations of one file."""
    namesakes = Namesakes(bank)
    for file, one in chats:
        name, is_unnamed = thread or one.thread, thread is None and _is_unnamed(file, one)
        if one.origin is not None:
            if is_unnamed:
                name = _thread_continued(bank, file, one) or name
            yield bank.write(_identified(bank, file, one, name), progress)
            continue
        if name and is_unnamed:
            name = namesakes.thread_of(one.messages, name)
        if one.is_session:
            count, one = (
                len(one.messages),
                replace(one, messages=without_copies(bank, one.messages, name)),
            )
            if progress:
                progress(count - len(one.messages))
        drafts = bank.draft_messages(one.messages, name, is_session=one.is_session)
        yield bank.write(_dated(drafts, file), progress)
    namesakes.save()


def _dated(drafts: Iterable[Draft], file: File) -> Iterator[Draft]:
    """The file's time is no part of a message's id, since a copy has another."""
    for draft in drafts:
        if file.modified is not None and not draft.refusal:
            draft.cells.setdefault("at", file.modified)
        yield draft


def _identified(bank: Bank, file: File, one: Conversation, thread: str | None) -> Iterator[Draft]:
    """Drafts whose ids are the same in any thread."""
    drafter, origin = (
        drafter_for(bank.table, bank.settings, bank.secrets, thread),
        _settings.origin_of(bank.table),
    )
    counts: Counter[tuple[object, ...]] = Counter()

    def identified(turn: TurnDraft) -> TurnDraft:
        if not turn.refusal:
            cells = turn.cells
            own = one.has_lasting_ids and cells.get("source_id")
            identity = (turn.time, own or (cells["speaker"], cells["text"]))
            counts[identity] += 1
            turn.id = entry_id(origin, one.origin, counts[identity], identity)
        return turn

    return _dated(map(identified, map(drafter.draft, one.messages)), file)


def _thread_continued(bank: Bank, file: File, one: Conversation) -> str | None:
    """The thread that has its first or its last two messages. One alone may be a broadcast."""
    for messages, step in ((one.messages[:_END], 1), (one.messages[-_END:], -1)):
        drafts = _identified(bank, file, replace(one, messages=messages), None)
        ids = [draft.id for draft in drafts if not draft.refusal][::step]
        states = bank.thread(None).states(ids)
        if STORED in states and NEW not in states[:2]:
            entry = bank.stored(ids[states.index(STORED)])
            return entry.thread if entry else None
    return None
