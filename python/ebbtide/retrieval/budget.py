"""Counts tokens, and cuts a text to what a budget allows."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, pairwise

from ebbtide import _checks, _core

TokenCounter = Callable[[str], int]

estimate_tokens: TokenCounter = _core.estimate_tokens

_MARK = "[excerpt] "
# The most characters by which a span grows on one side.
_REACH = 120


def checked_counter(counter: TokenCounter | None) -> TokenCounter:
    """The counter, held to giving whole numbers of 0 or more. By default, an estimate."""
    _checks.optional_function(counter, "token_counter")
    if counter is None:
        return estimate_tokens
    return lambda text: _checks.whole(counter(text), "the count from token_counter", minimum=0)


def span_in_characters(text: str, span: tuple[int, int]) -> tuple[int, int]:
    """Converts offsets in UTF-8 to offsets in the string."""
    if text.isascii():
        return span
    encoded = text.encode()
    start = len(encoded[: span[0]].decode())
    return start, start + len(encoded[span[0] : span[1]].decode())


def whole_sentences(text: str, start: int, end: int) -> tuple[int, int]:
    """Widens a span to the sentences that it cuts, on each side where that takes only a little."""
    first, last = max(start - _REACH, 0), min(end + _REACH, len(text))
    at = first
    for sentence in _core.split_sentences(text[first:last]):
        begins = text.index(sentence, at)
        at = begins + len(sentence)
        if begins < start < at and (begins > first + 1 or first == 0):
            start = begins
        if begins < end < at and (at < last - 1 or last == len(text)):
            end = at
    return start, end


def focus_of(text: str, terms: Iterable[str], start: int = 0) -> int:
    """Where the first of the terms stands from `start` on. Only its stem may have matched."""
    terms = list(terms)
    for needle in chain(terms, (term[:4] for term in terms)):
        if found := re.compile(re.escape(needle), re.IGNORECASE).search(text, start, start + 4000):
            return found.start()
    return start


def marked(text: str, cut_before: bool, cut_after: bool) -> str:
    """Shows that the text is part of a longer one."""
    return f"{_MARK}{'…' * cut_before}{text}{'…' * cut_after}"


def joined(text: str, spans: Sequence[tuple[int, int]]) -> str:
    """Those parts of a text, in order, marked where something was left out."""
    parts = [text[slice(*spans[0])]]
    for (_, last), (start, end) in pairwise(spans):
        parts += [" … " if text[last:start].strip() else text[last:start], text[start:end]]
    return marked(
        "".join(parts), bool(text[: spans[0][0]].strip()), bool(text[spans[-1][1] :].strip())
    )


def cut_to_fit(text: str, focus: int, fits: Callable[[str], bool]) -> str | None:
    """The longest marked excerpt around `focus` that fits. None if not even the mark does."""

    def excerpt(length: int) -> str:
        start = max(min(focus - length // 4, len(text) - length), 0)
        return marked(text[start : start + length], start > 0, start + length < len(text))

    # Doubling first keeps the work in proportion to the budget, however long the text.
    most = 64
    while most < len(text) and fits(excerpt(most)):
        most *= 2
    lengths = range(min(most, len(text)) + 1)
    longest = bisect_left(lengths, True, key=lambda length: not fits(excerpt(length))) - 1
    return excerpt(longest) if longest >= 0 and fits(excerpt(longest)) else None
