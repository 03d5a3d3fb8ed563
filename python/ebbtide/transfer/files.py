"""JSON Lines, one line in memory at a time, and how stored bytes and cells are spelt in them.

docs/storage.md describes the export format.
"""

import base64
import io
import json
import math
import os
import pickle
import re
import tempfile
import zlib
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any, TypeGuard, TypeVar

from ebbtide import _checks, _files
from ebbtide._files import writing
from ebbtide._json import unique_keys
from ebbtide.constants import MAX_LINE_BYTES
from ebbtide.exceptions import CorruptData, EbbtideError, InvalidType, InvalidValue, UnreadableFile
from ebbtide.store.cells import VECTORS, Cell, decode, encode, encode_tags, is_state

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


T = TypeVar("T")

FORMAT = 1

_CONTROL = re.compile(rb"[\x00-\x08\x0b-\x1f]")
_JSON_NAMES: dict[type, str] = {str: "a string", dict: "an object", list: "a list"}


def typed(value: object, kind: type[T], what: str) -> T:
    if type(value) is not kind:
        found = "missing" if value is None else "not"
        raise InvalidValue(f"{what} must be {_JSON_NAMES[kind]}, and is {found}")
    return value


def count(value: object, what: str) -> int:
    """A serial or a tally, with room left for Lua to count on exactly."""
    number = _checks.finite(value, what)
    if isinstance(value, bool) or not (number.is_integer() and 0 <= number < 2**48):
        raise InvalidValue(f"{what} must be a whole number from 0 to 2^48, not {value}")
    return int(number)


def to_base64(raw: bytes) -> str:
    return base64.b64encode(raw).decode()


def from_base64(text: object, what: str) -> bytes:
    try:
        return base64.b64decode(typed(text, str, what), validate=True)
    except ValueError:
        raise InvalidValue(f"{what} is not base64") from None


def spell(raw: bytes) -> object:
    """Text as itself, and other bytes as base64."""
    try:
        return {"base64": to_base64(raw)} if _CONTROL.search(raw) else raw.decode()
    except UnicodeDecodeError:
        return {"base64": to_base64(raw)}


def unspell(value: object, what: str) -> bytes:
    if isinstance(value, dict):
        return from_base64(value.get("base64"), what)
    return _checks.text(typed(value, str, what), what, MAX_LINE_BYTES).encode()


def _spell_cell(name: str, cell: Cell) -> object:
    if not isinstance(cell, bytes):
        return cell if math.isfinite(cell) else {"float": repr(cell)}
    if is_state(name):
        return spell(cell)
    if cell[:1] in (b"s", b"l", b"T", b"F"):
        # A table without a model may hold untagged bytes that only look like one of these.
        with suppress(CorruptData):
            if _unspell_cell(name, value := decode(cell)) == cell:
                return value
    return {"cell": spell(cell)}


def _unspell_cell(name: str, value: Any) -> Cell:
    if type(value) in (int, float):
        return _checks.finite(value, name)
    if isinstance(value, dict) and value.get("float") in ("inf", "-inf", "nan"):
        return float(value["float"])
    if is_state(name):
        return unspell(value, name)
    if isinstance(value, dict):
        return unspell(value.get("cell"), name)
    if isinstance(value, list):
        return encode_tags([typed(tag, str, f"a tag in {name}") for tag in value])
    return b"s" + unspell(value, name) if isinstance(value, str) else encode(value, name)


def spell_row(cells: Mapping[str, Cell]) -> Line:
    """A pointer to vectors means nothing outside its table."""
    found = sorted(cells.items())
    return {name: _spell_cell(name, cell) for name, cell in found if not is_pointer(name)}


def unspell_row(value: object) -> dict[str, Cell]:
    found = typed(value, dict, "cells").items()
    return {name: _unspell_cell(name, cell) for name, cell in found if not is_pointer(name)}


def is_pointer(name: str) -> bool:
    return name.endswith(VECTORS) and is_state(name)


def checksum(line: Mapping[str, object]) -> str:
    """Guards a line whose bytes only their own kind of state could judge."""
    body = {name: value for name, value in line.items() if name not in ("check", "table")}
    # Some tools write 1 as 1.0.
    plain = json.loads(json.dumps(body), parse_float=lambda text: _whole_if_so(float(text)))
    return f"{zlib.crc32(json.dumps(plain, sort_keys=True).encode()):08x}"


def _whole_if_so(number: float) -> float:
    return int(number) if number.is_integer() else number


# Where some bytes start, and how many they are.
Span = tuple[int, int]

_MOST_IN_MEMORY = 8 << 20


class Spool:
    """All that is added comes before the first read."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._size = file, 0

    def add(self, values: list[bytes]) -> list[Span]:
        with writing("a temporary file (TMPDIR chooses its folder)"):
            self._file.write(b"".join(values))
            self._file.flush()
        spans = []
        for value in values:
            spans.append((self._size, len(value)))
            self._size += len(value)
        return spans

    def keep(self, item: object) -> None:
        self.add([pickle.dumps(item)])

    def replay(self) -> Iterator[Any]:
        """What `keep` was given, in order."""
        self._file.seek(0)
        while self._file.tell() < self._size:
            yield pickle.load(self._file)

    def read(self, span: Span) -> bytes:
        self._file.seek(span[0])
        return self._file.read(span[1])


@contextmanager
def spool() -> Iterator[Spool]:
    """Its file has no name, so not even a killed process leaves it behind."""
    with tempfile.SpooledTemporaryFile(_MOST_IN_MEMORY) as file:
        yield Spool(file)
