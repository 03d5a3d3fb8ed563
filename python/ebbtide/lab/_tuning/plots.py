"""The report's figures."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ebbtide.lab._figures import COLOURS
from ebbtide.lab._tuning import secrets
from ebbtide.lab._tuning.analysis import CLIFF, INTERACTION
from ebbtide.lab._tuning.ledger import Record
from ebbtide.lab._tuning.measures import NDCG
from ebbtide.lab._tuning.tables import number

_RED = "#c1121f"
_FORGETTING = ("true_forgotten", "false_forgotten")


def curve(swept: Record, cliffs: list[Record]) -> Figure:
    """The values are spaced evenly, as a cliff is a gap between neighbours."""
    if swept["measure"] == secrets.MISSES:
        return _secrets(swept)
    others = [name for name in _FORGETTING if name in swept["curves"]]
    figure, panels = _panels(swept, [NDCG, *others])
    for axes, measure in zip(panels, [NDCG, *others], strict=True):
        _lines(axes, swept, measure)
    _band(panels[0], swept)
    _cliff_marks(panels[0], swept, cliffs)
    _legend(figure, panels[0])
    return figure


def _panels(swept: Record, measures: list[str]) -> tuple[Figure, list[Axes]]:
    # Sizes are in inches and fixed, since an automatic layout would triple the time.
    width = 3.9 * len(measures) + 1.7
    figure = Figure((width, 2.9))
    box = {"left": 0.65 / width, "right": 1 - 1.75 / width, "bottom": 0.17, "top": 0.96}
    panels = list(figure.subplots(1, len(measures), squeeze=False, gridspec_kw=box)[0])
    for axes, measure in zip(panels, measures, strict=True):
        axes.set_xticks(range(len(swept["values"])), list(map(number, swept["values"])))
        axes.set(xlabel=swept["constant"], ylabel=measure.replace("_", " "))
        place = swept["values"].index(swept["default"])
        axes.axvline(place, color="#555555", linestyle=":", linewidth=1, label="default")
    return figure, panels


def _legend(figure: Figure, axes: Axes) -> None:
    corner = (1 - 1.72 / figure.get_figwidth(), 0.98)
    figure.legend(*axes.get_legend_handles_labels(), loc="upper left", bbox_to_anchor=corner)


def _lines(axes: Axes, swept: Record, measure: str) -> None:
    """A family that the constant does not move is left out."""
    families = swept["families"] if len(swept["families"]) > 1 else {}
    for at, (name, family) in enumerate(families.items()):
        if any(len(set(family["curves"].get(m, ()))) > 1 for m in (NDCG, *_FORGETTING)):
            colour = COLOURS[at % len(COLOURS)]
            axes.plot(family["curves"][measure], ".-", color=colour, linewidth=1, label=name)
    axes.plot(swept["curves"][measure], "o-", color="black", markersize=4, label="mean")
    # A tiny range would make noise look like an effect.
    low, high = axes.get_ylim()
    margin = max((CLIFF if families else 0.04) - (high - low), 0) / 2
    axes.set_ylim(low - margin, high + margin)


def _band(axes: Axes, swept: Record) -> None:
    if swept["gain_intervals"]:
        base = swept["curves"][NDCG][swept["values"].index(swept["default"])]
        low, high = ([base + ends[side] for ends in swept["gain_intervals"]] for side in (0, 1))
        axes.fill_between(
            range(len(low)), low, high, color="black", alpha=0.12, lw=0, label="95% of gain"
        )
        bottom, top = axes.get_ylim()
        axes.set_ylim(min(bottom, *low), max(top, *high))


def _cliff_marks(axes: Axes, swept: Record, cliffs: list[Record]) -> None:
    """Shades each step that has a cliff. An arrow points down it, with the largest drop."""
    steps: dict[int, Record] = {}
    for cliff in sorted(cliffs, key=lambda cliff: cliff["drop"]):
        steps[swept["values"].index(min(cliff["edge"], cliff["beyond"]))] = cliff
    if steps:
        low, high = axes.get_ylim()
        axes.set_ylim(low, high + (high - low) * 0.1)
    for count, (left, cliff) in enumerate(sorted(steps.items())):
        label = None if count else "cliff in a scenario"
        axes.axvspan(left + 0.04, left + 0.96, color=_RED, alpha=0.08, lw=0, label=label)
        text = (
            f"{cliff['drop']:.2f} ↘"
            if cliff["edge"] < cliff["beyond"]
            else f"↙ {cliff['drop']:.2f}"
        )
        axes.text(
            left + 0.5, 0.94, text, color=_RED, ha="center", transform=axes.get_xaxis_transform()
        )


def _secrets(swept: Record) -> Figure:
    figure, (misses, alarms) = _panels(swept, [secrets.MISSES, secrets.ALARMS])
    kinds = [name for name in swept["curves"] if name.startswith("missed_")]
    for kind, colour in zip(kinds, COLOURS, strict=False):
        misses.plot(
            swept["curves"][kind],
            ".-",
            color=colour,
            linewidth=1,
            label=kind.removeprefix("missed_"),
        )
    for axes, measure in ((misses, secrets.MISSES), (alarms, secrets.ALARMS)):
        axes.plot(swept["curves"][measure], "o-", color="black", markersize=4, label="all")
        axes.set_ylim(0, max(axes.get_ylim()[1], 0.1) * 1.05)
    _legend(figure, misses)
    return figure


def heat_map(pair: Record) -> Figure:
    """The mean nDCG@5 of each cell, beside its residual. A frame marks the defaults."""
    figure = Figure((8.6, 3.1))
    box = {"left": 0.08, "right": 0.99, "bottom": 0.16, "top": 0.9, "wspace": 0.12}
    quality, left = figure.subplots(1, 2, gridspec_kw=box)
    top = max(map(max, pair["cells"]))
    _cells(quality, pair, "cells", "viridis", (min(*map(min, pair["cells"]), top - CLIFF), top))
    reach = max(pair["largest_residual"], 2 * INTERACTION)
    _cells(left, pair, "residuals", "RdBu", (-reach, reach))
    quality.set(title=f"mean {NDCG}", ylabel=pair["constants"][0])
    left.set(title=f"residual (an interaction is past ±{INTERACTION})")
    return figure


def _cells(axes: Axes, pair: Record, part: str, colours: str, ends: tuple[float, float]) -> None:
    rows, columns = pair["values"]
    mesh = axes.pcolormesh(pair[part], cmap=colours, vmin=ends[0], vmax=ends[1])
    for set_ticks, values in ((axes.set_yticks, rows), (axes.set_xticks, columns)):
        set_ticks([at + 0.5 for at in range(len(values))], list(map(number, values)))
    axes.set_xlabel(pair["constants"][1])
    for y, row in enumerate(pair[part]):
        for x, cell in enumerate(row):
            is_dark = sum(mesh.to_rgba(cell)[:3]) < 1.45
            ink = "white" if is_dark else "black"
            is_default = [rows[y], columns[x]] == pair["defaults"]
            frame = {"fill": False, "edgecolor": ink} if is_default else None
            axes.text(
                x + 0.5, y + 0.5, f"{cell:z.3f}", color=ink, ha="center", va="center", bbox=frame
            )
