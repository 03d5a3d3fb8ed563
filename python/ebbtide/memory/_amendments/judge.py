"""Decides which earlier entries a change amends, and whether it is safe to supersede them."""

import json
import re
from typing import NamedTuple

from ebbtide import _core
from ebbtide._interruptions import cached
from ebbtide.conversation._changes import Change, swap_in
from ebbtide.conversation._statements import statements
from ebbtide.memory._amendments.cells import AMENDS, CUE, Said
from ebbtide.memory._amendments.likeness import (
    LEAST_SIMILARITY,
    echo,
    similar,
    terms_of,
    word_pairs,
)
from ebbtide.models._selection import Condition
from ebbtide.store._mirror import Mirror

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


class Verdict(NamedTuple):
    """`reason` quotes only the amendment, so that forgetting a target leaves none of its words."""

    reason: str = ""
    linked: tuple[Said, ...] = ()
    superseded: tuple[Said, ...] = ()


def change_of(said: Said) -> Change:
    return Change(*json.loads(said.cells[CUE]))


class Judge:
    """Judges one entry against those that were said before it and were valid then."""

    def __init__(self, mirror: Mirror, language: str, amender: Said, change: Change) -> None:
        self._mirror, self._language = mirror, language
        self._amender, self.change = amender, change
        self.old = self._terms(change.old)

    def verdict(self) -> Verdict:
        change = self.change
        if self.old and (holders := self._holders()):
            return self._swap(holders)
        if change.is_strong or change.points_back:
            return self._link()
        return Verdict()

    def may_swap_out(self, entries: list[Said]) -> bool:
        """Whether one of these entries holds the old value, and ranks high enough to be seen."""
        if not (holders := {said.id for said in entries if self._holds(said)}):
            return False
        return any(said.id in holders for said in self._swap_candidates())

    def may_link_to(self, ids: list[str]) -> bool:
        """Whether one of these entries could join those that it amends, or displace them."""
        linked = [id for id in self._amender.ids(AMENDS) if id not in ids]
        related = self._related(among=[*ids, *linked], limit=_MOST_TARGETS + len(linked))
        alike = [said for said in related if said.score >= LEAST_SIMILARITY]
        best = max((s for s in alike if s.id in linked), key=lambda s: s.score, default=None)
        # One with a cue or a key may yet end the best, or amend it.
        return any(
            best is None or said.cells.keys() & {CUE, "key"} or self._goes_with(said, best)
            for said in alike
            if said.id not in linked
        )

    def _terms(self, text: str) -> set[str]:
        return terms_of(text, self._language)

    @cached
    def _topic(self) -> set[str]:
        return self._terms(self.change.topic) - self.old - self._terms(self.change.new)

    def _swap_candidates(self) -> list[Said]:
        return self._similar([f"{self.change.old} {self.change.topic}"])

    def _holds(self, said: Said) -> bool:
        """Whether it affirms the old value, and is about the same thing or was just said."""
        affirmed = self._affirmed(said) if self.old <= self._terms(said.text) else set()
        rest = affirmed - self.old
        # A swap that names no topic is about whatever is like it.
        is_on_topic = bool(rest & self._topic) if self._topic else said.score >= LEAST_SIMILARITY
        return self.old <= affirmed and (not rest or is_on_topic or self._was_just_said(said))

    def _holders(self) -> list[Said]:
        return list(filter(self._holds, self._swap_candidates()))[:_MOST_TARGETS]

    def _affirmed(self, said: Said) -> set[str]:
        """Its terms, less those that it only names to reject them."""
        terms: set[str] = set()
        for sentence in statements(said.text):
            if self.old & (held := self._terms(sentence)):
                if swap := swap_in(sentence):
                    held -= self._terms(swap[0]) - self._terms(swap[1])
                elif (negation := _NEGATION.search(sentence)) is not None:
                    held -= self._terms(sentence[negation.end() :]) & self.old
            terms |= held
        return terms

    def _swap(self, holders: list[Said]) -> Verdict:
        change = self.change
        superseded = [said for said in holders if self._replaces(said)]
        if superseded and len(holders) > 1 and len({self._turn_of(said) for said in holders}) > 1:
            superseded = []
        swap = f"{change.new!r} for {change.old!r}" if change.new else f"{change.old!r} out"
        reason = f"it says {change.cue!r} and swaps {swap}"
        if not superseded:
            reason += ", but may not replace all that was said"
        linked = tuple(said for said in holders if said not in superseded)
        return Verdict(reason, linked, tuple(superseded))

    def _replaces(self, said: Said) -> bool:
        """Whether the swap has the scope of the old rule, so that hiding that loses nothing."""
        if self._is_anothers(said) or said.cells.keys() & {"key", "pinned"} or not self.change.new:
            return False
        if said.speaker == "git" or _core.split_sentences(said.text) != [said.text.strip()]:
            return False
        clause = self.change.sentence
        if (reason := _REASON.search(clause)) and self.change.old in clause[: reason.start()]:
            clause = clause[: reason.start()]
        if _limits(clause) != _limits(said.text):
            return False
        if _DESCRIPTION.search(clause) and not _DESCRIPTION.search(said.text):
            return False
        ours, theirs = self._terms(clause), self._affirmed(said)
        added = ours - theirs - self._terms(f"{self.change.new} {self.change.cue}")
        lost = theirs - ours
        if added or not lost:
            return not added
        is_simple = len(lost) <= _IMPLIED_WORDS and not _SEVERAL_CLAUSES.search(said.text)
        return is_simple and self._was_just_said(said)

    def _related(self, among: list[str] | None = None, limit: int = CANDIDATES) -> list[Said]:
        """What shares words with it, each scored by its likeness."""
        topic, whole = self.change.topic, " ".join(statements(self._amender.text))
        found = self._similar([topic, whole], among, limit) if self._terms(whole) else []
        wording = word_pairs(topic)
        for said in found:
            said.score = said.score and max(said.score, echo(wording, word_pairs(said.text)))
        return [said for said in found if said.score and not self._is_anothers(said)]

    def _link(self) -> Verdict:
        change, related = self.change, self._related()
        found = [said for said in related if said.score >= LEAST_SIMILARITY]
        if change.points_back:
            near = [said for said in related if self._was_just_said(said)]
            if change.is_strong and not (near or found):
                last = tuple(said for said in self._previous_turn[-1:] if self._may_link(said))
                return Verdict(f"it says {change.cue!r} of the turn before", last)
            found = near or (found if change.is_strong else [])
        if not found:
            return Verdict()
        best = max(found, key=lambda said: (said.score, said.moment))
        linked = [said for said in found if self._goes_with(said, best)]
        linked.sort(key=lambda said: -said.score)
        reason = f"it says {change.cue!r}, and its similarity is {best.score:.2f}"
        return Verdict(reason, tuple(linked[:_MOST_TARGETS]))

    def _goes_with(self, said: Said, best: Said) -> bool:
        """A restatement of the best, an earlier amendment of it, or another part of its turn."""
        if said.score >= _AS_GOOD * best.score or best.id in said.ids(AMENDS):
            return True
        has_reply = "assistant" in (said.speaker, best.speaker)
        in_thread = said.same_thread is not None and said.same_thread == best.same_thread
        return has_reply and in_thread and self._turn_of(said) == self._turn_of(best)

    def _similar(
        self, texts: list[str], among: list[str] | None = None, limit: int = CANDIDATES
    ) -> list[Said]:
        at = self._amender.moment[0]
        still_open = {"any": [{"null": "validity#until"}, {"gte": ("validity#until", at)}]}
        conditions = [*_spoken_before(self._amender.last_said), still_open]
        found = similar(
            self._mirror, self._language, texts, limit, conditions=conditions, among=among
        )
        # Any two documents on one subject are alike, and hold some cue by chance.
        if len(self._amender.text) > _DOCUMENT_CHARS:
            found = [said for said in found if len(said.text) <= _DOCUMENT_CHARS]
        return [said for said in found if said.id != self._amender.id and self._is_open(said)]

    def _is_anothers(self, said: Said) -> bool:
        """Whether another named person said it. People talk of the same things without amending."""
        return said.speaker not in (self._amender.speaker, "", "user", "assistant", "git")

    def _may_link(self, said: Said) -> bool:
        return self._is_open(said) and not self._is_anothers(said)

    def _is_open(self, said: Said) -> bool:
        until = said.cells.get("validity#until")
        is_ours = said.cells.get("validity#next") == self._amender.id.encode()
        return until is None or is_ours or until > self._amender.last_said[0]

    def _was_just_said(self, said: Said) -> bool:
        is_near = said.same_thread == self._amender.same_thread
        return is_near and any(said.id == other.id for other in self._previous_turn)

    @cached
    def _previous_turn(self) -> list[Said]:
        return self._back_to_opener(self._amender)

    def _turn_of(self, said: Said) -> str:
        """The id of the message that opened its turn."""
        return ((said.speaker == "assistant" and self._back_to_opener(said)) or [said])[-1].id

    def _back_to_opener(self, said: Said) -> list[Said]:
        """What came before it in its thread, newest first, as far as a message of a user."""
        if (thread := said.same_thread) is None:
            return []
        at, serial = said.moment
        scope = {"filter": {"all": [thread, *_spoken_before(said.moment)]}}
        query = {"scope": scope, "order_by": "#serial", "descending": True, "limit": _LONGEST_TURN}
        near = {"all": [{"gte": ("#serial", serial - _NEAR_SERIALS)}, {"lte": ("at", at)}]}
        if len(rows := self._mirror.ask("select", query | {"sieve": near})) < _LONGEST_TURN:
            rows = self._mirror.ask("select", query | {"sieve": {"lte": ("at", at)}})
        found = map(Said, rows)
        earlier = sorted(found, key=lambda other: other.moment, reverse=True)
        openers = (at for at, other in enumerate(earlier, 1) if other.speaker != "assistant")
        return earlier[: next(openers, len(earlier))]


def _limits(text: str) -> set[str]:
    return set(_NARROWING.findall(text.lower()))


def _spoken_before(moment: tuple[float, float]) -> list[Condition]:
    at, serial = moment
    is_earlier = {"any": [{"lt": ("at", at)}, {"lt": ("#serial", serial)}]}
    return [{"lte": ("at", at)}, is_earlier, {"not": {"in": ("speaker", [b"stool"])}}]
