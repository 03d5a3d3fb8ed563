"""`ebbtide ingest`."""

import click

from ebbtide.cli import _output
from ebbtide.cli._options import on_bank
from ebbtide.cli._readers import read_conversations
from ebbtide.memory import Memory, Receipt
from ebbtide.store._parts import in_parts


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
            click.echo(f"ebbtide: skipped {_output.printable(problem)}", err=True)
    receipt, total = Receipt(), sum(len(one.messages) for one in conversations)
    with tqdm(total=total, desc="Ingesting", unit=" turns") as progress, in_parts():
        for one in conversations:
            name = one.thread if thread is None else thread
            turns = memory._turns(one.messages, name, is_document=one.is_document)
            receipt._add(memory._write(memory._with_cues(turns), progress.update))
    if as_json:
        _output.print_json(receipt)
    else:
        click.echo(f"Bank {memory.bank!r}: {_output.summary(receipt)}.")
