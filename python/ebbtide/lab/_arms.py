"""An arm: one way to set up `Memory`, to be compared with others."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ebbtide.exceptions import InvalidValue
from ebbtide.retrieval._weights import KEYWORDS, PRIOR, VECTORS, Tuning, Weights, default_weights

BM25 = "bm25"
_SETTINGS = ("embedder", "reranker", "weights", "fusion", "rrf_k", "without", "name")


def _plain_bm25() -> Weights:
    """The text alone, with no prior."""
    weights = {
        section: {name: type(value)() for name, value in values.items()}
        for section, values in default_weights().items()
    }
    weights[KEYWORDS]["text"] = weights[VECTORS]["text"] = 1.0
    return weights


@dataclass(frozen=True)
class Arm:
    """`options` are arguments of `Memory`. The signals in `without` get no weight."""

    name: str
    options: Mapping[str, Any] = field(default_factory=dict)
    without: frozenset[str] = frozenset()

    @property
    def is_bm25(self) -> bool:
        return self.options.get("weights") == BM25

    @property
    def section(self) -> str:
        """The part of the weights that it uses."""
        return KEYWORDS if self.options.get("embedder") is None else VECTORS

    @property
    def signal_source(self) -> tuple[object, ...]:
        """Arms that agree on this see the same values of the signals."""
        settings = self.settings()
        return settings["embedder"], settings["fusion"], settings["rrf_k"]

    def tuning(self, signals: Mapping[str, float] | None = None) -> Tuning:
        """What production would resolve its options to. `signals` replaces those weights."""
        get = self.options.get
        weights = _plain_bm25() if self.is_bm25 else get("weights")
        given = Tuning(weights, get("fusion"), get("rrf_k"))
        weights = {**given.weights, self.section: dict(signals or given.weights[self.section])}
        for section in (self.section, PRIOR):
            dropped = weights[section].keys() & self.without
            weights[section] = weights[section] | {n: type(weights[section][n])() for n in dropped}
        return Tuning(weights, get("fusion"), get("rrf_k"))

    def settings(self) -> dict[str, Any]:
        """The resolved settings, for a report. k has no effect on score fusion, so it has none."""
        tuning, get = self.tuning(), self.options.get
        is_default = Tuning(get("weights") if not self.is_bm25 else {}).weights == default_weights()
        return {
            "embedder": get("embedder"),
            "reranker": get("reranker"),
            "weights": get("weights") or ("default" if is_default else "EBBTIDE_WEIGHTS"),
            "without": sorted(self.without),
            "fusion": tuning.fusion,
            "rrf_k": tuning.rrf_k if tuning.fusion == "rrf" else None,
        }


def changed(base: Arm, text: str) -> Arm:
    """The base arm, with changes written as `setting=value,...`. The value `none` unsets one."""
    options: dict[str, Any] = dict(base.options)
    for change in text.split(","):
        setting, _, value = (part.strip() for part in change.partition("="))
        if (setting := setting.replace("-", "_")) not in _SETTINGS or not value:
            known = ", ".join(_SETTINGS)
            raise InvalidValue(f"--arm takes SETTING=VALUE, not {change!r}; there are {known}")
        options[setting] = None if value == "none" else value
    try:
        options["rrf_k"] = options["rrf_k"] and float(options["rrf_k"])
    except ValueError:
        raise InvalidValue(f"rrf_k must be a number, not {options['rrf_k']!r}") from None
    without = frozenset(filter(None, (options.pop("without", None) or "").split("+")))
    if unknown := without.difference(*default_weights().values()):
        raise InvalidValue(f"there is no signal {min(unknown)!r} to do without")
    return Arm(options.pop("name", None) or text, options, without)
