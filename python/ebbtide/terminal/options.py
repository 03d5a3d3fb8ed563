"""The options that commands share, and how a command is stopped."""

import functools
import re
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from ebbtide import _checks
from ebbtide._checks import Time
from ebbtide.coding.bank_names import directory_bank, project_bank, user_bank
from ebbtide.integrations import settings
from ebbtide.integrations.hooks.notes import Notes
from ebbtide.memory import Memory
from ebbtide.memory.scope import is_in_words
from ebbtide.store.store import Store, registry_of

RANKING = ("reranker", "weights")
SETTINGS = ("embedder", "timezone", "language")

url_option = click.option("--url", help="The server. [default: EBBTIDE_URL, REDIS_URL, or private]")
embedder_option = click.option(
    "--embedder",
    envvar="EBBTIDE_EMBEDDER",
    help="Match by meaning too: local or openai, then any :MODEL; or none. "
    "[default: EBBTIDE_EMBEDDER, or the bank's]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def time(value: str) -> Time:
    """An option's ISO 8601 time or epoch seconds. Click shows this function's name in help."""
    # Short numbers are more likely a year or a compact date than a time in 1970.
    given = float(value) if re.fullmatch(r"\d{9,}(\.\d*)?", value) else value
    _checks.epoch(given, "it")
    return given


def time_or_words(value: str) -> Time:
    """The same, or words such as "last week", which only the bank can place."""
    return value if is_in_words(value) else time(value)


def opened_store(url: str | None) -> Store:
    """The server that the hook would use too."""
    return Store(settings.url(url))


def default_bank(store: Store, directory: Path) -> str:
    """Outside git, the bank that the hook or the MCP server has made for the folder comes first."""
    if bank := settings.place("EBBTIDE_BANK") or project_bank(directory):
        return bank
    bank = directory_bank(directory)
    if not (registry_of(store).models_in((bank,)) or Notes(store, bank).is_marked()):
        return "default"
    if registry_of(store).models_in(("default",)):
        click.echo(f"Using this folder's bank, {bank!r}. There is also --bank default.", err=True)
    return bank


def settings_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options that a bank remembers from a write."""
    for option in (
        click.option("--language", help="Of stems and stop words. [default: the bank's]"),
        click.option("--timezone", help="A name such as Europe/Lisbon. [default: the bank's]"),
        embedder_option,
    ):
        command = option(command)
    return command


def on_bank(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --bank, --user, --url, the settings and --json, and passes the command its `Memory`."""

    @click.option("--bank", help="The bank. [default: EBBTIDE_BANK, the project's, or default]")
    @click.option("--user", is_flag=True, help="Use the bank of your preferences for all projects.")
    @url_option
    @settings_options
    @json_option
    @functools.wraps(command)
    def run(bank: str | None, url: str | None, **arguments: Any) -> None:
        if (is_own := arguments.pop("user")) and bank is not None:
            raise click.UsageError("give --bank or --user, not both")
        with opened_store(url) as store:
            if is_own:
                bank = user_bank(store)
            elif bank is None:
                # `import-git` is about the directory that it is given.
                bank = default_bank(store, Path(arguments.get("directory", ".")))
            given = {name: arguments.pop(name) for name in SETTINGS + RANKING if name in arguments}
            command(Memory(bank, store=store, **given), **arguments)

    return run


def ranking_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options that change scores. `on_bank` gives them to the command's `Memory`."""
    for option in (
        click.option(
            "--weights", metavar="FILE", help="Of the signals. [default: EBBTIDE_WEIGHTS]"
        ),
        click.option(
            "--reranker", help="Reorder the best hits with a cross-encoder: local[:MODEL]."
        ),
    ):
        command = option(command)
    return command


def scope_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options that narrow a read. They arrive as `Memory`'s own keywords."""
    for option in (
        click.option("--tag", "tags", multiple=True, help="Only entries with any of these tags."),
        click.option("--role", help="Only messages of this role: user or assistant."),
        click.option("--speaker", help="Only what this speaker said."),
        click.option("--thread", help="Only this conversation."),
        click.option(
            "--until", type=time_or_words, metavar="TIME", help="Only what was said by then."
        ),
        click.option(
            "--since", type=time_or_words, metavar="TIME", help="Only what was said from then on."
        ),
        click.option("--as-of", type=time, help="Show the bank as it was valid then."),
    ):
        command = option(command)
    return command


@contextmanager
def interruptible() -> Iterator[None]:
    """SIGTERM unwinds the stack, as Ctrl-C does. It also works as a decorator."""
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, handler)
