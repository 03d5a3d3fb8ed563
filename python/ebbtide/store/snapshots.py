"""A large bank's mirror on this machine's disk, so that a new process need not derive it again.

The file is encrypted with a key that only the server keeps, and drops as soon as the bank loses any
text (lua/lib/engine/snapshots.lua). A mirror follows the change log from a snapshot as from any
position. A snapshot only saves time, so trouble with one is logged and the call goes on.
"""

import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ebbtide import _checks, _core, _files
from ebbtide._interruptions import is_from_signal
from ebbtide.constants import BANK_MODEL, DEFAULT_SNAPSHOT_BYTES
from ebbtide.exceptions import InvalidValue, StoreError
from ebbtide.store.operations import PLACE
from ebbtide.store.server.files import home_folder
from ebbtide.store.table import Args, Step, Table

_log = logging.getLogger(__name__)

_FOLDER = "snapshots"
_KEY_BYTES, _NONCE_BYTES = 32, 12
# A snapshot that is more changes behind than this is written again.
_MOST_BEHIND = 200
# Another build derives other things. A process keeps its own, even if the file is replaced.
_BUILD = (_core.__version__, (_stat := os.stat(_core.__file__)).st_size, _stat.st_mtime_ns)


def label_of(table: Table) -> str:
    """Names the copies of a partition's bank that this build can use."""
    named = (_BUILD, table.store._transport.address, table.store.namespace, table.partition)
    return hashlib.sha256(ascii(named).encode()).hexdigest()[:32]


def discard(table: Table) -> None:
    with _logged("deleted"):
        # With what a process that was killed had begun to write.
        for file in home_folder(_FOLDER, create=False).glob(f"{label_of(table)}*"):
            file.unlink(missing_ok=True)


@contextmanager
def _logged(action: str) -> Iterator[None]:
    try:
        yield
    except (OSError, InvalidValue, RuntimeError) as error:  # The last is a user with no home.
        if is_from_signal(error):
            raise
        _log.info("a bank's snapshot was not %s: %s", action, error)


def _key(table: Table) -> Step[bytes | None]:
    args = {"key": os.urandom(_KEY_BYTES)}
    return Step(table, "write.snapshot_key", args, lambda key: key or None)


def _changes_until(place: dict[str, Any]) -> int:
    return int(place["cursor"].partition(b"-")[0])


class Snapshot:
    """Serves one load of one mirror."""

    def __init__(self, table: Table, budget: int) -> None:
        self._table, self._budget, self._label = table, budget, label_of(table)
        self._key: bytes | None = None
        # How many of a copy's slow parts the file has.
        self._parts = 0

    @classmethod
    def of(cls, table: Table) -> "Snapshot | None":
        budget = _checks.whole_variable("EBBTIDE_SNAPSHOT_BYTES", DEFAULT_SNAPSHOT_BYTES)
        return cls(table, budget) if budget and table.schema.name == BANK_MODEL else None

    def restore(self) -> tuple[_core.Mirror, Args] | None:
        """The copy and its position. A file that can no longer be read is deleted."""
        file = None
        with _logged("found"):
            file = home_folder(_FOLDER, create=False) / self._label
        if not file or not os.path.exists(file):
            return None
        head = self._table.hear()
        self._key = head.get("snapshot_key")
        with _logged("read"):
            if not (found := self._key and _core.Mirror.restored(file, self._key, self._label)):
                file.unlink()
                return None
            copy, place = found[0], _core.unpack(found[1])
            if 0 <= _changes_until(head) - _changes_until(place) <= _MOST_BEHIND:
                self._parts = copy.slow_parts()
            with _logged("marked as used"):
                os.utime(file)
            return copy, place
        return None

    def discard(self) -> None:
        self._parts = 0
        discard(self._table)

    def fetch_key(self) -> bool:
        """Whether it has a key now that it lacked."""
        if self._key:
            return False
        try:
            # Making one is a write, which may wait for replicas.
            self._key = self._table.hear().get("snapshot_key") or _key(self._table).run()
        except StoreError as error:
            # Such as for a user who may only read.
            _log.info("a bank has no snapshot: %s", error)
        return bool(self._key)

    def keep_up(self, copy: _core.Mirror, position: Args) -> None:
        """Writes the copy, if a query has derived something slow that the file lacks."""
        if not self._key or copy.slow_parts() <= self._parts or copy.size() > self._budget:
            return
        self._parts = copy.slow_parts()
        place = _core.pack({name: position[name] for name in PLACE})
        with _logged("written"):
            folder = home_folder(_FOLDER)
            with _files.replacing(folder / self._label, private=True) as file:
                file.write(copy.snapshot(place, self._key, os.urandom(_NONCE_BYTES), self._label))
            _make_room(folder, self._budget)


def _make_room(folder: Path, budget: int) -> None:
    """Keeps the files that were used last."""
    found = []
    for file in folder.iterdir():
        with suppress(FileNotFoundError):
            found.append((file.stat(), file))
    for stat, file in sorted(found, key=lambda one: -one[0].st_mtime):
        if (budget := budget - stat.st_size) < 0:
            file.unlink(missing_ok=True)
