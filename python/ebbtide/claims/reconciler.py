"""Decides where one claim belongs, and what it confirms or replaces."""

import logging
import math
import re
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from ebbtide import _checks
from ebbtide._checks import Time
from ebbtide._interruptions import cached
from ebbtide.claims.classes import (
    ClaimClass,
    ClaimMembership,
    Decision,
    Member,
    leaders,
    new_class_id,
    open_entries,
)
from ebbtide.claims.entries import (
    JournalEntry,
    checked_agent,
    checked_entry,
    compare,
    known_type,
    slot_for_entry,
    subject_of,
)
from ebbtide.claims.judge import (
    UNAVAILABLE,
    Sameness,
    SamenessResult,
    checked_judge,
    judge_sameness,
    rival_words,
)
from ebbtide.claims.ledger import (
    Ledger,
    closing,
    is_coupled,
    save_steps,
    source_of,
    source_payload,
    still_stored,
)
from ebbtide.constants import MAX_QUERY_BYTES, Defaults
from ebbtide.exceptions import EmbedderMismatch, InvalidValue, NotFound, ProviderError
from ebbtide.fields.embedding_field import Similarity
from ebbtide.models import reading
from ebbtide.models.db_key import key_list
from ebbtide.models.q import Q
from ebbtide.models.query import QueryBuilder
from ebbtide.retrieval import vectors
from ebbtide.retrieval.embedders import EmbeddingProvider, checked_embedder
from ebbtide.retrieval.vectors import Space
from ebbtide.store.keys import split_key
from ebbtide.store.table import several_writes

_log = logging.getLogger(__name__)


def shortlist_candidates(
    entry: JournalEntry,
    *,
    exclude_class_ids: Iterable[str] = (),
    provider: EmbeddingProvider | str | None = None,
) -> list[str]:
    """The ids of live classes: those in the entry's slot, then the agent's others.

    Each group goes by similarity to its representatives, or without an embedder by newest first.
    In the slot, shared words then come before age.
    """
    return Shortlist(checked_entry(entry), provider).class_ids(exclude_class_ids)


