"""Picks the lines of a mental model from a bank's entries."""

import hashlib
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ebbtide.conversation import _dimensions as dimensions
from ebbtide.conversation._cues import ENGLISH
from ebbtide.conversation._statements import ERRAND, statements
from ebbtide.memory._results import Entry
from ebbtide.retrieval._budget import estimate_tokens

# A longer entry is a pasted document, and a longer sentence a pasted line.
_LONGEST_SOURCE, _LONGEST_SENTENCE = 20_000, 600
# What the date in front of a line costs, at least.
_DATE_TOKENS = 4
_AMENDING_SENTENCES = 3
_MARKER = "[redacted:"
# Their words count only if they are tagged.
_MACHINES = ("assistant", "tool")


class Line(NamedTuple):
    """Points at a sentence, and holds none of its text. Better lines sort first."""

    doubt: float
    age: float
    id: str
    start: int
    end: int
    fingerprint: str
    tokens: int
    until: float | None

    def has_ended(self, now: float) -> bool:
        return (self.until or math.inf) <= now


def plain(sentence: str) -> str:
    return " ".join(sentence.split())


def fingerprint(sentence: str) -> str:
    return hashlib.blake2b(plain(sentence).encode(), digest_size=6).hexdigest()


def amending_sentences(text: str) -> list[str]:
    """The part of an amendment that makes the change."""
    said = [sentence for sentence in statements(text) if len(sentence) <= _LONGEST_SENTENCE]
    first = next((at for at, sentence in enumerate(said) if ENGLISH._are_in(sentence)), 0)
    # An errand or a pasted secret after the change is no part of it.
    rest = said[first + 1 : first + _AMENDING_SENTENCES]
    return said[first : first + 1] + [s for s in rest if not (ERRAND.search(s) or _MARKER in s)]


def _dimensions(entry: Entry, sentence: str, is_rule: bool) -> Iterator[str]:
    project = dimensions.project_dimension(sentence)
    if entry.speaker == "git":
        # Commit messages are full of "never" and "must", and would crowd out the user's rules.
        if project not in (None, "conventions") and not sentence.startswith("Paths: "):
            yield str(project)
        return
    if project:
        yield project
    elif is_rule or entry.key or entry.pinned:
        yield "decisions"
    if entry.speaker is None or dimensions.is_preference(sentence):
        yield "preferences"


def lines_of(entry: Entry, amends: bool) -> Iterator[tuple[str, Line]]:
    """Each line that the entry offers, with its dimension."""
    tagged = [tag for tag in entry.tags if tag in dimensions.DIMENSIONS]
    if not tagged and (entry.speaker in _MACHINES or len(entry.text) > _LONGEST_SOURCE):
        return
    rank = (-entry.confidence, -entry.at.timestamp(), entry.id)
    until, end = entry.valid_until.timestamp() if entry.valid_until else None, 0
    changing = amending_sentences(entry.text) if amends else []
    for sentence in statements(entry.text):
        start = entry.text.index(sentence, end)
        end = start + len(sentence)
        if tagged or len(sentence) <= _LONGEST_SENTENCE:
            for name in tagged or _dimensions(entry, sentence, sentence in changing):
                tokens = estimate_tokens(plain(sentence)) + _DATE_TOKENS
                yield name, Line(*rank, start, end, fingerprint(sentence), tokens, until)


def best(lines: Iterable[Line], max_tokens: int) -> list[Line]:
    """The best distinct lines, up to and with the first that passes the cap.

    Keeping that one means that no later line can slip in ahead of one that was left out.
    """
    kept: dict[str, Line] = {}
    spent = 0
    for line in sorted(lines, key=lambda line: line[:4]):
        if spent > max_tokens:
            break
        if line.tokens <= max_tokens and kept.setdefault(line.fingerprint, line) is line:
            spent += line.tokens
    return list(kept.values())
