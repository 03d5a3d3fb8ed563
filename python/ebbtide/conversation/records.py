"""Finds the conversations in parsed JSON, and reads their times as people write them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache
from typing import Any

from ebbtide import _checks
from ebbtide.conversation.claude_code import read_transcript_line, session_thread
from ebbtide.conversation.messages import Message, check_labels, read_message
from ebbtide.exceptions import InvalidType, InvalidValue

_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?")
_SPREADSHEET_DAYS = range(30_000, 60_000)
# As seconds this is the year 5138, and as milliseconds 1973.
_SMALLEST_MILLISECONDS = 1e11
# JavaScript's "GMT+0100 (Central European Time)", whose sign dateutil would reverse, and a
# weekday in brackets.
_DECORATION = re.compile(r"\b(?:GMT|UTC) ?(?=[+-]\d)|(?<=[+-]\d{4}) \([\w ]+\)$|[()]")
# A month's name, or a full year before the month and day.
_CLEAR_ORDER = re.compile(
    r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|(^|\s)\d{4}([/.-]\d\d?[/.-]|\d{4})|^\d{4}",
    re.IGNORECASE,
)
# Hours from UTC. CST, IST and BST are absent because each names several zones.
_ZONES = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_ZONES |= {"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11}
_MAX_CHARACTERS = 100
_FIX = "write it like 2025-03-31T09:30:00+01:00"


def read_time(value: object) -> float | None:
    """Epoch seconds, or None for a blank. A time with no zone is left for the bank to place."""
    if isinstance(value, str):
        return _from_text(" ".join(value.split()))
    if isinstance(value, int | float) and not isinstance(value, bool | _checks.Unzoned):
        return _from_number(_checks.finite(value, "time"))
    return None if value is None else _checks.open_epoch(value, "time")


def _from_number(number: float) -> float:
    if int(number) in _SPREADSHEET_DAYS:
        raise InvalidValue(f"time {number:g} looks like a spreadsheet's day number; {_FIX}")
    if _COMPACT_DATE.fullmatch(digits := str(int(number))):
        return _checks.open_epoch(f"{digits[:8]}T{digits[8:] or '00'}", "time")
    # Milliseconds, microseconds, nanoseconds.
    for unit in (1e9, 1e6, 1e3):
        if abs(number) >= _SMALLEST_MILLISECONDS * unit / 1e3:
            return _checks.epoch(number / unit, "time")
    return _checks.epoch(number, "time")


@lru_cache(maxsize=256)
def _from_text(text: str) -> float | None:
    if not text:
        return None
    if len(text) > _MAX_CHARACTERS:
        raise InvalidValue(f"time {text[:30]!r}... is not a date; {_FIX}")
    if _NUMBER.fullmatch(text):
        if len(text) == 4:
            raise InvalidValue(f"time {text!r} lacks a day, a month or a year; {_FIX}")
        return _from_number(_checks.finite(float(text), "time"))
    try:
        return _checks.open_epoch(text, "time")
    except InvalidValue:
        return _checks.open_epoch(_from_other_spelling(text).isoformat(), "time")


def _from_other_spelling(text: str) -> datetime:
    try:
        moment = _parsed(text)
        moment.utcoffset()  # Refuses an offset of a day or more.
        is_complete = moment == _parsed(text, default=datetime(2004, 3, 3))
        readings = {moment.date()} | {other.date() for other in _other_orders(text)}
    except InvalidValue:
        raise
    except (ValueError, ArithmeticError):
        raise InvalidValue(f"time {text!r} is not a date; {_FIX}") from None
    if not is_complete:
        raise InvalidValue(f"time {text!r} lacks a day, a month or a year; {_FIX}")
    if len(readings) > 1:
        choices = " or ".join(map(str, sorted(readings)))
        raise InvalidValue(f"time {text!r} is ambiguous: it could be {choices}; {_FIX}")
    return moment


def _other_orders(text: str) -> list[datetime]:
    """Readings with the day or the year first, unless the spelling leaves no doubt."""
    if _CLEAR_ORDER.search(text):
        return []
    return [_parsed(text, dayfirst=True), _parsed(text, yearfirst=True)]


def _parsed(
    text: str,
    default: datetime = datetime(2000, 1, 1),
    dayfirst: bool = False,
    yearfirst: bool = False,
) -> datetime:
    from dateutil import parser  # Slow to import, and most files hold ISO 8601.

    def zone(name: str | None, offset: int | None) -> int | None:
        if offset is not None or name is None:
            return offset
        if name not in _ZONES:
            raise InvalidValue(f"time {text!r} has an unknown or ambiguous zone, {name}; {_FIX}")
        return _ZONES[name] * 3600

    plain = _DECORATION.sub("", text)
    return parser.parse(
        plain, default=default, dayfirst=dayfirst, yearfirst=yearfirst, tzinfos=zone
    )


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
    # Whether they are an agent's session, some of which a hook may have stored without ids.
    is_session: bool = False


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
                session = first_given(line, "sessionId")
                name = thread if session is None else _thread(session_thread(session))
                threads.setdefault(name, []).append(message)
        except (InvalidValue, InvalidType) as error:
            skipped.append(f"{place}: {error}")
    if skipped and not threads:
        raise InvalidValue(skipped[0])
    conversations = [Conversation(name, said, is_session=True) for name, said in threads.items()]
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
        fields = fields_of(item)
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

    def _name(self, conversation: _Fields) -> str | None:
        """Its own id, else the file's name. The first has no number, so a file may grow."""
        self._conversations += 1
        if (own := first_given(conversation, *_CONVERSATION_ID)) is not None:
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
                self._add_message(fields_of(item), name, time)

    def _add_message(self, fields: _Fields, name: str | None, time: float | None = None) -> None:
        own = first_given(fields, "thread", "threadid", "conversationid")
        thread = _thread(name if own is None else own, first_given(fields, "session", "sessionid"))
        self.threads.setdefault(thread, []).append(message_in(fields, time))


def _holds_conversations(items: object) -> bool:
    first = items[0] if isinstance(items, list) and items else None
    return isinstance(first, dict) and not fields_of(first).keys().isdisjoint(_MESSAGE_LISTS)


def message_in(fields: _Fields, default_time: float | None) -> Message:
    time = _time(fields)
    fields["time"] = default_time if time is None else time
    fields["id"] = first_given(fields, *_MESSAGE_ID)
    fields["speaker"] = first_given(fields, "speaker", "author", "sender")
    if isinstance(fields.get("content"), list):
        fields["content"] = [fields_of(part) for part in fields["content"]]
    if (caption := first_given(fields, "blipcaption")) and isinstance(fields.get("text"), str):
        fields["text"] = f"{fields['text'].rstrip()} [image: {caption}]"
    message = read_message(fields)
    if message.tags or message.metadata:
        check_labels(message)
    text = message.text.strip()
    return message if len(text) == len(message.text) else replace(message, text=text)


def _time(fields: _Fields) -> float | None:
    day, clock = fields.get("date"), fields.get("time")
    if isinstance(day, str) and isinstance(clock, str) and re.match(r"\s*\d\d?:\d\d", clock):
        return read_time(f"{day} {clock}")
    return read_time(first_given(fields, *_TIME))


def fields_of(item: object) -> _Fields:
    """An object's values under the plain spellings of their keys."""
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


def first_given(fields: _Fields, *keys: str) -> Any:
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
