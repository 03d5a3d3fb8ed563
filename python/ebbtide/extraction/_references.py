"""What a resolution is made of, and the checks that hold a resolver's reply to its text."""

import math
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime, tzinfo
from enum import StrEnum
from typing import Any, Self

from ebbtide import _checks, _zones
from ebbtide.claims.entries import CANDIDATE_TAG, RESOLUTION_TAG
from ebbtide.constants import MAX_NAME_BYTES, Defaults
from ebbtide.exceptions import InvalidType, InvalidValue, ProviderError
from ebbtide.llm import is_private


class ReferenceKind(StrEnum):
    """What sort of words a reference is."""

    PRONOUN = "pronoun"
    RELATIVE_TIME = "relative_time"
    DEFINITE_REFERENCE = "definite_reference"


class ResolutionStatus(StrEnum):
    """How well a reference is understood, from best to worst."""

    RESOLVED = "resolved"
    ASSUMED = "assumed"
    EVIDENCE_GAP = "evidence_gap"
    INDETERMINATE = "indeterminate"


class TemporalRole(StrEnum):
    """A claim starts at an `onset`. It is true now, and due then, at a `deadline`."""

    ONSET = "onset"
    DEADLINE = "deadline"
    MENTION = "mention"
    NONE = "none"


@dataclass(frozen=True)
class WindowTurn:
    """An earlier turn of the conversation."""

    turn_id: str
    speaker: str | None
    text: str

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise InvalidType(f"a turn's text must be a string, not {type(self.text).__name__}")


@dataclass(frozen=True)
class TurnContext:
    """Who spoke, when and where, and the turns before, oldest first.

    A `captured_at` with no offset is a time in `timezone`.
    """

    speaker: str | None = None
    captured_at: Any = field(default_factory=time.time)
    timezone: str = "UTC"
    window: Sequence[WindowTurn] = ()

    def __post_init__(self) -> None:
        self._zone()
        at = self.captured_at
        is_unknown = at is None or (isinstance(at, float) and not math.isfinite(at))
        seconds = time.time() if is_unknown else _checks.epoch(self._zoned(at), "captured_at")
        object.__setattr__(self, "captured_at", seconds)
        object.__setattr__(self, "window", tuple(_checks.listed(self.window, "window")))
        if self.speaker:
            _checks.name(self.speaker, "speaker")
        if not all(isinstance(turn, WindowTurn) for turn in self.window):
            raise InvalidType("window must be a list of WindowTurn")

    @classmethod
    def now(cls) -> Self:
        """A context for a turn that is said now, by nobody known."""
        return cls()

    def bounded_window(self) -> tuple[tuple[WindowTurn, ...], bool]:
        """The latest whole turns that fit the limits, and whether any was left out."""
        kept: list[WindowTurn] = []
        room = Defaults.M4_WINDOW_MAX_CHARS
        for turn in reversed(self.window):
            room -= len(turn.text)
            if room < 0 or len(kept) >= Defaults.M4_WINDOW_MAX_TURNS:
                break
            kept.append(turn)
        return tuple(reversed(kept)), len(kept) < len(self.window)

    def _screened(self) -> Self:
        """Without the turns that the firewall keeps in."""
        clean = [t for t in self.window if not is_private(t.text, names=[t.turn_id, t.speaker])]
        return self if len(clean) == len(self.window) else replace(self, window=clean)

    def _moment(self) -> datetime:
        """When it was said, in its zone."""
        return datetime.fromtimestamp(self.captured_at, self._zone())

    def _zone(self) -> tzinfo:
        return _zones.named(self.timezone or "UTC")

    def _zoned(self, at: object) -> object:
        """Read as UTC, an early hour in the west would be the day before."""
        if isinstance(at, str | date):
            # `epoch` says what is wrong with other text.
            with suppress(ValueError):
                moment = datetime.fromisoformat(str(at).strip().upper())
                return at if moment.tzinfo else moment.replace(tzinfo=self._zone())
        return at


@dataclass(frozen=True)
class Reference:
    """Words of a candidate, from `start` to `end` in its text, and what they stand for."""

    surface: str
    start: int
    end: int
    kind: ReferenceKind
    status: ResolutionStatus
    temporal_role: TemporalRole = TemporalRole.NONE
    resolved_text: str | None = None
    resolved_epoch: float | None = None
    assumption: str | None = None
    candidates: tuple[str, ...] = ()
    question: str | None = None


@dataclass(frozen=True)
class Resolution:
    """A statement that stands on its own. If `degraded`, the resolver failed and it is verbatim."""

    statement: str
    verbatim: str
    references: tuple[Reference, ...] = ()
    status: ResolutionStatus = ResolutionStatus.RESOLVED
    valid_from: float | None = None
    degraded: bool = False
    context: TurnContext | None = None
    window_truncated: bool = False

    @property
    def subject_tag(self) -> str:
        """The tag that its journal entry gets, such as `res:assumed`."""
        return "res:degraded" if self.degraded else f"res:{self.status}"


def degraded(text: str, context: TurnContext) -> Resolution:
    truncated = context.bounded_window()[1]
    return Resolution(
        text, text, (), ResolutionStatus.INDETERMINATE, None, True, context, truncated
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


_SPEAKER = re.compile(r"(?:i|me|my|mine|myself)(?= |$)")
_PRONOUN = re.compile(
    r"(?:we|us|our|you|your|he|him|his|she|her|it|its|they|them|their|this|that|these|those)(?= |$)"
)


def subject_tag(
    words: str | None, resolution: Resolution | None, speaker: str | None
) -> str | None:
    """None where it is not known who is meant, so that such claims never replace each other."""
    name = _plain(words or "")
    for reference in resolution.references if resolution else ():
        if _plain(reference.surface) == name and reference.resolved_text:
            name = _plain(reference.resolved_text)
            break
    if own := _SPEAKER.match(name):
        rest = name[own.end() :] if own[0] == "my" else ""
        name = (speaker and _plain(speaker) + (f"'s{rest}" if rest else "")) or ""
    elif _PRONOUN.match(name):
        return None
    # A turn's words must not pass for one of our own tags.
    if name.startswith((CANDIDATE_TAG, RESOLUTION_TAG)):
        return None
    return name if 0 < len(name.encode()) <= MAX_NAME_BYTES else None


def _plain(words: str) -> str:
    name = " ".join(words.casefold().replace("’", "'").split())
    return name.removeprefix("the ").removesuffix("'s")
