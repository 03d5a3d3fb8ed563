"""One evaluation of a scenario under some settings, its measures, and the record of them all."""

import math
import random
import time
import uuid
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from ebbtide.constants import Defaults
from ebbtide.exceptions import StoreError
from ebbtide.lab._evaluation import metrics
from ebbtide.lab._scratch import DAY
from ebbtide.lab._tuning.knobs import ARGUMENTS, Settings
from ebbtide.store.erasure import clear_namespace
from ebbtide.store.store import Store, use_store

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


# A UTC midnight, at which a cycle with no phase peaks.
START = 20_000 * DAY


class Trial:
    """What a scenario is given: a clock that it moves, its arguments, and a place for answers.

    A scenario's draws from `random` must not depend on what the library answers. So its records
    and labels are the same under all settings.
    """

    def __init__(self, seed: str, arguments: dict[str, float]) -> None:
        self.now = START
        self.random = random.Random(seed)
        self.arguments: dict[str, Any] = ARGUMENTS | arguments
        self.answers: list[tuple[Sequence[str | None], Gains]] = []
        self.measures: dict[str, float] = {}
        self.query_ms: list[float] = []

    def wait(self, days: float) -> None:
        self.now += days * DAY

    def ask(self, query: Callable[[], Sequence[str | None]], gains: Gains) -> None:
        """Times a query, and keeps its ranking to be scored."""
        started = time.perf_counter()
        self.answers.append((query(), gains))
        self.query_ms.append((time.perf_counter() - started) * 1e3)


@dataclass(frozen=True)
class Scenario:
    """Scenarios of one `family` share a curve. One without `play` has an evaluator of its own."""

    name: str
    family: str
    play: Callable[[Trial], None] | None = field(default=None, compare=False)
    random_state: int = 0


@dataclass(frozen=True)
class Evaluation:
    """It has measures or an error. `by_question` is given if the questions are a sample."""

    measures: dict[str, float]
    error: str | None = None
    query_ms: Sequence[float] = ()
    by_question: dict[str, dict[str, float]] | None = None


class Sandbox:
    """A namespace of its own on a server. It is empty between evaluations."""

    def __init__(self, url: str) -> None:
        self._trial = Trial("", {})
        self.store = Store(url, namespace=f"tune-{uuid.uuid4().hex}", clock=lambda: self._trial.now)

    def evaluate(self, scenario: Scenario, settings: Settings) -> Evaluation:
        try:
            trial = self.play(scenario, settings)
        except StoreError:
            # The server's failure says nothing about these settings, and the rest would fail too.
            raise
        except Exception as error:  # noqa: BLE001 - whatever fails is this evaluation's result
            return Evaluation({}, f"{type(error).__name__}: {error}")
        finally:
            self.clear()
        ranked = means(of_ranking(*answer) for answer in trial.answers)
        return Evaluation(ranked | trial.measures, None, trial.query_ms)

    def play(self, scenario: Scenario, settings: Settings) -> Trial:
        """Leaves the scenario's records in place."""
        constants = {name: value for name, value in settings if name not in ARGUMENTS}
        arguments = {name: value for name, value in settings if name in ARGUMENTS}
        self._trial = Trial(f"{scenario.random_state} {scenario.name}", arguments)
        # The grids hold values that the library warns of.
        quiet = warnings.catch_warnings(action="ignore", category=UserWarning)
        with quiet, Defaults.override(**constants), use_store(self.store):
            assert scenario.play is not None
            scenario.play(self._trial)
        return self._trial

    def clear(self) -> None:
        clear_namespace(self.store)


Job = tuple[Scenario, Settings]
Evaluator = Callable[[list[Job]], Iterable[Evaluation]]
# Takes evaluations as they come, a title and their number, and passes them on.
Progress = Callable[[Iterable[Evaluation], str, int], Iterable[Evaluation]]
Record = dict[str, Any]

# With fewer scenarios or questions than this, a bootstrap says little.
_LEAST_SAMPLE = 15


class Evaluations:
    def __init__(self, evaluate: Evaluator, progress: Progress) -> None:
        self._evaluate, self._progress = evaluate, progress
        self.done: dict[Job, Evaluation] = {}

    def run(self, title: str, scenarios: Sequence[Scenario], settings: Iterable[Settings]) -> None:
        wanted = [(scenario, some) for some in dict.fromkeys(settings) for scenario in scenarios]
        if jobs := [job for job in wanted if job not in self.done]:
            results = self._progress(self._evaluate(jobs), title, len(jobs))
            self.done.update(zip(jobs, results, strict=True))

    def sound(self, scenarios: Sequence[Scenario], settings: Sequence[Settings]) -> list[Scenario]:
        """Those with no error under any of the settings, whose means can therefore be compared."""
        return [one for one in scenarios if not any(self.done[one, s].error for s in settings)]

    def means(self, scenarios: Sequence[Scenario], settings: Settings) -> dict[str, float]:
        return means(self._rows(scenarios, settings).values())

    def quality(self, scenarios: Sequence[Scenario], settings: Settings) -> float:
        """The mean nDCG@5."""
        return fmean(row[NDCG] for row in self._rows(scenarios, settings).values())

    def interval(self, scenarios: Sequence[Scenario], settings: Settings) -> list[float] | None:
        """The 95% interval of the gain in nDCG@5 over the defaults."""
        before, after = (
            {id: row[NDCG] for id, row in self._rows(scenarios, some).items()}
            for some in ((), settings)
        )
        if len(before) < _LEAST_SAMPLE:
            return None
        if before == after:
            return [0.0, 0.0]
        difference = metrics.paired_bootstrap(before, after)
        return [difference.low, difference.high]

    def records(self) -> list[Record]:
        return [
            {
                "scenario": scenario.name,
                "settings": dict(settings),
                "measures": None if evaluation.error else evaluation.measures,
                "error": evaluation.error,
            }
            for (scenario, settings), evaluation in self.done.items()
        ]

    def _rows(self, scenarios: Sequence[Scenario], settings: Settings) -> dict[str, Any]:
        """The measures of each unit that counts once: a sampled question, or else a scenario."""
        rows: dict[str, dict[str, float]] = {}
        for scenario in scenarios:
            evaluation = self.done[scenario, settings]
            rows |= evaluation.by_question or {scenario.name: evaluation.measures}
        return rows
