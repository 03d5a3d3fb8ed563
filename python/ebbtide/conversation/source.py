"""One file as a reader sees it, be it on disk, in an archive or on standard input."""

import hashlib
import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path, PurePath
from typing import IO

from ebbtide.constants import MAX_FILE_BYTES
from ebbtide.conversation.json_values import parse_values
from ebbtide.conversation.times import DateOrder
from ebbtide.exceptions import InvalidValue, LimitExceeded

JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
MARKDOWN_SUFFIXES = {".md", ".markdown", ".mdx", ".mdc"}
TABLE_SUFFIXES = {".csv", ".tsv"}

# Prose can start with a bracket too: "[09:30] Ana: hi", "[[wiki]]", "{{template}}".
_OPENS_AS_JSON = re.compile(r"""[\s\[]*(\{\s*["'}]|\[\s*\]\s*\Z|\[\s*")""")
# A thread's name has a limit, and a session's name may follow the path.
_MAX_PATH_BYTES = 300
_PIECE_BYTES = 1 << 20


@dataclass(eq=False)
class Source:
    """`name` is the file's as a report shows it, and `path` the one that can name a thread."""

    name: str
    path: str | None
    modified: float | None
    content: Callable[[], bytes | bytearray]
    # Finds another file by its path from this one's folder.
    neighbour: Callable[[str], "Source | None"] = lambda _: None
    date_order: DateOrder | None = None
    # What its reader has left out, and why.
    skipped: list[str] = field(default_factory=list)

    @cached_property
    def suffix(self) -> str:
        return PurePath(self.name).suffix.lower()

    @cached_property
    def text(self) -> str:
        return _decoded(self.content())

    @cached_property
    def is_json(self) -> bool:
        if self.suffix in MARKDOWN_SUFFIXES | TABLE_SUFFIXES:
            return False
        return self.suffix in JSON_SUFFIXES or bool(_OPENS_AS_JSON.match(self.text))

    @cached_property
    def parsed(self) -> tuple[list[tuple[int, object]], list[str]]:
        """Its JSON values, each with its line, and an error for each broken one."""
        if self.suffix == ".json" and not self.text.strip():
            raise InvalidValue("not valid JSON: the file is empty")
        return parse_values(self.text) if self.is_json else ([], [])

    @property
    def values(self) -> list[tuple[int, object]]:
        values, broken = self.parsed
        if broken:
            raise InvalidValue(broken[0])
        return values

    @cached_property
    def items(self) -> list[object]:
        """Its JSON values, with the items of a list in place of the list."""
        return [it for _, one in self.values for it in (one if isinstance(one, list) else [one])]


def on_disk(name: str, neighbour: Callable[[str], Source | None] = lambda _: None) -> Source:
    """A file, or standard input if `name` is "-"."""
    if name == "-":
        # Python has no stream for one that is closed.
        return Source(name, None, None, lambda: bytes_of(sys.stdin.buffer, 0) if sys.stdin else b"")
    modified = os.stat(name).st_mtime
    if not os.path.isfile(name):
        return Source(name, None, None, partial(_content, name))
    return Source(
        name, as_thread(Path(name).resolve()), modified, partial(_content, name), neighbour
    )


def read_text(path: str) -> str:
    """All of a file, or of standard input if `path` is "-". One past the limit is not read."""
    return on_disk(path).text


def as_thread(path: PurePath | str) -> str:
    real = os.fsencode(path)
    if len(real) > _MAX_PATH_BYTES:
        real = hashlib.sha256(real).hexdigest()[:12].encode() + b"..." + real[-_MAX_PATH_BYTES:]
    return real.decode(errors="backslashreplace")


def _content(name: str) -> bytearray:
    with open(name, "rb") as file:
        return bytes_of(file, os.fstat(file.fileno()).st_size)


def bytes_of(file: IO[bytes], size: int) -> bytearray:
    """A pipe has no size, and a file may grow, so the limit is held while reading too."""
    data = bytearray()
    while size <= MAX_FILE_BYTES and (piece := file.read(_PIECE_BYTES)):
        data += piece
        size = max(size, len(data))
    if size > MAX_FILE_BYTES:
        raise LimitExceeded(f"it is over the limit of {MAX_FILE_BYTES >> 20} MiB: split it")
    return data


def _decoded(data: bytes | bytearray) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidValue(f"line {line}: not UTF-8 text; save the file as UTF-8") from None
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InvalidValue(f"line {line}: a NUL byte, so not plain text; save the file as UTF-8")
    return text
