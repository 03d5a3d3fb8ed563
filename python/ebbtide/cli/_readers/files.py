"""Opens a file, tells its format and hands it to that format's reader."""

import hashlib
import os
import re
import sys
from pathlib import Path
from typing import IO

from ebbtide import _checks, _files
from ebbtide.cli._readers.json_values import parse_values
from ebbtide.cli._readers.prose import paragraphs
from ebbtide.cli._readers.records import Conversation, located, read_records, read_transcript
from ebbtide.constants import MAX_FILE_BYTES
from ebbtide.conversation._messages import read_message
from ebbtide.conversation._transcript import is_transcript_line
from ebbtide.exceptions import InvalidValue, LimitExceeded

_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_MARKDOWN_SUFFIXES = {".md", ".markdown", ".mdx"}
# Read as prose, these would be stored as markup or as one long paragraph.
_OTHER_SUFFIXES = {".csv", ".tsv", ".xlsx", ".docx", ".pdf", ".rtf", ".zip", ".gz"}
# Prose can start with a bracket too: "[09:30] Ana: hi", "[[wiki]]", "{{template}}".
_OPENS_AS_JSON = re.compile(r"""[\s\[]*(\{\s*["'}]|\[\s*\]\s*\Z|\[\s*")""")
# A thread's name has a limit, and a session's name may follow the path.
_MAX_PATH_BYTES = 300
_PIECE_BYTES = 1 << 20


def read_conversations(path: str) -> list[Conversation]:
    """The conversations in a file, or on standard input if `path` is "-".

    The whole file is checked first. `UnreadableFile` names the file, the place and the cause.
    """
    with _files.reading(path):
        suffix = Path(_checks.path(path, "its name")).suffix.lower()
        if suffix in _OTHER_SUFFIXES:
            raise InvalidValue(
                f"cannot read {suffix} files; give JSON, JSON Lines, text or Markdown"
            )
        return _read(read_text(path), suffix, _file_thread(path))


def read_text(path: str) -> str:
    """All of a file, or of standard input if `path` is "-". One past the limit is not read."""
    if path == "-":
        # Python has no stream for one that is closed.
        return _decoded(_bytes_of(sys.stdin.buffer, 0)) if sys.stdin else ""
    with open(path, "rb") as file:
        return _decoded(_bytes_of(file, os.fstat(file.fileno()).st_size))


def _bytes_of(file: IO[bytes], size: int) -> bytearray:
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


def _file_thread(path: str) -> str | None:
    """The file's real path, which is the same from every working directory. A pipe has none."""
    if path == "-" or not Path(path).is_file():
        return None
    real = os.fsencode(Path(path).resolve())
    if len(real) > _MAX_PATH_BYTES:
        real = hashlib.sha256(real).hexdigest()[:12].encode() + b"..." + real[-_MAX_PATH_BYTES:]
    return real.decode(errors="backslashreplace")


def _read(text: str, suffix: str, thread: str | None) -> list[Conversation]:
    if suffix == ".json" and not text.strip():
        raise InvalidValue("not valid JSON: the file is empty")
    if suffix in _JSON_SUFFIXES or (
        suffix not in _MARKDOWN_SUFFIXES and _OPENS_AS_JSON.match(text)
    ):
        return _read_json(text, thread)
    messages = []
    for line, paragraph in paragraphs(text):
        with located(f"line {line}"):
            messages.append(read_message(paragraph))
    return [Conversation(thread, messages, is_document=thread is not None)] if messages else []


def _read_json(text: str, thread: str | None) -> list[Conversation]:
    values, broken = parse_values(text)
    lines = [(f"line {line}", value) for line, value in values]
    if len(values) == 1 and isinstance(items := values[0][1], list):
        lines = [(f"item {position}", item) for position, item in enumerate(items, 1)]
    if any(is_transcript_line(value) for _, value in lines):
        return read_transcript(lines, broken, thread)
    if broken:
        raise InvalidValue(broken[0])
    return read_records(values, thread)
