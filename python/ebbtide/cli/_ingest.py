"""`ebbtide ingest`."""

import click

from ebbtide.conversation.files import read_conversations
from ebbtide.memory import Memory
from ebbtide.memory.bank import bank_of
from ebbtide.memory.results import total
from ebbtide.store.table import several_writes
from ebbtide.terminal import output
from ebbtide.terminal.options import on_bank


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option("--thread", help="The conversation's name, in place of the one that the file gives.")
@on_bank
def ingest(memory: Memory, as_json: bool, files: tuple[str, ...], thread: str | None) -> None:
    """Store the conversations or notes in FILES; - is standard input.

    It reads messages as JSON or JSON Lines, Claude Code transcripts, conversation sets, text and
    Markdown. All files are checked before anything is stored. Ingesting again adds nothing.
    """
    # Slow to import, and no other command needs it.
    from tqdm import tqdm

    conversations = [found for path in files for found in read_conversations(path)]
    for conversation in conversations:
        for problem in conversation.skipped:
            click.echo(f"ebbtide: skipped {output.printable(problem)}", err=True)
    bank, receipts, turns = bank_of(memory), [], sum(len(one.messages) for one in conversations)
    with tqdm(total=turns, desc="Ingesting", unit=" turns") as progress, several_writes():
        for one in conversations:
            name = one.thread if thread is None else thread
            drafts = bank.draft_messages(
                one.messages, name, is_document=one.is_document, is_session=one.is_session
            )
            receipts.append(bank.write(drafts, progress.update))
    receipt = total(receipts)
    if as_json:
        output.print_json(receipt)
    else:
        click.echo(f"Bank {memory.bank!r}: {output.summary(receipt)}.")
