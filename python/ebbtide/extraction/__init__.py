"""Turns text into the facts that are worth remembering."""

from typing import TYPE_CHECKING

from ebbtide import _lazy

_HOMES = {
    "_audit": "audit_claim audit_turn",
    "candidates": "Candidate generate_candidates",
    "decision_log": "AuditableExtractionConfig DecisionLog DecisionRecord Metrics",
    "_providers": """
        AbstractExtractionProvider ExtractedFact HeuristicExtractionProvider
        RawTurnExtractionProvider
    """,
    "resolution": """
        Reference ReferenceKind Resolution ResolutionStatus TemporalRole TurnContext WindowTurn
        resolve_references
    """,
    "resolution_log": "ResolutionLog ResolutionRecord",
    "_rule_resolver": "RuleResolver",
    "_rule_verdict": "RuleVerdict",
    "verdict": "ReasonCode Verdict VerdictResult llm_verdict",
}

if TYPE_CHECKING:
    from ebbtide.extraction._audit import audit_claim, audit_turn
    from ebbtide.extraction._providers import (
        AbstractExtractionProvider,
        ExtractedFact,
        HeuristicExtractionProvider,
        RawTurnExtractionProvider,
    )
    from ebbtide.extraction._rule_resolver import RuleResolver
    from ebbtide.extraction._rule_verdict import RuleVerdict
    from ebbtide.extraction.candidates import Candidate, generate_candidates
    from ebbtide.extraction.decision_log import (
        AuditableExtractionConfig,
        DecisionLog,
        DecisionRecord,
        Metrics,
    )
    from ebbtide.extraction.resolution import (
        Reference,
        ReferenceKind,
        Resolution,
        ResolutionStatus,
        TemporalRole,
        TurnContext,
        WindowTurn,
        resolve_references,
    )
    from ebbtide.extraction.resolution_log import ResolutionLog, ResolutionRecord
    from ebbtide.extraction.verdict import ReasonCode, Verdict, VerdictResult, llm_verdict
else:
    __getattr__, __dir__ = _lazy.exports(__name__, _HOMES)

__all__ = [
    "AbstractExtractionProvider",
    "AuditableExtractionConfig",
    "Candidate",
    "DecisionLog",
    "DecisionRecord",
    "ExtractedFact",
    "HeuristicExtractionProvider",
    "Metrics",
    "RawTurnExtractionProvider",
    "ReasonCode",
    "Reference",
    "ReferenceKind",
    "Resolution",
    "ResolutionLog",
    "ResolutionRecord",
    "ResolutionStatus",
    "RuleResolver",
    "RuleVerdict",
    "TemporalRole",
    "TurnContext",
    "Verdict",
    "VerdictResult",
    "WindowTurn",
    "audit_claim",
    "audit_turn",
    "generate_candidates",
    "llm_verdict",
    "resolve_references",
]
