"""Lays a hit's score out by signal. docs/recall.md defines the signals."""

from collections.abc import Mapping
from typing import NamedTuple

FAMILIES = {
    "words": {
        "text": "It has the query's words",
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
        "echo": "It repeats the turn before",
    },
    "meaning": {
        "meaning": "It is near the query in meaning",
        "asked_meaning": "The question before it is near in meaning",
        "window_meaning": "A turn around it is near in meaning",
        "thread_meaning": "A turn of its thread is near in meaning",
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
        "about_self": "It speaks in the first person",
        "question": "It is a question",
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
