from . import (
    candidates as candidates,
    decision_log as decision_log,
    resolution as resolution,
    resolution_log as resolution_log,
    verdict as verdict,
)
from ._decisions import (
    DecisionRecord as DecisionRecord,
    Metrics as Metrics,
    audit_claim as audit_claim,
    audit_turn as audit_turn,
)
from ._references import (
    Reference as Reference,
    ReferenceKind as ReferenceKind,
    Resolution as Resolution,
    ResolutionStatus as ResolutionStatus,
    TemporalRole as TemporalRole,
    TurnContext as TurnContext,
    WindowTurn as WindowTurn,
)
from ._rule_resolver import RuleResolver as RuleResolver
from ._rule_verdict import RuleVerdict as RuleVerdict
from .candidates import Candidate as Candidate, generate_candidates as generate_candidates
from .decision_log import (
    AuditableExtractionConfig as AuditableExtractionConfig,
    DecisionLog as DecisionLog,
)
from .providers import (
    AbstractExtractionProvider as AbstractExtractionProvider,
    ExtractedFact as ExtractedFact,
    HeuristicExtractionProvider as HeuristicExtractionProvider,
    RawTurnExtractionProvider as RawTurnExtractionProvider,
)
from .resolution import resolve_references as resolve_references
from .resolution_log import ResolutionLog as ResolutionLog, ResolutionRecord as ResolutionRecord
from .verdict import (
    ReasonCode as ReasonCode,
    Verdict as Verdict,
    VerdictResult as VerdictResult,
    llm_verdict as llm_verdict,
)
