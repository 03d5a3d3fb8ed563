"""The environment variables of the hook and the MCP server. Popoto's names are fallbacks."""

import json
import math
import os
from pathlib import Path
from typing import TYPE_CHECKING

from ebbtide import _checks
from ebbtide.exceptions import InvalidValue

if TYPE_CHECKING:
    from ebbtide.store.store import Store

_CHOICES, _EVERYWHERE = "servers", "*"
_POPOTO = {
    "EBBTIDE_URL": "POPOTO_MEMORY_URL",
    "EBBTIDE_BANK": "POPOTO_MEMORY_AGENT_ID",
    "EBBTIDE_HOOK_ENABLED": "POPOTO_MEMORY_ENABLED",
    "EBBTIDE_HOOK_LOG": "POPOTO_MEMORY_LOG",
    "EBBTIDE_MAX_ITEMS": "POPOTO_MEMORY_MAX_ITEMS",
    "EBBTIDE_MAX_TOKENS": "POPOTO_MEMORY_MAX_TOKENS",
}


def text(name: str) -> str | None:
    return os.environ.get(name) or os.environ.get(_POPOTO.get(name, name)) or None


def place(name: str) -> str | None:
    """A variable that says where data goes, and so must not be empty."""
    return _checks.variable(name) or _checks.variable(_POPOTO.get(name, name))


def positive(name: str, default: float) -> float:
    given = text(name)
    try:
        number = default if given is None else float(given)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise InvalidValue(f"{name} must be a number above 0, not {given!r}")
    return number


def url(given: str | None = None) -> str | None:
    """The server of a bank that is no project's. None stands for the private one."""
    if given is not None:
        return given
    return place("EBBTIDE_URL") or place("REDIS_URL")


def project_url(given: str | None, directory: str | Path) -> str | None:
    """The server of a project's bank. REDIS_URL belongs to the app that is being built."""
    if given is not None:
        return given
    return place("EBBTIDE_URL") or chosen_url(directory)


def opened(url: str | None) -> "Store":
    """With None, the private server, whatever the environment says."""
    from ebbtide.store.store import Store, private_store

    return private_store() if url is None else Store(url)


def chosen_url(directory: str | Path) -> str | None:
    """What `ebbtide install` was given for the project around the directory, or else for all."""
    if not (choices := _choices()):
        return None
    return choices.get(_project_key(directory), choices.get(_EVERYWHERE))


def has_own_choice(directory: str | Path) -> bool:
    return _project_key(directory) in _choices()


def choose_url(url: str | None, directory: str | Path, *, for_all: bool = False) -> None:
    """For the directory's project, or for it and all that have no choice of their own.

    A URL may hold a password, so the file is private.
    """
    from ebbtide import _files
    from ebbtide.store.server.files import home_folder

    before, project = _choices(), _project_key(directory)
    choices = {key: it for key, it in before.items() if key != project}
    choices[_EVERYWHERE if for_all else project] = url
    if choices != before:
        with _files.replacing(home_folder("hook") / _CHOICES, private=True) as file:
            file.write(json.dumps(choices, indent=2).encode())


def _project_key(directory: str | Path) -> str:
    """The bank's name, which the project's worktrees and clones share."""
    from ebbtide.coding.bank_names import directory_bank

    return directory_bank(directory)


def _choices() -> dict[str, str | None]:
    from ebbtide.store.server.files import home_folder

    try:
        path = home_folder("hook", create=False) / _CHOICES
        return dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, NotADirectoryError, RuntimeError):
        # A service may have no home, and then nothing was installed.
        return {}
    except (ValueError, TypeError):
        raise InvalidValue(f"{path} is damaged: delete it, and run `ebbtide install`") from None


def hook_is_enabled() -> bool:
    return (text("EBBTIDE_HOOK_ENABLED") or "").strip().lower() not in ("0", "false", "no", "off")
