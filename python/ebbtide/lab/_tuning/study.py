"""Runs what was asked for, and gathers the results."""

import dataclasses
import platform
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from ebbtide import _core
from ebbtide.lab._evaluation.bench import Arm, Bench
from ebbtide.lab._evaluation.sets import Case
from ebbtide.lab._tuning import (
    analysis,
    conversations,
    findings,
    knobs,
    recall,
    scenarios as tuning_scenarios,
    secrets,
)
from ebbtide.lab._tuning.analysis import Experiment, Ratchet
from ebbtide.lab._tuning.families import FamilyScenarioFactory
from ebbtide.lab._tuning.knobs import BY_NAME, GROUPS, Knob, constants_in_force
from ebbtide.lab._tuning.scenarios import SCENARIOS, Axes, ScenarioFactory, lifecycle, modulation
from ebbtide.lab._tuning.trial import Evaluations, Evaluator, Progress, Record, Scenario
from ebbtide.lab._tuning.workers import Workers

FORMAT = 1


@dataclass(frozen=True)
class StudyPlan:
    """`source` has the lines that the secrets sweep scans, and `cases` what recall is swept on."""

    tiers: Sequence[str] = ()
    interactions: bool = False
    parametric: bool = False
    ratchet: bool = False
    feedback: bool = False
    source: Counter[str] | None = None
    cases: list[Case] | None = None
    embedder: str | None = None
    language: str = "english"
    random_state: int = 0


class _Study:
    def __init__(self, plan: StudyPlan, progress: Progress) -> None:
        self._plan, self._progress = plan, progress
        self.ledgers: list[Evaluations] = []
        self.results: Record = {"sensitivities": [], "cliffs": [], "interactions": []}
        self.results |= {"ratchet": None, "recall_ratchet": None}

    def tiers(self, workers: Workers) -> None:
        plan, ledger = self._plan, self._ledger(workers.evaluate)
        scenarios, validation = self._field_scenarios()
        field = [self._tier(tier, scenarios) for tier in plan.tiers if tier in knobs.FIELD_TIERS]
        recipe = [self._tier("4", conversations.SCENARIOS)] if "4" in plan.tiers else []
        for experiment in field + recipe:
            self._sweep(ledger, experiment)
        if plan.ratchet:
            self.results["ratchet"] = Ratchet(ledger, validation).run(field)

    def feedback(self, workers: Workers) -> None:
        ledger = self._ledger(workers.evaluate)
        for design, pairs in (
            (modulation, []),
            (lifecycle, knobs.LIFECYCLE_PAIRS),
        ):
            title, scenarios = (
                design.__name__,
                tuning_scenarios.scenarios(design, self._plan.random_state),
            )
            self._sweep(ledger, Experiment(title, GROUPS[title], scenarios, self._pairs(pairs)))

    def secrets(self, lines: Counter[str]) -> None:
        ledger = self._ledger(secrets.Scanner(lines, self._plan.random_state).evaluate)
        swept = Experiment("secrets", GROUPS["secrets"], [secrets.SCENARIO], measure=secrets.MISSES)
        self._sweep(ledger, swept)

    def recall(self, url: str, cases: list[Case]) -> None:
        plan, arm = self._plan, Arm("tune", {"embedder": self._plan.embedder})
        training, validation = recall.split(cases, plan.random_state)
        with Bench(url, [arm], plan.language, lambda: None) as bench:
            sweep = recall.RecallSweep(bench, cases, arm)
            ledger, experiment = (
                self._ledger(sweep.evaluate),
                Experiment("recall", sweep.knobs, training),
            )
            self._sweep(ledger, experiment)
            if validation:
                found = Ratchet(ledger, validation, needs_interval=True).run([experiment])
                self.results["recall_ratchet"] = found | {
                    "weights": sweep.weights(found["accepted"])
                }

    def _field_scenarios(self) -> tuple[list[Scenario], list[Scenario]]:
        """Those to sweep, and those that the ratchet validates on."""
        plan = self._plan
        families, factory = (
            FamilyScenarioFactory(plan.random_state),
            ScenarioFactory(plan.random_state),
        )
        if plan.ratchet:
            training, validation = factory.split()
            return training + families.build(), validation + families.build("_validation")
        return (factory.build() if plan.parametric else SCENARIOS) + families.build(), []

    def _tier(self, tier: str, scenarios: Sequence[Scenario]) -> Experiment:
        """A field pair goes with the first chosen tier that has one of its constants."""
        pairs = (
            knobs.RECIPE_PAIRS
            if tier == "4"
            else [pair for pair in knobs.FIELD_PAIRS if self._first_tier_of(pair) == tier]
        )
        return Experiment(f"tier {tier}", GROUPS[tier], scenarios, self._pairs(pairs))

    def _first_tier_of(self, pair: tuple[str, str]) -> str | None:
        having = (tier for tier in self._plan.tiers for knob in GROUPS[tier] if knob.name in pair)
        return next(having, None)

    def _pairs(self, pairs: Sequence[tuple[str, str]]) -> list[tuple[Knob, Knob]]:
        return [(BY_NAME[a], BY_NAME[b]) for a, b in pairs if self._plan.interactions]

    def _ledger(self, evaluate: Evaluator) -> Evaluations:
        self.ledgers.append(Evaluations(evaluate, self._progress))
        return self.ledgers[-1]

    def _sweep(self, ledger: Evaluations, experiment: Experiment) -> None:
        ledger.run(experiment.title, experiment.scenarios, experiment.settings)
        for knob in experiment.knobs:
            self.results["sensitivities"].append(analysis.sensitivity(ledger, experiment, knob))
            self.results["cliffs"] += analysis.cliffs(ledger, experiment, knob)
        for pair in experiment.pairs:
            self.results["interactions"].append(analysis.interaction(ledger, experiment, *pair))


