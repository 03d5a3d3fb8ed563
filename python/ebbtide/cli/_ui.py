"""`ebbtide ui`. It loads the pages late."""

import json
from contextlib import suppress
from functools import partial
from urllib.parse import urlencode

import click

from ebbtide._extras import needs_extra
from ebbtide.cli._options import RANKING, SETTINGS, on_bank, ranking_options
from ebbtide.cli._stopping import interruptible
from ebbtide.exceptions import NotFound
from ebbtide.memory import Memory


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65_535), default=0, help="On 127.0.0.1. [default: a free one]"
)
@ranking_options
@on_bank
def ui(memory: Memory, as_json: bool, port: int) -> None:
    """Look inside your banks in a browser, until Ctrl-C. It prints the address to open."""
    with needs_extra("ui"):
        from ebbtide.ui._app import create_app
        from ebbtide.ui._server import Server

    given = click.get_current_context().params
    exists = memory.bank in memory.store.banks()
    if not exists and (given["bank"] is not None or given["user"]):
        raise NotFound(f"there is no bank named {memory.bank!r}: `ebbtide ui` alone lists them")
    options = {name: given[name] for name in SETTINGS + RANKING}
    app = create_app(memory.store, partial(Memory, store=memory.store, **options))
    with interruptible(), suppress(KeyboardInterrupt), Server(app, port) as server:
        url = server.url + (f"bank?{urlencode({'bank': memory.bank})}" if exists else "")
        click.echo(json.dumps({"url": url}) if as_json else url)
        click.echo("Open that address, and keep it to yourself. Ctrl-C stops.", err=True)
        server.run()
