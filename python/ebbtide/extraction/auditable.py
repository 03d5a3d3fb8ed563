"""Takes one turn from candidates to reconciled claims, and logs what it leaves out."""

import json
import logging
import uuid
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from ebbtide import _checks
from ebbtide.claims.entries import RESOLUTION_TAG, JournalEntry, entry_key
from ebbtide.claims.judge import checked_judge
from ebbtide.claims.reconciler import Reconciler
from ebbtide.constants import Defaults
from ebbtide.exceptions import InvalidType, InvalidValue
from ebbtide.extraction import verdict as verdicts
from ebbtide.extraction._decisions import DecisionRecord, hash_candidate_text, row_for
from ebbtide.extraction._references import Resolution, TurnContext, degraded, subject_tag
from ebbtide.extraction.candidates import (
    ENTITY_RULE,
    SENTENCE_RULE,
    Candidate,
    candidate_id,
    generate_candidates,
)
from ebbtide.extraction.decision_log import AuditableExtractionConfig, DecisionLog
from ebbtide.extraction.providers import ExtractedFact
from ebbtide.extraction.resolution import resolve_references
from ebbtide.extraction.resolution_log import ResolutionLog
from ebbtide.extraction.verdict import ReasonCode, Verdict, VerdictResult
from ebbtide.llm import checked_client
from ebbtide.retrieval.embedders import checked_embedder

_log = logging.getLogger(__name__)

_EMPTY_RULE, _FIREWALL_RULE = "empty", "turn_firewall"
# Leaves room for the rest of a candidate's tag.
_TURN_ID_BYTES = 400


class Extracted(NamedTuple):
    """`privacy_dropped` says that the firewall is why there are no facts."""

    facts: list[ExtractedFact]
    privacy_dropped: bool


