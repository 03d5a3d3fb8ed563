"""Measures the constants, and rewrites their figures in docs/constants.md and docs/tuning.md.

Defaults and sensitivities are rewritten. Safe ranges and meanings are prose, which it keeps.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from ebbtide.constants import LOADED_SETTINGS
from ebbtide.lab._tuning import analysis, knobs, secrets, tables
from ebbtide.lab._tuning.trial import Record

DOCS = Path(__file__).parents[1] / "docs"
SWEEPS = ("--tier", "all", "--interactions", "--feedback", "--secrets")
NOT_SWEPT = "not swept"
# A row of five cells, whose first is a name.
ROW = re.compile(r"^\| `(\w+)` \|([^|\n]*)\|([^|\n]*)\|([^|\n]*)\|([^|\n]*)\|$", re.MULTILINE)
FINDINGS = re.compile(
    r"(?<=^\| Subject \| Published \| Ours \| Verdict \|\n)(\|.*\n)+", re.MULTILINE
)


def defaults() -> dict[str, str]:
    every = knobs.constants_in_force() | knobs.ARGUMENTS
    return {name: f"`{value!r}`" for name, value in every.items()}


def line(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.strip() for cell in cells) + " |"


def sensitivity(swept: Record) -> str:
    if swept["measure"] == secrets.MISSES:
        misses, alarms = (swept["curves"][name] for name in (secrets.MISSES, secrets.ALARMS))
        return (
            f"misses {misses[0]:.0%} to {misses[-1]:.0%}; "
            f"false alarms {alarms[0]:.1f} to {alarms[-1]:.1f}"
        )
    most = analysis.most_sensitive(swept)
    return f"{swept['variance']:.3f} {swept['rating']}" + (f" ({most})" if most else "")


def constants_page(page: str, sweeps: list[Record]) -> str:
    """A constant of two tiers shows its first. One with no row gets a blank one at the end."""
    measured = {swept["constant"]: sensitivity(swept) for swept in reversed(sweeps)}
    values = defaults()

    def rewritten(row: re.Match[str]) -> str:
        name, _, safe, old, meaning = row.groups()
        figure = measured.get(name, old if name in knobs.BY_NAME else NOT_SWEPT)
        return line([f"`{name}`", values[name], safe, figure, meaning])

    rows = list(ROW.finditer(page))
    listed, end = {row[1] for row in rows}, rows[-1].end()
    if gone := listed - values.keys():
        sys.exit(f"docs/constants.md lists {', '.join(sorted(gone))}, which Defaults lacks")
    added = "".join(f"\n| `{name}` | | | | |" for name in values if name not in listed)
    return ROW.sub(rewritten, page[:end] + added + page[end:])


def tuning_page(page: str, findings: list[Record]) -> str:
    """The last row is a timing, and stays: it needs a quiet machine."""
    rows = [line(row) for row in tables.findings({"findings": findings})[1:-1]]
    return FINDINGS.sub(lambda old: "\n".join(["|---|---|---|---|", *rows, old[1]]), page)


def measure() -> Record:
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "ebbtide", "tune", *SWEEPS, "--no-report", "--out", out]
        subprocess.run(command, check=True)
        return json.loads(Path(out, "latest.json").read_bytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "results", nargs="*", type=Path, help="use these result files, and run nothing"
    )
    files = parser.parse_args().results
    if LOADED_SETTINGS:
        sys.exit("unset EBBTIDE_SETTINGS: the pages show the shipped defaults")
    runs = [json.loads(file.read_bytes()) for file in files] or [measure()]
    page, sweeps = DOCS / "constants.md", [one for run in runs for one in run["sensitivities"]]
    page.write_text(constants_page(page.read_text("utf-8"), sweeps), "utf-8")
    if findings := runs[0]["findings"]:
        page = DOCS / "tuning.md"
        page.write_text(tuning_page(page.read_text("utf-8"), findings), "utf-8")


if __name__ == "__main__":
    main()
