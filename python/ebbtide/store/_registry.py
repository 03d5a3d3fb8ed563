"""Lists which models have records in which partitions, for reads that span them."""

from collections.abc import Iterator

from ebbtide.store import _names
from ebbtide.store._meanwhile import Overlap
from ebbtide.store._names import Partition
from ebbtide.store._transport.delivery import KeySet, Script, Transport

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
        # The models that were last seen to have one partition, with its member.
        self._sole: dict[str, tuple[list[bytes], Partition]] = {}

    def enter(self, model: str, partition: Partition) -> None:
        self._transport.run(_ENTER, KeySet(self._key), _member(model, partition))

    def leave(self, model: str, partition: Partition) -> None:
        self._transport.run(_LEAVE, KeySet(self._key), _member(model, partition))

    def likely_partition(self, model: str) -> Partition | None:
        """The model's only partition, if it had just one when last listed."""
        sole = self._sole.get(model)
        return sole[1] if sole else None

    def partitions(self, model: str, meanwhile: Overlap = None) -> list[Partition]:
        prefix, end = f"{model} ".encode(), f"({model}!".encode()
        members = page = self._range(b"[" + prefix, end, _PAGE, meanwhile)
        while len(page) == _PAGE:
            page = self._range(b"(" + page[-1], end, _PAGE)
            members = members + page
        if (sole := self._sole.get(model)) and sole[0] == members:
            return [sole[1]]
        found = [_names.parse_partition_label(member[len(prefix) :].decode()) for member in members]
        if len(found) == 1:
            self._sole[model] = (members, found[0])
        else:
            self._sole.pop(model, None)
        return found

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
                yield model, _names.parse_partition_label(label)
            start = b"(" + page[-1]

    def _range(
        self, start: bytes, end: bytes, count: int, meanwhile: Overlap = None
    ) -> list[bytes]:
        words = (b"ZRANGEBYLEX", self._key, start, end, b"LIMIT", 0, count)
        members: list[bytes] = self._transport.command(
            self._key, *words, writes=False, meanwhile=meanwhile
        )
        return members


def _member(model: str, partition: Partition) -> bytes:
    return f"{model} {_names.partition_label(partition)}".encode()
