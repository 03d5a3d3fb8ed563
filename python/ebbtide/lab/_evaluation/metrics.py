"""Measures of one ranking, and the paired bootstrap that compares two arms."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ebbtide.exceptions import InvalidValue
from ebbtide.lab._evaluation.sets import Question

DEPTH = 10
RESAMPLES = 10_000
# Bounds the memory of the draws.
_DRAWS_AT_ONCE = 1 << 21


def evidence_ranks(ids: Sequence[str | None], evidence: frozenset[str]) -> list[int]:
    """The ranks, from 1, at which the first ten hits have a new piece of evidence."""
    return sorted(ids.index(id) + 1 for id in evidence if id in ids[:DEPTH])


def measures(ids: Sequence[str | None], evidence: frozenset[str]) -> dict[str, float]:
    ranks = evidence_ranks(ids, evidence)
    ideal = range(1, min(len(evidence), DEPTH) + 1)
    return {
        "recall@5": sum(rank <= 5 for rank in ranks) / len(evidence),
        "recall@10": len(ranks) / len(evidence),
        "hit@10": float(bool(ranks)),
        "mrr": 1 / ranks[0] if ranks else 0.0,
        "ndcg@10": _gain(ranks) / _gain(ideal),
    }


def of_answer(
    question: Question, ids: Sequence[str | None], shown: Sequence[str | None]
) -> dict[str, float]:
    """The measures that apply to a question, from its hits and from what a context showed."""
    if not (evidence := question.evidence):
        return {"junk": float(bool(shown))}
    found = measures(ids, evidence) | {
        "in_context": len(evidence.intersection(shown)) / len(evidence)
    }
    if question.stale:
        first = next((id for id in ids[:DEPTH] if id in evidence | question.stale), None)
        found["current_first"] = float(first in evidence)
    return found


def _gain(ranks: Sequence[int]) -> float:
    return sum(1 / math.log2(rank + 1) for rank in ranks)


class Difference(NamedTuple):
    """The mean of B - A over `n` questions, with its 95% interval."""

    mean: float
    low: float
    high: float
    n: int


def paired_bootstrap(a: Mapping[str, float], b: Mapping[str, float]) -> Difference:
    """Takes each arm's value by question id. The same values always give the same interval."""
    if strays := a.keys() ^ b.keys():
        raise InvalidValue(f"only one of the arms answered the question {min(strays)!r}")
    differences = np.array([b[id] - a[id] for id in sorted(a)])
    count, random = len(differences), np.random.default_rng(0)
    batch = max(_DRAWS_AT_ONCE // count, 1)
    means = [
        differences[random.integers(count, size=(min(batch, RESAMPLES - done), count))].mean(axis=1)
        for done in range(0, RESAMPLES, batch)
    ]
    low, high = np.percentile(np.concatenate(means), [2.5, 97.5])
    return Difference(float(differences.mean()), float(low), float(high), count)
