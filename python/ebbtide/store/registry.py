"""Lists the tables of each model and of each public stream, for reads that span partitions."""

from collections.abc import Iterator
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from ebbtide.store import keys
from ebbtide.store._transport.delivery import KeySet, Script, Transport
from ebbtide.store.keys import Partition

if TYPE_CHECKING:
    from ebbtide.store.store import Store
    from ebbtide.store.table import Table

_PAGE = 1000

# Repeating these does no harm. As scripts, they wait for replicas where other writes do.
_ENTER = Script("enter", b'#!lua\nreturn redis.call("ZADD", KEYS[1], "0", ARGV[1])', writes=False)
_LEAVE = Script(
    "leave", b'#!lua flags=allow-oom\nreturn redis.call("ZREM", KEYS[1], ARGV[1])', writes=False
)


class Registry:
    """One sorted set of `model partition` members, in byte order."""

    def __init__(self, transport: Transport, key: bytes) -> None:
        self._transport = transport
        self._key = key

    def enter(self, model: str, partition: Partition) -> None:
        self._transport.run(_ENTER, KeySet(self._key), _member(model, partition))

    def leave(self, model: str, partition: Partition) -> None:
        self._transport.run(_LEAVE, KeySet(self._key), _member(model, partition))

    def partitions(self, model: str, *, starting: str | None = None) -> list[Partition]:
        """With `starting`, only those whose first value starts so."""
        prefix = f"{model} ".encode()
        first = prefix if starting is None else _member(model, (starting,))
        end = b"(" + first + b"\xff"
        members = page = self._range(b"[" + first, end, _PAGE)
        while len(page) == _PAGE:
            page = self._range(b"(" + page[-1], end, _PAGE)
            members = members + page
        return [keys.parse_partition_label(member[len(prefix) :].decode()) for member in members]

    def models_in(self, partition: Partition) -> list[str]:
        """Skips from model to model, so the work does not grow with the partitions."""
        models, start = [], b"-"
        while page := self._range(start, b"+", 1):
            model = page[0].partition(b" ")[0].decode()
            if self.has(model, partition):
                models.append(model)
            start = f"[{model}!".encode()
        return models

    def has(self, model: str, partition: Partition) -> bool:
        member = b"[" + _member(model, partition)
        return bool(self._range(member, member, 1))

    def __iter__(self) -> Iterator[tuple[str, Partition]]:
        start = b"-"
        while page := self._range(start, b"+", _PAGE):
            for member in page:
                model, _, label = member.decode().partition(" ")
                yield model, keys.parse_partition_label(label)
            start = b"(" + page[-1]

    def _range(self, start: bytes, end: bytes, count: int) -> list[bytes]:
        words = (b"ZRANGEBYLEX", self._key, start, end, b"LIMIT", 0, count)
        members: list[bytes] = self._transport.command(self._key, *words, writes=False)
        return members


def _member(model: str, partition: Partition) -> bytes:
    return f"{model} {keys.partition_label(partition)}".encode()


def _registry(store: "Store") -> Registry:
    """Shaped like that of models: a stream stands for the model, which leads the partition."""
    return Registry(store._transport, keys.stream_registry_key(store.namespace))


def _entry(table: "Table", stream: str) -> tuple[str, Partition]:
    return quote(stream), (table.schema.name, *table.partition)


def stream_sources(store: "Store", stream: str) -> list[tuple[str, Partition]]:
    """The model and the partition of each table."""
    return [(str(found[0]), found[1:]) for found in _registry(store).partitions(quote(stream))]


def is_listed(table: "Table", stream: str) -> bool:
    return _registry(table.store).has(*_entry(table, stream))


def streams_listing(table: "Table") -> list[str]:
    """The streams that list a table, found by asking after each stream in turn."""
    found = _registry(table.store).models_in((table.schema.name, *table.partition))
    return list(map(unquote, found))


def leave_streams(table: "Table", streams: list[str]) -> None:
    for stream in streams:
        _registry(table.store).leave(*_entry(table, stream))


def enter_streams(table: "Table", streams: list[str]) -> None:
    for stream in streams:
        _registry(table.store).enter(*_entry(table, stream))
