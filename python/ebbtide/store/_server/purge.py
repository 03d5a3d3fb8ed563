"""Takes deleted text out of the private server's files, by rewriting its append-only file."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ebbtide.exceptions import StoreError
from ebbtide.store._server import folder as server_folder
from ebbtide.store._server import journal as server_journal

_POLL_SECONDS = 0.01
_ATTEMPTS = 3


def purge(folder: Path, send: Callable[..., Any]) -> None:
    """Returns once the files hold only what the server held at some moment after this call began.

    A rewrite opens a new increment when it starts, and drops the older files when it ends. So one
    that is already under way, and may have copied the deleted text, does not count.
    """
    newest = max(server_journal.increments(folder))
    attempts = 0
    while True:
        is_busy = _is_rewriting(send)
        if min(server_journal.increments(folder)) > newest:
            break
        if not is_busy:
            if attempts == _ATTEMPTS:
                raise StoreError(
                    "the private server could not rewrite its files; "
                    f"{folder / server_folder.LOG} says:\n{server_folder.last_words(folder)}"
                )
            attempts += _start_rewrite(send)
        time.sleep(_POLL_SECONDS)
    # The server replies to this only once it has also deleted the files that it dropped.
    send(b"PING")


def _is_rewriting(send: Callable[..., Any]) -> bool:
    info = send(b"INFO", b"persistence")
    return b"aof_rewrite_in_progress:1" in info or b"aof_rewrite_scheduled:1" in info


def _start_rewrite(send: Callable[..., Any]) -> bool:
    """False if another process was quicker."""
    try:
        send(b"BGREWRITEAOF")
    except StoreError as error:
        if "already in progress" not in str(error):
            raise
        return False
    return True
