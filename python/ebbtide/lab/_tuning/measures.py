"""Measures with graded gains. An empty denominator gives 0."""

import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

K = 5
NDCG = "ndcg@5"
_BINS = 10

# What each relevant record is worth to a query, by its name.
Gains = Mapping[str, float]


def share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def _dcg(gains: Sequence[float]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains[:K], 1))


def of_ranking(names: Sequence[str | None], gains: Gains) -> dict[str, float]:
    """A name that comes again gains nothing."""
    unseen = dict(gains)
    found = [0.0 if name is None else unseen.pop(name, 0.0) for name in names]
    return {
        NDCG: share(_dcg(found), _dcg(sorted(gains.values(), reverse=True))),
        "precision@5": sum(gain > 0 for gain in found[:K]) / K,
        "mrr": next((1 / rank for rank, gain in enumerate(found, 1) if gain > 0), 0.0),
    }


def means(rows: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """Each measure's mean over the rows that have it."""
    columns: dict[str, list[float]] = {}
    for row in rows:
        for name, value in row.items():
            columns.setdefault(name, []).append(value)
    return {name: fmean(values) for name, values in columns.items()}


def calibration_error(beliefs: Sequence[tuple[float, bool]]) -> float:
    """Takes each record's confidence, and whether it was right."""
    gaps = [0.0] * _BINS
    for confidence, is_right in beliefs:
        gaps[min(int(confidence * _BINS), _BINS - 1)] += confidence - is_right
    return share(sum(map(abs, gaps)), len(beliefs))


def f1(right: int, found: int, wanted: int) -> float:
    return share(2 * right, found + wanted)
