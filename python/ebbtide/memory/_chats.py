"""Stores the conversations of files, and knows them again under another file's name."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby

from ebbtide.conversation.contents import Conversation, File
from ebbtide.memory import _settings
from ebbtide.memory._messages import TurnDraft, drafter_for
from ebbtide.memory._namesakes import Namesakes
from ebbtide.memory.bank import Bank
from ebbtide.memory.drafts import Draft, entry_id
from ebbtide.memory.forks import without_copies
from ebbtide.memory.results import Progress, Receipt
from ebbtide.memory.threads import NEW, STORED

Chat = tuple[File, Conversation]

# How many messages at each end of a chat are looked up to find its thread.
_END = 200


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
            receipts.append(bank.write(chain.from_iterable(drafts), progress))
    return receipts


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
