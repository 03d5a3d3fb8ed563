"""Finds the keys that are left when what lists them, a head or the registry, is lost."""

import re
from collections.abc import Iterator

from ebbtide.store import _names
from ebbtide.store._table import Table

_SCAN_PAGE = 1000


def drop_segments(table: Table) -> None:
    for keys in _scan(table, table.keys.keys[0].removesuffix(b"rows") + b"vectors:"):
        table.declare(keys)
        table.call("remove.segments", {"keys": keys})
    table.declare(())


def models_beside(table: Table) -> set[str]:
    """The models that have keys in the table's partition."""
    pages = _scan(table, table.keys.keys[0].partition(b"}")[0] + b"}:")
    found = (_names.parse_table_key(table.store.namespace, key) for keys in pages for key in keys)
    return {name[0] for name in found if name}


def _scan(table: Table, prefix: bytes) -> Iterator[list[bytes]]:
    """It passes every key of the table's node, so it is only for what is known to be damaged."""
    pattern, cursor = re.sub(rb"[\\*?\[]", rb"\\\g<0>", prefix) + b"*", None
    while cursor != b"0":
        words = (b"SCAN", cursor or b"0", b"MATCH", pattern, b"COUNT", _SCAN_PAGE)
        cursor, keys = table.store._transport.ask(table.keys.slot, *words)
        if keys:
            yield keys
