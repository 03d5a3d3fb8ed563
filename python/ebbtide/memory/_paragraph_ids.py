"""Gives new paragraphs their ids, by which the server turns away what was forgotten.

An id is made of a paragraph's words and a number, and not of its file. So no move, copy or later
export brings a forgotten one back.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ebbtide.conversation.paragraphs import without_headings
from ebbtide.memory._messages import TurnDraft, message_id
from ebbtide.memory.bank import Bank
from ebbtide.memory.drafts import ID_BYTES, digest
from ebbtide.memory.threads import FORGOTTEN, NEW, STORED

# A shorter line, such as "Went to the gym.", tells something new in each day's note.
_TELLING_LENGTH = 40
# And one such as "None." under each heading.
_TELLING_WORDS = 3
_EVICTED = ord("e")


class Paragraph(NamedTuple):
    """`group` names the file, the folder or the zip that may be wanted back, if one may."""

    turn: TurnDraft
    group: str | None
    # Whether it takes the place of itself, under another heading.
    is_held: bool


def words_of(origin: str, text: str, date: float | None) -> bytes:
    bare = without_headings(text)
    said = bare if len(bare.split(maxsplit=_TELLING_WORDS)) >= _TELLING_WORDS else text
    dated = date if len(bare) < _TELLING_LENGTH else None
    return digest(origin, "paragraph", said, dated, size=ID_BYTES)


def assign(bank: Bank, paragraphs: Sequence[Paragraph]) -> None:
    """Each has its `words`. It gets the next number, or that of a forgotten or an evicted one."""
    used = _used(bank, {one.turn.words for one in paragraphs})
    wanted = _wanted_back(paragraphs, used)
    counts = Counter({words: len(states) for words, states in used.items()})
    for turn, group, is_held in paragraphs:
        states = used[turn.words]
        barred = 0 if is_held else states.find(_EVICTED) + 1
        if not (is_held or group in wanted):
            barred = states.find(FORGOTTEN) + 1 or barred
        counts[turn.words] += not barred
        turn.renumber(barred or counts[turn.words])


def _wanted_back(paragraphs: Iterable[Paragraph], used: dict[bytes, bytearray]) -> set[str]:
    """What has left the bank is wanted again. A copy of what is partly there is not."""
    groups = defaultdict(list)
    for turn, group, _ in paragraphs:
        if group:
            states = used[turn.words]
            groups[group].append(FORGOTTEN if FORGOTTEN in states else STORED if states else NEW)
    return {
        group
        for group, fates in groups.items()
        if STORED not in fates and fates.count(FORGOTTEN) > fates.count(NEW)
    }


def _used(bank: Bank, all_words: set[bytes]) -> dict[bytes, bytearray]:
    """The state of each number that has been given. A template's line may have thousands."""
    used, waiting = {words: bytearray() for words in all_words}, all_words
    while waiting:
        asked = [
            (words, message_id(words, number))
            for words in waiting
            for number in range(len(used[words]) + 1, 2 * len(used[words]) + 2)
        ]
        states, waiting = _states(bank, [id for _, id in asked]), set(waiting)
        for words, id in asked:
            if states[id] == NEW:
                waiting.discard(words)
            elif words in waiting:
                used[words].append(states[id])
    return used


def _states(bank: Bank, ids: list[str]) -> dict[str, int]:
    states = dict(zip(ids, bank.thread(None).states(ids), strict=True))
    if known := [id for id, state in states.items() if state == STORED]:
        with bank.table.mirror() as mirror:
            held = {found.key for found in mirror.select({"keys": known})}
        states |= dict.fromkeys(set(known) - held, _EVICTED)
    return states
