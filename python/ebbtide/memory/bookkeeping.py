"""A bank's second table, for what is no entry: cursors, what was shown, and mental models.

Each row holds one JSON value. None holds any of an entry's text.
"""

from typing import Any

from ebbtide import _checks
from ebbtide.memory.drafts import digest
from ebbtide.store import operations
from ebbtide.store.cells import Cells, json_cell, json_in, unpack_row
from ebbtide.store.table import Schema, Step, Table

SCHEMA = Schema("ebbtide.Coding", is_scratch=True)
# The key of the row that holds the mental models.
MODELS = "models"

# Losing a session's state costs a rescan or a repeated line, so idle sessions need not keep it.
_SESSION_TTL = 90 * 86_400
_MOST_KEYS = 2000


def session_key(kind: str, thread: str) -> str:
    return f"{kind}:{digest(_checks.name(thread, 'a thread')).hex()}"


def read(table: Table, *keys: str) -> list[Any]:
    """The value of each row, or None."""
    pages = (keys[at : at + _MOST_KEYS] for at in range(0, len(keys), _MOST_KEYS))
    rows = (row for page in pages for row in operations.get(table.beside(SCHEMA), page).run())
    return [json_in(unpack_row(row)["value"]) if row else None for row in rows]


def save(table: Table, key: str, value: object, ttl: float | None = _SESSION_TTL) -> Step[Cells]:
    return operations.save(
        table.beside(SCHEMA), key, set={"value": json_cell(value)}, ttl=ttl or False
    )


def replace(table: Table, key: str, old: object, new: object) -> Step[bool]:
    """Its result is False if another client has changed the value since it was `old`."""
    args = {"key": key, "old": None if old is None else json_cell(old), "new": json_cell(new)}
    return Step(table.beside(SCHEMA), "write.revise", args)


def delete(table: Table, key: str) -> Step[operations.Deleted]:
    return operations.delete(table.beside(SCHEMA), key)


def is_session(table: Table, thread: str) -> bool:
    """Whether `retain` has stored the thread, and so keeps a cursor for it."""
    return read(table, session_key("cursor", thread))[0] is not None
