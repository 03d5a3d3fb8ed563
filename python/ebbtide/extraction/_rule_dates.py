"""Finds the relative dates in an English sentence. The `dateparser` package reads them."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

_DAY = "(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_MONTH = (
    "(?-i:January|February|March|April|May|June|July|August|September|October|November|December)"
)
_COUNT = (
    r"(?:\d{1,4}|an?|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve)[ ]"
    "(?:hour|day|week|month|year)s?"
)
_NUMBER = r"\d{1,2}(?:st|nd|rd|th)?"
_PHRASE = re.compile(
    rf"""(?<![\w'’-])(?:
        (?:the\ )?day\ (?:after\ tomorrow|before\ yesterday)
        | today | tonight | tomorrow | yesterday
        | (?<!the\ )(?:next|last|this)\ (?:{_DAY}|week|month|year)(?!\ of\b)
        | (?:last\ night|this\ (?:morning|afternoon|evening))
        | in\ {_COUNT} | {_COUNT}\ (?:ago|from\ (?:now|today))
        | (?:{_MONTH}\ {_NUMBER}|{_NUMBER}\ (?:of\ )?{_MONTH})(?!,?\ \d{{4}})
        | (?:(?<=\bon\ )|(?<=\bby\ )|(?<=\bdue\ )|(?<=\bfrom\ )|(?<=\bsince\ )|(?<=\buntil\ )){_DAY}
    )(?![\w'’-])""",
    re.IGNORECASE | re.VERBOSE,
)
_PARTS_OF_DAYS = {"tonight": "today", "last night": "yesterday"}
_PAST = re.compile(
    r"\b(?:since|was|were|did|had|went|saw|met|got|took|left|began|came|\w{3,}ed)\b", re.IGNORECASE
)
_FUTURE = re.compile(r"\b(?:will|due|going|scheduled|planned|expected|booked)\b|['’]ll\b", re.I)
_GOVERNED = re.compile(r"\b(?:on|in|by|due|from|since|until|before|after|for|of|to|is|was) $", re.I)

_DEADLINE = re.compile(r"\b(?:due(?! to)|deadline|expires?|ends?)\b", re.IGNORECASE)
_ONSET = re.compile(
    r"\b(?:start(?:s|ed|ing)?|beg(?:an|ins?|inning)|mov(?:e[sd]?|ing)|join(?:s|ed|ing)?|quits?|"
    r"switch(?:es|ed|ing)?|bec(?:ame|omes?|oming)|retir(?:e[sd]?|ing))\b",
    re.IGNORECASE,
)


class Dated(NamedTuple):
    """A phrase, the start of the time that it means, and the words that can stand in its place."""

    span: tuple[int, int]
    moment: datetime
    words: str
    role: str
    is_assumed: bool


def relative_dates(text: str, now: datetime) -> Iterator[Dated]:
    for found in _PHRASE.finditer(text):
        phrase, before = found[0].lower(), text[: found.start()]
        # "USA Today" is a name.
        if found[0].istitle() and phrase.startswith("to") and before.strip():
            continue
        is_past = phrase.startswith("last") or (_PAST.search(text) and not _FUTURE.search(text))
        if (moment := _read(phrase, now, bool(is_past))) is None:
            continue
        moment, preposition, words = _shown(phrase, moment)
        words = words if _GOVERNED.search(before) else f"{preposition} {words}"
        # Which Monday, or which year's March, is a matter of custom.
        is_assumed = bool(re.search(f"{_DAY}|{_MONTH}", found[0], re.IGNORECASE))
        yield Dated(found.span(), moment, words, _role(text, before), is_assumed)


def _read(phrase: str, now: datetime, is_past: bool) -> datetime | None:
    import dateparser

    phrase = _PARTS_OF_DAYS.get(phrase, phrase.removeprefix("the "))
    phrase = phrase.replace("from today", "from now")
    phrase = re.sub("this (?:morning|afternoon|evening)", "today", phrase)
    # Hours pass evenly, and days follow the calendar, when the clocks change.
    base = now.astimezone(UTC) if "hour" in phrase else now
    settings: Any = {
        "RELATIVE_BASE": base.replace(tzinfo=None),
        "PREFER_DATES_FROM": "past" if is_past and not phrase.startswith("next") else "future",
        "TIMEZONE": "UTC",
        "RETURN_AS_TIMEZONE_AWARE": False,
    }
    found = dateparser.parse(phrase, languages=["en"], settings=settings)
    return found and found.replace(tzinfo=base.tzinfo).astimezone(now.tzinfo)


def _shown(phrase: str, moment: datetime) -> tuple[datetime, str, str]:
    """A date is no more exact than its phrase: next month has no day."""
    if "hour" in phrase:
        return moment, "at", f"{moment:%Y-%m-%d %H:%M}"
    day = moment.replace(hour=0, minute=0, second=0, microsecond=0)
    if re.fullmatch("(?:next|last|this) week", phrase):
        monday = day - timedelta(days=day.weekday())
        return monday, "in", f"the week of {monday:%Y-%m-%d}"
    is_period = phrase.startswith(("next", "last", "this"))
    if "year" in phrase:
        return day.replace(month=1, day=1) if is_period else day, "in", f"{day:%Y}"
    if "month" in phrase:
        return day.replace(day=1) if is_period else day, "in", f"{day:%Y-%m}"
    return day, "on", f"{day:%Y-%m-%d}"


def _role(text: str, before: str) -> str:
    if re.search(r"\b(?:from|since|starting|as of) $", before, re.IGNORECASE):
        return "onset"
    if re.search(r"\b(?:by|until|before) $", before, re.IGNORECASE) or _DEADLINE.search(text):
        return "deadline"
    return "onset" if _ONSET.search(text) else "mention"
