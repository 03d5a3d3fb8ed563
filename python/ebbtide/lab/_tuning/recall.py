"""Sweeps the settings of `Memory.recall` over labelled conversations."""

import random
from collections.abc import Iterator, Mapping
from itertools import chain

from ebbtide.lab._evaluation import metrics
from ebbtide.lab._evaluation.bench import Arm, Bench
from ebbtide.lab._evaluation.sets import Case
from ebbtide.lab._tuning import trial
from ebbtide.lab._tuning.knobs import Knob
from ebbtide.lab._tuning.trial import Evaluation, Job, Scenario
from ebbtide.retrieval.weights import PRIOR, Tuning, Weights

# At 0 it stands for fusion by score, which has no k.
RRF_K = "rrf_k"
_VALIDATION_SHARE = 0.3
_PRIOR_GRID = (0.0, 0.1, 0.3, 0.6, 1.0)


def split(cases: list[Case], random_state: int) -> tuple[list[Scenario], list[Scenario]]:
    """Those to train on, and those to validate on. A group is never parted."""
    by_group: dict[str, list[Scenario]] = {}
    for case in cases:
        by_group.setdefault(case.group, []).append(Scenario(case.id, "conversations"))
    groups = list(by_group.values())
    random.Random(random_state).shuffle(groups)
    held_out = max(round(len(groups) * _VALIDATION_SHARE), 1) if len(groups) > 1 else 0
    return list(chain(*groups[held_out:])), list(chain(*groups[:held_out]))


class RecallSweep:
    """A knob is named by its place in a weights file, as in `signals.speaker`."""

    def __init__(self, bench: Bench, cases: list[Case], arm: Arm) -> None:
        self._bench, self._arm, self._base = bench, arm, arm.tuning()
        self._cases = {case.id: case for case in cases}
        self._rrf_k = self._base.rrf_k if self._base.fusion == "rrf" else 0.0

    @property
    def knobs(self) -> list[Knob]:
        """A signal is tried without weight, and at a half and twice its own."""
        section, weights = self._arm.section, self._base.weights
        signals = [
            Knob(f"{section}.{name}", (0.0, (weight or 0.5) / 2, (weight or 0.5) * 2), weight)
            for name, weight in weights[section].items()
        ]
        prior = [
            Knob(
                f"{PRIOR}.{name}", (False, True) if isinstance(given, bool) else _PRIOR_GRID, given
            )
            for name, given in weights[PRIOR].items()
        ]
        return [Knob(RRF_K, (0.0, 1.0, 10.0, 60.0), self._rrf_k), *prior, *signals]

    def weights(self, changes: Mapping[str, float]) -> Weights:
        weights = {section: dict(values) for section, values in self._base.weights.items()}
        for name in changes.keys() - {RRF_K}:
            section, _, signal = name.partition(".")
            weights[section][signal] = changes[name]
        return weights

    def evaluate(self, jobs: list[Job]) -> Iterator[Evaluation]:
        for scenario, settings in jobs:
            k = dict(settings).get(RRF_K, self._rrf_k)
            tuning = Tuning(self.weights(dict(settings)), "rrf" if k else "score", k or None)
            case = self._cases[scenario.name]
            answers = list(self._bench.ask(case, self._arm, tuning, metrics.DEPTH))
            rows = {
                one.question.id: trial.of_ranking(one.ids, dict.fromkeys(one.question.evidence, 1))
                for one in answers
            }
            times = [one.milliseconds for one in answers]
            yield Evaluation(trial.means(rows.values()), None, times, rows)
