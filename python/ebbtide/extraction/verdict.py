"""Says of one span whether it deserves storing. A verdict never holds words of its own."""

import logging
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from ebbtide.claims.entries import CLAIM_TYPES
from ebbtide.constants import Defaults, module_aliases
from ebbtide.exceptions import ProviderError
from ebbtide.extraction.candidates import Candidate, checked_candidate
from ebbtide.llm import TEXT, ModelQuestion, is_private, object_of, one_of, or_null

__all__ = ["ReasonCode", "Verdict", "VerdictResult", "llm_verdict"]

__getattr__ = module_aliases(__name__, "VERDICT_MODEL", "VERDICT_MAX_TOKENS")

_log = logging.getLogger(__name__)


class Verdict(StrEnum):
    """The state of a candidate. Only `pending` is not terminal."""

    ACCEPT = "accept"
    REJECT = "reject"
    WITHHOLD = "withhold"
    FIREWALL_DROP = "firewall_drop"
    PENDING = "pending"


class ReasonCode(StrEnum):
    """Why a candidate has its verdict."""

    ACCEPTED = "accepted"
    NOT_A_FACT = "not_a_fact"
    NOT_MEMORABLE = "not_memorable"
    LOW_CONFIDENCE = "low_confidence"
    NEEDS_CONFIRMATION = "needs_confirmation"
    EMPTY_TURN = "empty_turn"
    LLM_UNAVAILABLE = "llm_unavailable"
    ASSEMBLY_FAILED = "assembly_failed"
    AMBIGUOUS_RECONCILIATION = "ambiguous_reconciliation"
    TURN_LEVEL_BLOCK = "turn_level_block"
    PRE_LLM_CANDIDATE_BLOCK = "pre_llm_candidate_block"
    POST_ACCEPT_JOURNAL_BLOCK = "post_accept_journal_block"


# The reasons that a model may give, each with its verdict.
MODEL_REASONS = {
    ReasonCode.ACCEPTED: Verdict.ACCEPT,
    ReasonCode.NOT_A_FACT: Verdict.REJECT,
    ReasonCode.NOT_MEMORABLE: Verdict.REJECT,
    ReasonCode.LOW_CONFIDENCE: Verdict.WITHHOLD,
    ReasonCode.NEEDS_CONFIRMATION: Verdict.WITHHOLD,
}


@dataclass(frozen=True)
class VerdictResult:
    """A provider's verdict on one candidate.

    `subject` is the words of the span that it is about, such as "I" or "the API".
    With a subject and a `claim_type` other than note, a later claim can supersede this one.
    """

    candidate_id: str
    verdict: Verdict
    reason_code: ReasonCode
    subject: str | None = None
    claim_type: str | None = None


_QUESTION = ModelQuestion(
    "Decide whether text, one span of a conversation, deserves a place in long-term memory. "
    "Do not rewrite it. Copy candidate_id into your reply.\n"
    "- accept, accepted: a lasting fact that stands on its own. I, you and relative dates are "
    "fine, as they are resolved later.\n"
    "- reject, not_a_fact: a question, request, greeting, bare name or fragment.\n"
    "- reject, not_memorable: a trivial or passing remark.\n"
    "- withhold, low_confidence: it is hedged, or hearsay.\n"
    "- withhold, needs_confirmation: it cannot be understood without other text.\n"
    "If you accept it, copy the words of the span that name whom or what it is about into subject, "
    "and choose a claim_type. A trait is a property or state, such as a home, job or setting. "
    "Otherwise both are null.",
    object_of(
        candidate_id=TEXT,
        verdict=one_of(dict.fromkeys(MODEL_REASONS.values())),
        reason_code=one_of(MODEL_REASONS),
        subject=or_null(TEXT),
        claim_type=or_null(one_of(CLAIM_TYPES)),
    ),
)


def screened(candidate: Candidate) -> VerdictResult | None:
    """The verdict on a span that no provider may see."""
    id = checked_candidate(candidate).candidate_id
    if not candidate.text.strip():
        return VerdictResult(id, Verdict.REJECT, ReasonCode.EMPTY_TURN)
    if is_private(candidate.text, names=[id]):
        return VerdictResult(id, Verdict.FIREWALL_DROP, ReasonCode.PRE_LLM_CANDIDATE_BLOCK)
    return None


def unavailable(candidate: Candidate) -> VerdictResult:
    return VerdictResult(candidate.candidate_id, Verdict.REJECT, ReasonCode.LLM_UNAVAILABLE)


def llm_verdict(candidate: Candidate, client: Any = None) -> VerdictResult:
    """Asks a language model. With no client, or on any failure, it is reject/llm_unavailable."""
    if (known := screened(candidate)) or client is None:
        return known or unavailable(candidate)
    request = {"candidate_id": candidate.candidate_id, "text": candidate.text}
    try:
        reply = _QUESTION.ask(client, request, Defaults.VERDICT_MAX_TOKENS, Defaults.VERDICT_MODEL)
        return _read(reply, candidate)
    except ProviderError as error:
        _log.warning("%s has no verdict, because %s", candidate.candidate_id, error)
        return unavailable(candidate)


def _read(reply: dict[str, Any], candidate: Candidate) -> VerdictResult:
    if reply.get("candidate_id") != candidate.candidate_id:
        raise ProviderError("the reply is about another candidate")
    reason, subject, kind = map(reply.get, ("reason_code", "subject", "claim_type"))
    if (reason, reply.get("verdict")) not in list(MODEL_REASONS.items()):
        raise ProviderError("the reply's verdict and reason are not an allowed pair")
    is_quoted = isinstance(subject, str) and subject.casefold() in candidate.text.casefold()
    return VerdictResult(
        candidate.candidate_id,
        Verdict(reply["verdict"]),
        ReasonCode(str(reason)),
        (subject or None) if is_quoted else None,
        kind if kind in CLAIM_TYPES else None,
    )
