"""Writes and reads events outside any model or consumer group."""

import heapq
import json
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any
from urllib.parse import quote

from ebbtide import _checks
from ebbtide.constants import MAX_NAME_BYTES, MAX_RECORD_BYTES
from ebbtide.exceptions import InvalidType, InvalidValue
from ebbtide.privacy.firewall import Firewall
from ebbtide.store import registry
from ebbtide.store.cells import Cells, decode, text_cell, unpack_row
from ebbtide.store.keys import Partition, key_part
from ebbtide.store.pipeline import AnyPipeline, nothing, submit
from ebbtide.store.store import default_store
from ebbtide.store.table import Schema, Step, Table, announce, ignored

# An id, and the event's fields.
Event = tuple[str, dict[str, str]]

DEFAULT_MAX_LENGTH = 10_000
# A group that was given up must not fill the server.
_MOST_UNREAD = 1_000_000

_PAGE = 500


def publish(
    stream_key: str,
    fields: Mapping[str, object],
    *,
    partition: object = None,
    max_length: int | None = DEFAULT_MAX_LENGTH,
    pipeline: AnyPipeline | None = None,
) -> None:
    """Adds an event to a stream. Values become text, and `ts` is now unless it is given.

    The event is kept in `partition` (one value or a tuple), by default the shared one.
    """
    stream = checked_stream(stream_key)
    # Encoding first bounds what the firewall walks. An event's values are mostly ids and labels.
    event_cells(fields)
    cells = event_cells(Firewall(role="tool").metadata(fields, is_key=True))
    keep = retention(max_length, "max_length")
    # As with a model, `stream:name` and each `stream:name:part` share a table.
    family = quote(":".join(stream.split(":")[:2]))
    table = table_named(f"ebbtide.Stream.{family}", _partition(partition))
    submit([add_event(table, stream, cells, "ts", keep)], nothing, pipeline)


def add_event(
    table: Table, stream: str, cells: Cells, stamp: str, keep: tuple[int, int] | None
) -> Step[None]:
    """The cell `stamp` is set to now, unless the event has it."""
    args = {"stream": stream, "cells": cells, "stamp": stamp, "keep": keep}
    return Step(table, "write.publish", args, ignored)


def retention(max_length: int | None, what: str) -> tuple[int, int] | None:
    """How many events a table keeps, and how many while a group has yet to read them."""
    if max_length is None:
        return None
    keep = _checks.whole(max_length, what, minimum=1)
    return keep, _MOST_UNREAD if keep == DEFAULT_MAX_LENGTH else keep


def inbox_key(stream_key: str) -> str:
    """A key to which any client may XADD, and whose entries join the stream. It is not trimmed."""
    stream = checked_stream(stream_key)
    table = table_named(f"ebbtide.Inbox.{quote(stream)}", ())
    announce(table, [stream])
    return table.keys.keys[-1].decode()


def read(stream_key: str, limit: int | None = None, *, partition: object = None) -> list[Event]:
    """The latest events that a stream still holds, oldest first. No group's place moves."""
    stream = checked_stream(stream_key)
    most = None if limit is None else _checks.whole(limit, "limit", minimum=0)
    only = None if partition is None else _partition(partition)
    histories = [
        _newest_first(table_named(model, home), stream, min(most or _PAGE, _PAGE))
        for model, home in registry.stream_sources(default_store(), stream)
        if only in (None, home)
    ]
    return list(islice(heapq.merge(*histories, key=_position, reverse=True), most))[::-1]


def _newest_first(table: Table, stream: str, count: int) -> Iterator[Event]:
    page, before = _page(table, stream, count, None).run()
    yield from page
    while before:
        page, before = _page(table, stream, _PAGE, before).run()
        yield from page


def _page(
    table: Table, stream: str, count: int, before: bytes | None
) -> Step[tuple[Iterator[Event], bytes | None]]:
    """Its result is some events, and where to go on unless they are the oldest."""
    args = {"stream": stream, "count": count, "before": before}
    return Step(
        table,
        "read.stream_page",
        args,
        lambda got: (map(decoded, got["events"]), got["cursor"] or None),
    )


def _position(event: Event) -> list[int]:
    return [int(number) for number in event[0].split("-")[:2]]


def _partition(values: object) -> Partition:
    given = values if isinstance(values, tuple) else () if values is None else (values,)
    return tuple(key_part(value, "partition") for value in given)


def table_named(model: str, partition: Partition) -> Table:
    return Table(default_store(), Schema(model), partition)


def checked_stream(stream_key: object) -> str:
    """A stream's name has room for a prefix, a model's name for it and a key value."""
    stream = _checks.text(stream_key, "stream_key", 4 * MAX_NAME_BYTES)
    if not stream:
        raise InvalidValue("stream_key must not be empty")
    return stream


def event_cells(fields: object) -> dict[str, bytes]:
    """The fields of an event as text cells. A dict or a list becomes JSON, and None is empty."""
    if not isinstance(fields, Mapping):
        raise InvalidType(f"an event's fields must be a dict, not {type(fields).__name__}")
    encoded = {
        _checks.name(name, "an event's field name"): text_cell(_text(value, name))
        for name, value in fields.items()
    }
    _checks.within(sum(map(len, (*encoded, *encoded.values()))), MAX_RECORD_BYTES, "an event")
    return encoded


def _text(value: object, name: str) -> str:
    if isinstance(value, dict | list):
        try:
            value = json.dumps(value, default=str)
        except (TypeError, ValueError, RecursionError) as error:
            raise InvalidType(f"{name} cannot be written as JSON: {error}") from None
    elif isinstance(value, bytes):
        value = value.decode(errors="replace")
    return _checks.text("" if value is None else str(value), name, MAX_RECORD_BYTES)


def stored_cells(event: dict[str, Any]) -> dict[str, Any]:
    """The cells of an event as lua/lib/streams/event_of.lua gives it."""
    if "cells" in event:
        return unpack_row(event["cells"])
    texts = [item.decode(errors="replace") for item in event["raw"]]
    return {name: text_cell(text) for name, text in zip(texts[::2], texts[1::2], strict=True)}


def decoded(event: dict[str, Any]) -> Event:
    values = {name: decode(cell) for name, cell in stored_cells(event).items()}
    return event["id"].decode(), {n: "" if v is None else str(v) for n, v in values.items()}
