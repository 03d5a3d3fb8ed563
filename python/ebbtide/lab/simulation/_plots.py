"""The simulator's figures. This is its one module that needs matplotlib."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter

from ebbtide.compaction.rules import STRATEGIES
from ebbtide.lab._figures import COLOURS, picture, style
from ebbtide.lab.simulation.simulator import CAVEAT, Run

# Strategies often share a line, so each has its own dashes as well as its own colour.
_DASHES = ("-", "-", (0, (5, 3)), (0, (1, 2)), "-", (0, (3, 3)))
_LOOKS: dict[str, dict[str, Any]] = {
    name: {"label": name, "color": colour, "linestyle": dashes}
    for name, colour, dashes in zip(STRATEGIES, COLOURS, _DASHES, strict=False)
}
_WIDE_RANGE, _MOST_TICKS = 20, 9


def over_time(runs: Sequence[Run], format: str) -> bytes:
    """Context size and cost so far, message by message."""
    with style():
        figure, [(size, cost)] = _panels(1, "Context (tokens)", "Cost so far ($)")
        for run in runs:
            size.plot([step.context for step in run.steps], **_LOOKS[run.strategy])
            cost.plot(list(accumulate(step.cost for step in run.steps)), **_LOOKS[run.strategy])
        for axes in (size, cost):
            axes.set_xlabel("Message")
        return _finished(figure, format)


def over_sweep(rows: Sequence[Mapping[str, Any]], swept: Sequence[str], format: str) -> bytes:
    """Peak context and total cost against each swept parameter, as means over the others."""
    mean = ", mean" if len(swept) > 1 else ""
    with style():
        labels = f"Peak context (tokens){mean}", f"Total cost (${mean})"
        figure, panels = _panels(len(swept), *labels)
        for name, pair in zip(swept, panels, strict=True):
            for axes, measure in zip(pair, ("peak_context", "total_cost"), strict=True):
                _curves(axes, rows, name, measure)
        return _finished(figure, format)


def _curves(axes: Axes, rows: Sequence[Mapping[str, Any]], name: str, measure: str) -> None:
    found: dict[str, dict[Any, list[float]]] = {}
    for row in rows:
        found.setdefault(row["strategy"], {}).setdefault(row[name], []).append(row[measure])
    values = sorted({row[name] for row in rows})
    is_number = not isinstance(values[0], str | bool)
    for strategy, points in found.items():
        means = [sum(points[value]) / len(points[value]) for value in values]
        places = values if is_number else list(map(str, values))
        axes.plot(places, means, marker="o", markersize=3, **_LOOKS[strategy])
    if is_number and values[0] > 0 and values[-1] / values[0] >= _WIDE_RANGE:
        axes.set_xscale("log")
        if len(values) <= _MOST_TICKS:
            axes.set_xticks(values, [f"{value:,.6g}" for value in values])
            axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xlabel(name)


def _panels(rows: int, left: str, right: str) -> tuple[Figure, Any]:
    figure = Figure(figsize=(11, 0.8 + 3.4 * rows), layout="constrained")
    panels = figure.subplots(rows, 2, squeeze=False)
    for size, cost in panels:
        size.set_ylabel(left)
        size.yaxis.set_major_formatter(EngFormatter(sep=""))
        cost.set_ylabel(right)
    return figure, panels


def _finished(figure: Figure, format: str) -> bytes:
    for axes in figure.axes:
        axes.set_ylim(bottom=0)
        axes.grid(alpha=0.25)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=6)
    figure.supxlabel(CAVEAT, fontsize=8, color="#555555")
    return picture(figure, format)
