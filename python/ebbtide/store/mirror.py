"""This process's copies of tables: how each keeps up with the server, and how many are kept."""

import math
import os
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from ebbtide import _core
from ebbtide.constants import DEFAULT_MIRROR_BYTES
from ebbtide.exceptions import CorruptData, InvalidValue
from ebbtide.store import operations
from ebbtide.store.cells import Found
from ebbtide.store.keys import Partition
from ebbtide.store.overlap import Overlap, WhileWaiting
from ebbtide.store.table import Args, OwnChanges, Table

T = TypeVar("T")
# As rust/core/src/filter.rs reads it.
Condition = dict[str, Any]
Finder = Literal["select", "rank", "search", "recalled"]
Standing = Literal["amended", "guesses", "candidates", "digest", "about"]
_found: Callable[[Any], Found] = partial(tuple.__new__, Found)
# What an empty mirror costs, so that their number is bounded too.
_BASE_BYTES = 2048
# Where lua/read/sync.lua starts to scan vectors.
_FIRST_SEGMENT: tuple[int, Args] = (3, {})


def all_of(conditions: list[Condition]) -> Condition | None:
    if len(conditions) > 1:
        return {"all": conditions}
    return conditions[0] if conditions else None


def among(
    rows: Iterable[tuple[str, bytes]], query: Args, now: float, kind: Finder = "select"
) -> list[Found]:
    """Runs a query on rows that are in no table, such as those of tombstones."""
    return list(map(_found, getattr(copy_of(rows), kind)(query, now)))


def copy_of(rows: Iterable[tuple[str, bytes]]) -> _core.Mirror:
    copy = _core.Mirror()
    copy.apply(_core.pack([part for key, row in rows for part in ("r", key, row)]))
    return copy


