"""Answers Claude Code's hook events: a briefing, recall for each prompt, and retention."""

import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from ebbtide import _checks, _core
from ebbtide.coding.agent_memory import CodingMemory
from ebbtide.conversation.claude_code import (
    Messages,
    parse_mended,
    read_session,
    read_transcript_line,
    session_thread,
)
from ebbtide.conversation.messages import read_message, text_of
from ebbtide.exceptions import EbbtideError, InvalidValue, StoreUnavailable
from ebbtide.integrations import settings
from ebbtide.integrations.hooks import _log
from ebbtide.integrations.hooks._watchdog import Watchdog
from ebbtide.integrations.hooks.notes import Note, Notes, screened
from ebbtide.privacy.firewall import OFF_THE_RECORD, PRIVATE, Firewall

EVENTS = ("SessionStart", "UserPromptSubmit", "Stop", "PreCompact", "SessionEnd")
# What the installer tells Claude Code to allow.
TIMEOUT_SECONDS = 10

_PATIENCE_SECONDS = 0.6
# In UTF-16 units, as Claude Code counts. It moves a longer text to a file.
_MOST_OUTPUT = 10_000
# A prompt with fewer terms, such as "and for staging?", leans on the turn before it.
_TERMS_THAT_STAND_ALONE = 3
_LAST_TURN_BYTES = 256 << 10
_DROPS = {
    OFF_THE_RECORD: "a message is off the record, so neither it nor the reply is remembered.",
    PRIVATE: "a message is all private, so it is not remembered.",
}


def respond(
    data: bytes,
    output: dict[str, object],
    give_up: Callable[[str], object],
    bank: str | None = None,
    url: str | None = None,
    event: str | None = None,
) -> None:
    """Fills in what to print for one event. `give_up` must end the process, from any thread."""
    fields = parse_mended(data)
    if not isinstance(fields, dict):
        raise InvalidValue("the input must be one JSON object")
    if (name := fields.get("hook_event_name") or event) not in EVENTS:
        return
    patience = settings.positive("EBBTIDE_HOOK_TIMEOUT", _PATIENCE_SECONDS)
    watchdog = Watchdog(patience, max(TIMEOUT_SECONDS - 1, patience), give_up)
    url = settings.url(url)
    if not (embedder := settings.text("EBBTIDE_EMBEDDER")):
        # The bank's own model is used if it is here. A hook has no time to download it.
        os.environ.setdefault("HF_HUB_OFFLINE", "1")
    memory = CodingMemory(
        settings.project_directory(_text(fields, "cwd") or "."),
        bank=bank or settings.place("EBBTIDE_BANK"),
        store=watchdog.store(url),
        embedder=embedder,
    )
    notes = Notes(memory.project.store, memory.project.bank, url)
    if context := _Session(memory, notes, fields, output).handle(name):
        context = _within_limit(context)
        output["hookSpecificOutput"] = {"hookEventName": name, "additionalContext": context}


def _text(fields: Mapping[str, Any], name: str) -> str:
    return value if isinstance(value := fields.get(name), str) else ""


def _within_limit(context: str) -> str:
    """Drops lines from the end, but not the one that closes the fence."""
    *lines, closing = context.split("\n")
    while len("\n".join([*lines, closing]).encode("utf-16-le")) > 2 * _MOST_OUTPUT:
        lines.pop()
    return "\n".join([*lines, closing])


class _Session:
    """Each event is noted on disk before the server is asked, so giving up loses nothing."""

    def __init__(
        self,
        memory: CodingMemory,
        notes: Notes,
        fields: Mapping[str, Any],
        output: dict[str, object],
    ) -> None:
        self._memory, self._fields, self._notes, self._output = memory, fields, notes, output
        session = _checks.name(_text(fields, "session_id") or "unnamed", "session_id")
        self._thread = _checks.name(session_thread(session), "the session's thread")
        self._transcript = _text(fields, "transcript_path")

    def handle(self, event: str) -> str:
        if event == "UserPromptSubmit":
            return self._recall()
        if event == "SessionStart":
            self._store_waiting()
            return self._memory.briefing(thread=self._thread, set_up=True)
        reply = self._said("assistant", "last_assistant_message")
        self._notes.add(self._thread, self._transcript, "assistant", reply)
        self._store_waiting()
        return ""

    def _said(self, role: str, field: str) -> str:
        """The field's text as the transcript will have it, without what the harness added."""
        message = {"role": role, "content": _text(self._fields, field)}
        said = read_transcript_line({"type": role, "message": message})
        return said.text if said else ""

    def _recall(self) -> str:
        if not (prompt := self._said("user", "prompt")):
            return ""
        staged, dropped = self._notes.add(self._thread, self._transcript, "user", prompt)
        self._tell(dropped)
        self._store_waiting(but=staged)
        turns: Messages = []
        if len(_core.tokenize(prompt)) < _TERMS_THAT_STAND_ALONE:
            turns = read_session(self._transcript, _LAST_TURN_BYTES)
        if not turns or text_of(turns[-1]) != prompt:
            turns.append({"role": "user", "content": prompt})
        budget = {
            option: math.ceil(settings.positive(name, 0))
            for option, name in (("n", "EBBTIDE_MAX_ITEMS"), ("max_tokens", "EBBTIDE_MAX_TOKENS"))
            if settings.text(name)
        }
        return self._memory.context(turns, thread=self._thread, **budget).text

    def _store_waiting(self, but: Path | None = None) -> None:
        """Stores the bank's noted sessions. `but` is the note of a turn that has only begun."""
        for thread, notes in self._notes.by_thread(self._thread).items():
            notes = {path: note for path, note in notes.items() if path != but}
            # A prompt need not wait for another session, whose turn is most likely still running.
            is_running = thread != self._thread and all(n["role"] == "user" for n in notes.values())
            if not notes or (but and is_running):
                continue
            try:
                self._store(thread, notes)
            except StoreUnavailable:
                raise
            except (EbbtideError, OSError) as error:
                # Its notes stay, and it must not cost every later prompt its recall.
                _log.report(f"a session still waits to be stored: {error}")

    def _store(self, thread: str, notes: Mapping[Path, Note]) -> None:
        messages = read_session(transcript := [*notes.values()][-1]["transcript"])
        if erased_at := self._notes.erased_at():
            messages = after(erased_at, messages)
        said = with_notes(messages, notes.values())
        # With no transcript the notes are only the latest turns, and not the session so far.
        keep = self._memory.retain if transcript else self._memory.project.ingest
        receipt = keep(said, thread=thread)
        for path in notes:
            path.unlink(missing_ok=True)
        # The user has heard of a prompt that was dropped, and with it of its reply.
        if not any(note["role"] == "user" and "dropped" in note for note in notes.values()):
            for reason in (*receipt.dropped, *(note.get("dropped") for note in notes.values())):
                self._tell(reason)

    def _tell(self, reason: str | None) -> None:
        if reason in _DROPS:
            self._output["systemMessage"] = f"ebbtide: {_DROPS[reason]}"


# A transcript keeps only the arguments of a slash command.
_COMMAND = re.compile(r"^/[\w:-]+(\s+|$)")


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
