"""Charts, as SVG for a page to hold. The stylesheet colours them, and no stored text is in them."""

import io
import threading
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from xml.etree import ElementTree

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, StrMethodFormatter

from ebbtide.lab.simulation.simulator import Run
from ebbtide.memory.inspector import DAY, DecayCurve

_STYLE = {
    "svg.fonttype": "none",
    "font.size": 10,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.xmargin": 0.01,
    "xtick.major.size": 0,
    "xtick.major.pad": 6,
    "ytick.major.size": 0,
}
# Any finite importance may be stored, but an axis overflows past this.
_LARGEST = 1e300
_XLINK = "{http://www.w3.org/1999/xlink}href"
# Matplotlib's settings are global, and it is not safe for threads.
_DRAWING = threading.Lock()


def decay(decay: DecayCurve) -> Markup:
    start = decay.curve[0][0]
    curve = {t: ((t - start) / DAY, max(min(s, _LARGEST), -_LARGEST)) for t, s in decay.curve}
    today = curve[decay.now]

    def draw(axes: Axes) -> None:
        axes.plot(*zip(*(curve[t] for t in curve if t <= decay.now), strict=True), gid="chosen")
        axes.plot(*zip(*(curve[t] for t in curve if t >= decay.now), strict=True), gid="forecast")
        axes.plot(*today, marker="o", gid="today", clip_on=False)
        axes.annotate("now", today, (5, 7), textcoords="offset points")
        axes.set_xlabel("Days since it was said or renewed")

    return _chart(f"Decay curve. The score is now {decay.score:.3g}.", draw)


def context(runs: Sequence[Run], chosen: str) -> Markup:
    lines = {run.strategy: [step.context for step in run.steps] for run in runs}
    return _by_message(
        f"Context size by message under {chosen}", lines, chosen, EngFormatter(sep="")
    )


def cost(runs: Sequence[Run], chosen: str) -> Markup:
    lines = {run.strategy: list(accumulate(step.cost for step in run.steps)) for run in runs}
    return _by_message(f"Cost so far under {chosen}", lines, chosen, StrMethodFormatter("${x:g}"))


def _by_message(
    label: str,
    lines: Mapping[str, Sequence[float]],
    chosen: str,
    ticks: EngFormatter | StrMethodFormatter,
) -> Markup:
    def draw(axes: Axes) -> None:
        for name in sorted(lines, key=chosen.__eq__):
            axes.plot(lines[name], gid="chosen" if name == chosen else "other")
        axes.yaxis.set_major_formatter(ticks)
        axes.set_xlabel("Message")

    return _chart(label, draw)


def _chart(label: str, draw: Callable[[Axes], None]) -> Markup:
    svg = io.BytesIO()
    # A user's own matplotlibrc must not change a page.
    with _DRAWING, matplotlib.style.context(_STYLE, after_reset=True):
        figure = Figure(figsize=(5.4, 2.9), frameon=False)
        axes = figure.add_axes((0.11, 0.17, 0.86, 0.77), frame_on=False)
        draw(axes)
        low, high = axes.dataLim.intervaly
        ticks = _round_ticks().tick_values(min(low, 0), max(high, 0) if low or high else 1)
        axes.set(yticks=ticks, ylim=(ticks[0], ticks[-1]))
        axes.xaxis.set_major_locator(_round_ticks())
        figure.savefig(svg, format="svg")
    return _inline(ElementTree.fromstring(svg.getvalue()), label)


def _round_ticks() -> MaxNLocator:
    return MaxNLocator(5, steps=(1, 2, 5, 10))


def _inline(svg: ElementTree.Element, label: str) -> Markup:
    """The page's policy forbids inline styles. So groups get classes, for the stylesheet."""
    for element in svg.iter():
        element.tag = element.tag.rpartition("}")[2]
        if "text-anchor: middle" in (style := element.attrib.pop("style", "")):
            element.set("text-anchor", "middle")
        elif "text-anchor: end" in style:
            element.set("text-anchor", "end")
        if _XLINK in element.attrib:
            element.set("href", element.attrib.pop(_XLINK))
        if element.tag == "g" and "id" in element.attrib:
            element.set("class", element.attrib.pop("id"))
    svg[:] = [child for child in svg if child.tag != "metadata" and child.find("style") is None]
    svg.attrib = {"viewBox": svg.attrib["viewBox"], "class": "chart", "role": "img"}
    svg.set("aria-label", label)
    return Markup(ElementTree.tostring(svg, encoding="unicode"))
