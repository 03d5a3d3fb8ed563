"""Runs arms over a labelled set, and sums up how each did and how they differ."""

import statistics
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from ebbtide.exceptions import InvalidValue
from ebbtide.lab import _fitting, _metrics
from ebbtide.lab._arms import Arm
from ebbtide.lab._bench import Answer, Bench
from ebbtide.lab._sets import Case, Question
from ebbtide.memory._context import render
from ebbtide.retrieval._budget import estimate_tokens
from ebbtide.retrieval._weights import Tuning

COMPARED = ("recall@10", "hit@10", "mrr")


@dataclass(frozen=True, slots=True)
class Outcome:
    """How one arm did on one question. `tokens` is the size of its ten hits as a context."""

    question: Question
    ids: list[str | None]
    measures: dict[str, float]
    tokens: int
    milliseconds: float


# By question id.
Outcomes = dict[str, Outcome]
Examples = list[_fitting.Example]


def _outcome(answer: Answer) -> Outcome:
    tokens = estimate_tokens(render(answer.hits, sys.maxsize, len).text)
    measures = _metrics.measures(answer.ids, answer.question.evidence)
    return Outcome(answer.question, answer.ids, measures, tokens, answer.milliseconds)


def _held_out_tunings(examples: list[Examples], cases: list[Case], arm: Arm) -> list[Tuning]:
    """For each case, signals and weights that were chosen outside its group."""
    tunings = {}
    for group in dict.fromkeys(case.group for case in cases):
        pairs = zip(cases, examples, strict=True)
        others = [example for case, some in pairs if case.group != group for example in some]
        tunings[group] = arm.tuning(_fitting.fit(others, arm, from_scratch=True))
    return [tunings[case.group] for case in cases]


def _is_refitted(arm: Arm, held_out: bool) -> bool:
    return held_out and not arm.is_bm25


def passes(arms: list[Arm], held_out: bool) -> int:
    """How often `run` asks each question."""
    return len(arms) + len({arm.signal_source for arm in arms if _is_refitted(arm, held_out)})


def run(bench: Bench, cases: list[Case], arms: list[Arm], held_out: bool) -> dict[str, Outcomes]:
    """Each arm's outcomes. Plain BM25 has nothing to fit, so `held_out` leaves it alone."""
    if held_out and len({case.group for case in cases}) < 2:
        raise InvalidValue("holding a conversation out needs two or more, not all in one group")
    examples: dict[object, list[Examples]] = {}
    results = {}
    for arm in arms:
        tunings = [arm.tuning()] * len(cases)
        if _is_refitted(arm, held_out):
            if (source := arm.signal_source) not in examples:
                examples[source] = [_fitting.collect(bench, case, arm) for case in cases]
            tunings = _held_out_tunings(examples[source], cases, arm)
        results[arm.name] = {
            answer.question.id: _outcome(answer)
            for case, tuning in zip(cases, tunings, strict=True)
            for answer in bench.ask(case, arm, tuning, _metrics.DEPTH)
        }
    return results


def _by_category(outcomes: Outcomes, describe: Callable[[Outcomes], object]) -> dict[str, Any]:
    groups: dict[str, Outcomes] = {}
    for id, outcome in outcomes.items():
        groups.setdefault(outcome.question.category, {})[id] = outcome
    categories = {name: describe(groups[name]) for name in sorted(groups) if name}
    return {"overall": describe(outcomes), "categories": categories}


def _means(outcomes: Outcomes) -> dict[str, float]:
    every = list(outcomes.values())
    times = sorted(outcome.milliseconds for outcome in every)
    return {
        "n": len(every),
        **{name: statistics.fmean(o.measures[name] for o in every) for name in every[0].measures},
        "tokens": statistics.fmean(outcome.tokens for outcome in every),
        "median_ms": statistics.median(times),
        "p95_ms": times[len(times) * 95 // 100],
    }


def _differences(names: tuple[str, str], a: Outcomes, b: Outcomes) -> dict[str, Any]:
    found = {}
    for metric in COMPARED:
        difference = _metrics.paired_bootstrap(
            {id: a[id].measures[metric] for id in b if id in a},
            {id: outcome.measures[metric] for id, outcome in b.items()},
        )
        winner = names[1] if difference.low > 0 else names[0] if difference.high < 0 else None
        found[metric] = {**difference._asdict(), "winner": winner}
    return found


def summary(results: Mapping[str, Outcomes]) -> dict[str, Any]:
    """Each arm's means, and each later arm's difference from the first."""
    first, *others = results
    comparisons = {
        name: _by_category(results[name], partial(_differences, (first, name), results[first]))
        for name in others
    }
    arms = {name: _by_category(outcomes, _means) for name, outcomes in results.items()}
    return {"arms": arms, "baseline": first, "comparisons": comparisons}


def rows(results: Mapping[str, Outcomes]) -> Iterator[dict[str, Any]]:
    """One for each question, with every arm's hits and the rank of its first right one."""
    for id, outcome in next(iter(results.values())).items():
        question, arms = outcome.question, {}
        for name, outcomes in results.items():
            ranks = _metrics.evidence_ranks(outcomes[id].ids, question.evidence)
            arms[name] = {"ids": outcomes[id].ids, "first_hit_rank": min(ranks, default=None)}
        yield {
            "id": id,
            "question": question.text,
            "category": question.category,
            "evidence": sorted(question.evidence),
            "arms": arms,
        }
