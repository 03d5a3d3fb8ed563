"""This process's copies of tables: how each keeps up with the server, and how many are kept."""

import copy
import itertools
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

from ebbtide import _checks, _core
from ebbtide.constants import DEFAULT_MIRROR_BYTES, LARGE_BANK
from ebbtide.exceptions import CorruptData, StoreUnavailable
from ebbtide.store import operations
from ebbtide.store.cells import Found
from ebbtide.store.keys import Partition
from ebbtide.store.overlap import Overlap, WhileWaiting
from ebbtide.store.snapshots import Snapshot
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
# Orders what the threads of this process do.
_tick = itertools.count(1).__next__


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
    made = _core.Mirror()
    made.apply(_core.pack([part for key, row in rows for part in ("r", key, row)]))
    return made


class Queries:
    """What a copy can be asked."""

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

    def _ask(self, kind: str, query: Args) -> Any:
        raise NotImplementedError


class _Pinned(Queries):
    def __init__(self, pinned: _core.Mirror, now: float) -> None:
        self._copy, self._now = pinned, now

    def _ask(self, kind: str, query: Args) -> Any:
        return getattr(self._copy, kind)(query, self._now)


class Mirror(Queries):
    """One table's copy. As a context manager it is up to date, and held by this thread.

    The lock is never held across a round trip, so a block must ask the server nothing. Each reader
    asks for itself what has changed, and only a load is shared.

    An exception may come between any two statements. So the position moves only after the changes
    that it covers, which do no harm if they are applied again.
    """

    def __init__(self, table: Table, owner: "Mirrors") -> None:
        # This kind knows its owner, so an interrupted thread cannot release another's hold.
        self.lock, self._loading = threading.RLock(), threading.RLock()
        self.size = 0
        self.loaded = False
        self.name = (table.schema.name, table.partition)
        self.table, self._owner = table, owner
        self._copy = _core.Mirror()
        self._position: Args = {}
        self._follows_vectors = False
        self._spaces: dict[str, Any] = {}
        self._expects_changes = True
        # The last head that matched the copy, and when its first record expires.
        self._head, self._due = b"", math.inf
        # The copy has every write that was acknowledged before this tick.
        self._fresh_since = 0
        self._failed_load: tuple[int, StoreUnavailable] | None = None
        self._snapshot: Snapshot | None = None
        self._is_from_nothing = True
        self.now = 0.0

    def __enter__(self) -> "Mirror":
        try:
            self._hold_current()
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

    def spread_afresh(self, query: Args) -> dict[str, float]:
        """It does not depend on the time, so it runs while the server is asked for changes."""

        def early() -> tuple[Args, dict[str, float]]:
            with self.lock:
                return self._position, self.spread(query)

        guess = WhileWaiting(early)
        try:
            self._hold_current(guess)
            position, reached = guess.result()
            return reached if position is self._position else self.spread(query)
        finally:
            with suppress(RuntimeError):
                self.lock.release()

    def side_by_side(self, read: Callable[[Queries], T]) -> T:
        """Ends a block with slow queries. Other threads may read meanwhile, and changes wait."""
        pinned = _Pinned(self._copy, self.now)

        def unlocked() -> T:
            self.lock.release()
            return read(pinned)

        found = self._holding_afterwards(partial(self._copy.pinned, unlocked))
        self._note_derived()
        return found

    def _ask(self, kind: str, query: Args) -> Any:
        found = getattr(self._copy, kind)(query, self.now)
        self._note_derived()
        return found

    def _note_derived(self) -> None:
        """A query may have built a column or an index."""
        self._account()
        if self._snapshot and self.loaded:
            self._snapshot.keep_up(self._copy, self._position)

    def space(self, field: str) -> dict[str, Any] | None:
        """What the table knows of a field's vectors. Only from now on does the copy hold them."""
        if not self._follows_vectors:
            self.loaded = False
            self._position = {**self._position, "scan": _FIRST_SEGMENT, "vectors": True}
            self._follows_vectors = True
            self.without_lock(lambda: None)
        return self._spaces.get(field)

    def without_lock(self, work: Callable[[], T]) -> T:
        """Lets other threads have the mirror during slow work. It may be newer afterwards."""

        def unlocked() -> T:
            self.lock.release()
            (outcome := WhileWaiting(work))()
            self._hold_fresh(since=0)
            return outcome.result()

        return self._holding_afterwards(unlocked)

    def _holding_afterwards(self, work: Callable[[], T]) -> T:
        try:
            return work()
        finally:
            try:
                self._hold()
            except BaseException:
                # The enclosing block is about to release the lock, so it must have it.
                self._hold()
                raise

    def survives_fork(self) -> bool:
        """Call in the child. A mirror that another thread held may be half changed."""
        self._loading = threading.RLock()
        if is_free := self.lock.acquire(blocking=False):
            self.lock.release()
        return is_free and self._copy.is_idle()

    def _hold(self) -> None:
        if not self.lock._is_owned():  # type: ignore[attr-defined]
            self.lock.acquire()

    def _account(self) -> None:
        if (size := _BASE_BYTES + self._copy.size()) != self.size:
            self._owner.account(self, size)

    def _hold_current(self, overlap: Overlap = None) -> None:
        """Asks without a script, except where changes are likely: that would add a round trip."""
        began = _tick()
        table, own = self.table, self.table.own_changes
        has_all = not table.was_written or (own and own.before == self._position.get("cursor"))
        if self.loaded and not self._expects_changes and has_all:
            if own:
                # Without other work, this is done while the reply is on its way.
                following = WhileWaiting(partial(self._follow, own))
                now, head = table.head(overlap or following)
                following.result()
            else:
                now, head = table.head(overlap)
            self.lock.acquire()
            if self.loaded and (head == self._head or self._accepts(head)) and self._due > now:
                self.now = now
                return
            self.lock.release()
        self._hold_fresh(began)

    def _hold_fresh(self, since: int) -> None:
        """A step that another thread's has overtaken is lost. But the next one is sent later than
        `since`, whichever thread's it is, so two are enough."""
        began = _tick()
        while True:
            self.lock.acquire()
            if self.loaded and self._fresh_since > since:
                return
            self.lock.release()
            if self.loaded:
                self._step()
            else:
                self._load(began)

    def _follow(self, own: OwnChanges) -> None:
        """Applies this process's last write, unless another thread has."""
        with self.lock:
            if self.loaded and own.before == self._position.get("cursor"):
                self._head, self.now = b"", own.at
                self._copy.apply(own.changes)
                self._position = {**self._position, "cursor": own.after}
            if self.table.own_changes is own:
                self.table.own_changes, self.table.was_written = None, False

    def _accepts(self, packed: bytes | None) -> bool:
        """Notes the head, if the copy stands where it does."""
        head = _core.unpack(packed) if packed else {}
        if any(head.get(name) != self._position.get(name) for name in operations.PLACE):
            return False
        self.table.heard.note(head)
        self._due, self._head = head.get("due", math.inf), packed or b""
        return True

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

    def _load(self, began: int) -> None:
        """Those who wait for a load share its failure, so that their time-outs do not add up."""
        with self._loading:
            if self.loaded:
                return
            if self._failed_load and self._failed_load[0] > began:
                raise copy.copy(self._failed_load[1])
            try:
                self._load_alone()
            except StoreUnavailable as error:
                self._failed_load = (_tick(), copy.copy(error))
                raise

    def _load_alone(self) -> None:
        snapshot = Snapshot.of(self.table) if self._is_from_nothing else None
        found = snapshot and not self._position and snapshot.restore()
        if found:
            with self.lock:
                self._copy, self._position = found
        while not self.loaded:
            self._step()
        if snapshot and found and found[0] is not self._copy:
            # The server does not know its past, as after a restore from a backup.
            snapshot.discard()
        with self.lock:
            self._is_from_nothing, is_large = False, self._copy.rows() >= LARGE_BANK
        if snapshot and is_large:
            if snapshot.fetch_key():
                # A snapshot must not hold what was forgotten before its key was made.
                self._step()
            self._snapshot = snapshot

    def _step(self) -> None:
        """Asks for what has changed, and applies it, unless the copy has moved on meanwhile."""
        table, asked, position = self.table, _tick(), self._position
        # Changes that this process did not cause mean another writer, which may well go on.
        is_surprise = self.loaded and not table.was_written
        table.own_changes, table.was_written = None, False
        now, step = operations.sync(table, position).timed()
        with self.lock:
            if position is not self._position:
                return
            self._head, self._expects_changes = b"", bool(step) and is_surprise
            if step:
                self._take(step)
            if not (step and step.more):
                self.now, self._fresh_since = now, max(asked, self._fresh_since)
                self.loaded = True
            self._account()

    def _take(self, step: operations.ChangedRows) -> None:
        if step.reset or step.more:
            self.loaded = False
        if step.reset:
            self._position = {"vectors": self._follows_vectors}
            self._copy, self._snapshot, self._is_from_nothing = _core.Mirror(), None, True
            if step.spaces is None:
                self.table.declare(())
        self._apply(step.packed)
        self._spaces = step.spaces or {}
        self._position = {**step.position, "vectors": self._follows_vectors}


# The rest of a budget is for the gaps that dropped mirrors leave in the heap, and for loading.
_USABLE_SHARE = 5 / 6


class Mirrors:
    """A store's mirrors, least recently used first. The last one used always stays."""

    def __init__(self) -> None:
        budget = _checks.whole_variable("EBBTIDE_MIRROR_BYTES", DEFAULT_MIRROR_BYTES)
        self._budget = budget * _USABLE_SHARE
        self._lock = threading.Lock()
        self._mirrors: OrderedDict[tuple[str, Partition], Mirror] = OrderedDict()
        self.size = 0
        self.make: Callable[[Table, Mirrors], Mirror] = Mirror
        _ALL.add(self)

    def of(self, table: Table) -> Mirror:
        name = (table.schema.name, table.partition)
        with self._lock:
            if (mirror := self._mirrors.get(name)) is None:
                mirror = self._mirrors[name] = self.make(table, self)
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


def _after_fork() -> None:
    for mirrors in _ALL:
        mirrors._after_fork()


_ALL: weakref.WeakSet[Mirrors] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
