"""Asks a language model what a span's pronouns and relative dates stand for."""

import logging
from dataclasses import asdict
from typing import Any

from ebbtide.constants import Defaults
from ebbtide.exceptions import ProviderError
from ebbtide.extraction._references import (
    Reference,
    ReferenceKind,
    Resolution,
    ResolutionStatus,
    TemporalRole,
    TurnContext,
    WindowTurn,
    degraded,
    revalidated,
)
from ebbtide.extraction.candidates import Candidate, checked_candidate
from ebbtide.llm import TEXT, ModelQuestion, is_private, list_of, object_of, one_of, or_null

__all__ = [
    "Reference",
    "ReferenceKind",
    "Resolution",
    "ResolutionStatus",
    "TemporalRole",
    "TurnContext",
    "WindowTurn",
    "resolve_references",
]

_log = logging.getLogger(__name__)

_MAX_TOKENS = 1024

_QUESTION = ModelQuestion(
    "text is a span of turn_text, which speaker said at captured_at, after the turns in window. "
    "List each pronoun, relative time and definite reference in text that a later reader could "
    "not understand. Copy candidate_id into your reply.\n"
    "For each, surface is its exact words, and start and end are their character offsets in text, "
    "from 0, with end excluded. Its status is one of:\n"
    "- resolved: the context settles it. Give resolved_text, and for a time resolved_iso, in "
    "ISO 8601.\n"
    "- assumed: one reading is likeliest. Give the same, and the assumption in one short line.\n"
    "- evidence_gap: give 2 to 4 candidates, and one short question that would settle it.\n"
    "- indeterminate: give nothing else.\n"
    "A time's temporal_role is onset if the claim starts to hold then, deadline if it holds now "
    "and something is due then, and otherwise mention. For other references it is none.\n"
    "statement is text with the resolved and assumed references replaced. Change nothing else, "
    "except for grammar.",
    object_of(
        candidate_id=TEXT,
        statement=TEXT,
        references=list_of(
            object_of(
                surface=TEXT,
                start={"type": "integer"},
                end={"type": "integer"},
                kind=one_of(ReferenceKind),
                status=one_of(ResolutionStatus),
                temporal_role=one_of(TemporalRole),
                resolved_text=or_null(TEXT),
                resolved_iso=or_null(TEXT),
                assumption=or_null(TEXT),
                candidates=list_of(TEXT),
                question=or_null(TEXT),
            )
        ),
    ),
)


def resolve_references(
    candidate: Candidate, turn_text: str, context: TurnContext | None, client: Any = None
) -> Resolution:
    """The span as a statement that stands on its own. On any failure it is degraded."""
    context = context or TurnContext()
    names = (checked_candidate(candidate).candidate_id, context.speaker, context.timezone)
    is_off = client is None or not Defaults.M4_RESOLUTION_ENABLED or not candidate.text.strip()
    if is_off or is_private(candidate.text, turn_text, names=names):
        return degraded(candidate.text, context)
    context = context._screened()
    request = {
        "candidate_id": candidate.candidate_id,
        "text": candidate.text,
        "turn_text": turn_text,
        "speaker": context.speaker,
        "captured_at": context._moment().isoformat(timespec="seconds"),
        "timezone": context.timezone,
        "window": [asdict(turn) for turn in context.bounded_window()[0]],
    }
    try:
        reply = _QUESTION.ask(client, request, _MAX_TOKENS, Defaults.VERDICT_MODEL)
        if reply.get("candidate_id") != candidate.candidate_id:
            raise ProviderError("the reply is about another candidate")
        return revalidated(reply, candidate.text, context)
    except ProviderError as error:
        _log.warning("%s is not resolved, because %s", candidate.candidate_id, error)
        return degraded(candidate.text, context)
