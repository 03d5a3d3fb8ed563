"""Draws each machine's latest crossovers with their intervals, from the results that asv keeps."""

import json
from ast import literal_eval
from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

from ebbtide import Defaults
from ebbtide.lab._calibration import RATIOS, Estimate

ROOT = Path(__file__).resolve().parent.parent
BENCHMARKS = [f"bench_crossover.Crossover.track_crossover{end}" for end in ("", "_low", "_high")]
TITLES = {"uniform": "Any records closed", "old": "Mostly old ones", "top": "Mostly the best"}
# Where a value below the measured ratios is drawn.
BELOW = RATIOS[0] / 1.5


def latest_crossovers(machine: Path) -> dict[tuple[str, int, str], Estimate]:
    runs = (json.loads(path.read_text()) for path in machine.glob("*-*.json"))
    measured = [run for run in runs if all(name in run["results"] for name in BENCHMARKS)]
    if not measured:
        return {}
    results = max(measured, key=lambda run: run["date"])["results"]
    cases = (tuple(map(literal_eval, case)) for case in product(*results[BENCHMARKS[0]][1]))
    found = zip(cases, *(results[name][0] or () for name in BENCHMARKS), strict=False)
    return {case: Estimate(*values) for case, *values in found if None not in values}


def draw(panel: Axes, place: float, width: float, found: Estimate, colour: str, label: str) -> None:
    """A band for the interval. An arrow stands for a crossover outside the measured ratios."""
    middle, low, high = (max(value, BELOW) for value in found)
    panel.bar(place, high - low, width, low, color=colour, alpha=0.35, label=label)
    marker = {0: "v", RATIOS[-1]: "^"}.get(found.crossover, "o")
    panel.plot(place, middle, marker, color=colour, markersize=4)


def main() -> None:
    series: dict[str, dict[tuple[str, str], Estimate]] = {}
    for path in sorted((ROOT / "benches/results").glob("*/machine.json")):
        for (server, records, closure), found in latest_crossovers(path.parent).items():
            label = f"{path.parent.name}, {records:,} records"
            series.setdefault(label, {})[server, closure] = found
    if not series:
        raise SystemExit("no crossover has been measured: run `make asv`")
    servers = sorted({server for cases in series.values() for server, _ in cases})
    width, setting = 0.7 / len(series), Defaults.VALIDITY_GATE_PRETRIM_MAX_RATIO
    figure, panels = plt.subplots(1, 3, figsize=(9, 3.8), sharey=True, layout="constrained")
    for panel, (closure, title) in zip(panels, TITLES.items(), strict=True):
        for (number, (label, cases)), (at, server) in product(
            enumerate(series.items()), enumerate(servers)
        ):
            if found := cases.get((server, closure)):
                draw(panel, at - 0.35 + (number + 0.5) * width, width, found, f"C{number}", label)
        panel.axhline(setting, color="grey", linestyle="--", label="the default setting")
        panel.set(title=title, yscale="log", ylim=(BELOW / 1.2, RATIOS[-1] * 1.2))
        panel.set_xticks(range(len(servers)), servers)
        panel.set_yticks([BELOW, *RATIOS], ["below", *map(str, RATIOS)])
        panel.minorticks_off()
    panels[0].set(ylabel="Closed / scanned records, 95% interval")
    handles, labels = panels[0].get_legend_handles_labels()
    legend = dict(zip(labels, handles, strict=True))
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=2)
    figure.savefig(ROOT / "docs/crossover.png", dpi=110, metadata={"Software": None})


if __name__ == "__main__":
    main()
