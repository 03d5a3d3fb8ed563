"""Fits the weights of the signals, by listwise softmax regression.

The values of the signals come from `Memory.recall` itself: a share, divided by its weight.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ebbtide.exceptions import InvalidValue
from ebbtide.lab._evaluation.bench import Arm, Bench
from ebbtide.lab._evaluation.sets import Case
from ebbtide.retrieval.weights import BETWEEN_PEOPLE, PRIOR, Tuning, default_weights

Array = NDArray[np.float64]

# The evidence must beat this many rivals.
_POOL = 100
# They are picked by round weights that no fit has touched, so that no held-out label reaches a fit.
_STARTING = {"window": 2.0, "meaning": 3.0, "window_sense": 3.0, "subject": 4.0, "assistant": -1.5}
_STARTING |= dict.fromkeys(("brevity", "echo", "declines", "offers"), -0.5)
_STARTING |= dict.fromkeys(("same_question", "assistant_subject", "prefers"), -0.5)
# How hard weights are pulled to their centre, in units of one question's loss.
_RIDGE = 0.5
# A signal stays if dropping it would cost the fit about this much log-likelihood.
_LEAST_GAIN = 1.0
# Whatever a set says, a turn that holds the very words must have an edge on its neighbours.
_LEAST_TEXT = 0.5
_NEWTON_STEPS = 25


class Example(NamedTuple):
    """One question: its candidates' signals, and each one's share of the evidence."""

    values: Array
    shares: Array


def _signal_names(arm: Arm) -> list[str]:
    return list(default_weights()[arm.section])


def section_of(arm: Arm, between_people: bool) -> str:
    return BETWEEN_PEOPLE[arm.section] if between_people else arm.section


def _unit(tuning: Tuning) -> float:
    """What brings a signal's best value to 1."""
    return tuning.rrf_k + 1 if tuning.fusion == "rrf" else 1.0


def collect(bench: Bench, case: Case, arm: Arm) -> list[Example]:
    """The questions of a case whose evidence is among their candidates, with every signal."""
    names = _signal_names(arm)
    starting = {name: _STARTING.get(name, 1.0) for name in names}
    options = {**arm.options, "reranker": None}
    probe = replace(arm, options=options, without=frozenset(default_weights()[PRIOR]))
    tuning = probe.tuning(starting)
    scale = _unit(tuning) / np.array(list(starting.values()))
    examples = []
    for question, hits, ids, _ in bench.candidates(case, probe, tuning, _POOL):
        shares = np.array([id in question.evidence for id in ids]) / max(len(question.evidence), 1)
        if shares.any():
            values = [[hit.why.get(name, 0.0) for name in names] for hit in hits]
            examples.append(Example(np.array(values) * scale, shares))
    return examples


class _Problem:
    """All the examples end to end, with the loss and its derivatives."""

    def __init__(self, examples: Sequence[Example], centre: Array) -> None:
        self.values = np.concatenate([example.values for example in examples])
        self.shares = np.concatenate([example.shares for example in examples])
        self.sizes = [len(example.shares) for example in examples]
        self.starts = np.cumsum([0, *self.sizes[:-1]])
        self.masses = np.add.reduceat(self.shares, self.starts)
        self.centre = centre

    def _log_chances(self, weights: Array) -> Array:
        scores: Array = self.values @ weights
        scores -= np.repeat(np.maximum.reduceat(scores, self.starts), self.sizes)
        scores -= np.repeat(np.log(np.add.reduceat(np.exp(scores), self.starts)), self.sizes)
        return scores

    def loss(self, weights: Array) -> float:
        strain = _RIDGE / 2 * np.sum((weights - self.centre) ** 2)
        return float(strain - self.shares @ self._log_chances(weights))

    def derivatives(self, weights: Array) -> tuple[Array, Array]:
        expected = np.exp(self._log_chances(weights)) * np.repeat(self.masses, self.sizes)
        weighted = self.values * expected[:, None]
        sums = np.add.reduceat(weighted, self.starts)
        gradient = (expected - self.shares) @ self.values + _RIDGE * (weights - self.centre)
        hessian = weighted.T @ self.values - (sums / self.masses[:, None]).T @ sums
        return gradient, hessian + _RIDGE * np.eye(len(weights))

    def solve(self, weights: Array, free: list[int]) -> tuple[Array, Array]:
        """Newton's method on the free weights. Also returns their covariance."""
        for _ in range(_NEWTON_STEPS):
            gradient, hessian = self.derivatives(weights)
            covariance = np.linalg.inv(hessian[np.ix_(free, free)]).astype(np.float64)
            step = np.zeros_like(weights)
            step[free] = covariance @ gradient[free]
            if step @ gradient < 1e-4:
                break
            before = self.loss(weights)
            while self.loss(weights - step) > before:
                step /= 2
            weights = weights - step
        return weights, covariance


def fit(
    examples: Sequence[Example], arm: Arm, *, from_scratch: bool, between_people: bool = False
) -> dict[str, float]:
    """Chooses signals and their weights.

    Weights are pulled towards the arm's own, or towards 0 `from_scratch`. One at a time, the
    signal that gains least by leaving that centre goes back to it, while that gain is slight.
    """
    if not examples:
        raise InvalidValue("there is nothing to fit: recall finds the evidence of no question")
    names, current = _signal_names(arm), arm.tuning().weights[section_of(arm, between_people)]
    centre = np.array([0.0 if from_scratch else current[name] for name in names])
    problem, weights = _Problem(examples, centre), centre.copy()
    free = [at for at, name in enumerate(names) if name not in arm.without]
    text = names.index("text")
    while free:
        weights, covariance = problem.solve(weights, free)
        if text in free and weights[text] < _LEAST_TEXT:
            free.remove(text)
            weights[text] = _LEAST_TEXT
            continue
        if against := [at for at in free if weights[at] < 0 < _STARTING.get(names[at], 1.0)]:
            # A match must never count against an entry, as like signals could make it seem to.
            free.remove(worst := min(against, key=weights.__getitem__))
            weights[worst] = 0.0
            continue
        gains = (weights - centre)[free] ** 2 / np.diag(covariance) / 2
        if gains.min() >= _LEAST_GAIN or len(free) == 1:
            break
        weakest = free.pop(int(gains.argmin()))
        weights[weakest] = max(centre[text], _LEAST_TEXT) if weakest == text else centre[weakest]
    return {name: round(float(weight), 2) for name, weight in zip(names, weights, strict=True)}


def fit_arms(
    bench: Bench, cases: list[Case], arms: list[Arm], *, from_scratch: bool
) -> tuple[dict[str, dict[str, float]], int]:
    """The sections of the weights that these cases use, and the most questions of one arm."""
    sections, used = {}, 0
    for arm in arms:
        shapes: dict[bool, list[Example]] = {}
        for case in cases:
            shapes.setdefault(bench.is_between_people(case, arm), []).extend(
                collect(bench, case, arm)
            )
        for shape in [shape for shape in shapes if shapes[shape]] or [False]:
            fitted = fit(
                shapes.get(shape, []), arm, from_scratch=from_scratch, between_people=shape
            )
            sections[section_of(arm, shape)] = fitted
        used = max(used, sum(map(len, shapes.values())))
    return sections, used
