"""Lets short processes use a mirror that a resident process keeps: see `_resident_process.py`.

Only queries go to it. Whatever it fails at, the short process does itself, and so meets any error.
"""

import logging
import os
import pickle
import socket
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from ebbtide.constants import BANK_MODEL, LARGE_BANK
from ebbtide.store.mirror import Mirror, Mirrors, Queries
from ebbtide.store.overlap import Overlap
from ebbtide.store.server import files
from ebbtide.store.snapshots import label_of
from ebbtide.store.store import Store
from ebbtide.store.table import Args, Table

T = TypeVar("T")
FOLDER = "resident"
_REPLY_SECONDS = 3.0
LOST = (OSError, EOFError, pickle.UnpicklingError)

_log = logging.getLogger(__name__)


def use(store: Store, url: str | None, idle_seconds: float) -> None:
    """For a process that has one thread. `url` is the store's, or None for the private server."""
    if hasattr(os, "fork"):
        store._mirrors.make = partial(_Borrowed, url=url, idle_seconds=idle_seconds)


def folder_of(table: Table) -> Path:
    return files.home_folder(FOLDER, create=False).absolute() / label_of(table)[:16]


class Line:
    """A connection between two of this user's processes. Its failures raise one of `LOST`."""

    def __init__(self, link: socket.socket, seconds: float) -> None:
        link.settimeout(seconds)
        self._link, self._reader = link, link.makefile("rb")

    def send(self, message: object) -> None:
        self._link.sendall(pickle.dumps(message))

    def receive(self) -> Any:
        return pickle.load(self._reader)

    def close(self) -> None:
        self._reader.close()
        self._link.close()


class _Borrowed(Mirror):
    """Each `with` block is a connection, for whose length the resident holds its mirror."""

    def __init__(self, table: Table, owner: Mirrors, url: str | None, idle_seconds: float) -> None:
        super().__init__(table, owner)
        self._url, self._idle_seconds = url, idle_seconds
        self._line: Line | None = None
        self._may_borrow = self._may_start = table.schema.name == BANK_MODEL

    def __exit__(self, *_: object) -> None:
        self._hang_up()
        self.lock.release()

    def space(self, field: str) -> dict[str, Any] | None:
        return self._there_or_here(super().space, field)

    def without_lock(self, work: Callable[[], T]) -> T:
        if not self._line:
            return super().without_lock(work)
        self._hang_up()
        result = work()
        self._hold_again()
        return result

    def side_by_side(self, read: Callable[[Queries], T]) -> T:
        return read(self) if self._line else super().side_by_side(read)

    def _ask(self, kind: str, query: Args) -> Any:
        return self._there_or_here(super()._ask, kind, query)

    def _there_or_here(self, method: Callable[..., T], *args: object) -> T:
        if self._line:
            try:
                self._line.send((method.__name__, args))
                found: T = self._line.receive()
                return found
            except LOST:
                self._hang_up()
                self._may_borrow = False
                self._hold_again()
        return method(*args)

    def _hold_again(self) -> None:
        self.lock.release()
        self._holding_afterwards(self._hold_current)

    def _hold_current(self, overlap: Overlap = None) -> None:
        self._may_borrow = self._may_borrow and self._connect()
        if self._may_borrow:
            self.lock.acquire()
            return
        super()._hold_current(overlap)
        if self._may_start and self._copy.rows() >= LARGE_BANK:
            self._may_start = False
            self._start()

    def _connect(self) -> bool:
        folder = folder_of(self.table)
        if not (folder / files.SOCKET).exists():
            return False
        # This process must be able to read the bank itself, and hears of a silent server sooner.
        self.table.hear()
        try:
            files.link_socket(folder)
            link = socket.socket(socket.AF_UNIX)
            self._line = Line(link, _REPLY_SECONDS)
            link.connect(os.fspath(files.socket_path(folder)))
            self.now = self._line.receive()
        except LOST as error:
            self._hang_up()
            if isinstance(error, TimeoutError):
                # No later process should wait for it. Once it goes on, this also ends it.
                (folder / files.SOCKET).unlink(missing_ok=True)
        return self._line is not None

    def _hang_up(self) -> None:
        line, self._line = self._line, None
        if line:
            line.close()

    def _start(self) -> None:
        """If there is one already, the new one ends at once."""
        store = self.table.store
        given = (self._url, store.namespace, self.table.partition, self._idle_seconds)
        command = [sys.executable, "-P", "-m", "ebbtide.store._resident_process"]
        try:
            nowhere = subprocess.DEVNULL
            started = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=nowhere,
                stderr=nowhere,
                start_new_session=True,
            )
            # The URL may hold a password, so it is no argument.
            assert started.stdin
            with started.stdin as pipe:
                pickle.dump(given, pipe)
        except OSError as error:
            _log.warning("each process loads the bank, since no resident one starts: %s", error)
