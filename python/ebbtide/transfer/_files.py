"""Reads and writes JSON Lines, one line in memory at a time."""

import io
import json
import os
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import islice
from pathlib import Path
from typing import IO, Any, TypeGuard

from ebbtide import _checks, _files
from ebbtide._json import unique_keys
from ebbtide.constants import MAX_LINE_BYTES
from ebbtide.exceptions import EbbtideError, InvalidType, InvalidValue, UnreadableFile

File = str | os.PathLike[str] | IO[str] | IO[bytes]
Line = dict[str, Any]

_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False)
# Some tools end a line at these.
_SEPARATORS = {"\x85": "\\u0085", "\u2028": "\\u2028", "\u2029": "\\u2029"}
_PIECE = 1 << 20


def name_of(file: File) -> str:
    name = file if isinstance(file, str | os.PathLike) else getattr(file, "name", None)
    return os.fspath(name) if isinstance(name, str | os.PathLike) else "the file"


@contextmanager
def _as_text(file: Any, encoding: str, newline: str | None) -> Iterator[IO[str]]:
    """The caller's own file is left open."""
    if not (hasattr(file, "read") or hasattr(file, "write")):
        raise InvalidType(f"file must be a path or an open file, not {type(file).__name__}")
    if getattr(file, "closed", False):
        raise InvalidValue(f"{name_of(file)} is closed")
    # The mode of a member of a gzip or zip file has no "b".
    has_bytes = isinstance(file, io.BufferedIOBase) or "b" in str(getattr(file, "mode", "b"))
    if isinstance(file, io.TextIOBase) or not has_bytes:
        yield file
        return
    text = io.TextIOWrapper(file, encoding, "surrogateescape", newline)
    try:
        yield text
    finally:
        text.detach()


@contextmanager
def _opened(file: File) -> Iterator[object]:
    try:
        if isinstance(file, str | os.PathLike):
            with Path(_checks.path(file, "the file's name")).open("rb") as opened:
                yield opened
        else:
            yield file
    except EbbtideError:
        raise
    except (OSError, UnicodeError, EOFError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UnreadableFile(f"{name_of(file)}: {cause}") from None


def _next_line(text: IO[str]) -> str | None:
    """Past the limit, the rest of the line is read and not kept, and None stands for it."""
    pieces, size = [], 0
    while piece := text.readline(_PIECE):
        size += len(piece) if piece.isascii() else len(piece.encode(errors="replace"))
        pieces.append(piece)
        if size > MAX_LINE_BYTES:
            pieces.clear()
        if piece.endswith("\n"):
            break
    return None if size > MAX_LINE_BYTES else "".join(pieces)


def read_lines(file: File) -> Generator[tuple[int, str | None], None, None]:
    """Each line that is not blank, with its number."""
    with _opened(file) as opened, _as_text(opened, "utf-8", None) as text:
        for number, line in enumerate(iter(lambda: _next_line(text), ""), 1):
            if line is None or (line := line.strip("\ufeff \t\r\n")):
                yield number, line


def parse(text: str | None) -> Line:
    """A line's object, with its own keys in lower case."""
    if text is None:
        raise InvalidValue(f"the line is over the limit of {MAX_LINE_BYTES >> 20} MiB")
    try:
        text.encode()
        value = json.loads(text, object_pairs_hook=unique_keys)
    except UnicodeEncodeError:
        raise InvalidValue("not UTF-8 text; unpack it, or save the file as UTF-8") from None
    except json.JSONDecodeError as error:
        if "\0" in text:
            raise InvalidValue("a NUL byte, so not plain text; save the file as UTF-8") from None
        raise InvalidValue(
            f"not valid JSON at column {error.colno}: each line must hold one whole object"
        ) from None
    except RecursionError:
        raise InvalidValue("the JSON is nested too deeply") from None
    if not isinstance(value, dict):
        raise InvalidValue("each line must hold one JSON object")
    return unique_keys([(key.strip().lower(), item) for key, item in value.items()])


def is_regular(file: File) -> TypeGuard[str | os.PathLike[str]]:
    """Whether it is a path that can be read twice, as that of a pipe cannot."""
    return isinstance(file, str | os.PathLike) and os.path.isfile(file)


def holds_data(file: File) -> bool:
    """Whether a path has more lines than the two of an empty export."""
    if not is_regular(file):
        return False
    with Path(_checks.path(file, "the file's name")).open("rb") as opened:
        return any(islice(opened, 2, None))


@contextmanager
def writer(file: File) -> Iterator[Callable[[Line], None]]:
    target: AbstractContextManager[object] = nullcontext(file)
    if isinstance(file, str | os.PathLike):
        target = _files.replacing(file, private=True)
    with target as created, _as_text(created, "utf-8", "\n") as text:

        def write(line: Line) -> None:
            encoded = _ENCODER.encode(line)
            for separator, escape in _SEPARATORS.items():
                encoded = encoded.replace(separator, escape)
            text.write(encoded + "\n")

        yield write
