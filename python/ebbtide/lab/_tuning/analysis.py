"""Turns evaluations into sensitivities, cliffs and interactions, and proposes better values."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, pvariance

from ebbtide.lab._tuning.knobs import Knob, Settings, combined
from ebbtide.lab._tuning.trial import NDCG, Evaluations, Record, Scenario

HIGH, MEDIUM = 0.1, 0.05
CLIFF = 0.15
INTERACTION = 0.05
# Rounding must not decide a tie, or a comparison with a limit.
DIGITS = 9


@dataclass(frozen=True)
class Experiment:
    """Each knob and each pair is swept over all the scenarios, and rated by `measure`."""

    title: str
    knobs: Sequence[Knob]
    scenarios: Sequence[Scenario]
    pairs: Sequence[tuple[Knob, Knob]] = ()
    measure: str = NDCG

    @property
    def settings(self) -> list[Settings]:
        alone = [knob.at(value) for knob in self.knobs for value in knob.values]
        return alone + [cell for pair in self.pairs for row in _grid(*pair) for cell in row]


def _grid(rows: Knob, columns: Knob) -> list[list[Settings]]:
    return [[combined(rows.at(a), columns.at(b)) for b in columns.values] for a in rows.values]


def _families(scenarios: Sequence[Scenario]) -> dict[str, list[Scenario]]:
    families: dict[str, list[Scenario]] = {}
    for scenario in scenarios:
        families.setdefault(scenario.family, []).append(scenario)
    return families


def spread(means: Sequence[float]) -> Record:
    """`variance` is the range of the means, which is what the ratings are defined on."""
    span = round(max(means) - min(means), DIGITS)
    rating = "High" if span > HIGH else "Medium" if span > MEDIUM else "Low"
    return {"variance": span, "statistical_variance": pvariance(means), "rating": rating}


def sensitivity(ledger: Evaluations, experiment: Experiment, knob: Knob) -> Record:
    """A scenario with an error at any value is left out at all of them."""
    settings = [knob.at(value) for value in knob.values]
    scenarios = ledger.sound(experiment.scenarios, settings)

    def summary(some: Sequence[Scenario]) -> Record:
        points = [ledger.means(some, one) for one in settings]
        curves = {name: [point[name] for point in points] for name in points[0]}
        return {**spread(curves[experiment.measure]), "curves": curves}

    unmeasured: Record = dict.fromkeys(("variance", "statistical_variance", "rating", "curves"))
    has_intervals = scenarios and experiment.measure == NDCG
    intervals = [ledger.interval(scenarios, one) for one in settings] if has_intervals else [None]
    return {
        "experiment": experiment.title,
        "constant": knob.name,
        "default": knob.default,
        "values": knob.values,
        "measure": experiment.measure,
        **(summary(scenarios) if scenarios else unmeasured),
        "gain_intervals": intervals if all(intervals) else None,
        "families": {name: summary(some) for name, some in _families(scenarios).items()},
        "left_out": [one.name for one in experiment.scenarios if one not in scenarios],
    }


def cliffs(ledger: Evaluations, experiment: Experiment, knob: Knob) -> list[Record]:
    """`edge` is the last good value, and `beyond` its neighbour."""
    found = []
    for scenario in experiment.scenarios if experiment.measure == NDCG else ():
        for values in pairwise(knob.values):
            if not ledger.sound([scenario], [knob.at(value) for value in values]):
                continue
            scored = sorted((ledger.quality([scenario], knob.at(value)), value) for value in values)
            (low, beyond), (high, edge) = scored
            if round(high - low, DIGITS) >= CLIFF:
                where = {"experiment": experiment.title, "constant": knob.name}
                drops = {"drop": high - low, "relative_drop": (high - low) / high}
                found.append(
                    {**where, "scenario": scenario.name, "edge": edge, "beyond": beyond, **drops}
                )
    return found


def residuals(cells: Sequence[Sequence[float]]) -> list[list[float]]:
    """What is left of each cell when its row's and its column's own effects are taken out."""
    rows, columns = list(map(fmean, cells)), list(map(fmean, zip(*cells, strict=True)))
    grand = fmean(rows)
    return [
        [
            round(cell - own - column + grand, DIGITS)
            for cell, column in zip(row, columns, strict=True)
        ]
        for row, own in zip(cells, rows, strict=True)
    ]


def interaction(ledger: Evaluations, experiment: Experiment, rows: Knob, columns: Knob) -> Record:
    grid = _grid(rows, columns)
    scenarios = ledger.sound(experiment.scenarios, [cell for row in grid for cell in row])

    def summary(some: Sequence[Scenario]) -> Record:
        cells = [[ledger.quality(some, cell) for cell in row] for row in grid]
        left = residuals(cells)
        largest = max(abs(residual) for row in left for residual in row)
        verdict = {"largest_residual": largest, "interacts": largest > INTERACTION}
        return {**verdict, "cells": cells, "residuals": left}

    unmeasured: Record = dict.fromkeys(("largest_residual", "interacts", "cells", "residuals"))
    families = _families(scenarios)
    return {
        "experiment": experiment.title,
        "constants": [rows.name, columns.name],
        "defaults": [rows.default, columns.default],
        "values": [rows.values, columns.values],
        **(summary(scenarios) if scenarios else unmeasured),
        "families": {name: summary(some)["largest_residual"] for name, some in families.items()},
    }


def most_sensitive(swept: Record) -> str:
    """The family in which a constant matters most, with its figure."""
    spans = {name: family["variance"] for name, family in swept["families"].items()}
    name = max(spans, key=spans.__getitem__, default=None)
    return f"{spans[name]:.3f} in {name}" if name and spans[name] else ""


LEAST_GAIN = 0.01
CLIFF_MARGIN = 0.1
ACCEPT, REJECT, KEEP = "accept", "reject", "keep"


class Ratchet:
    """The experiments' scenarios are the training split.

    With `needs_interval`, a gain must also have an interval that leaves out 0.
    """

    def __init__(
        self, ledger: Evaluations, validation: Sequence[Scenario], *, needs_interval: bool = False
    ) -> None:
        self._ledger, self._validation = ledger, validation
        self._needs_interval = needs_interval

    def run(self, experiments: Sequence[Experiment]) -> Record:
        proposals = [
            (one, knob, self._best(one, knob)) for one in experiments for knob in one.knobs
        ]
        self._validate([knob.at(value) for _, knob, value in proposals])
        decisions = [self._decide(*proposal) for proposal in proposals]
        accepted = {d["constant"]: d["proposed"] for d in decisions if d["decision"] == ACCEPT}
        # Each was tried alone, and a settings file would apply them all.
        together = combined(tuple(accepted.items()))
        self._validate([together])
        return {
            "training": [scenario.name for scenario in experiments[0].scenarios],
            "validation": [scenario.name for scenario in self._validation],
            "decisions": decisions,
            "accepted": accepted,
            "joint_gain": self._gain(self._validation, together),
            "joint_interval": self._interval(together),
        }

    def _validate(self, settings: list[Settings]) -> None:
        self._ledger.run("validation", self._validation, [(), *settings])

    def _best(self, experiment: Experiment, knob: Knob) -> float:
        """Ties go to the default, then to a value clear of cliffs, then to the nearest."""
        scenarios = self._ledger.sound(experiment.scenarios, list(map(knob.at, knob.values)))
        if not scenarios:
            return knob.default
        edges = cliffs(self._ledger, experiment, knob)

        def merit(value: float) -> tuple[float, bool, float]:
            quality = self._ledger.quality(scenarios, knob.at(value))
            is_safe = value == knob.default or not _cliff_near(value, edges)
            return round(quality, DIGITS), is_safe, -abs(value - knob.default)

        return max(knob.values, key=merit)

    def _gain(self, scenarios: Sequence[Scenario], settings: Settings) -> float | None:
        """None if any evaluation failed."""
        ledger = self._ledger
        if len(ledger.sound(scenarios, [(), settings])) < len(scenarios):
            return None
        return round(ledger.quality(scenarios, settings) - ledger.quality(scenarios, ()), DIGITS)

    def _interval(self, settings: Settings) -> list[float] | None:
        failed = self._gain(self._validation, settings) is None
        return None if failed else self._ledger.interval(self._validation, settings)

    def _decide(self, experiment: Experiment, knob: Knob, value: float) -> Record:
        settings = knob.at(value)
        found: Record = {
            "constant": knob.name,
            "default": knob.default,
            "proposed": value,
            "training_gain": self._gain(experiment.scenarios, settings),
            "validation_gain": self._gain(self._validation, settings),
            "validation_interval": self._interval(settings),
        }
        if not settings:
            return found | {"decision": KEEP, "reason": "no value beats the default in training"}
        if objection := self._objection(found, cliffs(self._ledger, experiment, knob)):
            return found | {"decision": REJECT, "reason": objection}
        return found | {"decision": ACCEPT, "reason": "it gains on both splits, clear of cliffs"}

    def _objection(self, found: Record, cliffs: list[Record]) -> str | None:
        if None in (found["training_gain"], found["validation_gain"]):
            return "an evaluation failed"
        if found["validation_gain"] < LEAST_GAIN:
            return f"the validation gain is under {LEAST_GAIN}"
        if self._needs_interval and not found["validation_interval"]:
            return "there are too few validation questions to rule out chance"
        if self._needs_interval and found["validation_interval"][0] <= 0:
            return "the validation gain's interval includes 0"
        if cliff := _cliff_near(found["proposed"], cliffs):
            return (
                f"it is within {CLIFF_MARGIN:.0%} of a cliff: {cliff['scenario']} loses "
                f"{cliff['drop']:.2f} from {cliff['edge']:g} to {cliff['beyond']:g}"
            )
        return None


def _cliff_near(value: float, cliffs: list[Record]) -> Record | None:
    for cliff in cliffs:
        distance = abs(value - cliff["edge"])
        if distance == 0 or distance < CLIFF_MARGIN * abs(cliff["edge"]):
            return cliff
    return None
