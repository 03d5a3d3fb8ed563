"""What is swept, and over which values."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ebbtide.constants import DECLARED, Defaults
from ebbtide.fields.co_occurrence_field import CoOccurrenceField
from ebbtide.recipes.subconscious_memory import SubconsciousMemory

# The names and values that differ from the defaults, in the order of the names.
Settings = tuple[tuple[str, float], ...]


def constants_in_force() -> dict[str, Any]:
    return {name: value for name, value in vars(Defaults).items() if name.isupper()}


def declared_constants() -> tuple[float, ...]:
    """Those that fields read when they are declared, so that other values need another model."""
    return tuple(getattr(Defaults, name) for name in DECLARED)


def _default(function: Callable[..., object], name: str) -> Any:
    return inspect.signature(function).parameters[name].default


# These are arguments of calls, so no settings file holds them.
ARGUMENTS: dict[str, Any] = {
    "delta": _default(CoOccurrenceField.strengthen, "delta"),
    "extraction_min_length": _default(SubconsciousMemory, "extraction_min_length"),
    "max_items": _default(SubconsciousMemory, "max_items"),
    "max_tokens": _default(SubconsciousMemory, "max_tokens"),
    "default_importance": _default(SubconsciousMemory.extract_memories, "importance"),
    # The share of `score_weights` that confidence has. Relevance has the rest.
    "confidence_weight": 0.0,
}


@dataclass(frozen=True)
class Knob:
    """One thing to vary. Its default is the value in force, which a settings file may have set."""

    name: str
    grid: tuple[float, ...]
    given_default: float | None = None

    @property
    def default(self) -> float:
        if self.given_default is not None:
            return self.given_default
        value: float = (ARGUMENTS if self.name in ARGUMENTS else vars(Defaults))[self.name]
        return value

    @property
    def values(self) -> list[float]:
        return sorted({self.default, *self.grid})

    def at(self, value: float) -> Settings:
        return () if value == self.default else ((self.name, value),)


def combined(*settings: Settings) -> Settings:
    return tuple(sorted(change for some in settings for change in some))


def _knobs(**grids: tuple[float, ...]) -> list[Knob]:
    return [Knob(name, grid) for name, grid in grids.items()]


_ALSO_IN_RECIPES = _knobs(
    INITIAL_CONFIDENCE=(0.1, 0.3, 0.5, 0.7, 0.9),
    WF_MIN_THRESHOLD=(0.05, 0.1, 0.2, 0.3, 0.5),
    WF_PRIORITY_THRESHOLD=(0.5, 0.6, 0.7, 0.9),
)

GROUPS: dict[str, list[Knob]] = {
    "1": _knobs(
        ACTED_CONFIDENCE_SIGNAL=(0.5, 0.7, 0.9, 1.0),
        CONTRADICTED_CONFIDENCE_SIGNAL=(0.05, 0.1, 0.2, 0.3),
        AUTO_DISCHARGE_CONFIDENCE_THRESHOLD=(0.05, 0.1, 0.2, 0.3),
        ACTED_CYCLE_STRENGTHEN_FACTOR=(0.5, 0.8, 1.0, 1.2, 1.5, 2.0),
        DISMISSED_CYCLE_WEAKEN_FACTOR=(0.3, 0.5, 0.8, 1.0),
        CONTRADICTED_CYCLE_WEAKEN_FACTOR=(0.3, 0.5, 0.65, 0.8),
        DECAY_RATE=(0.05, 0.1, 0.3, 0.5, 0.7, 1.0),
    )
    + _ALSO_IN_RECIPES,
    "2": _knobs(
        CO_OCCURRENCE_DECAY_FACTOR=(0.5, 0.7, 0.95, 0.99),
        CO_OCCURRENCE_INITIAL_WEIGHT=(0.01, 0.05, 0.1, 0.3, 0.5),
        TD_ALPHA=(0.01, 0.05, 0.1, 0.3, 0.5),
        delta=(0.01, 0.05, 0.1, 0.2),
        CO_OCCURRENCE_DECAY_PER_HOP=(0.1, 0.3, 0.5, 0.7, 0.9),
        PL_CONFIDENCE_ERROR_THRESHOLD=(0.3, 0.5, 0.7, 0.9),
        PL_CONFIDENCE_LOW_SIGNAL=(0.05, 0.1, 0.2, 0.4),
    ),
    "3": _knobs(
        MIN_EVENTS_FOR_CRYSTALLIZATION=(1, 3, 5, 10),
        WILSON_CI_THRESHOLD=(0.3, 0.45, 0.6, 0.7, 0.8),
        TD_GAMMA=(0.8, 0.9, 0.95, 0.98),
        COMPETITIVE_SUPPRESSION_SIGNAL=(0.1, 0.3, 0.5, 0.7),
        DEFAULT_SURFACING_THRESHOLD=(0.1, 0.3, 0.5, 0.7, 0.9),
    ),
    "4": _knobs(
        extraction_min_length=(5, 10, 20, 40),
        max_items=(3, 5, 10, 20),
        max_tokens=(100, 500, 1000, 4000),
        default_importance=(0.05, 0.1, 0.3, 0.5, 0.9),
        confidence_weight=(0.0, 0.3, 0.5, 0.7),
    )
    + _ALSO_IN_RECIPES,
    "modulation": _knobs(
        DECAY_CONFIDENCE_MODULATION_STRENGTH=(0.0, 0.3, 0.5, 0.7, 1.0, 2.0),
        CONFIDENCE_EVIDENCE_CAP=(1, 3, 10, 20, 50),
    ),
    "lifecycle": _knobs(
        LIFECYCLE_FORGET_CONFIDENCE_CEILING=(0.1, 0.2, 0.3, 0.4, 0.5, 0.6),
        LIFECYCLE_FORGET_MIN_EVIDENCE=(1, 3, 5, 10, 20),
        LIFECYCLE_FORGET_IMPORTANCE_FLOOR=(0.05, 0.1, 0.2, 0.4),
        LIFECYCLE_PROMOTION_ACCESS_COUNT=(1, 3, 5, 10),
        LIFECYCLE_PROMOTION_CONFIDENCE_THRESHOLD=(0.2, 0.4, 0.6, 0.8),
    ),
    "secrets": _knobs(
        NR_ENTROPY_MIN_TOKEN_LEN=(12, 16, 20, 24, 32, 40),
        NR_ENTROPY_MIN_BITS=(2.5, 3.0, 3.5, 4.0, 4.5),
        NR_ASSIGNMENT_MIN_VALUE_LEN=(3, 4, 6, 8, 12),
    ),
}
FIELD_TIERS = ("1", "2", "3")
TIERS = (*FIELD_TIERS, "4")
BY_NAME = {knob.name: knob for knobs in GROUPS.values() for knob in knobs}

FIELD_PAIRS = [
    ("DECAY_RATE", "INITIAL_CONFIDENCE"),
    ("WF_MIN_THRESHOLD", "CO_OCCURRENCE_INITIAL_WEIGHT"),
    ("ACTED_CONFIDENCE_SIGNAL", "ACTED_CYCLE_STRENGTHEN_FACTOR"),
    ("TD_ALPHA", "TD_GAMMA"),
    ("WF_MIN_THRESHOLD", "WF_PRIORITY_THRESHOLD"),
]
RECIPE_PAIRS = [
    ("extraction_min_length", "WF_MIN_THRESHOLD"),
    ("default_importance", "WF_MIN_THRESHOLD"),
    ("max_items", "max_tokens"),
    ("confidence_weight", "INITIAL_CONFIDENCE"),
]
LIFECYCLE_PAIRS = [("LIFECYCLE_FORGET_CONFIDENCE_CEILING", "LIFECYCLE_FORGET_MIN_EVIDENCE")]
