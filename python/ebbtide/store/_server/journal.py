"""Cuts an unfinished write off the end of the private server's append-only file.

The server's own repair is not enough. When the file ends inside a command of a transaction, it
drops that command and keeps the MULTI, which swallows later writes at the next load. It also
takes the zeros that a power cut can leave for corruption.
"""

import re
from pathlib import Path
from typing import BinaryIO

import hiredis

from ebbtide.store._server import folder as server_folder
from ebbtide.store._transport.channel import pack_command

_FOLDER = "appendonlydir"
MANIFEST = f"{_FOLDER}/appendonly.aof.manifest"
_CHUNK_BYTES = 1 << 16


def increments(folder: Path) -> dict[int, Path]:
    """The files of writes since the last rewrite, by their numbers."""
    manifest = server_folder.read(folder, MANIFEST)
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
