"""Decides which earlier entries a change amends, and whether it is safe to supersede them."""

import json
import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from ebbtide import _core
from ebbtide._interruptions import cached
from ebbtide.conversation.changes import Change, statements, swap_in
from ebbtide.memory.schema import VALID_UNTIL, EntryRow, Kind, is_of_kind
from ebbtide.store.cells import CUE, SERIAL
from ebbtide.store.mirror import Condition, Mirror

LEAST_SIMILARITY = 0.2

_ECHOED_PAIRS = 3
# Words that any rule or change of mind may hold.
_EMPTY_WORDS = """
    use using used let please always actually instead rather ok okay hmm oops sorry wait nope nah
    wrong go going want need make must would prefer like really thanks yes sure also one thing said
    earlier rule correction amend amendment scratch longer forward replace switch change plan
    everywhere decision decided meant mean get got set
"""


@cache
def _empty_terms(language: str) -> frozenset[str]:
    return frozenset(_core.tokenize(_EMPTY_WORDS, language))


def terms_of(text: str, language: str) -> set[str]:
    return set(_core.tokenize(text, language)) - _empty_terms(language)


def similar(
    mirror: Mirror,
    language: str,
    texts: Sequence[str],
    limit: int,
    *,
    conditions: Sequence[Condition] = (),
    among: Sequence[str] | None = None,
) -> list[EntryRow]:
    """The best keyword matches, each scored by its cosine with the most alike of the texts."""
    search = {"source": "text", "language": language, "limit": limit, "text": " ".join(texts)}
    query = {
        "search": search | {"scope": {"filter": {"all": conditions}}, "keys": among},
        "texts": texts,
        "ignored": list(_empty_terms(language)),
    }
    return [EntryRow(found) for found in mirror.find("similar", query)]


def word_pairs(text: str) -> set[tuple[str, str]]:
    return set(pairwise(re.findall(r"\w+", text.lower())))


def echo(ours: set[tuple[str, str]], theirs: set[tuple[str, str]]) -> float:
    """Dice's coefficient of neighbouring words, if enough are shared to be no accident.

    The cosine underrates a short rule that is restated with another value, as values are rare.
    """
    shared = len(ours & theirs)
    return 2 * shared / (len(ours) + len(theirs)) if shared >= _ECHOED_PAIRS else 0.0


# An entry that comes this near to the best says the same thing.
_AS_GOOD = 0.85
CANDIDATES, _MOST_TARGETS, _LONGEST_TURN = 24, 8, 16
# How many entries that arrived just before it are likely to hold a message's whole turn.
_NEAR_SERIALS = 4 * _LONGEST_TURN
# How many words of a rule just said may go unrepeated by the swap that supersedes it.
_IMPLIED_WORDS = 2

_REASON = re.compile(r"\b(?:because|since|so that)\b|[;(]| [-–—] ", re.IGNORECASE)
_NARROWING = re.compile(
    r"\b(?:only|except|unless|just|for now|this|these|those|here|there|today|temporar\w+|if|when"
    r"|while|until|sometimes|once|tonight|tomorrow|meanwhile)\b",
    re.IGNORECASE,
)
# What others do, or what was done, may be no rule at all.
_DESCRIPTION = re.compile(
    r"\b(?:they|he|she|was|were|(?<!\bbe )used|it(?:['’]s| is| has)? (?:\w+ed|\w+ing|uses))\b",
    re.IGNORECASE,
)
_SEVERAL_CLAUSES = re.compile(r"[,;]|\b(?:and|but|or)\b", re.IGNORECASE)
_NEGATION = re.compile(r"\b(?:not|never|avoid|without)\b|n['’]t\b", re.IGNORECASE)
_DOCUMENT_CHARS = 2000


class Ruling(NamedTuple):
    """`reason` quotes only the amendment, so that forgetting a target leaves none of its words."""

    reason: str = ""
    linked: tuple[EntryRow, ...] = ()
    superseded: tuple[EntryRow, ...] = ()


def change_of(row: EntryRow) -> Change:
    return Change(*json.loads(row.cells[CUE]))


