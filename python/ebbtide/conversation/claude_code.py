"""The lines of a Claude Code transcript. Its shape is unstable, so unknown lines are ignored."""

import re
from collections.abc import Mapping
from typing import Any

from ebbtide.conversation.messages import Message, read_message, text_of

_NOT_DIALOGUE = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
# What the harness adds to a message. A block cannot span its own opening tag, which keeps the
# search linear and spares the words after a mere mention of one.
_INSERTED = re.compile(
    r"<(system-reminder|task-notification|local-command-(?:stdout|stderr|caveat)"
    r"|bash-stdout|bash-stderr|command-name|command-message)>(?:(?!<\1>).)*?</\1>"
    r"|</?command-args>|^\[Request interrupted by user[^\]\n]{0,20}\]$",
    re.DOTALL | re.MULTILINE,
)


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
