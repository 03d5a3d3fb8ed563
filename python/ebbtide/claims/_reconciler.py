"""Decides where one claim belongs, and what it confirms or replaces."""

import logging
import math
import re
import uuid
from dataclasses import dataclass, field, replace
from typing import Any

from ebbtide.claims import _annotations
from ebbtide.claims._classes import ClaimMembership, new_class_id, open_entries
from ebbtide.claims._entries import JournalEntry
from ebbtide.claims._judge import (
    UNAVAILABLE,
    Sameness,
    SamenessResult,
    checked_judge,
    judge_sameness,
)
from ebbtide.claims._ledger import Ledger, save_steps
from ebbtide.claims._members import Decision, Member, leaders
from ebbtide.claims._shortlist import Shortlist
from ebbtide.claims._slots import compare, known_type, slot_for_entry, subject_of
from ebbtide.constants import Defaults
from ebbtide.exceptions import InvalidValue, NotFound
from ebbtide.retrieval.embedders import EmbeddingProvider

_log = logging.getLogger(__name__)

_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|me|mine)\b")


@dataclass
class ReconcileOutcome:
    """What became of a claim.

    `action` is `noop`, `created`, `joined`, `disjoined`, `superseded` or `deferred`.
    """

    entry_key: str
    class_id: str
    action: str
    judge_calls: int = 0
    disjunction_id: str = ""
    superseded_key: str = ""
    merged_class_ids: list[str] = field(default_factory=list)


class _JudgeFailed(Exception):
    """Ends a decision before anything is written."""


def is_claim(entry: JournalEntry) -> bool:
    """An assert, or a caller's supersede that says what holds in place of its target."""
    is_correction = entry.kind == "supersede" and not _annotations.source_of(entry)
    return entry.kind == "assert" or (is_correction and bool(entry._text.strip()))


class Reconciler:
    """One entry's reconciliation. If it must start again, the judge's answers are kept."""

    def __init__(
        self, entry: JournalEntry, client: Any, provider: EmbeddingProvider | str | None
    ) -> None:
        if not is_claim(entry):
            raise InvalidValue(f"{entry.pk} is a {entry.kind}, and states no claim of its own")
        self._entry, self._client = entry, checked_judge(client)
        self._shortlist = Shortlist(entry, provider)
        self._answers: dict[tuple[str, str], SamenessResult] = {}

    def run(self) -> ReconcileOutcome:
        try:
            outcome = Ledger.run(self._entry.agent_id, self._decide)
        except _JudgeFailed:
            outcome = ReconcileOutcome(self._entry.pk, "", "deferred")
        if (joins := len(outcome.merged_class_ids) + 1) > Defaults.MEGA_CLASS_VELOCITY_ALERT:
            _log.warning("one claim joined %d classes, now %s", joins, outcome.class_id)
        return replace(outcome, judge_calls=len(self._answers))

    def _decide(self, ledger: Ledger) -> ReconcileOutcome:
        if not (found := ledger.find([self._entry.pk])):
            raise NotFound(f"{self._entry.pk} is not in the journal")
        claim = found[0]
        if claim.class_id:
            return ReconcileOutcome(claim.key, claim.class_id, "noop")
        move = _Move(ledger, claim)
        if claim.entry.kind == "supersede":
            move.correct()
        elif claim.until is None:
            self._compare(move)
        if not claim.class_id:
            move.place(claim, "created", None)
        return replace(move.outcome, class_id=claim.class_id)

    def _compare(self, move: "_Move") -> None:
        claim, ledger = move.claim, move.ledger
        kind = known_type(claim.entry.claim_type)
        may_contest = kind != "note" and bool(subject_of(claim.entry))
        if may_contest and kind == "deadline" and self._client is None:
            return move.contest_deadline()
        class_ids = self._shortlist.class_ids() if self._client is not None else []
        ledger.load(class_ids)
        for class_id in class_ids:
            members = ledger.members_of(class_id)
            in_slot = any(one.slot == move.slot and one.until is None for one in members)
            rivals = []
            for leader in leaders(members):
                answer = self._ask(claim, leader)
                if answer.verdict == Sameness.SAME:
                    if not self._holds_in_reverse(claim, leader):
                        return move.keep_apart(leader)
                    move.join(leader)
                    break
                if answer.verdict == Sameness.DIFFERENT and answer.conflict:
                    rivals.append(leader)
            if rivals and in_slot and may_contest and not claim.class_id:
                return move.contest(class_id, rivals)

    def _holds_in_reverse(self, claim: Member, leader: Member) -> bool:
        if not Defaults.M5_SYMMETRY_PROBE_ENABLED:
            return True
        return self._ask(leader, claim).verdict == Sameness.SAME

    def _ask(self, left: Member, right: Member) -> SamenessResult:
        if (pair := (left.key, right.key)) not in self._answers:
            first, second = _worded(left.entry, right.entry)
            self._answers[pair] = judge_sameness(first, second, self._client)
        if self._answers[pair].reason == UNAVAILABLE:
            raise _JudgeFailed
        return self._answers[pair]


def _worded(*entries: JournalEntry) -> list[str]:
    """Bob's "prefers tea" is not Alice's, so the judge is told whom a statement leaves unnamed."""
    owners = [
        subject_of(entry) or (_FIRST_PERSON.search(entry._text) and entry.speaker) or ""
        for entry in entries
    ]
    differ = all(owners) and owners[0].casefold() != owners[1].casefold()
    return [
        f"{owner}: {text}" if differ and not _names(text, owner) else text
        for owner, text in zip(owners, [entry._text for entry in entries], strict=True)
    ]


def _names(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.IGNORECASE))