class AuditableExtraction:
    """One agent's pipeline. Running a turn again does only what is left undone."""

    def __init__(self, agent_id: str, config: object) -> None:
        if not isinstance(config, AuditableExtractionConfig):
            raise InvalidType("auditable_extraction must be an AuditableExtractionConfig")
        if not callable(getattr(config.journal, "append", None)):
            raise InvalidValue("auditable extraction needs a journal: pass ProvenanceJournal")
        client = None if config.client is None else checked_client(config.client)
        self.log = DecisionLog()
        self._agent, self._journal = agent_id, config.journal
        self._verdict = _provider(config.verdict_provider, verdicts.llm_verdict, client)
        self._resolve = _provider(config.resolution_provider, resolve_references, client)
        self._judge = checked_judge(client if config.judge is None else config.judge)
        embedder = config.embedder
        self._embedder = None if embedder is None else checked_embedder(embedder).provider

    def run(self, text: str, turn_id: str | None, context: object, is_blocked: bool) -> Extracted:
        turn = uuid.uuid4().hex if turn_id is None else _checks.name(turn_id, "turn_id")
        _checks.text(turn, "turn_id", _TURN_ID_BYTES)
        if not isinstance(context, TurnContext | None):
            raise InvalidType(f"context must be a TurnContext, not {type(context).__name__}")
        candidates = generate_candidates(turn, text)
        if not candidates or is_blocked:
            return self._skip(turn, is_blocked=bool(candidates))
        rows = self._earlier_rows(turn, candidates)
        if context is None or not Defaults.M4_RESOLUTION_ENABLED:
            table = JournalEntry._meta.table((self._agent,))
            context = TurnContext(captured_at=table.head()[0])
        facts, context = [], context._screened()
        for candidate, row in zip(candidates, rows, strict=True):
            entry_id = self._decide(candidate, row, text, context)
            entry = entry_id and JournalEntry.query.get(entry_key(self._agent, entry_id))
            if entry:
                facts.append(self._fact(candidate, entry))
            if entry and self._judge is not None:
                Reconciler(entry, self._judge, self._embedder).run()
        states = (
            [] if facts else [row and row.state for row in self._earlier_rows(turn, candidates)]
        )
        return Extracted(facts, Verdict.FIREWALL_DROP in states)

    def _skip(self, turn: str, is_blocked: bool) -> Extracted:
        """A secret can be guessed from its hash, so a blocked turn is logged as no text."""
        rule, state, reason = (
            (_FIREWALL_RULE, Verdict.FIREWALL_DROP, ReasonCode.TURN_LEVEL_BLOCK)
            if is_blocked
            else (_EMPTY_RULE, Verdict.REJECT, ReasonCode.EMPTY_TURN)
        )
        whole = Candidate("", turn, candidate_id(turn, rule, 0), 0, 0, rule)
        self._earlier_rows(turn, [whole])
        self.log.write_terminal(self._agent, whole, state, reason)
        return Extracted([], is_blocked)

    def _earlier_rows(self, turn: str, candidates: list[Candidate]) -> list[DecisionRecord | None]:
        """Each candidate's row. Raises if the id was used for another text, even a longer one."""
        counts = Counter(one.generator_rule for one in candidates)
        rules = (SENTENCE_RULE, ENTITY_RULE, _EMPTY_RULE, _FIREWALL_RULE)
        hashes = {one.candidate_id: hash_candidate_text(one.text) for one in candidates}
        ids = [*hashes, *(candidate_id(turn, rule, counts[rule]) for rule in rules)]
        rows = DecisionRecord.query.get_many(row_for(self._agent, turn, id) for id in ids)
        if any(row and row.text_hash != hashes.get(row.candidate_id) for row in rows):
            raise InvalidValue(f"the turn {turn!r} was logged with another text: use a new turn_id")
        return rows[: len(candidates)]

    def _decide(
        self, candidate: Candidate, row: DecisionRecord | None, text: str, context: TurnContext
    ) -> str | None:
        if row is not None and row._is_settled:
            return str(row.entry_id)
        result = verdicts.screened(candidate) or self._asked(candidate)
        if row is not None and row.state == Verdict.PENDING:
            # It was accepted before, and the verdict now only gives its subject and type.
            if result.reason_code == ReasonCode.LLM_UNAVAILABLE:
                return None
        elif result.verdict != Verdict.ACCEPT:
            self.log.write_terminal(self._agent, candidate, result.verdict, result.reason_code)
            return None
        resolution = self._resolved(candidate, text, context)
        subject = subject_tag(result.subject, resolution, context.speaker)
        tags = [subject] if subject else []
        return self.log.assemble(
            self._agent, candidate, self._journal, None, tags, resolution, result.claim_type
        )

    def _asked(self, candidate: Candidate) -> VerdictResult:
        try:
            result = self._verdict(candidate)
            state, reason = Verdict(result.verdict), ReasonCode(result.reason_code)
            if result.candidate_id != candidate.candidate_id or state == Verdict.PENDING:
                raise InvalidValue("the verdict is pending, or is about another candidate")
            if not isinstance(result.subject, str | None):
                raise InvalidType("a subject must be a string")
            return VerdictResult(
                result.candidate_id, state, reason, result.subject, result.claim_type
            )
        except Exception:  # noqa: BLE001 - a provider is the user's code
            _log.warning("%s has no verdict", candidate.candidate_id, exc_info=True)
            return verdicts.unavailable(candidate)

    def _resolved(self, candidate: Candidate, text: str, context: TurnContext) -> Resolution | None:
        if not Defaults.M4_RESOLUTION_ENABLED:
            return None
        try:
            found: Resolution = self._resolve(candidate, text, context)
            return replace(found, context=found.context or context)
        except Exception:  # noqa: BLE001 - a provider is the user's code
            _log.warning("%s is not resolved", candidate.candidate_id, exc_info=True)
            return degraded(candidate.text, context)

    def _fact(self, candidate: Candidate, entry: JournalEntry) -> ExtractedFact:
        """Made from what is stored, so that a rerun reports the same."""
        record = ResolutionLog().get(self._agent, candidate.turn_id, candidate.candidate_id)
        references = json.loads(record.references_json) if record else []
        tag = next((tag for tag in entry.subjects if tag.startswith(RESOLUTION_TAG)), "")
        status = tag.removeprefix(RESOLUTION_TAG).replace("degraded", "indeterminate")
        return ExtractedFact(
            entry._text,
            span_start=candidate.start,
            span_end=candidate.end,
            turn_id=candidate.turn_id,
            candidate_id=candidate.candidate_id,
            generator_rule=candidate.generator_rule,
            verbatim=entry.verbatim,
            resolution_status=status or None,
            assumption="; ".join(filter(None, (one["assumption"] for one in references))) or None,
            entry_id=entry.entry_id,
        )


def _provider(given: Any, default: Callable[..., Any], client: object) -> Callable[..., Any]:
    """A function, or an object with a method of the default's name."""
    if given is None:
        return partial(default, client=client)
    found: Callable[..., Any] = getattr(given, default.__name__, given)
    if isinstance(given, type) or not callable(found):
        raise InvalidType(f"a provider must be a function, or an object with {default.__name__}()")
    return found
