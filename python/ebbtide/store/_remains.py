"""Clears what a table leaves when its head, which lists its vectors, is lost or unreadable."""

import re

from ebbtide.store._table import Table

_SCAN_PAGE = 1000


def drop_segments(table: Table) -> None:
    """Scans the table's node, so it is only for a table that is known to be damaged."""
    prefix = table.keys.keys[0].removesuffix(b"rows")
    pattern, cursor = re.sub(rb"[\\*?\[]", rb"\\\g<0>", prefix) + b"vectors:*", None
    while cursor != b"0":
        words = (b"SCAN", cursor or b"0", b"MATCH", pattern, b"COUNT", _SCAN_PAGE)
        cursor, keys = table.store._transport.ask(table.keys.slot, *words)
        if keys:
            table.declare(keys)
            table.call("remove.segments", {"keys": keys})
    table.declare(())