class _Move:
    """What happens to one claim, as annotations and as changes to a ledger."""

    def __init__(self, ledger: Ledger, claim: Member) -> None:
        self.ledger, self.claim, self.slot = ledger, claim, slot_for_entry(claim.entry)
        self.outcome = ReconcileOutcome(claim.key, "", "created")

    def place(self, member: Member, why: str, class_id: str | None, restates: str = "") -> None:
        home = class_id or new_class_id(self.ledger.agent_id)
        self._decide(
            "merge", member, Decision(why, home, self.slot, restates=restates or member.key)
        )
        self.outcome.action = "joined" if class_id else "created"

    def join(self, leader: Member) -> None:
        """Confirms the first class that matches, and merges later ones into it."""
        claim = self.claim
        if claim.class_id:
            self.outcome.merged_class_ids.append(leader.class_id)
            merger = Decision("merged", claim.class_id, self.slot, leader.class_id, leader.restates)
            return self._decide("merge", claim, replace(merger, restates=claim.restates))
        source = _annotations.source_payload(claim.entry)
        self._annotate("confirm", leader, payload=source, speaker=claim.entry.speaker)
        leader.confirmations += 1
        self.place(claim, "confirmed", leader.class_id, leader.restates)

    def keep_apart(self, other: Member) -> None:
        if not self.claim.class_id:
            self.place(self.claim, "created", None)
        self._disjoin(other, "probe_disagreed")

    def correct(self) -> None:
        """A correction takes the class and the slot of what it replaces."""
        earlier = [self.claim]
        while not earlier[-1].class_id and (
            found := self.ledger.find([earlier[-1].entry.target or ""])
        ):
            earlier += found
        first = earlier.pop()
        self.slot = first.slot or slot_for_entry(first.entry)
        if not first.class_id:
            self.place(first, "created", None)
        for member in reversed(earlier):
            self.place(member, "corrected", first.class_id)
        for target in self.ledger.find([self.claim.entry.target]):
            if target.until is not None and self.claim.until is None:
                self._close_all(target, self.claim)

    def contest_deadline(self) -> None:
        """With no judge, a deadline meets whichever one has its slot."""
        places = ClaimMembership.query.filter(agent_id=self.ledger.agent_id, claim_slot=self.slot)
        if (latest := places.last()) is not None:
            self.contest(latest.class_id, leaders(self.ledger.members_of(latest.class_id)))

    def contest(self, class_id: str, rivals: list[Member]) -> None:
        claim = self.claim
        self.place(claim, "joined", class_id)
        for rival in rivals:
            wins, basis = compare(claim.standing, rival.standing, claim.entry.claim_type)
            if basis == "confirmations" and not wins and self._was_denied(rival):
                wins, basis = True, "recency"
            if basis == "tie":
                return self._disjoin(rival, basis)
            self._supersede(*((claim, rival) if wins else (rival, claim)), basis)
            if not wins:
                return

    def _was_denied(self, rival: Member) -> bool:
        """Whether its confirmations have turned one denial away since it was last borne out."""
        members = self.ledger.members_of(rival.class_id)
        same = {one.key: one.entry for one in members if one.restates == rival.restates}
        notes = open_entries(
            self.ledger.agent_id, kind__in=["confirm", "merge"], target__in=[*same]
        )
        # A confirmation that was made from a restatement is dated by its reconciliation.
        by_hand = [
            one for one in notes if one.kind == "confirm" and not _annotations.source_of(one)
        ]
        borne_out = max(one.captured_at for one in (*same.values(), *by_hand))
        decisions = filter(None, map(Decision.of, notes))
        losers = [one.other for one in decisions if one.rationale == "superseded:confirmations"]
        return any(
            borne_out < one.entry.captured_at < self.claim.entry.captured_at
            for one in self.ledger.find(losers)
        )

    def _close_all(self, loser: Member, winner: Member) -> None:
        """Closes a claim with its restatements, as of when both sides had been said."""
        copied = {
            "statement": winner.entry._text,
            "payload": _annotations.source_payload(winner.entry),
        }
        for member in self.ledger.members_of(loser.class_id):
            if member.restates == loser.restates and member.until is None:
                said = max(member.entry.captured_at, winner.entry.captured_at)
                copy = self._annotate("supersede", member, said, **copied)
                if _annotations.is_coupled():
                    self.ledger.steps += _annotations.closing(member.entry, copy, winner.entry)
                    member.until = copy.validity

    def _supersede(self, winner: Member, loser: Member, basis: str) -> None:
        self._close_all(loser, winner)
        why = f"superseded:{basis}"
        self._decide("merge", winner, Decision(why, winner.class_id, self.slot, other=loser.key))
        self.outcome.action = "superseded"
        self.outcome.superseded_key = self.outcome.superseded_key or loser.key

    def _disjoin(self, other: Member, why: str) -> None:
        shared = other.disjunction_id or uuid.uuid4().hex
        decision = Decision(why, self.claim.class_id, self.slot, "", other.key, shared)
        self._decide("disjoin", self.claim, decision)
        self.outcome.action, self.outcome.disjunction_id = "disjoined", shared

    def _decide(self, kind: str, target: Member, decision: Decision) -> None:
        self._annotate(kind, target, payload=str(decision))
        self.ledger.apply(target.key, decision)

    def _annotate(
        self, kind: str, target: Member, at: float = math.inf, /, **values: object
    ) -> JournalEntry:
        now = self.ledger.now
        annotation = JournalEntry(
            agent_id=self.ledger.agent_id,
            kind=kind,
            target=target.key,
            captured_at=now,
            validity=max(min(at, now), target.entry.validity),
            **values,
        )
        self.ledger.steps += [_annotations.still_stored(target.entry), *save_steps(annotation)]
        return annotation
