"""Stores a session from its transcript and from the hook's notes, either of which may lag."""

import os
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, zip_longest
from operator import itemgetter
from pathlib import Path
from typing import Any

from ebbtide.coding.project import Project
from ebbtide.conversation.messages import read_message, read_messages, text_of
from ebbtide.conversation.transcripts import Messages, Transcript, read_live
from ebbtide.conversation.wrappers import getter
from ebbtide.integrations.hooks.notes import Note, Notes, screened
from ebbtide.memory import bookkeeping, sessions
from ebbtide.memory.results import Receipt
from ebbtide.privacy.firewall import Firewall
from ebbtide.store.table import several_writes

# A slash command's arguments go to the command, and are not said to the agent.
COMMAND = re.compile(r"^/[\w:-]+(\s+|$)")
# A shorter ending that two replies share may be chance.
_TELLING_ENDING = 20
# The name of the state that all sessions share.
_WHOLE_BANK = ""


@several_writes()
def store(project: Project, notes: Notes, thread: str, waiting: Sequence[Note]) -> Receipt:
    path = next((note["transcript"] for note in reversed(waiting) if note["transcript"]), "")
    last = waiting[-1]
    setting = project.setting(Path(last.get("root") or project.root), last.get("branch"))
    transcript = read_live(thread.split(":")[1], path)
    if not path:
        # The notes are then only the latest turns, and not the session so far.
        said = with_notes([], (one for one in waiting if not _is_command(one)))
        return project.memory.ingest(sessions.labelled(read_messages(said), setting), thread=thread)
    count, erased_at = _erased(project, notes, thread)
    # A fork has a thread of its own, and copies of what was erased.
    erased_at = max(erased_at, _erased(project, notes, _WHOLE_BANK)[1], notes.erased_at() or 0)
    reached = [
        one
        for one, next in zip_longest(waiting, waiting[1:])
        if _may_have_reached(one, next, transcript, path)
    ]
    messages = after(erased_at, transcript.messages[int(count) :])
    # A call that still waits for its result may yet be refused.
    while messages and _has_only_calls(messages[-1]):
        messages.pop()
    if not (turns := with_notes(messages, reached)):
        return Receipt()
    return retain(project, notes, turns, thread, setting, len(transcript.messages))


def retain(
    project: Project,
    notes: Notes,
    messages: Messages,
    thread: str,
    setting: sessions.Setting,
    count: int,
) -> Receipt:
    """Also notes that `count` messages of the transcript are stored, so none returns if erased."""
    if (receipt := project.retain(messages, thread, setting)).ids:
        for name in (thread, _WHOLE_BANK):
            with notes.state(name) as state:
                state.stored, state.thread = [count, time.time()], thread
    return receipt


def _erased(project: Project, notes: Notes, name: str) -> list[float]:
    """How many messages had been stored when the bank was erased, and by what time."""
    with notes.state(name) as state:
        # Its cursor is gone, so the bank was erased, maybe on another machine.
        if state.thread and not bookkeeping.is_session(project.bank.table, state.thread):
            state.erased = state.stored
        return state.erased or [0, 0.0]


def _is_command(note: Note) -> bool:
    return note["role"] == "user" and bool(COMMAND.match(note["text"]))


def _has_only_calls(message: Mapping[str, Any]) -> bool:
    return all(getter(block)("type") == "tool_use" for block in message["content"])


def _may_have_reached(
    note: Note, following: Note | None, transcript: Transcript, path: str
) -> bool:
    """Whether to store a note that the transcript lacks. Another hook may have blocked a prompt."""
    if note["role"] != "user":
        return True
    if _is_command(note):
        return False
    reply = following["text"] if following and following["role"] == "assistant" else ""
    if reply and not transcript.ends_blocked:
        return reply not in map(text_of, transcript.messages[-1:])
    # If the transcript gets the prompt yet, it is stored from there.
    return not os.path.isfile(os.path.expanduser(path))


def after(moment: float, messages: Messages) -> Messages:
    """What follows the last message that was said by then."""
    if not moment:
        return messages
    times = (read_message(message).time for message in messages)
    earlier = [place for place, at in enumerate(times, 1) if at is not None and at <= moment]
    return messages[max(earlier, default=0) :]


def with_notes(messages: Messages, notes: Iterable[Note]) -> Messages:
    """The messages, and then what the notes have and the transcript lacks so far."""
    spoken = [(str(message["role"]), text) for message in messages if (text := text_of(message))]
    said = set(spoken)

    def is_among(note: Note) -> bool:
        role, text = spoken[-1] if spoken else ("", "")
        # A host may give all the replies of a turn as one.
        is_joined = note["role"] == role == "assistant" and len(text) > _TELLING_ENDING
        return (note["role"], note["text"]) in said or (is_joined and note["text"].endswith(text))

    # A hook that is installed in two scopes hears each event twice.
    runs = groupby((note for note in notes if note["text"]), key=itemgetter("role", "text"))
    late = [note for _, (note, *_) in runs if not is_among(note)]
    if late:
        # A note has been through the firewall, and the transcript has not.
        firewall = Firewall()
        for role, text in spoken:
            said |= {(role, screened(text, role, one)[0]) for one in (firewall, Firewall())}
    return messages + [
        {"role": note["role"], "content": note["text"], "time": float(note["time"])}
        for note in late
        if not is_among(note)
    ]
