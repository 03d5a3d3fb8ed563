"""`ebbtide mcp`."""

import math

import click

from ebbtide.coding.bank_names import directory_bank
from ebbtide.integrations import settings
from ebbtide.memory import Memory
from ebbtide.store.store import Store
from ebbtide.terminal.options import embedder_option, url_option

_RESULTS = 5


@click.command()
@click.option("--bank", help="The bank. [default: EBBTIDE_BANK, or the project's]")
@click.option("--project", metavar="DIR", help="The project's folder.")
@url_option
@embedder_option
def mcp(bank: str | None, project: str | None, url: str | None, embedder: str | None) -> None:
    """Serve one bank to an MCP client, over standard input and output."""
    from ebbtide.integrations import mcp_server

    if bank is None:
        directory = project or settings.project_directory(".")
        bank = settings.place("EBBTIDE_BANK") or directory_bank(directory)
    limit = math.ceil(settings.positive("EBBTIDE_MAX_ITEMS", _RESULTS))
    with Store(settings.url(url)) as store:
        mcp_server.build(Memory(bank, store=store, embedder=embedder), limit).run()
