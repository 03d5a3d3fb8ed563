"""Opens a file, tells its format, and reads the conversations in it."""

import hashlib
import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from ebbtide import _checks, _files
from ebbtide._json import unique_keys
from ebbtide.constants import MAX_FILE_BYTES
from ebbtide.conversation.claude_code import is_dialogue, is_transcript_line
from ebbtide.conversation.messages import read_message
from ebbtide.conversation.records import (
    Conversation,
    fields_of,
    located,
    read_records,
    read_transcript,
)
from ebbtide.exceptions import InvalidValue, LimitExceeded

_BETWEEN_VALUES = re.compile(r"[\s\ufeff]*")  # Joined files keep their byte-order marks.
_ONE_LINE_THEN_OBJECT = re.compile(r"\{.+\n+\{")

_DECODER = json.JSONDecoder(object_pairs_hook=unique_keys)


def parse_values(text: str) -> tuple[list[tuple[int, object]], list[str]]:
    """The top-level values, each with its first line, and an error for each broken one.

    After a broken value, parsing goes on at the next line that starts an object.
    """
    values: list[tuple[int, object]] = []
    broken: list[str] = []
    line, counted, at = 1, 0, 0
    while (gap := _BETWEEN_VALUES.match(text, at)) and (start := gap.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        # JSON's errors count lines from the top, which is slow for a file of many broken lines.
        stop = text.find("\n{", start) if broken else -1
        source, offset = (text, 0) if stop < 0 else (text[start:stop], start)
        try:
            value, end = _DECODER.raw_decode(source, start - offset)
        except (ValueError, RecursionError) as error:
            broken.append(_described(error, line, start - offset))
            if (at := text.find("\n{", start)) < 0:
                break
        else:
            values.append((line, value))
            at = end + offset
    return values, broken


def _described(error: Exception, line: int, start: int) -> str:
    if isinstance(error, InvalidValue):
        return f"line {line}: {error}"
    if not isinstance(error, json.JSONDecodeError):
        cause = "is nested too deeply" if isinstance(error, RecursionError) else "has a huge number"
        return f"line {line}: the JSON {cause}"
    ran_into_next_line = _ONE_LINE_THEN_OBJECT.match(error.doc, start, error.pos + 1)
    if ran_into_next_line or not error.doc[error.pos :].strip():
        return f"line {line}: not valid JSON: the value that starts here is cut short"
    line += error.doc.count("\n", start, error.pos)
    return f"line {line}, column {error.colno}: not valid JSON: {_cause(error)}"


def _cause(error: json.JSONDecodeError) -> str:
    """Names the usual slips of JSON written by hand, which the parser only calls unexpected."""
    found = error.doc[error.pos : error.pos + 2]
    if found.startswith(("//", "/*", "#")):
        return "comments are not allowed"
    if found == "``":
        return "remove the Markdown fence around it"
    if found.startswith(("'", "“", "”")):
        return 'strings need plain double quotes (")'
    if found.startswith(("]", "}")) and error.doc[: error.pos].rstrip().endswith(","):
        return "remove the comma before this bracket"
    if error.msg.startswith("Invalid control") and found.startswith("\n"):
        return "the line ends inside a string"
    return re.sub(r"( starting)? at$", "", error.msg[0].lower() + error.msg[1:])


_FENCE = re.compile(r"\s*(?:[-*+] +|\d+[.)] +)?(`{3,}(?=[^`]*$)|~{3,})")
_HEADING = re.compile(r" {0,3}#{1,6}(\s|$)")
_UNDERLINE = re.compile(r" {0,3}(=+|-+)$")
_RULE = re.compile(r"\s*([-*_=])(?: *\1){2,}$")


def paragraphs(text: str) -> Iterator[tuple[int, str]]:
    """Each paragraph with its first line. Code stays whole, and a heading stays with its text."""
    held: list[str] = []
    first_line = 0
    for line, lines in _blocks(text):
        if not held:
            first_line = line
        held.append("\n".join(lines))
        if not _is_heading(lines):
            yield first_line, "\n\n".join(held).strip()
            held = []
    if held:
        yield first_line, "\n\n".join(held).strip()


def _is_heading(lines: list[str]) -> bool:
    is_underlined = len(lines) == 2 and _UNDERLINE.match(lines[1])
    return bool(is_underlined or (len(lines) == 1 and _HEADING.match(lines[0])))


def _blocks(text: str) -> Iterator[tuple[int, list[str]]]:
    """Runs of lines between blank lines and rules. A heading is a block of its own."""
    block: list[str] = []
    first_line, fence = 0, ""
    for number, raw in enumerate(text.split("\n"), 1):
        line = raw.rstrip()
        if fence:
            block.append(line)
            if line.lstrip().startswith(fence) and not line.lstrip().strip(fence[0]):
                fence = ""
            continue
        underlines = len(block) == 1 and _UNDERLINE.match(line) and not _is_heading(block)
        is_gap = not line or (_RULE.match(line) and not underlines)
        if block and (is_gap or _HEADING.match(line) or _is_heading(block)):
            yield first_line, block
            block = []
        if not is_gap:
            first_line = first_line if block else number
            block.append(line)
            fence = opening[1] if (opening := _FENCE.match(line)) else ""
    if block:
        yield first_line, block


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


def read_as_sent(path: str) -> tuple[list[object], list[str]]:
    """The file as one conversation, with its tool calls and system prompts, and notes on it."""
    if (suffix := Path(path).suffix.lower()) in _OTHER_SUFFIXES:
        raise InvalidValue(f"cannot read {suffix} files; give JSON or JSON Lines")
    values, broken = parse_values(read_text(path))
    items: list[Any] = [item for _, v in values for item in (v if isinstance(v, list) else [v])]
    if lines := list(filter(is_transcript_line, items)):
        said = [{**line["message"], "role": line["type"]} for line in filter(is_dialogue, lines)]
        return list(said), [f"skipped {problem}" for problem in broken]
    if broken:
        raise InvalidValue(broken[0])
    messages: list[object] = []
    for position, item in enumerate(items, 1):
        with located(f"item {position}"):
            messages += _unwrapped(item)
    whole = sum(map(_is_conversation, items))
    return messages, [f"its {whole:,} conversations are played as one"] if whole > 1 else []


def _is_conversation(item: object) -> bool:
    names = {"messages", "input", "turns", "conversation"}
    return isinstance(item, list) or (
        isinstance(item, dict) and "type" not in item and not names.isdisjoint(fields_of(item))
    )


def _unwrapped(item: Any) -> Iterator[object]:
    """The messages of a request's body, or else whatever an ingest would find."""
    fields = {"messages": item} if isinstance(item, list) else fields_of(item)
    inner = fields.get("messages", fields.get("input"))
    if isinstance(item, dict) and ("role" in item or "type" in item):
        yield item
    elif isinstance(inner, list):
        if prompt := fields.get("system") or fields.get("instructions"):
            yield {"role": "system", "content": prompt}
        for message in inner:
            yield from _unwrapped(message)
    else:
        for conversation in read_records([(1, item)], None):
            yield from conversation.messages
