"""Keeps a project's clones on one bank after its remote has changed.

The clone that saw the change keeps its bank. It leaves a pointer on the server, under the name that
the new remote gives, and later clones follow that.
"""

from pathlib import Path

from ebbtide.coding.bank_names import directory_bank, keep_bank, remote_bank
from ebbtide.constants import BANK_MODEL
from ebbtide.exceptions import InvalidValue, StoreError, StoreUnavailable
from ebbtide.integrations import settings
from ebbtide.memory import bookkeeping
from ebbtide.memory.bank import entries_table
from ebbtide.store.store import Store, registry_of

_POINTER = "kept-bank"


def agree_on_bank(store: Store, directory: str | Path) -> str | None:
    """Call it before `directory_bank`, whose answer it may change. Returns any news for the user.

    It usually takes one round trip.
    """
    if (named := remote_bank(directory)) is None:
        return None
    own, shared = directory_bank(directory), _bank_of_clones(store, named)
    if own == shared:
        return None
    if shared == named and not _has_entries(store, named):
        return _leave_pointer(store, named, own)
    if _has_entries(store, own):
        return (
            f"This project keeps the bank {own!r}, but other clones of its remote use {shared!r}. "
            "`ebbtide banks follow-remote` joins them."
        )
    try:
        _change_bank(directory, shared)
    except InvalidValue as error:
        return f"Other clones use the bank {shared!r}, and this one cannot join them: {error}."
    return f"This project now uses the bank {shared!r}, as other clones of its remote do."


def follow_remote(store: Store, directory: str | Path) -> str:
    """Gives the project the bank of its present remote, and returns that. No entry moves."""
    if (named := remote_bank(directory)) is None:
        raise InvalidValue("there is no git project with a remote here")
    if (shared := _bank_of_clones(store, named)) == directory_bank(directory) != named:
        bookkeeping.delete(entries_table(store, named), _POINTER).run()
        shared = named
    _change_bank(directory, shared)
    return shared


def _has_entries(store: Store, bank: str) -> bool:
    return registry_of(store).has(BANK_MODEL, (bank,))


def _bank_of_clones(store: Store, named: str) -> str:
    if _has_entries(store, named):
        return named
    return str(bookkeeping.read(entries_table(store, named), _POINTER)[0] or named)


def _leave_pointer(store: Store, named: str, own: str) -> str:
    news = f"This project's remote has changed, and it keeps the bank {own!r}."
    try:
        bookkeeping.save(entries_table(store, named), _POINTER, own, ttl=None).run()
    except StoreUnavailable:
        raise
    except StoreError as error:
        # A server that is full or read-only can still be read.
        return f"{news} New clones will not find it yet: {error}."
    return f"{news} If it is a different project now, run `ebbtide banks follow-remote`."


def _change_bank(directory: str | Path, bank: str) -> None:
    """The server that was chosen for a project is noted under the name of its bank."""
    chosen, is_own = settings.chosen_url(directory), settings.has_own_choice(directory)
    keep_bank(directory, bank)
    if (is_own or chosen is not None) and settings.chosen_url(directory) != chosen:
        settings.choose_url(chosen, directory)
