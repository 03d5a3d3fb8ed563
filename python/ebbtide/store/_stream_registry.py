"""Lists the tables that write to each public stream."""

from collections.abc import Iterable
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote_to_bytes

from ebbtide.store import _names
from ebbtide.store._names import Partition
from ebbtide.store._registry import Registry

if TYPE_CHECKING:
    from ebbtide.store._store import Store
    from ebbtide.store._table import Table


def _registry(store: "Store") -> Registry:
    """Shaped like that of models: a stream stands for the model, which leads the partition."""
    return Registry(store._transport, _names.stream_registry_key(store.namespace))


def _entry(table: "Table", stream: str) -> tuple[str, Partition]:
    return quote(stream), (table.schema.name, *table.partition)


def sources(store: "Store", stream: str) -> list[tuple[str, Partition]]:
    """The model and the partition of each table."""
    return [(str(found[0]), found[1:]) for found in _registry(store).partitions(quote(stream))]


def announce(table: "Table", streams: Iterable[str]) -> None:
    """Lists a table before its first event, so that no event is where consumers do not look."""
    streams = list(streams)
    enter(table, streams)
    table.call("write.stream_list", {"streams": streams})
    # An erasure may have taken the entries out between those two.
    enter(table, streams)


def unannounced(table: "Table") -> list[str]:
    """The streams that a table has written to, and that the registry does not list it under."""
    streams = [stream.decode() for stream in table.call("read.stream_names", {})]
    return [name for name in streams if not _registry(table.store).has(*_entry(table, name))]


def search(table: "Table") -> list[bytes]:
    """The streams that list a table, found by asking after each stream in turn."""
    found = _registry(table.store).models_in((table.schema.name, *table.partition))
    return [unquote_to_bytes(stream) for stream in found]


def withdraw(table: "Table", streams: list[bytes]) -> None:
    """Takes an erased table out, unless a writer has announced it again."""
    for stream in streams:
        _registry(table.store).leave(*_entry(table, stream.decode()))
    if streams:
        enter(table, [stream.decode() for stream in table.call("read.stream_names", {})])


def enter(table: "Table", streams: list[str]) -> None:
    for stream in streams:
        _registry(table.store).enter(*_entry(table, stream))
