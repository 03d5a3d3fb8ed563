"""Reads a session from a transcript that is still being written, and from the hook's notes."""

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from typing import Any

from ebbtide import _checks
from ebbtide.conversation._messages import read_message, text_of
from ebbtide.conversation._tools import transcript_messages
from ebbtide.exceptions import InvalidType, InvalidValue
from ebbtide.memory._coding.notes import Note, screened
from ebbtide.privacy._firewall import Firewall

Messages = list[dict[str, object]]

# A transcript keeps only the arguments of a slash command.
_COMMAND = re.compile(r"^/[\w:-]+(\s+|$)")


def parsed(data: bytes) -> Any:
    """JSON, with a replacement character for each half of an emoji that was cut in two."""
    value = json.loads(data.decode("utf-8-sig", "replace"))
    if b"\\ud" in data or b"\\uD" in data:
        return json.loads(_checks.mended(json.dumps(value, ensure_ascii=False)))
    return value


def read(path: str, last_bytes: int | None = None) -> Messages:
    """The dialogue in the file, or in its end. Broken lines are skipped, and no file has none."""
    messages: Messages = []
    if not os.path.isfile(path := os.path.expanduser(path)):
        return messages
    with open(path, "rb") as file:
        if last_bytes is not None:
            file.seek(max(os.path.getsize(path) - last_bytes, 0))
        for line in file:
            with suppress(ValueError, RecursionError, InvalidType, InvalidValue):
                for message in _own_messages(parsed(line)):
                    # One line that `retain` would refuse must not cost the whole session.
                    read_message(message)
                    messages.append(message)
    return messages


def _own_messages(line: object) -> Messages:
    """A fork starts with copies, which would double its parent and revive what was forgotten."""
    is_copy = isinstance(line, dict) and line.get("forkedFrom")
    return [] if is_copy else transcript_messages([line])


def after(moment: float, messages: Messages) -> Messages:
    """What follows the last message that was said by then."""
    times = (read_message(message).time for message in messages)
    earlier = [place for place, time in enumerate(times, 1) if time is not None and time <= moment]
    return messages[max(earlier, default=0) :]


def with_notes(messages: Messages, notes: Iterable[Note]) -> Messages:
    """The messages, and then what the notes have and the transcript lacks so far."""
    said = {(message["role"], text_of(message)) for message in messages}
    # A hook that is installed in two scopes hears each event twice.
    runs = groupby((note for note in notes if note["text"]), key=itemgetter("role", "text"))
    late = [note for _, (note, *_) in runs if not _is_among(note, said)]
    if late:
        # A note has been through the firewall, and the transcript has not.
        firewall = Firewall()
        for role, text in [(str(message["role"]), text_of(message)) for message in messages]:
            said |= {(role, screened(text, role, one)[0]) for one in (firewall, Firewall())}
    return messages + [
        {"role": note["role"], "content": note["text"], "time": float(note["time"])}
        for note in late
        if not _is_among(note, said)
    ]


def _is_among(note: Note, said: set[tuple[object, str]]) -> bool:
    role, text = note["role"], note["text"]
    arguments = _COMMAND.sub("", text)
    return not arguments or (role, text) in said or (role, arguments) in said
