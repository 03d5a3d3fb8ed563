"""Finds the fields, messages and conversations in parsed JSON."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any

from ebbtide import _checks
from ebbtide.conversation.contents import Conversation
from ebbtide.conversation.messages import Message, check_labels, read_message, role_named
from ebbtide.conversation.times import read_time
from ebbtide.conversation.wrappers import unwrapped
from ebbtide.exceptions import InvalidType, InvalidValue

Fields = dict[str, Any]

# Keys are compared in lower case, without spaces, hyphens or underscores. The first name wins.
TIME_KEYS = ("time", "timestamp", "createdat", "datetime", "date", "at")
ID_KEYS = ("id", "diaid", "messageid", "uuid")
_CONVERSATION_ID = ("thread", "threadid", "conversationid", "id", "sampleid", "sessionid")
_MESSAGE_LISTS = ("messages", "turns", "conversation", "conversations")
_TIME_LIKE = re.compile(r"^(ts|when|day|sent|sentat|created|posted)$|time|date$")
_NUMBERED_SESSION = re.compile(r"session(\d{1,9})")


@contextmanager
def located(place: str) -> Iterator[None]:
    """Puts the place in front of any complaint about the input."""
    try:
        yield
    except (InvalidValue, InvalidType) as error:
        raise InvalidValue(f"{place}: {error}" if place else str(error)) from None


def read_records(values: list[tuple[int, object]], thread: str | None) -> list[Conversation]:
    """Reads messages and conversations, whether they stand alone or in lists."""
    return [Conversation(name, said) for name, said in _collected(values, thread).threads.items()]


def read_by_owner(values: list[tuple[int, object]], thread: str | None) -> list[Conversation]:
    """The same, with each `user_id`'s messages apart. A reply with none goes with its question."""
    collector = _collected(values, thread)
    parts: dict[tuple[str | None, str | None], list[Message]] = {}
    for name, messages in collector.threads.items():
        signed = list(zip(messages, collector.user_ids[name], strict=True))
        # Beside a speaker, a user's id is one of a chat's members. An assistant may have its own.
        people = dict.fromkeys(id for it, id in signed if id and _is_unnamed_user(it))
        owner = next(iter(people), None)
        for message, id in signed:
            owner = id if id in people else owner
            parts.setdefault((name, owner), []).append(message)
    return [Conversation(name, said, owner=owner) for (name, owner), said in parts.items()]


def _is_unnamed_user(message: Message) -> bool:
    return message.role == "user" == role_named(message.speaker)


def _collected(values: list[tuple[int, object]], thread: str | None) -> "_Collector":
    collector = _Collector(thread)
    for line, value in values:
        with located(f"line {line}" if len(values) > 1 else ""):
            collector.add(value)
    threads = collector.threads
    if threads and not any(message.text for messages in threads.values() for message in messages):
        raise InvalidValue("no message has any text; it belongs under 'content' or 'text'")
    return collector


class _Collector:
    """Sorts messages into threads, in the order of the file."""

    def __init__(self, file_thread: str | None) -> None:
        self.threads: dict[str | None, list[Message]] = {}
        # Of each message, or else of its conversation.
        self.user_ids: dict[str | None, list[str | None]] = {}
        self._user_id: str | None = None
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
        fields = fields_of(item)
        self._user_id = _user_id(fields)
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
            self._add_sessions(fields_of(fields[key]), self._name(fields), key)

    def _name(self, conversation: Fields) -> str | None:
        """Its own id, else the file's name. The first has no number, so a file may grow."""
        self._conversations += 1
        if (own := first_given(conversation, *_CONVERSATION_ID)) is not None:
            return thread_named(own)
        return thread_named(
            self._file_thread, self._conversations if self._conversations > 1 else None
        )

    def _add_sessions(self, sessions: Fields, name: str | None, key: str) -> None:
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
                self._add_messages(turns, thread_named(name, number), time)

    def _add_messages(self, items: list[object], name: str | None, time: float | None) -> None:
        for position, item in enumerate(items, 1):
            with located(f"message {position}"):
                self._add_message(fields_of(item), name, time)

    def _add_message(self, fields: Fields, name: str | None, time: float | None = None) -> None:
        own = first_given(fields, "thread", "threadid", "conversationid")
        thread = thread_named(
            name if own is None else own, first_given(fields, "session", "sessionid")
        )
        self.threads.setdefault(thread, []).append(message_in(fields, time))
        self.user_ids.setdefault(thread, []).append(_user_id(fields) or self._user_id)


def _user_id(fields: Fields) -> str | None:
    id = first_given(fields, "userid")
    return text_at(fields, "userid") if isinstance(id, str | int) else None


