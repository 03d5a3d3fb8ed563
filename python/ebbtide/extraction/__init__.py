"""Turns text into the facts that are worth remembering."""

import lazy_loader

# A name's module is imported on first use. __init__.pyi says where each one is.
__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)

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