class Judge:
    """Judges one entry against those that were said before it and were valid then."""

    def __init__(self, mirror: Mirror, language: str, amender: EntryRow, change: Change) -> None:
        self._mirror, self._language = mirror, language
        self._amender, self.change = amender, change
        self.old = self._terms(change.old)

    def ruling(self) -> Ruling:
        change = self.change
        if self.old and (holders := self._holders()):
            return self._swap(holders)
        if change.is_strong or change.points_back:
            return self._link()
        return Ruling()

    def may_swap_out(self, entries: list[EntryRow]) -> bool:
        """Whether one of these entries holds the old value, and ranks high enough to be seen."""
        if not (holders := {row.id for row in entries if self._holds(row)}):
            return False
        return any(row.id in holders for row in self._swap_candidates())

    def may_link_to(self, ids: list[str]) -> bool:
        """Whether one of these entries could join those that it amends, or displace them."""
        linked = [id for id in self._amender.amends if id not in ids]
        related = self._related(among=[*ids, *linked], limit=_MOST_TARGETS + len(linked))
        alike = [row for row in related if row.score >= LEAST_SIMILARITY]
        best = max((s for s in alike if s.id in linked), key=lambda s: s.score, default=None)
        # One with a cue or a key may yet end the best, or amend it.
        return any(
            best is None or row.cells.keys() & {CUE, "key"} or self._goes_with(row, best)
            for row in alike
            if row.id not in linked
        )

    def _terms(self, text: str) -> set[str]:
        return terms_of(text, self._language)

    @cached
    def _topic(self) -> set[str]:
        return self._terms(self.change.topic) - self.old - self._terms(self.change.new)

    def _swap_candidates(self) -> list[EntryRow]:
        return self._similar([f"{self.change.old} {self.change.topic}"])

    def _holds(self, row: EntryRow) -> bool:
        """Whether it affirms the old value, and is about the same thing or was just said."""
        affirmed = self._affirmed(row) if self.old <= self._terms(row.text) else set()
        rest = affirmed - self.old
        # A swap that names no topic is about whatever is like it.
        is_on_topic = bool(rest & self._topic) if self._topic else row.score >= LEAST_SIMILARITY
        return self.old <= affirmed and (not rest or is_on_topic or self._was_just_said(row))

    def _holders(self) -> list[EntryRow]:
        return list(filter(self._holds, self._swap_candidates()))[:_MOST_TARGETS]

    def _affirmed(self, row: EntryRow) -> set[str]:
        """Its terms, less those that it only names to reject them."""
        terms: set[str] = set()
        for sentence in statements(row.text):
            if self.old & (held := self._terms(sentence)):
                if swap := swap_in(sentence):
                    held -= self._terms(swap[0]) - self._terms(swap[1])
                elif (negation := _NEGATION.search(sentence)) is not None:
                    held -= self._terms(sentence[negation.end() :]) & self.old
            terms |= held
        return terms

    def _swap(self, holders: list[EntryRow]) -> Ruling:
        change = self.change
        superseded = [row for row in holders if self._replaces(row)]
        if superseded and len(holders) > 1 and len({self._turn_of(row) for row in holders}) > 1:
            superseded = []
        swap = f"{change.new!r} for {change.old!r}" if change.new else f"{change.old!r} out"
        reason = f"it says {change.cue!r} and swaps {swap}"
        if not superseded:
            reason += ", but may not replace all that was said"
        linked = tuple(row for row in holders if row not in superseded)
        return Ruling(reason, linked, tuple(superseded))

    def _replaces(self, row: EntryRow) -> bool:
        """Whether the swap has the scope of the old rule, so that hiding that loses nothing."""
        if self._is_anothers(row) or row.cells.keys() & {"key", "pinned"} or not self.change.new:
            return False
        if row.kind is Kind.COMMIT or _core.split_sentences(row.text) != [row.text.strip()]:
            return False
        clause = self.change.sentence
        if (reason := _REASON.search(clause)) and self.change.old in clause[: reason.start()]:
            clause = clause[: reason.start()]
        if _limits(clause) != _limits(row.text):
            return False
        if _DESCRIPTION.search(clause) and not _DESCRIPTION.search(row.text):
            return False
        ours, theirs = self._terms(clause), self._affirmed(row)
        added = ours - theirs - self._terms(f"{self.change.new} {self.change.cue}")
        lost = theirs - ours
        if added or not lost:
            return not added
        is_simple = len(lost) <= _IMPLIED_WORDS and not _SEVERAL_CLAUSES.search(row.text)
        return is_simple and self._was_just_said(row)

    def _related(self, among: list[str] | None = None, limit: int = CANDIDATES) -> list[EntryRow]:
        """What shares words with it, each scored by its likeness."""
        topic, whole = self.change.topic, " ".join(statements(self._amender.text))
        found = self._similar([topic, whole], among, limit) if self._terms(whole) else []
        wording = word_pairs(topic)
        for row in found:
            row.score = row.score and max(row.score, echo(wording, word_pairs(row.text)))
        return [row for row in found if row.score and not self._is_anothers(row)]

    def _link(self) -> Ruling:
        change, related = self.change, self._related()
        found = [row for row in related if row.score >= LEAST_SIMILARITY]
        if change.points_back:
            near = [row for row in related if self._was_just_said(row)]
            if change.is_strong and not (near or found):
                last = tuple(row for row in self._previous_turn[-1:] if self._may_link(row))
                return Ruling(f"it says {change.cue!r} of the turn before", last)
            found = near or (found if change.is_strong else [])
        if not found:
            return Ruling()
        best = max(found, key=lambda row: (row.score, row.moment))
        linked = [row for row in found if self._goes_with(row, best)]
        linked.sort(key=lambda row: -row.score)
        reason = f"it says {change.cue!r}, and its similarity is {best.score:.2f}"
        return Ruling(reason, tuple(linked[:_MOST_TARGETS]))

    def _goes_with(self, row: EntryRow, best: EntryRow) -> bool:
        """A restatement of the best, an earlier amendment of it, or another part of its turn."""
        if row.score >= _AS_GOOD * best.score or best.id in row.amends:
            return True
        has_reply = "assistant" in (row.role, best.role)
        in_thread = row.same_thread is not None and row.same_thread == best.same_thread
        return has_reply and in_thread and self._turn_of(row) == self._turn_of(best)

    def _similar(
        self, texts: list[str], among: list[str] | None = None, limit: int = CANDIDATES
    ) -> list[EntryRow]:
        at = self._amender.moment[0]
        still_open = {"any": [{"null": VALID_UNTIL}, {"gte": (VALID_UNTIL, at)}]}
        conditions = [*_spoken_before(self._amender.last_said), still_open]
        found = similar(
            self._mirror, self._language, texts, limit, conditions=conditions, among=among
        )
        # Any two documents on one subject are alike, and hold some cue by chance.
        if len(self._amender.text) > _DOCUMENT_CHARS:
            found = [row for row in found if len(row.text) <= _DOCUMENT_CHARS]
        return [row for row in found if row.id != self._amender.id and self._is_open(row)]

    def _is_anothers(self, row: EntryRow) -> bool:
        """Whether another named person said it. People talk of the same things without amending."""
        is_ours = row.speaker in (self._amender.speaker, "", "user") or row.role == "assistant"
        return not is_ours and row.kind is not Kind.COMMIT

    def _may_link(self, row: EntryRow) -> bool:
        return self._is_open(row) and not self._is_anothers(row)

    def _is_open(self, row: EntryRow) -> bool:
        return self._amender.id in row.superseded_by or row.valid_until > self._amender.last_said[0]

    def _was_just_said(self, row: EntryRow) -> bool:
        is_near = row.same_thread == self._amender.same_thread
        return is_near and any(row.id == other.id for other in self._previous_turn)

    @cached
    def _previous_turn(self) -> list[EntryRow]:
        return self._back_to_opener(self._amender)

    def _turn_of(self, row: EntryRow) -> str:
        """The id of the message that opened its turn."""
        return ((row.role == "assistant" and self._back_to_opener(row)) or [row])[-1].id

    def _back_to_opener(self, row: EntryRow) -> list[EntryRow]:
        """What came before it in its thread, newest first, as far as a message of a user."""
        if (thread := row.same_thread) is None:
            return []
        at, serial = row.moment
        scope = {"filter": {"all": [thread, *_spoken_before(row.moment)]}}
        query = {"scope": scope, "order_by": SERIAL, "descending": True, "limit": _LONGEST_TURN}
        near = {"all": [{"gte": (SERIAL, serial - _NEAR_SERIALS)}, {"lte": ("at", at)}]}
        if len(rows := self._mirror.select(query | {"sieve": near})) < _LONGEST_TURN:
            rows = self._mirror.select(query | {"sieve": {"lte": ("at", at)}})
        found = map(EntryRow, rows)
        earlier = sorted(found, key=lambda other: other.moment, reverse=True)
        openers = (at for at, other in enumerate(earlier, 1) if other.role != "assistant")
        return earlier[: next(openers, len(earlier))]


def _limits(text: str) -> set[str]:
    return set(_NARROWING.findall(text.lower()))


def _spoken_before(moment: tuple[float, float]) -> list[Condition]:
    at, serial = moment
    is_earlier = {"any": [{"lt": ("at", at)}, {"lt": (SERIAL, serial)}]}
    return [{"lte": ("at", at)}, is_earlier, {"not": is_of_kind(Kind.TOOL)}]