def _holds_conversations(items: object) -> bool:
    first = items[0] if isinstance(items, list) and items else None
    return isinstance(first, dict) and not fields_of(first).keys().isdisjoint(_MESSAGE_LISTS)


def message_in(fields: Fields, default_time: float | None) -> Message:
    if fields.get("role") is None and (inner := unwrapped(fields)) is not fields:
        fields = fields_of(inner)
    if (time := _time(fields)) is None and default_time is None:
        _refuse_unread_time(fields)
    fields["time"] = default_time if time is None else time
    fields["id"] = first_given(fields, *ID_KEYS)
    if (speaker := first_given(fields, "speaker", "author", "sender")) is not None:
        # A word such as "human" tells the role, and is still what the file calls its speaker.
        fields["sender" if isinstance(speaker, dict) else "speaker"] = speaker
    for key in ("content", "parts"):
        if isinstance(fields.get(key), list):
            fields[key] = [fields_of(part) for part in fields[key]]
    if (caption := first_given(fields, "blipcaption")) and isinstance(fields.get("text"), str):
        fields["text"] = f"{fields['text'].rstrip()} [image: {caption}]"
    message = read_message(fields)
    if message.tags or message.metadata:
        check_labels(message)
    text = message.text.strip()
    return message if len(text) == len(message.text) else replace(message, text=text)


def _refuse_unread_time(fields: Fields) -> None:
    """With neither a known speaker nor a known time, it is some other program's record."""
    if first_given(fields, "role", "name", "speaker", "author", "sender", "type") is None:
        for key in filter(_TIME_LIKE.search, fields):
            if key not in TIME_KEYS and first_given(fields, key) is not None:
                raise InvalidValue(f"a message of unknown shape: its time may be under {key!r}")


def _time(fields: Fields) -> float | None:
    day, clock = fields.get("date"), fields.get("time")
    if isinstance(day, str) and isinstance(clock, str) and re.match(r"\s*\d\d?:\d\d", clock):
        return read_time(f"{day} {clock}")
    return read_time(first_given(fields, *TIME_KEYS))


def fields_of(item: object) -> Fields:
    """An object's values under the plain spellings of their keys."""
    if isinstance(item, str):
        return {"text": item}
    if not isinstance(item, dict):
        kind = "null" if item is None else "a list" if isinstance(item, list) else repr(item)[:30]
        raise InvalidValue(f"expected an object or a string, not {kind}")
    fields = {plain_key(key): value for key, value in item.items()}
    if len(fields) < len(item):
        for key, value in item.items():
            if fields[plain_key(key)] != value:
                raise InvalidValue(f"the key {key!r} is there in two spellings, which disagree")
    return fields


@lru_cache(maxsize=256)
def plain_key(key: str) -> str:
    """A leading underscore stays, since `_id` and `id` are different things."""
    return re.sub(r"(?<=[^\W_])[\s_-]+", "", key.strip().lower())


def first_given(fields: Fields, *keys: str) -> Any:
    """The first value that is not blank. Spreadsheets and data frames write 3 as 3.0."""
    for key in keys:
        value = fields.get(key)
        if value is not None and value != "":
            return int(value) if isinstance(value, float) and value.is_integer() else value
    return None


def thread_named(*parts: object) -> str | None:
    names = []
    for part in parts:
        if isinstance(part, list | dict):
            raise InvalidValue("a thread, session or conversation id must be a string or a number")
        if isinstance(part, float):
            _checks.finite(part, "a thread, session or conversation id")
        if part is not None and (name := str(part).strip()):
            names.append(name)
    return _checks.name("/".join(names), "the thread") if names else None


def objects_in(items: object, what: str) -> Iterator[tuple[str, Fields]]:
    """Each object of a list with its place, such as "message 3". Null is an empty list."""
    if not isinstance(items, list | None):
        raise InvalidValue(f"the {what}s must be a list")
    for position, item in enumerate(items or (), 1):
        if not isinstance(item, dict):
            raise InvalidValue(f"{what} {position}: expected an object")
        yield f"{what} {position}", fields_of(item)


def object_at(fields: Fields, key: str) -> Fields:
    """The object under a key. It is empty if there is none."""
    if not isinstance(value := fields.get(key) or {}, dict):
        raise InvalidValue(f"{key!r} must be an object")
    return fields_of(value)


def text_at(fields: Fields, *keys: str) -> str | None:
    """The first that is given, be it a string or a number."""
    if isinstance(value := first_given(fields, *keys), list | dict):
        raise InvalidValue(f"{keys[0]!r} must be a string")
    return None if value is None else _checks.mended(str(value)).strip() or None


def has_keys(item: object, *keys: str) -> bool:
    return isinstance(item, dict) and set(keys) <= set(map(plain_key, item))
