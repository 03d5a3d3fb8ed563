"""Finds the conversations in parsed JSON."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from ebbtide import _checks
from ebbtide.cli._readers.times import read_time
from ebbtide.conversation._messages import Message, read_message
from ebbtide.conversation._transcript import read_transcript_line, session_thread
from ebbtide.exceptions import InvalidType, InvalidValue
from ebbtide.memory._drafts import described

_Fields = dict[str, Any]

# Keys are compared in lower case, without spaces, hyphens or underscores. The first name wins.
_TIME = ("time", "timestamp", "createdat", "datetime", "date", "at")
_MESSAGE_ID = ("id", "diaid", "messageid", "uuid")
_CONVERSATION_ID = ("thread", "threadid", "conversationid", "id", "sampleid", "sessionid")
_MESSAGE_LISTS = ("messages", "turns", "conversation", "conversations")
_NUMBERED_SESSION = re.compile(r"session(\d{1,9})")


@dataclass(frozen=True, slots=True)
class Conversation:
    """The messages of one thread. `skipped` describes each broken line of a transcript."""

    thread: str | None
    messages: list[Message]
    skipped: list[str] = field(default_factory=list)
    # Whether they are the paragraphs of a file.
    is_document: bool = False


@contextmanager
def located(place: str) -> Iterator[None]:
    """Puts the place in front of any complaint about the input."""
    try:
        yield
    except (InvalidValue, InvalidType) as error:
        raise InvalidValue(f"{place}: {error}" if place else str(error)) from None


def read_transcript(
    lines: list[tuple[str, object]], broken: list[str], thread: str | None
) -> list[Conversation]:
    """A live transcript can hold a half-written line, so broken lines are reported, not fatal."""
    threads: dict[str | None, list[Message]] = {}
    skipped = list(broken)
    for place, line in lines:
        try:
            if not isinstance(line, dict):
                raise InvalidType("not a JSON object")
            line["timestamp"] = read_time(line.get("timestamp"))
            if message := read_transcript_line(line):
                session = _first(line, "sessionId")
                name = thread if session is None else _thread(session_thread(session))
                threads.setdefault(name, []).append(message)
        except (InvalidValue, InvalidType) as error:
            skipped.append(f"{place}: {error}")
    if skipped and not threads:
        raise InvalidValue(skipped[0])
    conversations = [Conversation(name, messages) for name, messages in threads.items()]
    if skipped:
        conversations[0].skipped.extend(skipped)
    return conversations


def read_records(values: list[tuple[int, object]], thread: str | None) -> list[Conversation]:
    """Reads messages and conversations, whether they stand alone or in lists."""
    collector = _Collector(thread)
    for line, value in values:
        with located(f"line {line}" if len(values) > 1 else ""):
            collector.add(value)
    threads = collector.threads
    if threads and not any(message.text for messages in threads.values() for message in messages):
        raise InvalidValue("no message has any text; it belongs under 'content' or 'text'")
    return [Conversation(name, messages) for name, messages in threads.items()]


class _Collector:
    """Sorts messages into threads, in the order of the file."""

    def __init__(self, file_thread: str | None) -> None:
        self.threads: dict[str | None, list[Message]] = {}
        self._file_thread = file_thread
        self._conversations = 0

    def add(self, value: object) -> None:
        if not isinstance(value, list):
            self._add_item(value)
            return
        for position, item in enumerate(value, 1):
            with located(f"item {position}"):
                self._add_item({"messages": item} if isinstance(item, list) else item)

    def _add_item(self, item: object) -> None:
        fields = _fields(item)
        key = next(
            (key for key in _MESSAGE_LISTS if isinstance(fields.get(key), list | dict)), None
        )
        if key is None:
            self._add_message(fields, self._file_thread)
        elif key == "conversations" and _holds_conversations(fields[key]):
            self.add(fields[key])
        elif isinstance(fields[key], list):
            self._add_messages(fields[key], self._name(fields), _time(fields))
        else:
            self._add_sessions(_fields(fields[key]), self._name(fields), key)

    def _name(self, conversation: _Fields) -> str | None:
        """Its own id, else the file's name. The first has no number, so a file may grow."""
        self._conversations += 1
        if (own := _first(conversation, *_CONVERSATION_ID)) is not None:
            return _thread(own)
        return _thread(self._file_thread, self._conversations if self._conversations > 1 else None)

    def _add_sessions(self, sessions: _Fields, name: str | None, key: str) -> None:
        """LoCoMo's published shape: lists under `session_1`, with `session_1_date_time`."""
        matches = filter(None, map(_NUMBERED_SESSION.fullmatch, sessions))
        numbers = sorted((match[1] for match in matches), key=int)
        if not numbers:
            raise InvalidValue(f"'{key}' must be a list of messages")
        for number in numbers:
            with located(f"session_{number}"):
                turns = sessions[f"session{number}"]
                if not isinstance(turns, list):
                    raise InvalidValue("must be a list of messages")
                time = read_time(sessions.get(f"session{number}datetime"))
                self._add_messages(turns, _thread(name, number), time)

    def _add_messages(self, items: list[object], name: str | None, time: float | None) -> None:
        for position, item in enumerate(items, 1):
            with located(f"message {position}"):
                self._add_message(_fields(item), name, time)

    def _add_message(self, fields: _Fields, name: str | None, time: float | None = None) -> None:
        own = _first(fields, "thread", "threadid", "conversationid")
        thread = _thread(name if own is None else own, _first(fields, "session", "sessionid"))
        self.threads.setdefault(thread, []).append(_message(fields, time))


