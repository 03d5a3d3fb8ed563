"""Tunable constants, their environment switches, and the fixed limits."""

import math
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from types import ModuleType
from typing import Any, Final

from ebbtide import _json
from ebbtide.exceptions import InvalidType, InvalidValue, UnreadableFile, quoted

__all__ = ["Defaults", "TemporalPeriod"]

MAX_RECORD_BYTES: Final = 1 << 20
# The model behind `Memory`. No class can have this name.
BANK_MODEL = "ebbtide.Entry"

MAX_TEXT_BYTES: Final = 10 << 20
MAX_QUERY_BYTES: Final = 64 << 10
MAX_NAME_BYTES: Final = 512
MAX_NESTING: Final = 64
MAX_LINE_BYTES: Final = 128 << 20
# A file of conversations is checked whole before any of it is stored, so it is held in memory.
MAX_FILE_BYTES: Final = 256 << 20
# Of a zip with those within it: what is unpacked, all its members, and how deep they lie.
MAX_ARCHIVE_BYTES: Final = 1 << 30
MAX_ARCHIVE_FILES: Final = 100_000
MAX_ARCHIVE_DEPTH: Final = 2
# One partition's share of a pipeline is one script, which holds the server while it runs.
MAX_PIPELINE_STEPS: Final = 50_000
MAX_PIPELINE_BYTES: Final = 128 << 20
# Past this, the factor of a new record would not fit a float.
MAX_DECAY_RATE: Final = 100
DEFAULT_MIRROR_BYTES: Final = 1 << 30
DEFAULT_SNAPSHOT_BYTES: Final = 1 << 30
# From this many entries, a snapshot or a resident process saves a new process more than it costs.
LARGE_BANK: Final = 1000

_CAP_SWITCH = "DEFAULT_MEMORY_MAX_RECORDS"
_TRUE = frozenset({"1", "true", "yes", "on"})
_FALSE = frozenset({"0", "false", "no", "off"})
# For a constant that has a second name in a module, that module.
_ALIAS_MODULES: dict[str, ModuleType] = {}
# Fields read these when they are declared, which for our own models is at import, and refuse other
# values.
DECLARED: dict[str, tuple[Callable[[float], bool], str]] = {
    "DECAY_RATE": (lambda x: 0 < x <= MAX_DECAY_RATE, f"above 0 and at most {MAX_DECAY_RATE}"),
    "INITIAL_CONFIDENCE": (lambda x: 0 <= x <= 1, "from 0 to 1"),
    "CONFIDENCE_EVIDENCE_CAP": (lambda x: x >= 1, "1 or more"),
    "CO_OCCURRENCE_DECAY_FACTOR": (lambda x: 0 <= x < 1, "from 0 to below 1"),
}


def _setting(name: str) -> str:
    """The variable EBBTIDE_<name>, else POPOTO_<name>; empty if both are unset or blank."""
    ours = os.environ.get(f"EBBTIDE_{name}", "").strip()
    return (ours or os.environ.get(f"POPOTO_{name}", "").strip()).lower()


@cache
def _warn_ignored(name: str, value: str) -> None:
    warnings.warn(f"ignoring EBBTIDE_{name}={value!r}: not a valid value", stacklevel=2)


def switch_is_on(name: str, default: bool = False) -> bool:
    """Whether the environment switch EBBTIDE_<name> is set to a true value."""
    value = _setting(name)
    if value and value not in _TRUE | _FALSE:
        _warn_ignored(name, value)
    return value not in _FALSE if default else value in _TRUE


def record_cap_setting() -> int | None:
    """The cap from the environment: 0 for no eviction, None if unset or invalid."""
    value = _setting(_CAP_SWITCH)
    if value in _FALSE:
        return 0
    if value.isdecimal():
        return int(value)
    if value:
        _warn_ignored(_CAP_SWITCH, value)
    return None


class _Checked(type):
    """Refuses a misspelt name or a non-finite number, which would otherwise fail far away."""

    def __setattr__(cls, name: str, value: object) -> None:
        if not name.startswith("_"):
            if not name.isupper() or not hasattr(cls, name):
                raise InvalidValue(f"Defaults has no constant {name}")
            if isinstance(before := getattr(cls, name), str | tuple):
                if not isinstance(value, kind := type(before)):
                    raise InvalidValue(
                        f"Defaults.{name} must be a {kind.__name__}, not {quoted(value)}"
                    )
            elif not isinstance(value, int | float) or not abs(value) <= sys.float_info.max:
                raise InvalidValue(f"Defaults.{name} must be a finite number, not {quoted(value)}")
            elif name == "ACTED_CYCLE_STRENGTHEN_FACTOR" and value < 1:
                warnings.warn(
                    f"Defaults.{name} is {value}: below 1, acting on a record weakens its cycles",
                    stacklevel=2,
                )
        _set(cls, name, value)


