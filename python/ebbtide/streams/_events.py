"""Writes and reads events outside any model or consumer group."""

import heapq
import json
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any
from urllib.parse import quote

from ebbtide import _checks, _core
from ebbtide.constants import MAX_NAME_BYTES, MAX_RECORD_BYTES
from ebbtide.exceptions import InvalidType, InvalidValue
from ebbtide.models import _cells
from ebbtide.models.db_key import key_part
from ebbtide.privacy._firewall import Firewall
from ebbtide.store import _stream_registry
from ebbtide.store._default import default_store
from ebbtide.store._names import Partition
from ebbtide.store._pipeline import AnyPipeline, nothing, submit
from ebbtide.store._table import Schema, Step, Table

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
    args = {"stream": stream, "cells": cells, "stamp": "ts", "keep": keep}
    # As with a model, `stream:name` and each `stream:name:part` share a table.
    family = quote(":".join(stream.split(":")[:2]))
    table = table_named(f"ebbtide.Stream.{family}", _partition(partition))
    submit([Step(table, "write.publish", args)], nothing, pipeline)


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
    _stream_registry.announce(table, [stream])
    return table.keys.keys[-1].decode()


def read(stream_key: str, limit: int | None = None, *, partition: object = None) -> list[Event]:
    """The latest events that a stream still holds, oldest first. No group's place moves."""
    stream = checked_stream(stream_key)
    most = None if limit is None else _checks.whole(limit, "limit", minimum=0)
    only = None if partition is None else _partition(partition)
    histories = [
        _newest_first(table_named(model, home), stream, min(most or _PAGE, _PAGE))
        for model, home in _stream_registry.sources(default_store(), stream)
        if only in (None, home)
    ]
    return list(islice(heapq.merge(*histories, key=_position, reverse=True), most))[::-1]


def _newest_first(table: Table, stream: str, count: int) -> Iterator[Event]:
    args: dict[str, object] = {"stream": stream, "count": count}
    while args.get("before") is not False:
        page = table.call("read.stream_page", args)
        yield from map(decoded, page["events"])
        args.update(before=page["cursor"], count=_PAGE)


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
        _checks.name(name, "an event's field name"): b"s" + _text(value, name).encode()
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
    """The cells of an event as lua/lib/entries.lua gives it."""
    if "cells" in event:
        return dict(_core.unpack(event["cells"]))
    texts = [item.decode(errors="replace") for item in event["raw"]]
    return {name: b"s" + text.encode() for name, text in zip(texts[::2], texts[1::2], strict=True)}


def decoded(event: dict[str, Any]) -> Event:
    values = {name: _cells.decode(cell) for name, cell in stored_cells(event).items()}
    return event["id"].decode(), {n: "" if v is None else str(v) for n, v in values.items()}
