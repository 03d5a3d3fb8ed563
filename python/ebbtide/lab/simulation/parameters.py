"""Every number of a simulation, and the grids that sweep them."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from ebbtide import _checks
from ebbtide.compaction.rules import Rules
from ebbtide.exceptions import InvalidValue

MOST_RUNS, _MOST_CYCLES, _LARGEST = 100_000, 100_000, 1e12

_RULES = Rules()
_FRACTIONS = ("reasoning_share", "reliability", "retrieval_chance", "grep_share")
_AT_LEAST_ONE = ("cycles", "user_every", "tool_ratio", "retrieval_full_at")
_OF_THE_MADE_UP = (
    *("cycles", "user_every", "reasoning_share", "user_tokens", "assistant_tokens"),
    *("reasoning_tokens", "tool_call_tokens", "tool_result_tokens"),
)
_SWITCH = {"on": True, "true": True, "off": False, "false": False}


def _is(default: Any, about: str) -> Any:
    return field(default=default, metadata={"about": about})


@dataclass(frozen=True, slots=True)
class Parameters:
    """Sizes are in tokens, and prices in dollars for a million."""

    window: int = _is(_RULES.window, "The context window.")
    threshold: float = _is(_RULES.threshold, "Compact above this share of the window.")
    interval: int = _is(_RULES.interval, "Compact above this many new tokens.")
    ratio: float = _is(_RULES.ratio, "How many times shorter a summary is.")
    merge_above: int = _is(_RULES.merge_above, "Merge appended summaries above this total.")
    growth: str = _is(_RULES.growth, "Of summaries: fixed or logarithmic.")
    coefficient: float = _is(_RULES.coefficient, "Of logarithmic growth.")
    cycles: int = _is(200, "Tool cycles in the made-up conversation.")
    user_every: int = _is(12, "Cycles between a user's messages.")
    reasoning_share: float = _is(0.47, "The share of cycles with reasoning.")
    system_tokens: int = _is(10_000, "The system prompt, unless a transcript has its own.")
    user_tokens: int = _is(60, "A user's message.")
    assistant_tokens: int = _is(130, "An assistant's message.")
    reasoning_tokens: int = _is(265, "A step of reasoning.")
    tool_call_tokens: int = _is(75, "A tool call.")
    tool_result_tokens: int = _is(380, "A tool result.")
    tool_compression: bool = _is(False, "Shrink tool results at no cost: on or off.")
    tool_ratio: float = _is(5.0, "How many times shorter a compressed result is.")
    input_price: float = _is(5.0, "Of input.")
    output_price: float = _is(25.0, "Of output.")
    cache_hit_factor: float = _is(0.1, "The price of a cache hit, over that of input.")
    cache_write_factor: float = _is(1.25, "The price of a cache write, over that of input.")
    min_cached: int = _is(4096, "The shortest prefix that is cached.")
    reliability: float = _is(1.0, "The chance that a cached prefix is hit.")
    summary_input_price: float = _is(0.8, "Of the summariser's input.")
    summary_output_price: float = _is(4.0, "Of the summariser's output.")
    retrieval_chance: float = _is(0.2, "The most often that a call reads the archive.")
    retrieval_full_at: int = _is(100_000, "Compacted tokens at which that chance is reached.")
    retrieval_input: int = _is(500, "Input of a retrieval.")
    retrieval_output: int = _is(300, "Output of a retrieval.")
    grep_share: float = _is(0.7, "The share of lcm-subagent's retrievals that are greps.")
    grep_input: int = _is(500, "Input of a grep.")
    grep_output: int = _is(100, "Output of a grep.")
    expand_input: int = _is(800, "Input of an expand.")
    expand_output: int = _is(300, "Output of an expand.")
    random_state: int = _is(42, "Fixes every draw.")

    def __post_init__(self) -> None:
        for name in NAMES:
            if name != "growth" and _checks.not_negative(getattr(self, name), name) > _LARGEST:
                raise InvalidValue(f"{name} must be at most {_LARGEST:g}")
        for name in _FRACTIONS:
            _checks.fraction(getattr(self, name), name)
        for name in _AT_LEAST_ONE:
            if getattr(self, name) < 1:
                raise InvalidValue(f"{name} must be at least 1, not {getattr(self, name)}")
        if self.cycles > _MOST_CYCLES:
            raise InvalidValue(f"cycles must be at most {_MOST_CYCLES:,}, not {self.cycles:,}")
        self.rules()

    def rules(self) -> Rules:
        return Rules(**{one.name: getattr(self, one.name) for one in fields(Rules)})


NAMES = {one.name: one for one in fields(Parameters)}


def read_values(name: str, text: str) -> list[Any]:
    """Values and ranges between commas. A range is LOW:HIGH:COUNT or LOW:HIGH:COUNT:log."""
    kind, parts = NAMES[name].type, [part.strip().lower() for part in text.split(",")]
    if kind is bool and not _SWITCH.keys() >= set(parts):
        raise InvalidValue(f"{name} is on or off, not {text!r}")
    if kind in (str, bool):
        return list(dict.fromkeys(_SWITCH[part] if kind is bool else part for part in parts))
    values: list[float] = []
    for part in parts:
        # Otherwise 30,000 would be a sweep over 30 and 0.
        if len(part) > 1 and part.isdecimal() and part.startswith("0"):
            raise InvalidValue(f"{name}: commas part values, so write {text!r} without them")
        values += _range(name, part) if ":" in part else [_number(name, part)]
        if kind is int and ":" not in part and not values[-1].is_integer():
            raise InvalidValue(f"{name} must be a whole number, not {part}")
    return list(dict.fromkeys(round(v) if kind is int else float(f"{v:.12g}") for v in values))


def _number(name: str, text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        raise InvalidValue(f"{name} must be a number, not {text!r}") from None
    return _checks.not_negative(number, name)


def _range(name: str, text: str) -> list[float]:
    parts = text.split(":")
    if len(parts) < 3 or parts[3:] not in ([], ["log"], ["linear"]):
        raise InvalidValue(f"{name}: a range is LOW:HIGH:COUNT or LOW:HIGH:COUNT:log, not {text!r}")
    low, high, count = (_number(name, part) for part in parts[:3])
    if not (count.is_integer() and 2 <= count <= MOST_RUNS):
        raise InvalidValue(f"{name}: a range has from 2 to {MOST_RUNS:,} values, not {parts[2]}")
    shares = [step / (count - 1) for step in range(int(count))]
    if parts[3:] != ["log"]:
        return [low + (high - low) * share for share in shares]
    if not (low and high):
        raise InvalidValue(f"{name}: a log range cannot reach 0")
    return [low ** (1 - share) * high**share for share in shares]


def grid(values: Mapping[str, Sequence[Any]]) -> Iterator[Parameters]:
    """Every combination. The last name changes fastest."""
    if (size := math.prod(map(len, values.values()))) > MOST_RUNS:
        raise InvalidValue(f"the sweep has {size:,} points, and the most is {MOST_RUNS:,}")
    for point in itertools.product(*values.values()):
        yield Parameters(**dict(zip(values, point, strict=True)))


def read_sweep(
    given: Mapping[str, Sequence[str]], *, has_transcript: bool
) -> tuple[list[Parameters], list[str]]:
    """Each combination of the values that the texts give, and the names that have several."""
    values = {name: read_values(name, ",".join(texts)) for name, texts in given.items() if texts}
    if has_transcript and (idle := [name for name in _OF_THE_MADE_UP if name in values]):
        raise InvalidValue(f"{idle[0]} shapes the made-up conversation, and not a transcript")
    # Whoever gives these means them to count.
    if "tool_ratio" in values:
        values.setdefault("tool_compression", [True])
    if "coefficient" in values:
        values.setdefault("growth", ["logarithmic"])
    return list(grid(values)), [name for name in values if len(values[name]) > 1]
