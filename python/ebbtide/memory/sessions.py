"""Turns a session into entries: what was said, and one entry of tool lines for each turn."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ebbtide import _checks
from ebbtide.constants import MAX_RECORD_BYTES
from ebbtide.conversation.messages import Message, is_spoken, listed, read_messages
from ebbtide.conversation.tools import EDITS, ToolCall, ToolError, tool_events
from ebbtide.exceptions import InvalidValue
from ebbtide.memory import _messages, bookkeeping, forks
from ebbtide.memory._messages import Ingest, look_up
from ebbtide.memory._settings import origin_of
from ebbtide.memory.bank import Bank
from ebbtide.memory.drafts import Draft, described, entry_id, plain_cells
from ebbtide.memory.results import Receipt
from ebbtide.memory.schema import Kind
from ebbtide.privacy.firewall import Firewall, Refusal
from ebbtide.store.table import Step

TOOL_SPEAKER = "tool"
# Starts the line with what is left of the agent's plan.
PLAN = "To do: "
# In the metadata of a session's entries.
BRANCH = "branch"

_NAME_CHARS, _TARGET_CHARS, _PATH_CHARS, _ERROR_CHARS, _PLAN_CHARS = 64, 100, 300, 500, 500
_TOOL_IMPORTANCE = 0.1
_OUR_TOOL = re.compile(
    r"ebbtide|(^|__)memory_"
    r"(search|save|feedback|status|update|forget|history|rules|profile|replace|reject)$"
)
_OUR_COMMAND = re.compile(r"\s*ebbtide\s")


class Setting(NamedTuple):
    """Where a session ran. Paths are stored as from `root`, and each entry gets the `metadata`."""

    root: Path | None = None
    metadata: Mapping[str, str] = {}

    def relative(self, path: str) -> str:
        if self.root and os.path.isabs(path) and "\0" not in path:
            for known in (Path(os.path.normpath(path)), Path(os.path.realpath(path))):
                if known.is_relative_to(self.root):
                    return known.relative_to(self.root).as_posix()
        return path.removeprefix("./")


NOWHERE = Setting()


class _ToolLines:
    """Gathers the tool lines of one turn."""

    def __init__(self, firewall: Firewall, compact: bool, setting: Setting) -> None:
        self._firewall, self._compact, self._redacted = firewall, compact, 0
        self._setting = setting
        self._lines: Counter[str] = Counter()
        self._names: dict[str, str | None] = {}
        self._edits: dict[str, list[str]] = {}
        self._size = 0
        self._refused: list[Draft] = []
        self._at: float | None = None

    def add(self, event: ToolCall | ToolError, at: float | None) -> None:
        self._firewall.redacted = 0
        try:
            self._firewall.turn("tool")
            text = self._call(event) if isinstance(event, ToolCall) else self._error(event)
        except Refusal as refusal:
            self._refused.append(Draft(refusal=refusal))
            return
        except (TypeError, ValueError, RecursionError) as error:
            raise InvalidValue(f"a tool call cannot be written as text: {error}") from None
        if text.startswith(PLAN):
            self._lines = Counter(
                {it: n for it, n in self._lines.items() if not it.startswith(PLAN)}
            )
        lines = list(filter(None, text.split("\n")))
        if isinstance(event, ToolError):
            # An edit that failed or was refused has changed no file.
            self._lines -= Counter(self._edits.pop(str(event.id), ()))
        elif self._compact and event.name in EDITS and event.id is not None:
            self._edits[str(event.id)] = lines
        if all(line in self._lines for line in lines):
            self._lines.update(lines)
        elif self._size + len(text) <= MAX_RECORD_BYTES:
            self._lines.update(lines)
            self._at = at or self._at
            self._size += len(text)
            self._redacted += self._firewall.redacted

    def drafts(self, origin: str, thread: str, opener: str) -> list[Draft]:
        """`opener` tells the turn from others. A turn that has grown keeps its id."""
        if not self._lines:
            return self._refused
        id = entry_id(origin, thread, TOOL_SPEAKER, opener or next(iter(self._lines)))
        labels = {"thread": thread, "speaker": TOOL_SPEAKER, "text": "\n".join(self._lines)}
        cells = plain_cells(labels, self._at, Kind.TOOL) | {"importance": _TOOL_IMPORTANCE}
        if self._setting.metadata:
            cells |= described((), self._setting.metadata, self._firewall)
        return [*self._refused, Draft(id, cells, None, self._redacted, grows=True)]

    def _screened(self, text: str) -> str:
        """A text is screened before it is cut, since half a secret may not look like one."""
        text = _checks.mended(text).strip()
        return text and self._firewall.text(text)

    def _call(self, call: ToolCall) -> str:
        is_ours = _OUR_TOOL.search(call.name) or _OUR_COMMAND.match(call.target)
        name = " ".join(self._firewall.label(call.name).split())[:_NAME_CHARS]
        self._names[str(call.id)] = None if is_ours else name
        if is_ours:
            return ""
        if self._compact and (steps := call.open_steps) is not None:
            return PLAN + (
                " ".join(self._screened("; ".join(steps)).split())[:_PLAN_CHARS] or "nothing"
            )
        if self._compact and call.paths:
            paths = (self._screened(self._setting.relative(path)) for path in call.paths)
            return "\n".join(f"{name} {''.join(it.splitlines()[:1])[:_PATH_CHARS]}" for it in paths)
        if self._compact:
            target = "".join(self._screened(call.target).splitlines()[:1])[:_TARGET_CHARS]
        else:
            arguments = self._firewall.metadata(call.arguments)
            target = self._screened(json.dumps(arguments, ensure_ascii=False, default=str))
        return f"{name} {target}".strip()

    def _error(self, error: ToolError) -> str:
        if (name := self._names.get(str(error.id), "A tool")) is None:
            return ""
        text = " ".join(self._screened(error.text)[:_ERROR_CHARS].split())
        paths = [line.partition(" ")[2] for line in self._edits.get(str(error.id), ())]
        return ": ".join(filter(None, [f"{name} failed", ", ".join(paths)[:_PATH_CHARS], text]))


def retain(
    bank: Bank, messages: Iterable[object], thread: str, compact: bool, setting: Setting = NOWHERE
) -> Receipt:
    """The cursor commits with the last batch. A retry finds earlier ones by their ids."""
    read = read_messages(raw := listed(messages))
    _messages.check(read, _checks.name(thread, "a thread"))
    if copies := forks.copies(bank, read, thread):
        raw = [one for place, one in enumerate(raw) if place not in copies]
        read = [one for place, one in enumerate(read) if place not in copies]
    read = labelled(read, setting)
    table, key = bank.table, bookkeeping.session_key("cursor", thread)
    stored = bank.thread(thread)
    # A session is mostly given from its start, on which the exchange at its end does not bear.
    is_reply = all(message.role != "user" for message in read)
    firewall = Firewall(
        bank.secrets, carryover=stored.carryover() if is_reply else stored.carryover().lasting()
    )
    session = _session_drafts(bank, firewall, zip(raw, read, strict=True), thread, compact, setting)
    (cursor,) = bookkeeping.read(table, key)
    new, cursor = _past_cursor(session, cursor)
    spoken = [one for one in session if isinstance(one, _messages.TurnDraft) and not one.refusal]
    steps: list[Step[Any]] = [
        bookkeeping.save(table, key, cursor),
        *stored.saving(firewall.carryover),
    ]
    if new and spoken and not any(turn.has_id for turn in spoken):
        ingest = Ingest(table, bank.settings, bank.secrets, read, thread)
        steps += ingest.line_up(stored, spoken)
    else:
        look_up(
            stored,
            [one for one in new if isinstance(one, _messages.TurnDraft) and one.former_words],
        )
    if new:
        new[-1].then = steps
    return bank.write(new)


def labelled(messages: list[Message], setting: Setting) -> list[Message]:
    def with_metadata(message: Message) -> Message:
        return replace(message, metadata={**setting.metadata, **(message.metadata or {})})

    return list(map(with_metadata, messages)) if setting.metadata else messages


def _session_drafts(
    bank: Bank,
    firewall: Firewall,
    messages: Iterable[tuple[object, Message]],
    thread: str,
    compact: bool,
    setting: Setting,
) -> list[Draft]:
    """A turn runs from one message of the user to the next. Its tool lines come last."""
    origin, zone = origin_of(bank.table), bank.settings.zone
    try:
        label = firewall.label(thread)
    except Refusal as refusal:
        return [Draft(refusal=refusal)]
    drafter = _messages.Drafter(
        firewall, origin, zone, thread, has_aliases=True, ignores_times=True
    )
    made: list[Draft] = []
    tools, opener = _ToolLines(firewall, compact, setting), ""
    for original, message in messages:
        at = None if message.time is None else _checks.placed(message.time, zone)[0]
        events = list(tool_events(original))
        for event in events:
            tools.add(event, at)
        draft = drafter.draft(message)
        if not is_spoken(message):
            made += [] if events or message._output or message.role == "tool" else [draft]
            continue
        if message.role == "user":
            made += tools.drafts(origin, label, opener)
            tools, opener = _ToolLines(firewall, compact, setting), draft.alias or draft.id
        made.append(draft)
    return made + tools.drafts(origin, label, opener)


def _past_cursor(session: list[Draft], cursor: list[Any] | None) -> tuple[list[Draft], list[Any]]:
    """The drafts that the cursor does not cover, and the cursor that covers them all.

    It hashes what would be stored, so it tells nothing of a secret that was taken out.
    """
    count, expected = cursor or (0, "")
    rolling, start, position = hashlib.sha256(), 0, 0
    for place, draft in enumerate(session, 1):
        if draft.refusal and draft.refusal.is_unspoken:
            continue
        position += 1
        rolling.update(f"{draft.alias or draft.id}\0".encode())
        if draft.grows:
            rolling.update(repr(draft.cells["text"]).encode())
        if position == count and rolling.hexdigest() == expected:
            start = place
    return session[start:], [position, rolling.hexdigest()]
