"""Draws each machine's latest crossovers, from the results that asv keeps."""

import json
from ast import literal_eval
from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt

from ebbtide import Defaults

ROOT = Path(__file__).resolve().parent.parent
BENCHMARK = "bench_crossover.Crossover.track_crossover"
TITLES = {"uniform": "Any records closed", "old": "Mostly old ones", "top": "Mostly the best"}


def latest_crossovers(machine: Path) -> dict[tuple[str, int, str], float]:
    runs = (json.loads(path.read_text()) for path in machine.glob("*-*.json"))
    measured = [run for run in runs if BENCHMARK in run["results"]]
    if not measured:
        return {}
    values, params, *_ = max(measured, key=lambda run: run["date"])["results"][BENCHMARK]
    cases = (tuple(map(literal_eval, case)) for case in product(*params))
    return {case: value for case, value in zip(cases, values, strict=True) if value is not None}


def main() -> None:
    folders = sorted(path.parent for path in (ROOT / "benches/results").glob("*/machine.json"))
    machines = {folder.name: latest_crossovers(folder) for folder in folders}
    figure, panels = plt.subplots(1, 3, figsize=(9, 3.4), sharey=True, layout="constrained")
    for panel, (closure, title) in zip(panels, TITLES.items(), strict=True):
        for (number, (machine, found)), (records, marker) in product(
            enumerate(machines.items()), ((2000, "o"), (20_000, "x"))
        ):
            shown = {case[0]: y for case, y in found.items() if case[1:] == (records, closure)}
            label = f"{machine}, {records:,} records"
            panel.plot(list(shown), list(shown.values()), f"C{number}{marker}", label=label)
        setting = Defaults.VALIDITY_GATE_PRETRIM_MAX_RATIO
        panel.axhline(setting, color="grey", linestyle="--", label="the default setting")
        panel.set(title=title)
        panel.margins(x=0.25)
    panels[0].set(ylabel="Crossover: closed / scanned records", ylim=(0, None))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(ROOT / "docs/crossover.png", dpi=110, metadata={"Software": None})


if __name__ == "__main__":
    main()
