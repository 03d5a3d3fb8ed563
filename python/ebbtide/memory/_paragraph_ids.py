"""Gives new paragraphs their ids, by which the server turns away what was forgotten.

The first document to have a paragraph gives it an id of its words alone, so that no move, copy or
later export brings it back. Any other document gives it an id within its own thread.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ebbtide.memory._messages import TurnDraft
from ebbtide.memory.bank import Bank
from ebbtide.memory.drafts import ID_BYTES, digest
from ebbtide.memory.threads import FORGOTTEN, NEW, STORED

# A shorter line, such as "Went to the gym.", tells something new in each day's note.
_TELLING_LENGTH = 40
_EVICTED = ord("e")


class Paragraph(NamedTuple):
    """`group` names the file, the folder or the zip that may be wanted back, if one may."""

    turn: TurnDraft
    # None if it has been in this document before.
    first_id: str | None
    group: str | None


def first_id(origin: str, words: str, date: float | None) -> str:
    dated = date if len(words) < _TELLING_LENGTH else None
    return digest(origin, "paragraph", words, dated, size=ID_BYTES).hex()


def assign(bank: Bank, paragraphs: Sequence[Paragraph]) -> None:
    """Each has the `words` and the first number that it would have in its own thread."""
    states = _states(bank, [id for one in paragraphs for id in (one.first_id, one.turn.id) if id])
    wanted, waiting = _wanted_back(paragraphs, states), []
    for one in paragraphs:
        first, is_wanted = states.get(one.first_id or ""), one.group in wanted
        is_free = first == NEW and states[one.turn.id] == NEW
        if one.first_id and (
            is_free or first == _EVICTED or (first == FORGOTTEN and not is_wanted)
        ):
            one.turn.id = one.first_id
            states[one.first_id] = STORED if is_free else states[one.first_id]
        else:
            waiting.append((one.turn, (STORED, FORGOTTEN) if is_wanted else (STORED,)))
    counts: Counter[bytes] = Counter()
    while waiting:
        for turn, _ in waiting:
            counts[turn.words] += 1
            turn.renumber(counts[turn.words])
        states = _states(bank, [turn.id for turn, _ in waiting])
        waiting = [(turn, taken) for turn, taken in waiting if states[turn.id] in taken]


def _wanted_back(paragraphs: Iterable[Paragraph], states: dict[str, int]) -> set[str]:
    """What has left the bank is wanted again. A copy of what is still there is not."""
    seen = defaultdict(set)
    for one in paragraphs:
        if one.group:
            seen[one.group].add((states.get(one.first_id or ""), states[one.turn.id]))
    return {
        group
        for group, pairs in seen.items()
        if (STORED, NEW) not in pairs or any(own == FORGOTTEN for _, own in pairs)
    }


def _states(bank: Bank, ids: list[str]) -> dict[str, int]:
    states = dict(zip(ids, bank.thread(None).states(ids), strict=True))
    if known := [id for id, state in states.items() if state == STORED]:
        with bank.table.mirror() as mirror:
            held = {found.key for found in mirror.select({"keys": known})}
        states |= dict.fromkeys(set(known) - held, _EVICTED)
    return states
