"""Keeps one bank's mirror for the short processes of `resident.py`.

It follows the bank while it waits, so forgotten text leaves it within seconds. It ends once it
cannot do that, once the bank is erased or its own socket deleted, and when it has long been idle.
"""

import os
import pickle
import shutil
import socket
import sys
import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock, Timeout

from ebbtide.constants import BANK_MODEL
from ebbtide.store import resident
from ebbtide.store.server import files
from ebbtide.store.server.process import PrivateServer
from ebbtide.store.store import Store, table_of
from ebbtide.store.table import Schema, Table

_FOLLOW_SECONDS = 2.0
# A process that stalls within a block must not keep the mirror from others.
_HOLD_SECONDS = 2.0


def main() -> None:
    url, namespace, partition, idle_seconds = pickle.load(sys.stdin.buffer)
    # By its socket, so that a private server which was stopped is not started again.
    url = url or f"unix://{quote(str(PrivateServer().socket))}"
    store = Store(url, namespace=namespace, wait_for_replicas=0)
    table = table_of(store, Schema(BANK_MODEL), partition)
    os.environ["EBBTIDE_HOME"] = str(files.home_folder(resident.FOLDER).parent.absolute())
    (folder := resident.folder_of(table)).mkdir(mode=0o700, exist_ok=True)
    with suppress(Timeout), FileLock(folder / files.LOCK, timeout=0):
        try:
            _stay(table, folder, idle_seconds)
        finally:
            if (link := files.socket_path(folder).parent) != folder:
                link.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)


def _stay(table: Table, folder: Path, idle_seconds: float) -> None:
    (path := folder / files.SOCKET).unlink(missing_ok=True)
    if not _follow(table):
        return
    # It must not keep a project's folder in use.
    os.chdir("/")
    files.link_socket(folder)
    with socket.socket(socket.AF_UNIX) as door:
        door.bind(os.fspath(files.socket_path(folder)))
        door.listen()
        door.settimeout(min(_FOLLOW_SECONDS, idle_seconds))
        used = time.monotonic()
        while time.monotonic() - used < idle_seconds and path.exists():
            try:
                line = resident.Line(door.accept()[0], _HOLD_SECONDS)
            except TimeoutError:
                if not _follow(table):
                    return
            else:
                threading.Thread(target=_answer, args=(table, line), daemon=True).start()
                used = time.monotonic()


def _follow(table: Table) -> bool:
    """Whether the bank is still there."""
    with table.mirror():
        return table.heard.settings is not None


def _answer(table: Table, line: resident.Line) -> None:
    with closing(line), suppress(*resident.LOST), table.mirror() as mirror:
        line.send(mirror.now)
        while True:
            method, args = line.receive()
            line.send(getattr(mirror, method)(*args))


if __name__ == "__main__":
    main()
