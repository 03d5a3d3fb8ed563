"""`ebbtide embed`."""

import click

from ebbtide.cli import _output
from ebbtide.cli._options import on_bank
from ebbtide.memory import Memory


@click.command()
@click.option("--replace", is_flag=True, help="First delete all vectors, to change the embedder.")
@on_bank
def embed(memory: Memory, as_json: bool, replace: bool) -> None:
    """Embed the entries that lack vectors. It needs --embedder or EBBTIDE_EMBEDDER."""
    # Slow to import, and most commands do not need it.
    from tqdm import tqdm

    with tqdm(desc="Embedding", unit=" entries", delay=0.5) as bar:

        def advance(done: int, total: int) -> None:
            bar.total = total
            bar.update(done)

        embedded = memory._embed(replace, advance)
    if as_json:
        _output.print_json({"bank": memory.bank, "embedded": embedded})
    else:
        click.echo(f"Bank {memory.bank!r}: {embedded:,} embedded.")