class Shortlist:
    """One entry's search. Its text is embedded at most once."""

    def __init__(self, entry: JournalEntry, provider: EmbeddingProvider | str | None) -> None:
        self._entry, self._text = entry, entry._text[: MAX_QUERY_BYTES // 4]
        self._embedder = None if provider is None else checked_embedder(provider)
        self._cap = int(Defaults.M5_SHORTLIST_CAP)

    def class_ids(self, excluded: Iterable[str] = ()) -> list[str]:
        live = ClaimClass.query.filter(
            ~Q(representative_key=""),
            ~Q(class_id__in=key_list(excluded, "exclude_class_ids")),
            agent_id=self._entry.agent_id,
        )
        return list(islice(_distinct(self._ranked(live)), self._cap))

    def _ranked(self, live: QueryBuilder[ClaimClass]) -> Iterator[ClaimClass]:
        in_slot = Q(slots__contains=slot_for_entry(self._entry))
        for group, by_words in ((live.filter(in_slot), True), (live.filter(~in_slot), False)):
            newest = group.order_by("-revision").limit(self._cap).all()
            if len(newest) > 1:
                yield from self._nearest(group)
                yield from group.keyword_search(self._cue, limit=self._cap) if by_words else ()
            yield from newest

    @cached
    def _cue(self) -> str:
        return " ".join([*rival_words(self._text), self._text])[: MAX_QUERY_BYTES // 4]

    def _nearest(self, group: QueryBuilder[ClaimClass]) -> list[ClaimClass]:
        if self._similarity is None:
            return []
        selection = group._selection()
        query = {"scope": selection.meta.scope(selection.condition)}
        return reading.load(
            ClaimClass, self._similarity.ranked(selection.tables(), query, self._cap)
        )

    @cached
    def _similarity(self) -> Similarity | None:
        """The classes keep their vectors, as a cache that another embedder replaces."""
        if self._embedder is None:
            return None
        space = Space("embedding", ("statement",), self._embedder)
        table = ClaimClass._meta.table((self._entry.agent_id,))
        try:
            try:
                vectors.fill_all(space, table, replace=False)
            except EmbedderMismatch:
                vectors.fill_all(space, table, replace=True)
            return Similarity(space, self._embedder.embed([self._text], "document")[0])
        except (ProviderError, EmbedderMismatch) as error:
            _log.warning("classes are shortlisted without vectors, because %s", error)
            return None


def _distinct(classes: Iterable[ClaimClass]) -> Iterator[str]:
    seen = set()
    for one in classes:
        if one.class_id not in seen:
            seen.add(one.class_id)
            yield one.class_id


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
    is_correction = entry.kind == "supersede" and not source_of(entry)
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
        source = source_payload(claim.entry)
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
        by_hand = [one for one in notes if one.kind == "confirm" and not source_of(one)]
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
            "payload": source_payload(winner.entry),
        }
        for member in self.ledger.members_of(loser.class_id):
            if member.restates == loser.restates and member.until is None:
                said = max(member.entry.captured_at, winner.entry.captured_at)
                copy = self._annotate("supersede", member, said, **copied)
                if is_coupled():
                    self.ledger.steps += closing(member.entry, copy, winner.entry)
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
        self.ledger.steps += [still_stored(target.entry), *save_steps(annotation)]
        return annotation


_STEPS_PER_SCRIPT = 500


def follow(annotation: JournalEntry) -> None:
    """A confirmation or a closure may give the target's class another representative."""

    def refresh(ledger: Ledger) -> None:
        ledger.changed = {one.class_id for one in ledger.find([key])} - {""}

    # An annotation of an annotation may take back a confirmation.
    target = JournalEntry.query.get(annotation.target)
    key = target.target if target and target.kind == "confirm" else annotation.target
    place = {"agent_id": annotation.agent_id, "entry_id": split_key(key)[-1]}
    # Most journals are never reconciled, and this one read spares them a mirror.
    if ClaimMembership.query.get(**place) is None:
        return
    if is_claim(annotation) and key == annotation.target:
        Reconciler(annotation, None, None).run()
    else:
        Ledger.run(annotation.agent_id, refresh)


@several_writes()
def replay(agent_id: str, *, since: Time | None = None, rebuild: bool = False) -> int:
    """Applies the journal's decisions again, with no judge. Returns how many.

    `since` skips those up to that time. `rebuild` starts from no classes, so it also undoes a
    decision whose annotation has been retracted.
    """
    if rebuild and since is not None:
        raise InvalidValue("rebuild needs every decision, so it cannot be given with since")
    after = float("-inf") if since is None else _checks.epoch(since, "since")
    return Ledger.run(checked_agent(agent_id), lambda ledger: _replay(ledger, after, rebuild))


def _replay(ledger: Ledger, after: float, rebuild: bool) -> int:
    agent = ledger.agent_id
    log = [
        (annotation, decision)
        for annotation in open_entries(agent, kind__in=["merge", "disjoin"])
        if getattr(annotation, Defaults.M5_REPLAY_WATERMARK_FIELD) > after
        and (decision := Decision.of(annotation))
    ]
    log.sort(key=lambda item: item[0].captured_at)
    if rebuild:
        for model in (ClaimClass, ClaimMembership):
            ledger.changed |= {one.class_id for one in model.query.filter(agent_id=agent)}
        ledger.load(ledger.changed)
        for member in ledger.members.values():
            member.class_id = member.disjunction_id = ""
    ledger.find([annotation.target for annotation, _ in log])
    for annotation, decision in log:
        ledger.apply(annotation.target, decision)
    ledger.commit(_STEPS_PER_SCRIPT)
    return len(log)
