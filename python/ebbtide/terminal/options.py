"""The options that commands share, and how a command is stopped."""

import functools
import re
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import click

from ebbtide import _checks
from ebbtide._checks import Time
from ebbtide.exceptions import InvalidValue
from ebbtide.memory import Memory
from ebbtide.memory.bank import bank_of
from ebbtide.memory.scope import Scope, is_in_words, with_times_placed
from ebbtide.terminal.banks import Finder, Located, ShortName

RANKING = ("reranker", "weights")
SETTINGS = ("embedder", "timezone", "language")

url_option = click.option("--url", help="The server. [default: EBBTIDE_URL, REDIS_URL, or private]")
bank_url_option = click.option(
    "--url",
    help="The server. [default: EBBTIDE_URL; REDIS_URL, but not for a project's bank; "
    "the one chosen at install; or private]",
)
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


def _time_or_words(value: str, *, is_end: bool = True) -> Time:
    """The same, or words such as "last week". They are checked here, and the bank places them."""
    try:
        if not is_in_words(value):
            return time(value)
        scope: Scope = {"until": value} if is_end else {"since": value}
        with_times_placed(scope, datetime.now(UTC).timestamp, lambda: UTC)
    except InvalidValue:
        wanted = "an ISO 8601 time, or words such as 'yesterday', 'monday' or '3 days ago'"
        raise click.BadParameter(f"give {wanted}, not {value!r}") from None
    return value


def _placed(memory: Memory, words: str) -> Time | None:
    """As of a day or a week means as of its end. None is the present, if that has not come yet."""
    bank = bank_of(memory)
    end = _checks.epoch(bank.placed({"until": words})["until"], "it")
    return end if end < bank.table.head()[0] else None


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
    """Adds --bank, --user, --url, the settings and --json, and passes the command its `Memory`.

    The command may make or erase a bank, so a project's short name needs a person's consent.
    """
    return _with_bank(command, "ask")


def on_known_bank(command: Callable[..., None]) -> Callable[..., None]:
    """The same for a command about what a bank holds already. It takes a short name unasked."""
    return _with_bank(command, "take")


def _with_bank(command: Callable[..., None], short: ShortName) -> Callable[..., None]:
    @click.option(
        "--bank",
        help="The bank, or a project's short name. "
        "[default: EBBTIDE_BANK, the project's, or default]",
    )
    @click.option("--user", is_flag=True, help="Use the bank of your preferences for all projects.")
    @bank_url_option
    @settings_options
    @json_option
    @functools.wraps(command)
    def run(bank: str | None, user: bool, url: str | None, **arguments: Any) -> None:
        if user and bank is not None:
            raise click.UsageError("give --bank or --user, not both")
        # `import-git` is about the directory that it is given.
        with Finder(url, arguments.get("directory", ".")) as finder:
            if arguments.get("model"):
                found = Located("default", finder.general_url())
            elif bank is not None:
                # --yes deletes unasked, and so must never rest on a guess.
                found = finder.named_bank(bank, "leave" if arguments.get("yes") else short)
            else:
                found = finder.user_bank() if user else finder.default_bank()
            given = {name: arguments.pop(name) for name in SETTINGS + RANKING if name in arguments}
            memory = Memory(found.bank, store=finder.store(found.url), **given)
            if isinstance(as_of := arguments.get("as_of"), str) and is_in_words(as_of):
                arguments["as_of"] = _placed(memory, as_of)
            command(memory, **arguments)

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
            "--until", type=_time_or_words, metavar="TIME", help="Only what was said by then."
        ),
        click.option(
            "--since",
            type=lambda value: _time_or_words(value, is_end=False),
            metavar="TIME",
            help="Only what was said from then on.",
        ),
        click.option(
            "--as-of",
            type=_time_or_words,
            metavar="TIME",
            help="Show the bank as it was valid then.",
        ),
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
