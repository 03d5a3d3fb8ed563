"""Stores what files hold, so that the same files again add only what is new."""

from collections.abc import Iterator
from dataclasses import fields, replace
from pathlib import Path

from ebbtide import _checks
from ebbtide.conversation import downloads
from ebbtide.conversation.contents import Conversation, Document, Fact, File
from ebbtide.conversation.files import Findings, read_files
from ebbtide.memory import _branches, _chats, _documents, _facts
from ebbtide.memory.bank import Bank
from ebbtide.memory.results import FileReceipt, Progress, Receipt, total, with_amended
from ebbtide.store.table import several_writes


@several_writes()
def follow(
    bank: Bank, path: Path | None, thread: str, written_at: float | None, revives: bool
) -> Receipt:
    """Stores a document that is known by `thread` wherever it lies. It may be gone."""
    bank.settings.refresh()
    found = read_files([path]).files if path and path.is_file() and path.stat().st_size else []
    documents = [
        (replace(file, modified=written_at or file.modified), replace(it, path=thread))
        for file in found
        for it in file.contents
        if isinstance(it, Document)
    ]
    emptied = (File(thread, None, ()), Document(thread, "", []))
    return _documents.replace(bank, documents or [emptied], None, None, revives).receipt


def size_of(found: Findings) -> int:
    """What `progress` adds up to."""
    return sum(size for file in found.files for size in _sizes(file))


def _sizes(file: File) -> Iterator[int]:
    for content in file.contents:
        if isinstance(content, Fact):
            yield 1
        else:
            yield len(content.paragraphs if isinstance(content, Document) else content.messages)


@several_writes()
def store(
    bank: Bank,
    found: Findings,
    *,
    thread: str | None = None,
    progress: Progress | None = None,
) -> FileReceipt:
    """`thread` takes the place of the files' own.

    A document, a folder or a zip is stored again if all of it was forgotten or retracted.
    A forgotten message or fact never is.
    """
    if thread is not None:
        _checks.name(thread, "a thread")
    bank.settings.refresh()
    held = [(file, content) for file in found.files for content in file.contents]
    chats = [(file, it) for file, it in held if isinstance(it, Conversation)]
    documents = [(file, it) for file, it in held if isinstance(it, Document)]
    facts = [(file, it) for file, it in held if isinstance(it, Fact)]
    receipts, skipped = _chats.store(bank, chats, thread, progress), list(found.skipped)
    replaced = _branches.follow(bank, [one for _, one in chats], thread)
    if documents or found.containers.folders or found.containers.zips:
        # A later download takes the place of an earlier one, which must be stored by then.
        rounds = downloads.rounds([document.path for _, document in documents])
        for number in range(max(rounds, default=0) + 1):
            some = [one for one, its in zip(documents, rounds, strict=True) if its == number]
            done = _documents.replace(bank, some, thread, progress, True, found.containers)
            receipts, replaced = [*receipts, done.receipt], replaced + done.closed
            skipped += [f"{path}: the bank has a later download of it" for path in done.outdated]
    if facts:
        receipt, updated = _facts.store(bank, facts, thread, progress)
        receipts, replaced = [*receipts, receipt], replaced + updated
    whole = total(receipts)
    counts = {field.name: getattr(whole, field.name) for field in fields(Receipt)}
    report = FileReceipt(**counts, files=len(found.files), replaced=replaced, skipped=skipped)
    with_amended(report, lambda: whole.amended)
    return report
