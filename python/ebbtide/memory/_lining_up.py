"""Decides which of a call's messages are told again, and which are new.

A call may be a retry, the whole conversation, its last few messages, or only what is new. Equal
words alone do not make the same message, since people say "Yes." many times. It is the same where
the call lines up with the thread: at the thread's end, or over more than chance would match.
"""

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

# What a match must weigh to be no chance. An id or a time of its own weighs this much alone.
CONVINCING = 4


class Place(NamedTuple):
    """A stored message: its words, and how many messages of the thread had them up to it."""

    words: bytes
    number: int


class Sent(NamedTuple):
    """A message of the call, numbered within the call. `is_known` if the bank has had it."""

    place: Place
    weight: int
    is_known: bool


def align(call: Sequence[Sent], tail: Sequence[Place], from_start: bool) -> list[int | None]:
    """The number that each message has in the thread, or None if it is new.

    `tail` is the end of the thread. `from_start` says that the call most likely begins where the
    thread does, so that two known messages in a row are enough.
    """
    said, ending = [sent.place.words for sent in call], [place.words for place in tail]
    end, length = _overlap(call, tail, said, ending)
    if len(tail) >= CONVINCING - 1 and set(tail) <= {sent.place for sent in call}:
        # It has the whole tail in some order, such as with the replies that the thread lacked.
        return [sent.place.number if sent.is_known else None for sent in call]
    if len(call) <= 2 and not (from_start and _may_open(said, ending)):
        return _exchange(call, tail, end, length)
    if end < len(call) and _is_retold(call, _weight(call), from_start):
        for start in range(len(tail) - len(call), -1, -1):
            if ending[start : start + len(call)] == said:
                return [place.number for place in tail[start : start + len(call)]]
    numbers: list[int | None] = [sent.place.number for sent in call[: end - length]]
    numbers += [place.number for place in tail[len(tail) - length :]]
    if numbers != [sent.place.number for sent in call[:end]]:
        # It starts in the middle of the thread, so its own numbers mean nothing there.
        from_start = False
    from_start = from_start and len(call) > 1 and call[0].is_known and call[1].is_known
    for is_known, group in groupby(call[end:], key=lambda sent: sent.is_known):
        run = list(group)
        is_retold = is_known and _is_retold(run, _evidence(run, ending), from_start)
        numbers += [
            sent.place.number if is_retold or (is_known and sent.weight >= CONVINCING) else None
            for sent in run
        ]
    return numbers


def _may_open(said: list[bytes], ending: list[bytes]) -> bool:
    """Not if the thread has lately had both, and never in a row."""
    return not set(said) <= set(ending) or said in map(list, pairwise(ending))


def _exchange(
    call: Sequence[Sent], tail: Sequence[Place], end: int, length: int
) -> list[int | None]:
    """One question and its answer may well come again, however long they are."""
    numbers: list[int | None] = [
        sent.place.number if sent.is_known and sent.weight >= CONVINCING else None for sent in call
    ]
    numbers[end - length : end] = [place.number for place in tail[len(tail) - length :]]
    return numbers


def _is_retold(run: Sequence[Sent], evidence: int, from_start: bool) -> bool:
    return evidence >= CONVINCING or (from_start and len(run) > 1)


def _weight(run: Sequence[Sent]) -> int:
    return sum(sent.weight for sent in run)


def _overlap(
    call: Sequence[Sent], tail: Sequence[Place], said: list[bytes], ending: list[bytes]
) -> tuple[int, int]:
    """Where in the call the thread ends, and how many messages up to there match the tail."""
    best = (0, False, 0)
    first_unknown = next((at for at, sent in enumerate(call) if not sent.is_known), len(call))
    for end in (at + 1 for at, words in enumerate(said) if ending and words == ending[-1]):
        length = _match_before(said, end, ending, len(ending))
        is_whole_tail = length == len(tail) and (length > 1 or end <= first_unknown)
        if length == end or is_whole_tail or _weight(call[end - length : end]) >= CONVINCING:
            # In a conversation that repeats itself, only the number tells its rounds apart.
            best = max(best, (length, call[end - 1].place == tail[-1], -end))
    return -best[2], best[0]


def _match_before(ours: list[bytes], end: int, theirs: list[bytes], their_end: int) -> int:
    length, most = 0, min(end, their_end)
    while length < most and ours[end - length - 1] == theirs[their_end - length - 1]:
        length += 1
    return length


def _evidence(run: Sequence[Sent], ending: list[bytes]) -> int:
    """Messages in the tail count only in the tail's order. That of older ones cannot be checked."""
    recent = set(ending)
    if (best := _weight([sent for sent in run if sent.place.words not in recent])) >= CONVINCING:
        return best
    said = [sent.place.words for sent in run]
    for end, words in enumerate(said, 1):
        for their_end in (at for at, theirs in enumerate(ending, 1) if theirs == words):
            length = _match_before(said, end, ending, their_end)
            if (best := max(best, _weight(run[end - length : end]))) >= CONVINCING:
                return best
    return best
