"""Reads the turns of a session: what a prompt asks for, and which prompt an entry belongs to."""

from enum import IntEnum
from itertools import takewhile

from ebbtide import _core
from ebbtide.memory.bank import Bank
from ebbtide.memory.results import Entry
from ebbtide.memory.schema import EntryRow, has_role, select
from ebbtide.memory.scope import after, before, current, equals, within

# The places of some kinds among the statement model's outputs.
_STATES, _CHANGES, _YES, _PICK, _QUESTION, _CHAT = 0, 1, 3, 4, 6, 11
_LONGEST_NUDGE, _LONGEST_TURN = 80, 100
_MOST_TERMS_OF_A_NUDGE = 4


class Nudge(IntEnum):
    """How little a prompt says. One with several sentences says as much as its fullest."""

    # "Thanks", "continue".
    SMALL_TALK = 1
    # "Yes, do that".
    AGREEMENT = 2
    # "Commit it".
    ONE_WORD = 3


def nudge_in(prompt: str) -> Nudge | None:
    """None for a prompt that brings a subject of its own."""
    if len(prompt) > _LONGEST_NUDGE or len(_core.tokenize(prompt)) > _MOST_TERMS_OF_A_NUDGE:
        return None
    found = [_nudge_in(*sentence) for sentence in _core.kinds_of_sentences(prompt, False)]
    return max(filter(None, found)) if found and all(found) else None


def _nudge_in(sentence: str, kinds: list[float]) -> Nudge | None:
    if sentence.endswith("?") or kinds[_QUESTION] >= 0.5:
        return None
    if kinds[_CHAT] >= 0.5:
        return Nudge.SMALL_TALK
    if kinds[_YES] + kinds[_PICK] + kinds[_CHAT] >= 0.5 or not (terms := _core.tokenize(sentence)):
        return Nudge.AGREEMENT
    return Nudge.ONE_WORD if len(terms) == 1 else None


def lasting_sentences(text: str) -> list[str]:
    """Those that state a rule or a fact, or change one."""
    sentences = _core.kinds_of_sentences(text, False)
    return [said for said, kinds in sentences if kinds[_STATES] + kinds[_CHANGES] >= 0.5]


def prompt_before(bank: Bank, entry: Entry) -> Entry | None:
    """What the user had last said in the entry's thread."""
    if entry.thread is None:
        return None
    scope = {"filter": {"all": [equals("thread", entry.thread), has_role("user")]}}
    with bank.table.mirror() as mirror:
        rows: list[EntryRow] = select(mirror, keys=[entry.id])
        found = before(mirror, scope, rows[0].moment, 1) if rows else []
    return found[0].entry(bank.settings.zone) if found else None


def reply_after(bank: Bank, entry: Entry) -> Entry | None:
    """The assistant's last word in the entry's turn."""
    if (
        entry.thread is None
        or (prompt := entry if entry.role == "user" else prompt_before(bank, entry)) is None
    ):
        return None
    scope = within(current(), equals("thread", entry.thread))
    with bank.table.mirror() as mirror:
        rows = select(mirror, keys=[prompt.id])
        later = after(mirror, scope, rows[0].moment, _LONGEST_TURN) if rows else []
    turn = takewhile(lambda row: row.role != "user", later)
    replies = [row.id for row in turn if row.role == "assistant"]
    return next(iter(bank.labelled({"keys": replies[-1:]})), None) if replies else None