class Mirror:
    """One table's copy. As a context manager it is up to date, and held by this thread.

    An exception may come between any two statements. So the position moves only after the changes
    that it covers, which do no harm if they are applied again.
    """

    def __init__(self, table: Table, owner: "Mirrors") -> None:
        # This kind knows its owner, so an interrupted thread cannot release another's hold.
        self.lock = threading.RLock()
        self.size = 0
        self.loaded = False
        self.name = (table.schema.name, table.partition)
        self.table, self._owner = table, owner
        self._copy = _core.Mirror()
        self._position: Args = {}
        self._follows_vectors = False
        self._spaces: dict[str, Any] = {}
        self._format: int | None = None
        self._expects_changes = True
        # The last head that matched the copy, and when its first record expires.
        self._head, self._due = b"", math.inf
        self.now = 0.0

    def __enter__(self) -> "Mirror":
        try:
            self.lock.acquire()
            if not self._is_current():
                self._sync()
            return self
        except BaseException:
            with suppress(RuntimeError):
                self.lock.release()
            raise

    if TYPE_CHECKING:

        def __exit__(self, *_: object) -> None: ...

    else:
        # The lock's own, since a signal's exception can end any Python function before it begins.
        __exit__ = property(attrgetter("lock.__exit__"))

    def count(self, query: Args) -> int:
        count: int = self._ask("count", query)
        return count

    def select(self, query: Args) -> list[Found]:
        """The records in a `scope`, among `keys`, by `order_by` or else by creation."""
        return self.find("select", query)

    def find(self, kind: Finder, query: Args) -> list[Found]:
        """rust/core/src/mirror has a file for each kind of query, which describes it."""
        return list(map(_found, self._ask(kind, query)))

    def recall(self, query: Args) -> list[tuple[Found, list[Any]]]:
        """Each record, with what is told of it. `Match` in retrieval/recall.py names the parts."""
        return [(_found(found), told) for found, *told in self._ask("recall", query)]

    def standing(self, kind: Standing, query: Args) -> list[Any]:
        """What holds now in a bank. rust/core/src/mirror/standing.rs has the queries."""
        found: list[Any] = self._ask(kind, query)
        return found

    def topic(self, query: Args) -> str:
        text: str = self._ask("topic", query)
        return text

    def is_between_people(self, query: Args) -> bool:
        return bool(self._ask("is_between_people", query))

    def spread(self, query: Args) -> dict[str, float]:
        reached: dict[str, float] = self._ask("spread", query)
        return reached

    def spread_afresh(self, query: Args) -> dict[str, float]:
        """It does not depend on the time, so it runs while the server is asked for changes."""
        with self.lock:
            guess = WhileWaiting(partial(self.spread, query))
            if self._is_current(guess):
                return guess.result()
            self._sync()
            return self.spread(query)

    def _ask(self, kind: str, query: Args) -> Any:
        found = getattr(self._copy, kind)(query, self.now)
        # A query may have built a column or an index.
        self._account()
        return found

    def space(self, field: str) -> dict[str, Any] | None:
        """What the table knows of a field's vectors. Only from now on does the copy hold them."""
        if not self._follows_vectors:
            self.loaded = False
            self._position = {**self._position, "scan": _FIRST_SEGMENT, "vectors": True}
            self._follows_vectors = True
            self._sync()
        return self._spaces.get(field)

    def without_lock(self, work: Callable[[], T]) -> T:
        """Lets other threads have the mirror during slow work. It may be newer afterwards."""
        try:
            self.lock.release()
            result = work()
        finally:
            try:
                self._hold()
            except BaseException:
                # The enclosing block is about to release the lock, so it must have it.
                self._hold()
                raise
        # Another thread may have begun a reload, and failed.
        if not self.loaded:
            self._sync()
        return result

    def survives_fork(self) -> bool:
        """Call in the child. A mirror that another thread held may be half changed."""
        if is_free := self.lock.acquire(blocking=False):
            self.lock.release()
        return is_free

    def _hold(self) -> None:
        if not self.lock._is_owned():  # type: ignore[attr-defined]
            self.lock.acquire()

    def _account(self) -> None:
        if (size := _BASE_BYTES + self._copy.size()) != self.size:
            self._owner.account(self, size)

    def _is_current(self, overlap: Overlap = None) -> bool:
        """Asks without a script. Where changes are likely, that would only add a round trip."""
        if self._expects_changes or not self.loaded:
            return False
        if self.table.was_written:
            own, self.table.own_changes = self.table.own_changes, None
            if not own or own.before != self._position.get("cursor"):
                return False
            self._follow(own)
        self.now, head = self.table.head(overlap)
        return (head == self._head or self._accepts(head)) and self._due > self.now

    def _accepts(self, packed: bytes | None) -> bool:
        """Notes the head, if the copy stands where it does."""
        head = _core.unpack(packed) if packed else {}
        place = (self._position.get("epoch"), self._position.get("cursor"), self._format)
        if (head.get("epoch"), head.get("cursor"), head.get("format")) != place:
            return False
        self.table.heard.note(head)
        self._due, self._head = head.get("due", math.inf), packed or b""
        return True

    def _follow(self, own: OwnChanges) -> None:
        """Applies this process's own last write. The copy stands just before it."""
        self._head = b""
        self._copy.apply(own.changes)
        self._position = {**self._position, "cursor": own.after}
        self.table.was_written = False

    def _apply(self, changes: bytes) -> None:
        try:
            self._copy.apply(changes)
        except CorruptData:
            parts = _core.unpack(changes)
            for at in range(0, len(parts), 3):
                try:
                    self._copy.apply(_core.pack(parts[at : at + 3]))
                except CorruptData:
                    shown = parts[at + 1].decode(errors="replace")
                    raise CorruptData(f"{shown!r} in {self.name[0]} cannot be read") from None
            raise

    def _sync(self) -> None:
        # Changes that this process did not cause mean another writer, which may well go on.
        is_surprise = self.loaded and not self.table.was_written
        self.table.own_changes, self._head = None, b""
        self.table.was_written = self._expects_changes = False
        while True:
            self.now, step = operations.sync(self.table, self._position).timed()
            if not step:
                break
            self._expects_changes, self._format = is_surprise, step.format
            if step.reset:
                self.loaded, self._position = False, {"vectors": self._follows_vectors}
                self._copy = _core.Mirror()
                if step.spaces is None:
                    self.table.declare(())
            self._apply(step.packed)
            self._spaces = step.spaces or {}
            self._position = {**step.position, "vectors": self._follows_vectors}
            if not step.more:
                break
        self.loaded = True
        self._account()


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
