"""The environment variables of the hook and the MCP server. Popoto's names are fallbacks."""

import math
import os

from ebbtide import _checks
from ebbtide.exceptions import InvalidValue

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
    """None stands for the private server."""
    if given is not None:
        return given
    return place("EBBTIDE_URL") or place("REDIS_URL")


def project_directory(working: str) -> str:
    """An agent may change its working directory, and its session still belongs to one project."""
    return text("CLAUDE_PROJECT_DIR") or working


def hook_is_enabled() -> bool:
    return (text("EBBTIDE_HOOK_ENABLED") or "").strip().lower() not in ("0", "false", "no", "off")
