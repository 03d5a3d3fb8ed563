"""Turns evaluations into sensitivities, cliffs and interactions."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, pvariance

from ebbtide.lab._tuning.knobs import Knob, Settings, combined
from ebbtide.lab._tuning.ledger import Ledger, Record
from ebbtide.lab._tuning.measures import NDCG
from ebbtide.lab._tuning.trial import Scenario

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


def sensitivity(ledger: Ledger, experiment: Experiment, knob: Knob) -> Record:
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


def cliffs(ledger: Ledger, experiment: Experiment, knob: Knob) -> list[Record]:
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


def interaction(ledger: Ledger, experiment: Experiment, rows: Knob, columns: Knob) -> Record:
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
