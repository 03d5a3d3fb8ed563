"""What a bank's head keeps for every client: its zone, language, embedder and first name.

Each reply of the server brings them along, so these give what the latest call on the table heard.
"""

from datetime import UTC, tzinfo

from ebbtide import _zones
from ebbtide.store._table import Args, Table

TIMEZONE, LANGUAGE, EMBEDDER, ORIGIN = "timezone", "language", "embedder", "origin"


def first_settings() -> Args:
    return {TIMEZONE: str(_zones.of_machine())}


def stored(bank: Table, name: str) -> str | None:
    settings = bank.heard.settings
    return value.decode() if settings and (value := settings.get(name)) else None


def zone_of(bank: Table) -> tzinfo:
    """A bank that does not exist yet would get the machine's. One that has none is in UTC."""
    if bank.heard.settings is None:
        return _zones.of_machine()
    return _zones.named(name) if (name := stored(bank, TIMEZONE)) else UTC


def language_of(bank: Table) -> str:
    return stored(bank, LANGUAGE) or "english"


def origin_of(bank: Table) -> str:
    """The ids of messages are hashed with this name, which an import under another one keeps."""
    return stored(bank, ORIGIN) or str(bank.partition[0])
