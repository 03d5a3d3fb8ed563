"""One HTML page that holds its own figures, so it opens with no network."""

import base64
from collections.abc import Iterator
from html import escape

from matplotlib.figure import Figure

from ebbtide.lab import _figures
from ebbtide.lab._tuning import plots, tables
from ebbtide.lab._tuning.analysis import CLIFF, HIGH, MEDIUM
from ebbtide.lab._tuning.ledger import Record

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
    return _card(title, plots.curve(swept, cliffs), details)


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
        cards = [_card(" × ".join(p["constants"]), plots.heat_map(p)) for p in pairs if p["cells"]]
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
