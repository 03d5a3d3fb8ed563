"""Lists the files in a zip, and refuses one that is past a limit before it unpacks any."""

import io
import posixpath
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from functools import cache, partial
from typing import IO

from ebbtide.constants import (
    MAX_ARCHIVE_BYTES,
    MAX_ARCHIVE_DEPTH,
    MAX_ARCHIVE_FILES,
    MAX_FILE_BYTES,
)
from ebbtide.conversation.source import Source, as_thread, bytes_of
from ebbtide.exceptions import InvalidValue, LimitExceeded

_ENCRYPTED = 0x1
# The other methods unpack without a bound, whatever size the archive states.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


class Archive:
    """A zip and those within it, which share its limits. Only the files that are wanted count
    towards its size, since no other is unpacked."""

    def __init__(self, source: Source, stack: ExitStack, is_wanted: Callable[[str], bool]) -> None:
        self._source, self._stack, self._is_wanted = source, stack, is_wanted
        self._files = self._bytes = 0
        self._members: dict[str, tuple[zipfile.ZipFile, zipfile.ZipInfo]] = {}
        self._shared = cache(self._find)
        self._add(source.name, "", 1)
        self.names = sorted(self._members)

    def _add(self, file: str | IO[bytes], prefix: str, depth: int) -> None:
        if depth > MAX_ARCHIVE_DEPTH:
            raise LimitExceeded(
                f"{prefix[:-1]} is past the limit of {MAX_ARCHIVE_DEPTH} archives within "
                "each other: unpack it"
            )
        with _unzipping():
            # macOS writes its names in UTF-8 without saying so.
            archive = self._stack.enter_context(zipfile.ZipFile(file, metadata_encoding="utf-8"))
        self._files += len(archive.infolist())
        if self._files > MAX_ARCHIVE_FILES:
            raise LimitExceeded(f"it is over the limit of {MAX_ARCHIVE_FILES:,} files: unpack it")
        # Windows has written backslashes.
        infos = {it.filename.replace("\\", "/"): it for it in archive.infolist()}
        members = {prefix + _inside(n): it for n, it in infos.items() if not n.endswith("/")}
        wanted = {name: info for name, info in members.items() if self._is_wanted(name)}
        for name, info in wanted.items():
            self._count(name, info.file_size)
        for name, info in members.items():
            if name in wanted and name.lower().endswith(".zip"):
                self._add(io.BytesIO(_unpacked(archive, info)), f"{name}/", depth + 1)
            else:
                self._members[name] = archive, info

    def _count(self, name: str, size: int) -> None:
        self._bytes += size
        if size > MAX_FILE_BYTES:
            raise LimitExceeded(f"{name} unpacks to over the limit of {MAX_FILE_BYTES >> 20} MiB")
        if self._bytes > MAX_ARCHIVE_BYTES:
            raise LimitExceeded(
                f"it unpacks to over the limit of {MAX_ARCHIVE_BYTES >> 30} GiB: split it"
            )

    def path_of(self, name: str) -> str:
        return as_thread(f"{self._source.path}/{name}")

    def member(self, name: str) -> Source:
        archive, info = self._members[name]
        try:
            modified: float | None = datetime(*info.date_time).timestamp()
        except ValueError:
            # Some programs write zeros.
            modified = self._source.modified
        return Source(
            f"{self._source.name}/{name}",
            self.path_of(name),
            modified,
            partial(_unpacked, archive, info),
            lambda way: self._shared(_inside(posixpath.join(posixpath.dirname(name), way))),
        )

    def _find(self, name: str) -> Source | None:
        return self.member(name) if name in self._members else None


def _inside(name: str) -> str:
    """A name that cannot leave the archive, and so cannot take another file's thread."""
    return posixpath.normpath("/" + name.lstrip("/"))[1:]


def _unpacked(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytearray:
    if info.flag_bits & _ENCRYPTED:
        raise InvalidValue("it has a password: unpack it")
    if info.compress_type not in _METHODS:
        raise InvalidValue("it is packed by another method than deflate: unpack it")
    with _unzipping(), archive.open(info) as file:
        return bytes_of(file, info.file_size)


@contextmanager
def _unzipping() -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InvalidValue("the names of its files are not in UTF-8: unpack it") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InvalidValue(f"not a whole zip archive: {str(error) or 'it is cut short'}") from None
