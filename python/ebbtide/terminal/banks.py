"""Works out which bank a command means, and on which server.

A project's bank is where its hook keeps it. Any other is where a program's `Store()` would look.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import click

from ebbtide import _checks
from ebbtide.coding import bank_names
from ebbtide.coding.bank_names import directory_bank, known_projects, project_bank, short_name
from ebbtide.constants import BANK_MODEL
from ebbtide.exceptions import InvalidValue, StoreUnavailable
from ebbtide.integrations import settings
from ebbtide.integrations.clones import agree_on_bank
from ebbtide.integrations.hooks.notes import Notes
from ebbtide.memory.drafts import digest
from ebbtide.store.server.files import home_folder
from ebbtide.store.store import Store, registry_of, transport_of
from ebbtide.terminal.output import notify

# What to do with a project's short name. A program may mean a new bank by it, or none at all.
ShortName = Literal["take", "ask", "leave"]


class Located(NamedTuple):
    """A bank's name, and its server's URL or None for the private one."""

    bank: str
    url: str | None


class Finder:
    """For one command, which is about `directory` and may have been given a `url`."""

    def __init__(self, url: str | None, directory: str | Path = ".") -> None:
        self._url, self._directory = url, Path(directory)
        self._stores: dict[str | None, Store] = {}

    def __enter__(self) -> "Finder":
        return self

    def __exit__(self, *_: object) -> None:
        for store in self._stores.values():
            store.close()

    def store(self, url: str | None) -> Store:
        if url not in self._stores:
            self._stores[url] = settings.opened(url)
        return self._stores[url]

    def project_url(self) -> str | None:
        return settings.project_url(self._url, self._directory)

    def general_url(self) -> str | None:
        """The server of banks that are no project's."""
        url = settings.url(self._url)
        return settings.chosen_url(self._directory) if url is None else url

    def urls(self) -> list[str | None]:
        """Of the one or two servers that hold this user's banks. The project's comes first."""
        own, general = self.project_url(), self.general_url()
        if own == general or not self._is_in_use(own):
            return [general]
        addresses = {url and transport_of(self.store(url)).address for url in (own, general)}
        return [own, general] if len(addresses) == 2 else [general]

    def user_bank(self) -> Located:
        url = self.project_url()
        return self._for_hook(bank_names.user_bank(self.store(url)), url)

    def default_bank(self) -> Located:
        """Outside git, the bank that the hook or the MCP server made for the folder is first."""
        if bank := settings.place("EBBTIDE_BANK"):
            return self._in_full(bank) or Located(bank, self.general_url())
        url = self.project_url()
        if project_bank(self._directory):
            if news := agree_on_bank(self.store(url), self._directory):
                notify(news)
            return self._for_hook(directory_bank(self._directory), url)
        bank = directory_bank(self._directory)
        if not (self._is_marked(bank) or self._holds(url, bank)):
            return Located("default", self.general_url())
        if not self._passes_over_redis_url(url) and self._holds(url, "default"):
            notify(f"Using this folder's bank, {bank!r}. There is also --bank default.")
        return self._for_hook(bank, url)

    def named_bank(self, name: str, short: ShortName) -> Located:
        if found := self._in_full(_checks.name(name, "a bank name")):
            return found
        literal = Located(name, self.general_url())
        may_take = short == "take" or (short == "ask" and bool(sys.stdin and sys.stdin.isatty()))
        outage = None
        try:
            if self._holds(literal.url, name):
                return literal
        except StoreUnavailable as error:
            if short != "take" or literal.url == self.project_url():
                raise
            # REDIS_URL is often that of an app which is not running.
            outage = error
        matches = self._with_short_name(name, asks_servers=may_take)
        listed = ", ".join(map(repr, sorted(matches)))
        if not matches:
            if outage:
                raise outage
            return literal
        if not may_take:
            notify(
                f"Taking {name!r} as a bank of its own. For a project's, write it out: {listed}."
            )
            return literal
        if len(matches) > 1:
            raise InvalidValue(f"several banks have the short name {name!r}: {listed}")
        question = f"There is no bank {name!r}. Use the project's bank {listed}?"
        if short == "ask" and not click.confirm(question, err=True):
            return literal
        notify(
            f"Using the bank {listed}." + (f" REDIS_URL was not read: {outage}" if outage else "")
        )
        return self._for_hook(*matches.popitem())

    def _in_full(self, name: str) -> Located | None:
        """The bank of that name, if it is one that a hook would use."""
        if folder := known_projects(name).get(name):
            return self._for_hook(name, settings.project_url(self._url, folder))
        url = self.project_url()
        is_users = name in (bank_names.SHARED, _checks.variable("EBBTIDE_USER_BANK"))
        if is_users or self._is_marked(name):
            return self._for_hook(name, url)
        if short_name(name) and (
            name == directory_bank(self._directory)
            or (url is not None and name == bank_names.user_bank(self.store(url)))
            or self._holds(url, name)
        ):
            return self._for_hook(name, url)
        return None

    def _with_short_name(self, name: str, *, asks_servers: bool) -> dict[str, str | None]:
        """Each bank with its server. A mere hint is no reason to reach a second server."""
        own = self.project_url()
        known = {
            bank: settings.project_url(self._url, folder)
            for bank, folder in known_projects(name).items()
        }
        if not asks_servers and own != self.general_url():
            return known
        there = registry_of(self.store(own)) if self._is_in_use(own) else None
        found = there.partitions(BANK_MODEL, starting=f"{name}-") if there else []
        matches = {str(bank): own for (bank,) in found if short_name(str(bank)) == name}
        return matches | {
            bank: url
            for bank, url in known.items()
            if url != own and (not asks_servers or self._holds(url, bank))
        }

    def _is_marked(self, bank: str) -> bool:
        return Notes(self.store(self.project_url()), bank).is_marked()

    def _holds(self, url: str | None, bank: str) -> bool:
        return self._is_in_use(url) and bool(registry_of(self.store(url)).models_in((bank,)))

    def _is_in_use(self, url: str | None) -> bool:
        """A look for a bank must not start a private server for someone who has never had one."""
        with suppress(RuntimeError):
            return url is not None or os.path.isdir(home_folder("server", create=False))
        # A service may have no home at all.
        return False

    def _passes_over_redis_url(self, url: str | None) -> bool:
        is_default = self._url is None and settings.text("EBBTIDE_URL") is None
        return is_default and settings.text("REDIS_URL") not in (None, url)

    def _for_hook(self, bank: str, url: str | None) -> Located:
        """Someone who has chosen no server may have this bank at REDIS_URL, and miss it."""
        is_surprise = url is None and self._passes_over_redis_url(url)
        if is_surprise and (self._is_first_time(bank) or not self._holds(url, bank)):
            notify(
                f"The bank {bank!r} is on the private server, not at REDIS_URL. "
                'To use that, add --url "$REDIS_URL" or set EBBTIDE_URL.'
            )
        return Located(bank, url)

    def _is_first_time(self, bank: str) -> bool:
        mark = home_folder("told") / digest(bank).hex()
        is_first = not mark.exists()
        mark.touch()
        return is_first
