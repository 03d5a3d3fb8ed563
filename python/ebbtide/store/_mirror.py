"""One table's copy in this process, and how it keeps up with the server."""

import math
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar

from ebbtide import _core
from ebbtide.exceptions import CorruptData
from ebbtide.store._meanwhile import Meanwhile, Overlap
from ebbtide.store._table import Args, Table

if TYPE_CHECKING:
    from ebbtide.store._mirrors import Mirrors

T = TypeVar("T")

# What an empty mirror costs, so that their number is bounded too.
_BASE_BYTES = 2048
# Where lua/read/sync.lua starts to scan vectors.
_FIRST_SEGMENT: tuple[int, Args] = (3, {})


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

    def ask(self, kind: str, query: Args) -> Any:
        """Runs one of the core's queries: count, select, rank, search, spread or recall."""
        found = getattr(self._copy, kind)(query, self.now)
        # A query may have built a column or an index.
        self._account()
        return found

    def answer(self, kind: str, query: Args) -> Any:
        """Brings the copy up to date, and runs one query on it."""
        with self.lock:
            # A spread does not depend on the time, so it can run while the server is asked.
            guess = Meanwhile(partial(self.ask, kind, query)) if kind == "spread" else None
            if not self._is_current(guess):
                self._sync()
                guess = None
            return guess.result() if guess else self.ask(kind, query)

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

    def _is_current(self, meanwhile: Overlap = None) -> bool:
        """Asks without a script. Where changes are likely, that would only add a round trip."""
        if self._expects_changes or not self.loaded:
            return False
        if self.table.was_written:
            trail, self.table.trail = self.table.trail, None
            if not trail or trail[0] != self._position.get("cursor"):
                return False
            following = Meanwhile(partial(self._follow, trail))
            self.now, head = self.table.head(following)
            following.result()
        else:
            self.now, head = self.table.head(meanwhile)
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

    def _follow(self, trail: list[bytes]) -> None:
        """Applies this process's own last write. The copy stands just before it."""
        self._head = b""
        self._copy.apply(trail[2])
        self._position = {**self._position, "cursor": trail[1]}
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
        self.table.trail, self._head = None, b""
        self.table.was_written = self._expects_changes = False
        while True:
            self.now, step = self.table.timed_call("read.sync", self._position)
            if not step:
                break
            self._expects_changes, self._format = is_surprise, step.get("format")
            if step["reset"]:
                self.loaded, self._position = False, {"vectors": self._follows_vectors}
                self._copy = _core.Mirror()
                if "spaces" not in step:
                    self.table.declare(())
            self._apply(step["changes"])
            self._spaces = step.get("spaces", {})
            position = {name: step.get(name) for name in ("epoch", "cursor", "scan")}
            self._position = {**position, "vectors": self._follows_vectors}
            if not step["more"]:
                break
        self.loaded = True
        self._account()
