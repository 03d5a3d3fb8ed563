"""WhatsApp's "Export chat". A message starts with its time, as the phone's language writes it."""

import re
from datetime import UTC, datetime
from pathlib import PurePath

from ebbtide.conversation.contents import Conversation
from ebbtide.conversation.messages import Message, read_message
from ebbtide.conversation.records import located
from ebbtide.conversation.source import MARKDOWN_SUFFIXES, Source
from ebbtide.conversation.times import DateOrder, order_of, read_ordered
from ebbtide.exceptions import InvalidValue

# An iPhone puts the time in brackets, and Android a dash after it.
_START = re.compile(
    r"^[ \t\u200e\u200f\ufeff]*(?P<bracket>\[)?"
    r"(?P<date>\d{1,4}[./-] ?\d\d?[./-] ?\d{1,4})(?:\.|[^\S\n][^\W\d]{1,2}\.)?[,،]? +"
    r"(?P<before>[^\W\d]{1,8}\.? ?)?(?P<hour>\d\d?)(?:[:.]|[^\S\n]h[^\S\n])(?P<minute>\d\d)"
    r"(?:[:.](?P<second>\d\d))?(?P<after>[^\d\n\]–-]{0,16}?)"
    r"(?(bracket)\]|[^\S\n][-–])[^\S\n]",
    re.MULTILINE,
)
# The start of a message, however its time is written.
_LIKE_START = re.compile(r"\W*\d[^\n]{5,40}\d[^\d\n]{0,16}(\]|[^\S\n][-–])[^\S\n]")
# An earlier or a later year is of another calendar, such as the Persian or the Buddhist one.
_EARLIEST, _LATEST = (datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in (2009, 2055))
# A title may stand above the first message, within this many characters.
_OPENING = 300
_FILE_NAME = re.compile(r"^_chat|WhatsApp")
_FIX = "export it with the phone set to English and the Gregorian calendar"
_MORNING = {"am", "vorm", "fm", "öö", "上午", "凌晨", "清晨", "早上", "午前", "오전", "ص"}
_AFTERNOON = {"pm", "nachm", "em", "ös", "下午", "中午", "傍晚", "晚上", "午後", "오후", "م"}
# These only mean "at" or "o'clock".
_FILLERS = {"", "klo", "kl", "à", "às", "um", "om", "uhr", "h", "ч"}
_SPEAKER = re.compile(r"([^:\n\"“”„«「]{1,100}):(?:[^\S\n]|$)", re.MULTILINE)
_MARKS = "\u200e\u200f\u202a\u202b\u202c\u2068\u2069"
# An iPhone starts a notice with U+200E. Android has only the words.
_NOTICE = re.compile(
    r"\u200e.*|<[^\W\d][^<>\n]{1,40}>|null|Waiting for this message.*"
    r"|(image|video|audio|sticker) omitted"
    r"|(This message was deleted|You deleted this message|Missed (voice|video) call"
    r"|Se eliminó este mensaje|Eliminaste este mensaje|(Llamada( de voz)?|Videollamada) perdida"
    r"|Diese Nachricht wurde gelöscht|Du hast diese Nachricht gelöscht"
    r"|Verpasster (Sprach|Video)anruf"
    r"|Ce message a été supprimé|Vous avez supprimé ce message|Appel (vocal|vidéo) manqué"
    r"|Mensagem apagada|(Essa|Esta) mensagem foi apagada|Você apagou (essa|esta) mensagem"
    r"|Questo messaggio è stato eliminato|Hai eliminato questo messaggio)\.?"
)
_ATTACHMENT = re.compile(
    r"\u200e<[^<>\n]*>|\u200e\w+( \w+){1,2}$"
    r"|<[^<>\n]{0,30}\b(edited|editó|editada|bearbeitet|modifié|modificato)\b[^<>\n]{0,20}>$"
)
_FILE = re.compile(
    r"\A\u200e?(\S+-WA\d+\.\w+ \(.{1,30}\)|.{1,200} \(file attached\))$", re.MULTILINE
)


def read(source: Source) -> list[Conversation] | None:
    if source.suffix in MARKDOWN_SUFFIXES:
        return None
    # In Arabic, a mark of direction stands within each date.
    text, has_name = (
        source.text.replace("\u200f/", "/"),
        _FILE_NAME.search(PurePath(source.name).name),
    )
    if not (first := _START.search(text, 0, _OPENING)):
        if has_name and (found := _LIKE_START.match(text[:_OPENING])):
            raise InvalidValue(f"line 1: cannot read the time in {found[0]!r}: {_FIX}")
        return None
    starts, line, counted = [], 1, 0
    for start in _START.finditer(text):
        line, counted = line + text.count("\n", counted, start.start()), start.start()
        starts.append((f"line {line}", start))
    ends = [start.start() for _, start in starts[1:]] + [len(text)]
    bodies = [
        text[start.end() : end].rstrip() for (_, start), end in zip(starts, ends, strict=True)
    ]
    has_title = bool(text[: first.start()].strip())
    if not (has_name or _is_chat(bodies, has_title, text)):
        return None
    if has_title:
        source.skipped.append("the text above its first message")
    order = order_of(((place, start["date"]) for place, start in starts), source.date_order)
    messages = []
    for (place, start), body in zip(starts, bodies, strict=True):
        with located(place):
            if message := _message(start, body, order):
                messages.append(message)
    return [Conversation(source.path, messages, origin="whatsapp")]


def _is_chat(bodies: list[str], has_title: bool, text: str) -> bool:
    """A diary also has times, but names nobody. A note may open with one line that does."""
    signed = sum(bool(_SPEAKER.match(body)) for body in bodies)
    lines = sum(bool(line.strip()) for line in text.split("\n"))
    return signed >= min(2, lines) and 4 * signed >= (lines if has_title else len(bodies))


def _message(start: re.Match[str], body: str, order: DateOrder) -> Message | None:
    """None for a notice, which may have no speaker."""
    if not (speaker := _SPEAKER.match(body)):
        return None
    text = _ATTACHMENT.sub("", _FILE.sub("", body[speaker.end() :], count=1)).strip()
    if not text or _NOTICE.fullmatch(text):
        return None
    # A tilde marks someone who is not in the phone's contacts.
    name = " ".join(_unmarked(speaker[1]).split()).removeprefix("~").strip()
    time = read_ordered(f"{start['date']} {_clock(start)}", order) or 0
    if not _EARLIEST < time < _LATEST:
        raise InvalidValue(f"the date {start['date']!r} is of another calendar: {_FIX}")
    return read_message({"role": "user", "speaker": name, "text": _unmarked(text), "time": time})


def _unmarked(text: str) -> str:
    return text.translate(dict.fromkeys(map(ord, _MARKS)))


def _clock(start: re.Match[str]) -> str:
    hour = int(start["hour"])
    for word in (re.sub(r"[\W_]", "", start[side] or "").lower() for side in ("before", "after")):
        if word in _MORNING | _AFTERNOON:
            hour = hour if hour > 12 else hour % 12 + 12 * (word in _AFTERNOON)
        elif word not in _FILLERS:
            raise InvalidValue(
                f"cannot tell what {word!r} says of the hour: export it with a 24-hour clock"
            )
    return f"{hour:02}:{int(start['minute']):02}:{int(start['second'] or 0):02}"
