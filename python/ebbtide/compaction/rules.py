"""When to compact, what to replace and how long a summary is, for compactor and simulator alike."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ebbtide import _checks
from ebbtide.exceptions import InvalidValue

GROWTHS = ("fixed", "logarithmic")


class Strategy(NamedTuple):
    """One that `appends` leaves earlier summaries alone. The others roll them into the next."""

    name: str
    appends: bool = False
    archives: Literal["all", "tool results"] | None = None
    has_interval: bool = True
    has_levels: bool = False
    has_subagent: bool = False


STRATEGIES = {
    strategy.name: strategy
    for strategy in (
        Strategy("full-compaction", has_interval=False),
        Strategy("incremental", appends=True),
        Strategy("lossless-append", appends=True, archives="all"),
        Strategy("lossless-tool-results", appends=True, archives="tool results"),
        Strategy("lossless-hierarchical", archives="all", has_levels=True),
        Strategy("lcm-subagent", archives="all", has_subagent=True),
    )
}


def strategy_named(name: object) -> Strategy:
    return STRATEGIES[_checks.choice(name, "strategy", STRATEGIES)]


class Plan(NamedTuple):
    """The size of the next summary, and whether it replaces the earlier ones too."""

    tokens: int
    rolls: bool


@dataclass(frozen=True, slots=True)
class Rules:
    """Sizes are in tokens."""

    window: int = 200_000
    threshold: float = 0.85
    interval: int = 30_000
    ratio: float = 10.0
    merge_above: int = 50_000
    growth: str = "fixed"
    coefficient: float = 1000.0

    def __post_init__(self) -> None:
        for name in ("window", "interval", "merge_above"):
            _checks.finite(_checks.whole(getattr(self, name), name, minimum=1), name)
        _checks.fraction(self.threshold, "threshold")
        _checks.not_negative(self.coefficient, "coefficient")
        if _checks.finite(self.ratio, "ratio") < 1:
            raise InvalidValue(f"ratio must be at least 1, not {self.ratio}")
        _checks.choice(self.growth, "growth", GROWTHS)

    def is_due(self, strategy: Strategy, context: int, new: int) -> bool:
        is_full = context > self.threshold * self.window
        return is_full or (strategy.has_interval and new > self.interval)

    def plan(self, strategy: Strategy, summaries: Sequence[int], new: int, compacted: int) -> Plan:
        """`compacted` is the sum of `counted` over all earlier compactions."""
        old = sum(summaries)
        if not strategy.appends:
            return Plan(self._size(old + new, compacted + old + new), rolls=True)
        size = self._size(new, compacted + new)
        if old + size > self.merge_above:
            return Plan(self._size(old + size, compacted + new), rolls=True)
        return Plan(size, rolls=False)

    def _size(self, tokens: int, seen: int) -> int:
        floor = self.coefficient * math.log1p(seen / 1000) if self.growth == "logarithmic" else 0
        return math.ceil(max(tokens / self.ratio, floor))


def counted(strategy: Strategy, replaced: int, tool_results: int) -> int:
    """What one compaction adds to the tokens compacted so far."""
    return tool_results if strategy.archives == "tool results" else replaced
