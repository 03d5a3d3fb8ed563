"""How values read on a page. Each filter returns plain text, which the templates then escape."""

from collections.abc import Callable
from datetime import datetime
from typing import cast

from flask import g

from ebbtide import _checks
from ebbtide.cli._output import printable
from ebbtide.memory import Hit
from ebbtide.retrieval._budget import focus_of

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


def moment(time: datetime | float) -> datetime:
    """In the zone of the request's bank."""
    return time if isinstance(time, datetime) else cast(datetime, _checks.moment(time, g.zone))


def when(time: datetime | float) -> str:
    time = moment(time)
    return f"{time.day} {time:%b %Y, %H:%M}"


def iso(time: datetime | float) -> str:
    """As a date and time control takes it."""
    return moment(time).replace(tzinfo=None).isoformat(timespec="seconds")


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
