"""What a resolution is made of, and the context that it is made in."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime, tzinfo
from enum import StrEnum
from typing import Any, Self

from ebbtide import _checks, _zones
from ebbtide.constants import Defaults
from ebbtide.exceptions import InvalidType
from ebbtide.llm._calls import is_private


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
