"""The transcripts of coding agents. Each host has one reader, which knows what a person typed."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ebbtide import _checks
from ebbtide.conversation.messages import read_message
from ebbtide.conversation.transcripts._claude_code import ClaudeCode
from ebbtide.conversation.transcripts._codex import Codex
from ebbtide.conversation.transcripts._cursor import Cursor
from ebbtide.conversation.transcripts._gemini import Gemini
from ebbtide.conversation.transcripts._lines import Reader
from ebbtide.exceptions import InvalidType, InvalidValue

READERS: dict[str, type[Reader]] = {
    "claude-code": ClaudeCode,
    "codex": Codex,
    "gemini": Gemini,
    "cursor": Cursor,
}
SESSION_PREFIX = "session:"

Messages = list[dict[str, object]]


@dataclass(slots=True)
class Transcript:
    """The messages of each session by its thread, or under None if the file names no session.

    A message may lack a time. `skipped` describes each line that could not be read.
    """

    sessions: dict[str | None, Messages] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    directory: str | None = None
    branch: str | None = None
    # Whether the last prompt was stopped by a hook, and so never reached the model.
    ends_blocked: bool = False

    @property
    def messages(self) -> Messages:
        return [message for messages in self.sessions.values() for message in messages]


def session_thread(host: str, session_id: object) -> str:
    """The thread of a session, however its messages arrive."""
    return _checks.name(f"{SESSION_PREFIX}{host}:{session_id}", "the session's thread")


def thread_of_file(host: str, path: str | os.PathLike[str]) -> str | None:
    """For a host whose lines do not name their session."""
    is_named = host == "cursor" and Path(path).stem != "-"
    return session_thread(host, _checks.mended(Path(path).stem)) if is_named else None


def host_of(values: Iterable[object]) -> str | None:
    """The host that wrote these lines, or None if they are no transcript."""
    lines = (value for value in values if isinstance(value, Mapping))
    hosts = (host for line in lines for host, one in READERS.items() if one.recognises(line))
    return next(hosts, None)


def read(host: str, lines: Iterable[tuple[str, object]]) -> Transcript:
    """Takes each line with its place. One that `retain` would refuse does not cost the others."""
    reader, skipped = READERS[host](), []
    sessions: dict[str | None, dict[object, dict[str, object]]] = {}
    for place, line in lines:
        try:
            if not isinstance(line, Mapping):
                raise InvalidType("not a JSON object")
            turns = reader.read(line)
            if reader.starts_over:
                sessions, reader.starts_over = {}, False
            for turn in turns:
                read_message(turn)
                thread = session_thread(host, reader.session) if reader.session else None
                sessions.setdefault(thread, {})[turn["id"] or object()] = turn
        except (InvalidValue, InvalidType) as error:
            skipped.append(f"{place}: {error}")
    directory, branch = (
        it if isinstance(it, str) else None for it in (reader.directory, reader.branch)
    )
    messages = {thread: list(turns.values()) for thread, turns in sessions.items()}
    return Transcript(messages, skipped, directory, branch, reader.ends_blocked)


def transcript_messages(lines: Iterable[object]) -> list[dict[str, object]]:
    """The dialogue among the parsed lines of a coding agent's transcript, with its tool blocks."""
    lines = list(lines)
    host = host_of(lines)
    return read(host, (("", line) for line in lines)).messages if host else []


def parse_mended(data: bytes) -> Any:
    """JSON, with a replacement character for each half of an emoji that was cut in two."""
    value = json.loads(data.decode("utf-8-sig", "replace"))
    if b"\\ud" in data or b"\\uD" in data:
        return json.loads(_checks.mended(json.dumps(value, ensure_ascii=False)))
    return value


def read_live(host: str, path: str | os.PathLike[str], last_bytes: int | None = None) -> Transcript:
    """A file that its host may be writing, or its end. No file has no messages."""
    return read(host, (("", line) for line in live_lines(path, last_bytes)))


def live_lines(path: str | os.PathLike[str], last_bytes: int | None = None) -> Iterator[object]:
    """A half-written line is left for the next read."""
    if not os.path.isfile(path := os.path.expanduser(path)):
        return
    with open(path, "rb") as file:
        is_one_value = file.readline(4).strip() == b"{"
        file.seek(
            0 if is_one_value or not last_bytes else max(os.path.getsize(path) - last_bytes, 0)
        )
        for line in [file.read()] if is_one_value else file:
            with suppress(ValueError, RecursionError):
                yield parse_mended(line)
