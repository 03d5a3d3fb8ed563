"""How values and a hit's signals read on a page. All is plain text, which the templates escape."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import NamedTuple, cast

from jinja2 import pass_context
from jinja2.runtime import Context

from ebbtide import _checks
from ebbtide.memory import Hit
from ebbtide.retrieval.budget import focus_of
from ebbtide.terminal.output import printable

# The stylesheet shows six lines of a text in a list.
_SEEN_CHARACTERS, _SEEN_LINES, _LEAD = 200, 4, 80


def shown(value: object, longest: int = 80) -> str:
    """Stored text, cut to a length, with controls and bidirectional overrides spelled out."""
    text = str(value)
    return printable(text[:longest]) + ("…" if len(text) > longest else "")


def matching(hit: Hit) -> str:
    """A hit's text, from just before its match if a list would cut that off."""
    focus = focus_of(hit.text, hit.why.terms)
    if focus < _SEEN_CHARACTERS and hit.text.count("\n", 0, focus) < _SEEN_LINES:
        return hit.text
    start = max(focus - _LEAD, hit.text.rfind("\n", 0, focus) + 1)
    return "…" + hit.text[start:]


def _moment(page: Context, time: datetime | float) -> datetime:
    """In the zone of the request's bank."""
    zone = page["visit"].zone
    return time if isinstance(time, datetime) else cast(datetime, _checks.moment(time, zone))


@pass_context
def when(page: Context, time: datetime | float) -> str:
    time = _moment(page, time)
    return f"{time.day} {time:%b %Y, %H:%M}"


@pass_context
def iso(page: Context, time: datetime | float) -> str:
    """As a date and time control takes it."""
    return _moment(page, time).replace(tzinfo=None).isoformat(timespec="seconds")


def counted(count: int, one: str, several: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else several or one + 's'}"


def signed(share: float) -> str:
    return f"{share:+.2f}".replace("-", "−")


def sentence(message: str) -> str:
    return message[:1].upper() + message[1:] + ("" if message.endswith((".", "…")) else ".")


FILTERS: dict[str, Callable[..., str]] = {
    "shown": shown,
    "matching": matching,
    "when": when,
    "iso": iso,
    "counted": counted,
    "signed": signed,
    "sentence": sentence,
    "commas": "{:,}".format,
}


FAMILIES = {
    "words": {
        "text": "It has the query's words",
        "long_text": "It has the words of a long query",
        "related_forms": "It has other forms of those words",
        "first_person": "Its sentences with I or we are on the topic",
        "rare_terms": "It shares rare terms with the best hits",
    },
    "context": {
        "window": "It matches together with the turns around it",
        "thread": "Its thread matches as a whole",
        "coverage": "It and the four turns before cover the topic",
        "nearby": "The topic comes up near it",
        "asked": "It answers a question on the topic",
        "echo": "It repeats words of the turn before",
    },
    "meaning": {
        "window_sense": "It, or a turn around it, speaks of what the query does",
        "asked_sense": "The question before it does so",
        "reply_sense": "The reply to it does so",
        "subject": "It bears on the same part of life",
        "same_subject": "It clearly bears on the same part of life",
        "reply_subject": "The reply to it bears on that part of life",
        "assistant_subject": "The assistant spoke of that part of life",
        "nearest_words": "It has words that are like the query's",
        "meaning": "The embedder puts it near the query",
        "asked_meaning": "The embedder puts the question before it near",
        "window_meaning": "The embedder puts a turn around it near",
        "thread_meaning": "The embedder puts a turn of its thread near",
        "reply_meaning": "The embedder puts the reply to it near",
        "reranker": "The reranker moved it",
    },
    "clues": {
        "speaker": "The query names its speaker first",
        "only_speaker": "The query names its speaker alone",
        "on_date": "It was said when the query asks about",
        "near_date": "It was said within weeks of that",
        "mentions_date": "It points to that date",
        "answers_when": "It has the time that the query asks for",
        "answers_which": "It has the name that the query asks for",
        "answers_how_many": "It has the number that the query asks for",
        "name": "It holds a name",
        "assistant": "It is the assistant's",
        "assistant_asked": "The query asks what the assistant said",
        "assistant_goes_on": "The query carries on a conversation with the assistant",
        "tells": "It tells something of its speaker",
        "prefers": "It states a taste or a limit",
        "prefers_task": "It states a taste or a limit, and the query is a task",
        "same_question": "It only asks what the query asks, or answers such a question",
        "declines": "It says that the assistant does not know",
        "offers": "It offers help",
        "brevity": "It is a short turn",
    },
    "standing": {
        "recency": "What decay has left of it",
        "importance": "Its importance, against the default",
        "confidence": "The outcomes reported of it",
        "restatement": "It restates a good match, later",
        "amends": "It amends a hit, and takes that score",
    },
}
_KNOWN = {
    name: (family, about) for family, names in FAMILIES.items() for name, about in names.items()
}


class Share(NamedTuple):
    """`width` is a percentage of the hit's largest share."""

    name: str
    family: str
    about: str
    value: float
    width: float


class Band(NamedTuple):
    """One family's part of a bar, in percentages of the page's best score."""

    family: str
    start: float
    width: float


def split(why: Mapping[str, float], best: float) -> tuple[list[Share], list[Band]]:
    """The shares, largest first, and a bar as long as the score, divided among what raised it."""
    largest = max(map(abs, why.values()), default=0) or 1
    shares = [
        Share(name, *_KNOWN.get(name, ("clues", "")), value, 100 * abs(value) / largest)
        for name, value in sorted(why.items(), key=lambda item: -abs(item[1]))
    ]
    gains = {f: sum(s.value for s in shares if s.family == f and s.value > 0) for f in FAMILIES}
    length = 100 * max(sum(why.values()), 0) / best if best > 0 else 0
    bands, start = [], 0.0
    for family, gain in gains.items():
        if gain:
            bands.append(Band(family, start, length * gain / sum(gains.values())))
            start += bands[-1].width
    return shares, bands
