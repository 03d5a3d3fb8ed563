"""A bank's second table, for what is no entry: cursors, what was shown, and mental models.

Each row holds one JSON value. None holds any of an entry's text.
"""

import json
from typing import Any

from ebbtide import _checks, _core
from ebbtide.memory._drafts import digest
from ebbtide.store._table import Schema, Step, Table

SCHEMA = Schema("ebbtide.Coding", is_scratch=True)
# The key of the row that holds the mental models.
MODELS = "models"

# Losing a session's state costs a rescan or a repeated line, so idle sessions need not keep it.
_SESSION_TTL = 90 * 86_400


def state_table(bank: Table) -> Table:
    return bank.store._table(SCHEMA, bank.partition)


def session_key(kind: str, thread: str) -> str:
    return f"{kind}:{digest(_checks.name(thread, 'a thread')).hex()}"


def read(bank: Table, *keys: str) -> list[Any]:
    """The value of each row, or None."""
    rows = state_table(bank).call("read.get", {"keys": keys})
    return [json.loads(_core.unpack(row)["value"][1:]) if row else None for row in rows]


def cell(value: object) -> bytes:
    return b"s" + json.dumps(value, separators=(",", ":")).encode()


def save_for_session(bank: Table, key: str, value: object, ttl: float = _SESSION_TTL) -> Step:
    args = {"key": key, "set": {"value": cell(value)}, "ttl": ttl}
    return Step(state_table(bank), "write.save", args)
