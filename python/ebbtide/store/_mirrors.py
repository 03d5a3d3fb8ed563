"""Keeps the in-process copies of tables within one byte budget."""

import os
import threading
import weakref
from collections import OrderedDict

from ebbtide.constants import DEFAULT_MIRROR_BYTES
from ebbtide.exceptions import InvalidValue
from ebbtide.store._mirror import Mirror
from ebbtide.store._names import Partition
from ebbtide.store._table import Table

# The rest of a budget is for the gaps that dropped mirrors leave in the heap, and for loading.
_USABLE_SHARE = 5 / 6


class Mirrors:
    """A store's mirrors, least recently used first. The last one used always stays."""

    def __init__(self) -> None:
        self._budget = _budget() * _USABLE_SHARE
        self._lock = threading.Lock()
        self._mirrors: OrderedDict[tuple[str, Partition], Mirror] = OrderedDict()
        self.size = 0
        _ALL.add(self)

    def of(self, table: Table) -> Mirror:
        name = (table.schema.name, table.partition)
        with self._lock:
            if (mirror := self._mirrors.get(name)) is None:
                mirror = self._mirrors[name] = Mirror(table, self)
            self._mirrors.move_to_end(name)
        table.heard = mirror.table.heard
        return mirror

    def is_loaded(self, table: Table) -> bool:
        mirror = self._mirrors.get((table.schema.name, table.partition))
        return mirror is not None and mirror.loaded

    def account(self, mirror: Mirror, size: int) -> None:
        """Notes a mirror's new size, and makes room for it."""
        with self._lock:
            if self._mirrors.get(mirror.name) is mirror:
                self.size, mirror.size = self.size + size - mirror.size, size
            while self.size > self._budget and len(self._mirrors) > 1:
                self.size -= self._mirrors.popitem(last=False)[1].size

    def drop(self, partition: Partition | None = None) -> None:
        """Frees the mirrors of one partition, or all."""
        with self._lock:
            for name in [name for name in self._mirrors if partition in (None, name[1])]:
                self.size -= self._mirrors.pop(name).size

    def _after_fork(self) -> None:
        self._lock = threading.Lock()
        idle = [(name, mirror) for name, mirror in self._mirrors.items() if mirror.survives_fork()]
        self._mirrors = OrderedDict(idle)
        self.size = sum(mirror.size for _, mirror in idle)


def _budget() -> int:
    setting = os.environ.get("EBBTIDE_MIRROR_BYTES", "").strip()
    if setting and not setting.isdecimal():
        raise InvalidValue(f"EBBTIDE_MIRROR_BYTES must be a whole number of bytes, not {setting!r}")
    return int(setting) if setting else DEFAULT_MIRROR_BYTES


def _after_fork() -> None:
    for mirrors in _ALL:
        mirrors._after_fork()


_ALL: weakref.WeakSet[Mirrors] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
