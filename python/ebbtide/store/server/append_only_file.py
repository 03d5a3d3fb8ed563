"""The private server's append-only file: cuts a torn write off it, and takes deleted text out."""

import logging
import os
import re
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import hiredis

from ebbtide.exceptions import StoreError, StoreUnavailable
from ebbtide.store._connection.channel import ErrorReply, pack_command
from ebbtide.store.server.files import PURGE_DUE, alive, read, send, trouble

# Cuts an unfinished write off the end of the private server's append-only file.
# The server's own repair is not enough. When the file ends inside a command of a transaction, it
# drops that command and keeps the MULTI, which swallows later writes at the next load. It also
# takes the zeros that a power cut can leave for corruption.

_FOLDER = "appendonlydir"
MANIFEST = f"{_FOLDER}/appendonly.aof.manifest"
_CHUNK_BYTES = 1 << 16


def increments(folder: Path) -> dict[int, Path]:
    """The files of writes since the last rewrite, by their numbers."""
    manifest = read(folder, MANIFEST)
    listed = re.findall(r"^file (\S+) seq (\d+) type i", manifest, re.MULTILINE)
    return {int(number): folder / _FOLDER / name for name, number in listed}


def remove_unfinished_rewrites(folder: Path) -> None:
    """A crash leaves these copies of the data behind, and no later rewrite would remove them."""
    for abandoned in folder.glob("temp-rewriteaof-*.aof"):
        abandoned.unlink()


def cut_torn_tail(folder: Path) -> None:
    """Leaves whole writes only. Any other damage is left for the server to report."""
    if not (files := increments(folder)):
        return
    with files[max(files)].open("r+b") as file:
        size = file.seek(0, 2)
        whole = _whole_writes(file, _before_zeros(file, size))
        if whole is not None and whole < size:
            file.truncate(whole)


def _before_zeros(file: BinaryIO, end: int) -> int:
    while end:
        start = file.seek(max(0, end - _CHUNK_BYTES))
        if kept := file.read(end - start).rstrip(b"\0"):
            return start + len(kept)
        end = start
    return 0


def _whole_writes(file: BinaryIO, end: int) -> int | None:
    """Where the last whole command or transaction ends. None if the file holds anything else."""
    reader = hiredis.Reader()
    parsed = whole = file.seek(0)
    in_transaction = False
    while chunk := file.read(min(_CHUNK_BYTES, end - file.tell())):
        reader.feed(chunk)
        try:
            while (command := reader.gets()) is not False:
                parsed += len(pack_command(tuple(command)))
                name = command[0].upper()
                in_transaction = name == b"MULTI" or (in_transaction and name != b"EXEC")
                if not in_transaction:
                    whole = parsed
        except (hiredis.ProtocolError, AttributeError, IndexError, TypeError):
            return None
    return whole


_log = logging.getLogger(__name__)

_POLL_SECONDS = 0.01
_ATTEMPTS = 3
# A rewrite waits for a pause in the deletes, so that a run of them shares it, but not for ever.
_PAUSE_SECONDS, _LONGEST_WAIT = 1.0, 10.0
# Under constant deletes, the server rests this many times as long as a rewrite took.
_REST = 10

# The thread that sees to each folder, by process. In a fork the parent's threads are gone.
_purgers: dict[tuple[int, Path], threading.Thread] = {}


def purge(folder: Path) -> None:
    """Returns once the files hold only what the server held at some moment after this began."""
    (folder / PURGE_DUE).unlink(missing_ok=True)
    try:
        _rewrite(folder)
    except BaseException as error:
        with suppress(OSError):
            (folder / PURGE_DUE).touch()
        if not isinstance(error, OSError | ErrorReply):
            raise
        raise StoreUnavailable(f"the private server could not rewrite its files: {error}") from None


def purge_soon(folder: Path) -> None:
    """Purges in a thread, at the latest as this process ends. If it is killed, the next does."""
    # The delete has applied, and a folder that takes no file cannot stop the thread from trying.
    with suppress(OSError):
        (folder / PURGE_DUE).touch()
    if _is_exiting():
        # Nothing would wait for a thread that starts now.
        _purge_while_due(folder)
        return
    if (os.getpid(), folder) in _purgers:
        return
    thread = threading.Thread(target=_purge_while_due, args=(folder,), daemon=False)
    try:
        if _purgers.setdefault((os.getpid(), folder), thread) is thread:
            thread.start()
    except BaseException:
        _purgers.pop((os.getpid(), folder), None)
        raise


def _is_exiting() -> bool:
    """Asking whether the main thread is alive marks it as dead if a signal's exception comes."""
    return getattr(threading, "_SHUTTING_DOWN", False)


def _purge_while_due(folder: Path) -> None:
    rest = 0.0
    try:
        while _await_pause(folder, rest):
            started, began_late = time.monotonic(), _is_exiting()
            purge(folder)
            rest = _REST * (time.monotonic() - started)
            # Other processes may go on deleting, and see to that themselves.
            if began_late:
                return
    except StoreError as error:
        if alive(folder):
            _log.warning("deleted text is still on disk, because %s", error)
        return
    finally:
        _purgers.pop((os.getpid(), folder), None)
    # A delete may have come just as this thread was leaving.
    if (folder / PURGE_DUE).exists():
        purge_soon(folder)


def _await_pause(folder: Path, rest: float) -> bool:
    """Returns whether a purge is due. Another process may have done it meanwhile."""
    started = time.monotonic()
    while True:
        try:
            pause = time.time() - (folder / PURGE_DUE).stat().st_mtime
        except OSError:
            return False
        waited = time.monotonic() - started
        is_time = waited >= rest and (pause >= _PAUSE_SECONDS or waited >= _LONGEST_WAIT)
        if is_time or _is_exiting():
            return True
        time.sleep(_POLL_SECONDS)


def _rewrite(folder: Path) -> None:
    """A rewrite opens a new increment when it starts, and drops the older files when it ends.

    So one that is already under way, and may have copied the deleted text, does not count.
    """
    attempts = 0
    if not (begun := increments(folder)):
        # The files were deleted. Starting a rewrite lists them again, with its own as the last.
        attempts += _start_rewrite(folder)
    newest = max(begun or [max(increments(folder), default=1) - 1])
    while True:
        is_busy = _is_rewriting(folder)
        if min(increments(folder), default=0) > newest:
            break
        if not is_busy:
            if attempts == _ATTEMPTS:
                raise StoreError(f"the private server could not rewrite its files{trouble(folder)}")
            attempts += _start_rewrite(folder)
        time.sleep(_POLL_SECONDS)
    # The server replies to this only once it has also deleted the files that it dropped.
    send(folder, b"PING")


def _is_rewriting(folder: Path) -> bool:
    info = send(folder, b"INFO", b"persistence")
    return b"aof_rewrite_in_progress:1" in info or b"aof_rewrite_scheduled:1" in info


def _start_rewrite(folder: Path) -> bool:
    """False if another process was quicker."""
    try:
        send(folder, b"BGREWRITEAOF")
    except ErrorReply as error:
        return "already in progress" not in str(error)
    return True
