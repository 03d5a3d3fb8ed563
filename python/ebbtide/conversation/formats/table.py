"""CSV and TSV: a header, and then a message or a note in each row."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from ebbtide.constants import MAX_TEXT_BYTES
from ebbtide.conversation.contents import Conversation
from ebbtide.conversation.messages import (
    ROLES_BY_SENDER,
    SPEAKER_LIKE,
    Message,
    check_labels,
    read_message,
)
from ebbtide.conversation.records import ID_KEYS, TIME_KEYS, located, plain_key, thread_named
from ebbtide.conversation.source import Source
from ebbtide.conversation.times import order_of, read_ordered
from ebbtide.exceptions import InvalidValue

_SENDERS = ("speaker", "author", "sender", "from", "user")
# The first that the header has wins.
_COLUMNS = {
    "text": ("content", "text", "message", "note", "memory", "body", "entry", "comment", "notes"),
    "role": ("role",),
    "sender": (*_SENDERS, *(f"{key}name" for key in _SENDERS), "name", "who", "person", "by"),
    "date": ("date", "day"),
    "time": (*TIME_KEYS, "created", "createtime", "sentat", "sent", "when", "ts"),
    "id": ID_KEYS,
    "thread": ("thread", "threadid", "conversationid", "conversation", "channel"),
    "session": ("session", "sessionid"),
    "tags": ("tags", "tag"),
    "owner": ("userid",),
}
_TIME_LIKE = re.compile(r"(^|\s|_)(date|time|timestamp|datetime)($|\s|_)", re.IGNORECASE)
_CLOCK = re.compile(r"\d\d?([:.]\d\d| ?[ap]\.?m\b)(?![./-]\d\d\d?\d?$|\d)", re.IGNORECASE)
_DATE = re.compile(r"(\d{4}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-]\d{4}|\d\d?/\d\d?/\d\d)(\D|$)")
_DELIMITERS = ",;\t|"
# A title may stand above the header.
_MOST_ROWS_ABOVE = 20

_Row = tuple[str, dict[str, str], dict[str, str]]


def read(source: Source) -> list[Conversation] | None:
    if not source.text.strip():
        return []
    # The limit is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT_BYTES))
    if (layout := _layout(source.text)) is None:
        first = source.text.lstrip().partition("\n")[0]
        source.skipped.append(
            f"a table of unknown shape, which starts {first[:200]!r}: "
            "it needs a header, and a column named text, content, message or note"
        )
        return None
    rows = list(_rows(source.text, *layout))
    _refuse_unread_columns(rows)
    order = order_of(((place, _when(cells)) for place, cells, _ in rows), source.date_order)
    threads: dict[tuple[str | None, str | None], list[Message]] = {}
    for place, cells, others in rows:
        with located(place):
            message = _message(cells, others, read_ordered(_when(cells), order))
            name = thread_named(cells.get("thread") or source.path, cells.get("session"))
        # Beside a speaker, a user's id is one of a chat's members.
        owner = None if message.speaker else cells.get("owner") or None
        threads.setdefault((name, owner), []).append(message)
    return [
        Conversation(name, said, origin=_origin(name, source.path, said), owner=owner)
        for (name, owner), said in threads.items()
    ]


def _refuse_unread_columns(rows: list[_Row]) -> None:
    """A column of an unknown name may say who spoke or when, and no row must pass for the user's
    of today. One that has a known name settles it, even if it is empty."""
    known = {meaning for _, cells, _ in rows for meaning in cells}
    columns: dict[str, set[str]] = {}
    for _, _, others in rows:
        for name, cell in others.items():
            columns.setdefault(name, set()).add(cell.lower())
    for name, cells in columns.items():
        has_roles = cells <= ROLES_BY_SENDER.keys() and not cells.isdisjoint({"user", "human"})
        if not known & {"role", "sender"} and (
            has_roles or SPEAKER_LIKE.fullmatch(plain_key(name))
        ):
            what, wanted = "who speaks", "speaker"
        elif not known & {"date", "time"} and all(map(_DATE.match, cells)):
            what, wanted = "when it was said", "date"
        else:
            continue
        raise InvalidValue(
            f"the column {name!r} may tell {what}: name it {wanted!r}, "
            f"or add a column {wanted!r}, which may be empty"
        )


def _origin(thread: str | None, path: str | None, messages: list[Message]) -> str | None:
    """Rows with times are known by those, in whatever order a later file has them."""
    is_timed = all(message.time is not None for message in messages)
    return f"table:{(thread or '').removeprefix(path or '')}" if is_timed else None


def _rows(text: str, delimiter: str, above: int) -> Iterator[_Row]:
    """Each row that has a text: its place, its cells by meaning, and its other cells by name."""
    records = islice(_records(text, delimiter, strict=True), above, None)
    place, header = next(records)
    with located(place):
        meanings = _meanings(header)
    for place, row in records:
        if any(row[len(header) :]):
            raise InvalidValue(
                f"{place}: it has more cells than the header: quote a text with {delimiter!r}"
            )
        given = {at: cell for at, cell in enumerate(row) if cell}
        cells = {meaning: given.get(at, "") for at, meaning in meanings.items()}
        if cells["text"] and row != header:
            others = {
                header[at]: it for at, it in given.items() if at not in meanings and header[at]
            }
            yield place, cells, others


def _records(text: str, delimiter: str, *, strict: bool) -> Iterator[tuple[str, list[str]]]:
    lines = io.StringIO(text)
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield f"line {line}", cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InvalidValue(f"line {line}: not valid CSV, as a quote may be open: {error}") from None


def _layout(text: str) -> tuple[str, int] | None:
    """The delimiter, and the number of rows above the header: the row that names most columns."""
    start = text[: 1 << 16]
    tops = {
        delimiter: [
            row for _, row in islice(_records(start, delimiter, strict=False), _MOST_ROWS_ABOVE)
        ]
        for delimiter in _DELIMITERS
    }
    headers = [
        (len(columns), -above, len(row), delimiter)
        for delimiter, rows in tops.items()
        for above, row in enumerate(rows)
        if "text" in (columns := _columns(row))
    ]
    if not headers:
        return None
    _, above, _, delimiter = max(headers, key=lambda header: header[:3])
    return delimiter, -above


def _columns(header: list[str]) -> dict[str, int]:
    keys = [plain_key(re.sub(r"\([^()]*\)|[:*]", "", name)) for name in header]
    columns: dict[str, int] = {}
    for meaning, names in _COLUMNS.items():
        places = (keys.index(name) for name in names if name in keys)
        if (at := next((at for at in places if at not in columns.values()), None)) is not None:
            columns[meaning] = at
    return columns


def _meanings(header: list[str]) -> dict[int, str]:
    columns = _columns(header)
    if twice := [header[at] for at in columns.values() if header.count(header[at]) > 1]:
        raise InvalidValue(f"the header has {twice[0]!r} twice")
    if not columns.keys() & {"date", "time"} and (names := list(filter(_TIME_LIKE.search, header))):
        if len(names) > 1:
            raise InvalidValue(
                f"name the column of the rows' times 'date': it may be any of {names}"
            )
        columns["time"] = header.index(names[0])
    return {at: meaning for meaning, at in columns.items()}


def _when(cells: dict[str, str]) -> str:
    """The date and the clock may be in separate columns."""
    day, time = cells.get("date", ""), cells.get("time", "")
    if not (day and _CLOCK.match(time)):
        return time or day
    # A spreadsheet writes a date with a midnight.
    return f"{re.sub(r'[T ]0?0:00(:00)?$', '', day)} {time.replace('.', ':', time[:3].count('.'))}"


def _message(cells: dict[str, str], others: dict[str, str], time: float | None) -> Message:
    who = "speaker" if cells.get("role") else "sender"
    message = read_message(
        {
            **{key: cells.get(key) or None for key in ("text", "role", "id")},
            who: cells.get("sender") or None,
            "time": time,
            "tags": [tag.strip() for tag in re.split("[,;]", cells.get("tags", "")) if tag.strip()],
            "metadata": others,
        }
    )
    check_labels(message)
    return message