def _holds_conversations(items: object) -> bool:
    first = items[0] if isinstance(items, list) and items else None
    return isinstance(first, dict) and not _fields(first).keys().isdisjoint(_MESSAGE_LISTS)


def _message(fields: _Fields, default_time: float | None) -> Message:
    time = _time(fields)
    fields["time"] = default_time if time is None else time
    fields["id"] = _first(fields, *_MESSAGE_ID)
    fields["speaker"] = _first(fields, "speaker", "author", "sender")
    if isinstance(fields.get("content"), list):
        fields["content"] = [_fields(part) for part in fields["content"]]
    if (caption := _first(fields, "blipcaption")) and isinstance(fields.get("text"), str):
        fields["text"] = f"{fields['text'].rstrip()} [image: {caption}]"
    message = read_message(fields)
    if message.tags or message.metadata:
        described(message.tags, message.metadata, None)
    text = message.text.strip()
    return message if len(text) == len(message.text) else replace(message, text=text)


def _time(fields: _Fields) -> float | None:
    day, clock = fields.get("date"), fields.get("time")
    if isinstance(day, str) and isinstance(clock, str) and re.match(r"\s*\d\d?:\d\d", clock):
        return read_time(f"{day} {clock}")
    return read_time(_first(fields, *_TIME))


def _fields(item: object) -> _Fields:
    if isinstance(item, str):
        return {"text": item}
    if not isinstance(item, dict):
        kind = "null" if item is None else "a list" if isinstance(item, list) else repr(item)[:30]
        raise InvalidValue(f"expected an object or a string, not {kind}")
    fields = {_plain(key): value for key, value in item.items()}
    if len(fields) < len(item):
        for key, value in item.items():
            if fields[_plain(key)] != value:
                raise InvalidValue(f"the key {key!r} is there in two spellings, which disagree")
    return fields


@lru_cache(maxsize=256)
def _plain(key: str) -> str:
    """A leading underscore stays, since `_id` and `id` are different things."""
    return re.sub(r"(?<=[^\W_])[\s_-]+", "", key.strip().lower())


def _first(fields: _Fields, *keys: str) -> Any:
    """The first value that is not blank. Spreadsheets and data frames write 3 as 3.0."""
    for key in keys:
        value = fields.get(key)
        if value is not None and value != "":
            return int(value) if isinstance(value, float) and value.is_integer() else value
    return None


def _thread(*parts: object) -> str | None:
    names = []
    for part in parts:
        if isinstance(part, list | dict):
            raise InvalidValue("a thread, session or conversation id must be a string or a number")
        if isinstance(part, float):
            _checks.finite(part, "a thread, session or conversation id")
        if part is not None and (name := str(part).strip()):
            names.append(name)
    return _checks.name("/".join(names), "the thread") if names else None
