"""Merges ranked lists, by their ranks or by their scores. The sums are in Rust."""

import os
from collections.abc import Iterable, Mapping

from ebbtide import _checks, _core
from ebbtide.exceptions import InvalidType, InvalidValue, QueryException, quoted
from ebbtide.models.db_key import key_text

RankedList = Iterable[tuple[str, float]]

DEFAULT_RRF_K = 60.0
# The weights that Cortex uses.
_PRESETS = {"cortex": {"vector": 1.0, "keyword": 0.5, "decay": 0.3, "recency": 0.0}}
# The scores of this list are cosines, which start at -1.
_COSINES = "vector"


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


def fused_scores(
    lists: Mapping[str, RankedList],
    weights: Mapping[str, float] | str | None,
    k: float | None,
    method: str,
) -> list[tuple[str, float]]:
    """Best first."""
    by_score, k = checked_method(method, "method") == "score", resolved_k(k)
    if not lists:
        raise QueryException("fuse needs at least one ranked list, given by keyword")
    if isinstance(weights, str):
        if weights not in _PRESETS:
            raise InvalidValue(f"weights is a dict or {', '.join(_PRESETS)}, not {quoted(weights)}")
        weights = _PRESETS[weights]
    elif not isinstance(weights, Mapping | None):
        raise InvalidType(f"weights must be a dict by list name, not {type(weights).__name__}")
    ranked, scored = [], []
    for name, ranking in lists.items():
        weight = _checks.not_negative((weights or {}).get(name, 1.0), f"the weight of {name}")
        try:
            pairs = [(key_text(key), score) for key, score in ranking]
        except (TypeError, ValueError):
            raise InvalidType(f"{name} must be a list of (key, score) pairs") from None
        if not by_score:
            ranked.append((weight, [key for key, _ in pairs]))
        elif weight:
            pairs = [(key, _checks.finite(score, f"a score in {name}")) for key, score in pairs]
            scored.append((weight, -1.0 if name == _COSINES else 0.0, pairs))
    return _core.max_normalised(scored) if by_score else _core.reciprocal_rank(ranked, k)
