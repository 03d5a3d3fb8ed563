"""One HTML page that holds its own figures, so it opens with no network."""

import base64
from collections.abc import Iterator
from html import escape

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ebbtide.lab import _figures
from ebbtide.lab._figures import COLOURS
from ebbtide.lab._tuning import secrets, tables
from ebbtide.lab._tuning.analysis import CLIFF, HIGH, INTERACTION, MEDIUM
from ebbtide.lab._tuning.tables import number
from ebbtide.lab._tuning.trial import NDCG, Record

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


_HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>ebbtide tuning report</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1150px; margin: 2em auto; padding: 0 1em;
 color: #1a1a1a; background: white }
table { border-collapse: collapse; margin: .6em 0; font-size: 13px }
th, td { text-align: left; padding: .2em 1em .2em 0; border-bottom: 1px solid #ddd }
section { display: inline-block; vertical-align: top; max-width: 100%; margin: 0 1em 1em 0 }
h2 { margin-top: 1.6em } h3 { font-size: 14px; margin: .6em 0 0 } nav a { margin-right: 1em }
img { max-width: 100% } pre, details { overflow-x: auto } summary { cursor: pointer }
</style></head><body>"""
_GUIDE = (
    "A constant's sensitivity is the range of the mean over its values: above "
    f"{HIGH} is High, and above {MEDIUM} Medium. A cliff is a gap of {CLIFF} or more in nDCG@5 "
    "between neighbouring values, in any one scenario. A plot leaves out the families that its "
    "constant does not move."
)
_MOST_ERRORS = 100


def _table(rows: tables.Rows) -> str:
    lines = (
        "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
        for at, row in enumerate(rows)
        for tag in ["td" if at else "th"]
    )
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def _card(title: str, figure: Figure, details: str = "") -> str:
    image, title = base64.b64encode(_figures.picture(figure, "svg")).decode(), escape(title)
    more = f"<details><summary>Figures</summary>{details}</details>" if details else ""
    source = f"data:image/svg+xml;base64,{image}"
    return f'<section><h3>{title}</h3><img alt="{title}" src="{source}">{more}</section>'


def _sweep(results: Record, swept: Record) -> str:
    cliffs = tables.cliffs_of(results, swept)
    details = _table(tables.points(swept)) + (_table(tables.cliffs(cliffs)) if cliffs else "")
    title = f"{swept['constant']}: {swept['variance']:.3f}, {swept['rating']}"
    return _card(title, curve(swept, cliffs), details)


def _sections(results: Record) -> Iterator[tuple[str, str]]:
    if failed := [one for one in results["evaluations"] if one["error"]]:
        rows = [[one["scenario"], str(one["settings"]), one["error"]] for one in failed]
        yield "Errors", _table([["scenario", "settings", "error"], *rows[:_MOST_ERRORS]])
    for title, key in (("Ratchet", "ratchet"), ("Recall ratchet", "recall_ratchet")):
        if results[key]:
            yield title, "<pre>" + escape("\n".join(tables.ratchet_diff(results[key]))) + "</pre>"
    for title, sweeps in tables.by_experiment(results).items():
        cards = [_sweep(results, swept) for swept in sweeps if swept["curves"]]
        yield title.capitalize(), _table(tables.sensitivities(results, sweeps)) + "".join(cards)
    if pairs := results["interactions"]:
        cards = [_card(" × ".join(p["constants"]), heat_map(p)) for p in pairs if p["cells"]]
        yield "Interactions", _table(tables.interactions(results)) + "".join(cards)
    if results["findings"]:
        yield "Popoto's published findings", _table(tables.findings(results))


def render(results: Record) -> str:
    with _figures.style():
        sections = [(escape(title), body) for title, body in _sections(results)]
    run = results["run"]
    versions = ", ".join(
        f"{name} {version}" for name, version in run["versions"].items() if version
    )
    notes = (tables.headline(results), f"{run['started']}; {versions}; {run['platform']}", _GUIDE)
    links = "".join(f'<a href="#s{at}">{title}</a> ' for at, (title, _) in enumerate(sections))
    return "\n".join(
        [
            f"{_HEAD}<h1>ebbtide tuning report</h1>",
            *(f"<p>{escape(note)}</p>" for note in notes),
            f"<nav>{links}</nav>",
            *(f'<h2 id="s{at}">{title}</h2>{body}' for at, (title, body) in enumerate(sections)),
            "</body></html>\n",
        ]
    )
