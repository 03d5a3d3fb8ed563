"""The lines of a Claude Code transcript. Its shape is unstable, so unknown lines are ignored."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from ebbtide import _checks
from ebbtide.conversation.messages import Message, read_message, text_of
from ebbtide.conversation.tools import is_tool_block
from ebbtide.exceptions import InvalidType, InvalidValue

_NOT_DIALOGUE = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
# What the harness adds to a message. A block cannot span its own opening tag, which keeps the
# search linear and spares the words after a mere mention of one.
_INSERTED = re.compile(
    r"<(system-reminder|task-notification|local-command-(?:stdout|stderr|caveat)"
    r"|bash-stdout|bash-stderr|command-name|command-message)>(?:(?!<\1>).)*?</\1>"
    r"|</?command-args>|^\[Request interrupted by user[^\]\n]{0,20}\]$",
    re.DOTALL | re.MULTILINE,
)

Messages = list[dict[str, object]]


def parse_mended(data: bytes) -> Any:
    """JSON, with a replacement character for each half of an emoji that was cut in two."""
    value = json.loads(data.decode("utf-8-sig", "replace"))
    if b"\\ud" in data or b"\\uD" in data:
        return json.loads(_checks.mended(json.dumps(value, ensure_ascii=False)))
    return value


def is_transcript_line(line: object) -> bool:
    """Whether this is a line that only a transcript would hold."""
    if not isinstance(line, Mapping) or "type" not in line:
        return False
    if line["type"] in ("user", "assistant"):
        return isinstance(line.get("message"), Mapping)
    return "leafUuid" in line or ("sessionId" in line and "parentUuid" in line)


def session_thread(session_id: str) -> str:
    """The thread of a session, however its messages arrive."""
    return f"session:claude-code:{session_id}"


def is_dialogue(line: Mapping[str, Any]) -> bool:
    """Whether the line is a message of the main conversation."""
    is_message = line.get("type") in ("user", "assistant") and is_transcript_line(line)
    return is_message and not any(map(line.get, _NOT_DIALOGUE))


def read_transcript_line(line: Mapping[str, Any]) -> Message | None:
    """What the user or the assistant said on this line, if anything."""
    role = line.get("type")
    if role not in ("user", "assistant") or any(map(line.get, _NOT_DIALOGUE)):
        return None
    text = _INSERTED.sub("", text_of(line.get("message"))).strip()
    if not text:
        return None
    return read_message(
        {"role": role, "text": text, "id": line.get("uuid"), "time": line.get("timestamp")}
    )


def transcript_messages(lines: Iterable[object]) -> list[dict[str, object]]:
    """The dialogue among the parsed lines of a Claude Code transcript, with its tool blocks."""
    messages: list[dict[str, object]] = []
    for line in lines:
        if not (isinstance(line, Mapping) and is_dialogue(line)):
            continue
        said, blocks = read_transcript_line(line), line["message"].get("content")
        content: list[object] = [said.text] if said else []
        if isinstance(blocks, list):
            content += [b for b in blocks if is_tool_block(b)]
        labels = {"role": line["type"], "id": line.get("uuid"), "time": line.get("timestamp")}
        messages.append({**labels, "content": content})
    return messages


def read_session(path: str, last_bytes: int | None = None) -> Messages:
    """The dialogue in the file, or in its end. Broken lines are skipped, and no file has none."""
    messages: Messages = []
    if not os.path.isfile(path := os.path.expanduser(path)):
        return messages
    with open(path, "rb") as file:
        if last_bytes is not None:
            file.seek(max(os.path.getsize(path) - last_bytes, 0))
        for line in file:
            with suppress(ValueError, RecursionError, InvalidType, InvalidValue):
                for message in _own_messages(parse_mended(line)):
                    # One line that `retain` would refuse must not cost the whole session.
                    read_message(message)
                    messages.append(message)
    return messages


def _own_messages(line: object) -> Messages:
    """A fork starts with copies, which would double its parent and revive what was forgotten."""
    is_copy = isinstance(line, dict) and line.get("forkedFrom")
    return [] if is_copy else transcript_messages([line])
