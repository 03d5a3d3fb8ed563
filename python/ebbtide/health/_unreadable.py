"""Moves bytes that cannot be read out of a table, and into a file."""

import json
import os

from ebbtide import _files
from ebbtide.exceptions import InvalidType, InvalidValue
from ebbtide.store._table import Table
from ebbtide.transfer._spelling import spell


class Aside:
    """A new file of JSON Lines, made when it is first needed. Only its owner may read it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InvalidType(f"set_aside must be a path, not {type(path).__name__}")
        if os.path.lexists(path):
            raise InvalidValue(f"{os.fspath(path)} exists: set things aside in a new file")
        self._path = path

    def take(self, table: Table, hash: str, name: bytes, *, is_whole: bool) -> bool:
        """`hash` is rows or side. The bytes are on disk before they leave the server."""
        key = table.keys.keys[("rows", "side").index(hash)]
        if (value := table.store._transport.command(key, b"HGET", key, name, writes=False)) is None:
            return False
        place = {"model": table.schema.name, "partition": table.partition, "hash": hash}
        self._append({**place, "field": spell(name), "value": spell(value)})
        args = {"hash": hash, "name": name, "value": value, "is_whole": is_whole}
        return bool(table.call("remove.unreadable", args))

    def _append(self, line: object) -> None:
        with _files.writing(self._path), open(self._path, "ab", opener=_private) as file:
            file.write(json.dumps(line).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
