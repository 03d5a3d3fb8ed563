"""How recall weighs and fuses its signals. The weights are data, in weights.json."""

import json
import os
from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Literal

from ebbtide import _checks, _json
from ebbtide.exceptions import InvalidType, InvalidValue, quoted

Fusion = Literal["score", "rrf"]
WeightSource = str | os.PathLike[str] | Mapping[str, Any]
Weights = dict[str, dict[str, Any]]

KEYWORDS, VECTORS, PRIOR = "signals", "signals_with_vectors", "prior"
# The sections that take the place of those two where people talk to each other.
BETWEEN_PEOPLE = {KEYWORDS: "between_people", VECTORS: "between_people_with_vectors"}
DEFAULT_RRF_K = 60.0
# The core adds weights up as 32-bit floats.
_LARGEST = 1e6


@cache
def default_weights() -> Weights:
    weights: Weights = json.loads(Path(__file__).with_name("weights.json").read_bytes())
    return weights


@cache
def _calibration() -> dict[str, list[float]]:
    named = json.loads(Path(__file__).with_name("relevance.json").read_bytes())
    return {part: list(weights.values()) for part, weights in named.items()}


def load_weights(source: WeightSource | None) -> Weights:
    """Checked weights. What the source leaves out keeps its default.

    Without a source, they come from the file that EBBTIDE_WEIGHTS names, if it names one.
    """
    if source is None:
        path = os.environ.get("EBBTIDE_WEIGHTS", "").strip()
        return _from_environment(path) if path else default_weights()
    if isinstance(source, Mapping):
        return _checked(source)
    if not isinstance(source, str | os.PathLike):
        raise InvalidType(f"weights must be a path or a dict, not {type(source).__name__}")
    return _json.read_file(source, "weights", _checked)


# An assembler asks on every call.
_from_environment = lru_cache(1)(load_weights)


def _checked(given: object) -> Weights:
    weights = {section: dict(values) for section, values in default_weights().items()}
    sections = _items(given, "weights", weights)
    for section in filter(sections.__contains__, weights):
        for name, value in _items(sections[section], section, weights[section]).items():
            # A weight holds for every shape of chat, unless a later section says otherwise.
            for changed in (section, BETWEEN_PEOPLE.get(section, section)):
                weights[changed][name] = _weight(section, name, value)
    return weights


def _items(given: object, what: str, known: Mapping[str, object]) -> Mapping[str, object]:
    if not isinstance(given, Mapping):
        raise InvalidType(f"{what} must map names to values, not be {type(given).__name__}")
    if unknown := [name for name in given if name not in known]:
        raise InvalidValue(f"{what} has no {quoted(unknown[0])}; it has {', '.join(known)}")
    return given


def _weight(section: str, name: str, value: object) -> float | bool:
    what = f"{section}.{name}"
    if isinstance(default_weights()[section][name], bool):
        if not isinstance(value, bool):
            raise InvalidType(f"{what} must be true or false, not {quoted(value)}")
        return value
    weight = (_checks.fraction if section == PRIOR else _checks.finite)(value, what)
    if abs(weight) > _LARGEST:
        raise InvalidValue(f"{what} must be within ±{_LARGEST:,.0f}, not {quoted(value)}")
    return weight


class Tuning:
    """Weights, and how signals are fused: each from its argument, else from the environment."""

    def __init__(
        self,
        weights: WeightSource | None = None,
        fusion: Fusion | None = None,
        rrf_k: float | None = None,
    ) -> None:
        self.weights = load_weights(weights)
        if fusion is None:
            named = os.environ.get("EBBTIDE_FUSION", "").strip().lower()
            self.fusion = checked_method(named or "score", "EBBTIDE_FUSION")
        else:
            self.fusion = checked_method(fusion, "fusion")
        self.rrf_k = resolved_k(rrf_k, "rrf_k")

    def for_core(self, with_vectors: bool) -> dict[str, object]:
        section = VECTORS if with_vectors else KEYWORDS
        return {
            "signals": self.weights[section],
            "between_people": self.weights[BETWEEN_PEOPLE[section]],
            "calibration": _calibration(),
            "prior": self.weights[PRIOR],
            "rrf_k": self.rrf_k if self.fusion == "rrf" else None,
        }


def resolved_k(k: float | None = None, what: str = "k") -> float:
    """The k of every rank fusion: the argument, else EBBTIDE_RRF_K, else 60."""
    if k is not None:
        return _checks.not_negative(k, what)
    if not (setting := os.environ.get("EBBTIDE_RRF_K", "").strip()):
        return DEFAULT_RRF_K
    try:
        return _checks.not_negative(float(setting), "EBBTIDE_RRF_K")
    except ValueError:
        raise InvalidValue(f"EBBTIDE_RRF_K must be a number from 0 up, not {setting!r}") from None


def checked_method(method: object, what: str) -> str:
    return _checks.choice(method, what, ("rrf", "score"))
