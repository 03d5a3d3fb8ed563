"""Checks a resolver's reply against the text that it claims to be about, and dates the claim."""

from collections.abc import Mapping
from datetime import datetime, tzinfo
from typing import Any

from ebbtide import _checks
from ebbtide.constants import Defaults
from ebbtide.exceptions import InvalidValue, ProviderError
from ebbtide.extraction._references import (
    Reference,
    ReferenceKind,
    Resolution,
    ResolutionStatus,
    TemporalRole,
    TurnContext,
)

_SETTLED = (ResolutionStatus.RESOLVED, ResolutionStatus.ASSUMED)
_FINDINGS = ("resolved_text", "resolved_iso", "assumption", "candidates", "question")


def revalidated(reply: Mapping[str, Any], text: str, context: TurnContext) -> Resolution:
    """Raises ProviderError if the reply is of no use. A bad reference only costs the rewrite."""
    statement, given = reply.get("statement"), reply.get("references")
    longest = (
        Defaults.M4_STATEMENT_MAX_GROWTH_FACTOR * len(text) + Defaults.M4_STATEMENT_MAX_GROWTH_CHARS
    )
    if not (isinstance(statement, str) and statement.strip() and len(statement) <= longest):
        raise ProviderError("the reply's statement is blank or too long")
    if not isinstance(given, list) or len(given) > Defaults.M4_MAX_REFERENCES_PER_CANDIDATE:
        raise ProviderError("the reply has no list of references, or too many")
    zone = context._moment().tzinfo
    kept = [reference for one in given if (reference := _reference(one, text, zone))]
    is_whole = len(kept) == len(given)
    valid_from, notes = _onset(kept)
    statuses = [one.status for one in (*kept, *notes)] if is_whole else list(ResolutionStatus)
    return Resolution(
        statement if kept and is_whole else text,
        text,
        (*kept, *notes),
        max(statuses, key=list(ResolutionStatus).index, default=ResolutionStatus.RESOLVED),
        valid_from,
        context=context,
        window_truncated=context.bounded_window()[1],
    )


def _onset(references: list[Reference]) -> tuple[float | None, list[Reference]]:
    """When the claim starts. If it gives several starts, a note that says why none was taken."""
    onsets = [
        one.resolved_epoch
        for one in references
        if one.kind == ReferenceKind.RELATIVE_TIME
        and one.status in _SETTLED
        and one.temporal_role in Defaults.M4_VALID_FROM_ROLES
    ]
    if len(onsets) < 2:
        return next(iter(onsets), None), []
    why = f"The span gives {len(onsets)} starts, so none of them dates the claim."
    kind, status = ReferenceKind.RELATIVE_TIME, ResolutionStatus.ASSUMED
    return None, [Reference("", 0, 0, kind, status, assumption=why)]


def _reference(given: Any, text: str, zone: tzinfo | None) -> Reference | None:
    try:
        start, end = (_checks.whole(given[name], name, minimum=0) for name in ("start", "end"))
        kind, status = ReferenceKind(given["kind"]), ResolutionStatus(given["status"])
        role = TemporalRole(given.get("temporal_role") or TemporalRole.NONE)
        if not (start < end <= len(text) and text[start:end] == given["surface"]):
            return None
        return Reference(
            text[start:end], start, end, kind, status, role, **_findings(given, kind, status, zone)
        )
    except (KeyError, TypeError, ValueError, OverflowError):
        return None


def _findings(
    given: Mapping[str, Any], kind: ReferenceKind, status: ResolutionStatus, zone: tzinfo | None
) -> dict[str, Any]:
    """What the status calls for. Raises ValueError or TypeError if that is missing."""
    found: dict[str, Any] = {}
    if status in _SETTLED:
        found["resolved_text"] = _words(given["resolved_text"])
        if kind == ReferenceKind.RELATIVE_TIME:
            moment = datetime.fromisoformat(given["resolved_iso"])
            moment = moment if moment.tzinfo else moment.replace(tzinfo=zone)
            found["resolved_epoch"] = _checks.epoch(moment, "resolved_iso")
    if status == ResolutionStatus.ASSUMED:
        found["assumption"] = _words(given["assumption"], Defaults.M4_ASSUMPTION_MAX_CHARS)
        _require(found["assumption"].splitlines() == [found["assumption"]])
    elif status == ResolutionStatus.EVIDENCE_GAP:
        _require(isinstance(options := given["candidates"], list))
        _require(len(options) >= Defaults.M4_EVIDENCE_GAP_MIN_CANDIDATES)
        _require(len(options) <= Defaults.M4_EVIDENCE_GAP_MAX_CANDIDATES)
        found["candidates"] = tuple(map(_words, options))
        found["question"] = _words(given["question"], Defaults.M4_QUESTION_MAX_CHARS)
    elif status == ResolutionStatus.INDETERMINATE:
        _require(not any(map(given.get, _FINDINGS)))
    return found


def _words(value: Any, longest: float = float("inf")) -> str:
    _require(isinstance(value, str) and bool(value.strip()) and len(value) <= longest)
    return str(value)


def _require(condition: bool) -> None:
    if not condition:
        raise InvalidValue("a reference lacks what its status calls for")