def run(plan: StudyPlan, url: str | None, jobs: int, progress: Progress) -> Record:
    """What a result file holds. Without a URL, throwaway servers are used."""
    study, began, started = _Study(plan, progress), datetime.now(UTC), time.perf_counter()
    server, tier_evaluations, tier_seconds = None, 0, 0.0
    if plan.tiers or plan.feedback or plan.cases:
        with Workers(url, jobs if plan.tiers or plan.feedback else 1) as workers:
            server = workers.server
            start_seconds = time.perf_counter() - started
            # First, since a bad embedder, language or weights file would waste the other sweeps.
            if plan.cases:
                study.recall(workers.url, plan.cases)
            if plan.tiers:
                tiers_started = time.perf_counter()
                study.tiers(workers)
                tier_evaluations = len(study.ledgers[-1].done)
                tier_seconds = start_seconds + time.perf_counter() - tiers_started
            if plan.feedback:
                study.feedback(workers)
    if plan.source:
        study.secrets(plan.source)
    timing = {
        "started": began.isoformat(timespec="seconds"),
        "wall_seconds": time.perf_counter() - started,
        "tier_evaluations": tier_evaluations,
        "tier_seconds": tier_seconds,
        "evaluations_per_second": tier_evaluations / tier_seconds if tier_seconds else None,
        "query_ms": _percentiles(study.ledgers),
        "jobs": jobs,
        "platform": platform.platform(),
        "versions": {
            "ebbtide": _core.__version__,
            "python": platform.python_version(),
            "server": server,
        },
    }
    results = {"format": FORMAT, "run": timing, **_inputs(plan, study.ledgers), **study.results}
    results["findings"] = findings.compare(results) if plan.tiers else []
    return results | {"evaluations": [one for ledger in study.ledgers for one in ledger.records()]}


def _percentiles(ledgers: list[Evaluations]) -> dict[str, float] | None:
    times = [ms for ledger in ledgers for one in ledger.done.values() for ms in one.query_ms]
    return (
        {f"p{rank}": float(np.percentile(times, rank)) for rank in (50, 95, 99)} if times else None
    )


def _inputs(plan: StudyPlan, ledgers: list[Evaluations]) -> Record:
    scenarios = dict.fromkeys(scenario for ledger in ledgers for scenario, _ in ledger.done)
    options = {name: value for name, value in vars(plan).items() if name not in ("source", "cases")}
    return {
        "random_state": options.pop("random_state"),
        "options": options | {"source_lines": plan.source.total() if plan.source else None},
        "defaults": constants_in_force(),
        "generated_scenarios": {
            one.name: {"random_state": one.random_state, **dataclasses.asdict(one.play)}
            for one in scenarios
            if isinstance(one.play, Axes)
        },
    }
