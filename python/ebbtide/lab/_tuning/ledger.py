"""Every evaluation of a run, so that none is made twice."""

from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import Any

from ebbtide.lab import _metrics
from ebbtide.lab._tuning import measures
from ebbtide.lab._tuning.knobs import Settings
from ebbtide.lab._tuning.measures import NDCG
from ebbtide.lab._tuning.trial import Evaluation, Scenario

Job = tuple[Scenario, Settings]
Evaluator = Callable[[list[Job]], Iterable[Evaluation]]
# Takes evaluations as they come, a title and their number, and passes them on.
Progress = Callable[[Iterable[Evaluation], str, int], Iterable[Evaluation]]
Record = dict[str, Any]

# With fewer scenarios or questions than this, a bootstrap says little.
_LEAST_SAMPLE = 15


class Ledger:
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
        return measures.means(self._rows(scenarios, settings).values())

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
        difference = _metrics.paired_bootstrap(before, after)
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