def _set(defaults: type, name: str, value: object) -> None:
    type.__setattr__(defaults, name, value)
    if name in _ALIAS_MODULES:
        vars(_ALIAS_MODULES[name])[name] = value


class Defaults(metaclass=_Checked):
    """Process-wide constants, read at call time. Field arguments are fixed when declared."""

    DECAY_RATE: float = 0.1
    DECAY_CONFIDENCE_MODULATION_STRENGTH: float = 0.5
    DECAY_CONFIDENCE_MODULATION_ENABLED: bool = True

    INITIAL_CONFIDENCE: float = 0.5
    CONFIDENCE_EVIDENCE_CAP: int = 20
    ACTED_CONFIDENCE_SIGNAL: float = 0.9
    CONTRADICTED_CONFIDENCE_SIGNAL: float = 0.1

    ACTED_CYCLE_STRENGTHEN_FACTOR: float = 1.2
    DISMISSED_CYCLE_WEAKEN_FACTOR: float = 0.8
    CONTRADICTED_CYCLE_WEAKEN_FACTOR: float = 0.5
    AUTO_DISCHARGE_CONFIDENCE_THRESHOLD: float = 0.1
    CONFIDENCE_EPSILON: float = 1e-9

    WF_MIN_THRESHOLD: float = 0.1
    WF_PRIORITY_THRESHOLD: float = 0.7
    TOMBSTONE_PRIOR_DECAY: float = 0.5
    TOMBSTONE_PRIOR_FLOOR: float = 0.05
    TOMBSTONE_PRIOR_LIMIT: int = 1000

    PL_CONFIDENCE_ERROR_THRESHOLD: float = 0.7
    PL_CONFIDENCE_LOW_SIGNAL: float = 0.2
    PL_AUTO_RESOLVE_ACTED: float = 0.1
    PL_AUTO_RESOLVE_DISMISSED: float = 0.5
    PL_AUTO_RESOLVE_CONTRADICTED: float = 0.9
    PL_AUTO_RESOLVE_USED: float = 0.3

    VALIDITY_GATING_ENABLED: bool = True
    VALIDITY_GATE_PRETRIM_MAX_RATIO: float = 2.5

    NEVER_RECORD_ENABLED: bool = not switch_is_on("NEVER_RECORD_DISABLE")
    NR_ENTROPY_MIN_TOKEN_LEN: int = 20
    NR_ENTROPY_MIN_BITS: float = 3.5
    NR_ASSIGNMENT_MIN_VALUE_LEN: int = 6
    NR_TOMBSTONE_LOG_MAX: int = 1000

    CO_OCCURRENCE_DECAY_FACTOR: float = 0.95
    CO_OCCURRENCE_INITIAL_WEIGHT: float = 0.1
    CO_OCCURRENCE_DECAY_PER_HOP: float = 0.5
    CO_OCCURRENCE_WEIGHT_CAP: float = 1.0

    DEFAULT_MEMORY_MAX_RECORDS_PER_AGENT: int = 1000
    LIFECYCLE_TOMBSTONE_RETENTION_LIMIT: int = 1000
    LIFECYCLE_PROMOTION_ACCESS_COUNT: int = 3
    LIFECYCLE_PROMOTION_CONFIDENCE_THRESHOLD: float = 0.6
    LIFECYCLE_PROMOTION_MIN_AGE_SECONDS: float = 300.0
    LIFECYCLE_FORGET_IDLE_SECONDS: float = 86_400.0
    LIFECYCLE_FORGET_IMPORTANCE_FLOOR: float = 0.1
    LIFECYCLE_FORGET_MIN_EVIDENCE: int = 5
    LIFECYCLE_FORGET_CONFIDENCE_CEILING: float = 0.3

    MIN_EVENTS_FOR_CRYSTALLIZATION: int = 3
    WILSON_CI_THRESHOLD: float = 0.6
    TD_ALPHA: float = 0.1
    TD_GAMMA: float = 0.95
    CHI_SQUARED_P_THRESHOLD: float = 0.05
    INITIAL_CYCLE_AMPLITUDE: float = 0.5
    TRAJECTORY_CLUSTER_THRESHOLD: int = 3

    COMPETITIVE_SUPPRESSION_SIGNAL: float = 0.3
    DEFAULT_SURFACING_THRESHOLD: float = 0.5

    VERDICT_MODEL: str = "claude-haiku-4-5-20251001"
    VERDICT_MAX_TOKENS: int = 256
    M3_ASSEMBLY_CLAIM_TTL_MS: int = 30_000

    M4_RESOLUTION_ENABLED: bool = switch_is_on("M4_RESOLUTION_ENABLED", default=True)
    M4_WINDOW_MAX_TURNS: int = 8
    M4_WINDOW_MAX_CHARS: int = 4000
    M4_MAX_REFERENCES_PER_CANDIDATE: int = 8
    M4_EVIDENCE_GAP_MIN_CANDIDATES: int = 2
    M4_EVIDENCE_GAP_MAX_CANDIDATES: int = 4
    M4_ASSUMPTION_MAX_CHARS: int = 200
    M4_QUESTION_MAX_CHARS: int = 200
    M4_STATEMENT_MAX_GROWTH_FACTOR: float = 2.0
    M4_STATEMENT_MAX_GROWTH_CHARS: int = 120
    M4_VALID_FROM_ROLES: tuple[str, ...] = ("onset",)

    M5_SHORTLIST_CAP: int = 8
    M5_SYMMETRY_PROBE_ENABLED: bool = True
    M5_JUDGE_MODEL: str = VERDICT_MODEL
    M5_JUDGE_MAX_TOKENS: int = 256
    M5_REPLAY_WATERMARK_FIELD: str = "captured_at"
    MEGA_CLASS_VELOCITY_ALERT: int = 5

    @classmethod
    @contextmanager
    def override(cls, **values: object) -> Iterator[None]:
        """Sets constants for a block of code, in every thread, and restores them after it."""
        before = {name: getattr(cls, name) for name in values if hasattr(cls, name)}
        try:
            for name, value in values.items():
                setattr(cls, name, value)
            yield
        finally:
            for name, value in before.items():
                _set(cls, name, value)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> None:
        """Sets the constants in a JSON file of names and values: all of them, or none.

        Fields that are already declared keep their arguments. To reach those of `Memory` too,
        name the file in EBBTIDE_SETTINGS, which is read at import.
        """
        for name, value in _read_settings(path).items():
            setattr(cls, name, value)


_SHIPPED: Final = dict(vars(Defaults))


def is_changed(name: str) -> bool:
    """Whether a constant has another value than the one that ebbtide comes with."""
    return bool(getattr(Defaults, name) != _SHIPPED[name])


def _read_settings(path: str | os.PathLike[str]) -> dict[str, Any]:
    if not isinstance(path, str | os.PathLike):
        raise InvalidType(f"the settings must be a path, not {type(path).__name__}")
    return _json.read_file(path, "settings", _checked_settings)


def _checked_settings(given: object) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise InvalidValue('expected names and values, as in {"DECAY_RATE": 0.3}')
    return {name: _of_its_kind(name, value) for name, value in given.items()}


def _of_its_kind(name: str, value: Any) -> object:
    if name not in Defaults.__annotations__:
        raise InvalidValue(f"Defaults has no constant {name}")
    declared = Defaults.__annotations__[name]
    kind: Any = getattr(declared, "__origin__", declared)
    if (kind, type(value)) in ((float, int), (tuple, list)):
        value = kind(value)
    elif kind is int and isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is not kind or (kind is float and not math.isfinite(value)):
        words = {float: "a finite number", int: "a whole number", bool: "true or false"}
        raise InvalidValue(
            f"{name} must be {words.get(kind, f'a {kind.__name__}')}, not {quoted(value)}"
        )
    if (rule := DECLARED.get(name)) and not rule[0](value):
        raise InvalidValue(f"{name} must be {rule[1]}, not {quoted(value)}")
    return value


def _load_from_environment() -> dict[str, Any]:
    """As with a switch, a bad file is warned of and ignored, so that importing still works."""
    path = os.environ.get("EBBTIDE_SETTINGS", "").strip()
    try:
        settings = _read_settings(path) if path else {}
    except UnreadableFile as error:
        warnings.warn(f"ignoring EBBTIDE_SETTINGS: {error}", stacklevel=2)
        return {}
    for name, value in settings.items():
        setattr(Defaults, name, value)
    return settings


LOADED_SETTINGS: Final = _load_from_environment()


class FromDefaults:
    """A class attribute that reads a constant when used, until a number is set in its place."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> Any:
        return getattr(Defaults, self._name)


class _ModuleWithAliases(ModuleType):
    def __setattr__(self, name: str, value: object) -> None:
        if _ALIAS_MODULES.get(name) is self:
            setattr(Defaults, name, value)
        else:
            super().__setattr__(name, value)


def module_aliases(module: str, *names: str) -> Callable[[str], Any]:
    """Gives constants a second name in a module. Setting either name sets both.

    The result is the module's `__getattr__`, so that type checkers accept the names.
    """
    home = sys.modules[module]
    home.__class__ = _ModuleWithAliases
    for name in names:
        _ALIAS_MODULES[name] = home
        vars(home)[name] = getattr(Defaults, name)

    def missing(name: str) -> Any:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return missing


class TemporalPeriod:
    """The periods of common cycles, in seconds."""

    DAILY: Final = 86_400
    WEEKLY: Final = 7 * DAILY
    MONTHLY: Final = 30 * DAILY
    QUARTERLY: Final = 90 * DAILY
    YEARLY: Final = 365 * DAILY
