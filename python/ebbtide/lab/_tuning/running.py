"""Does the work of `ebbtide tune`, and writes a run's files. None replaces an earlier run's."""

import json
import os
import shlex
import tempfile
from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from ebbtide import _files
from ebbtide._extras import require
from ebbtide.constants import LOADED_SETTINGS
from ebbtide.exceptions import EbbtideError, InvalidValue, MissingExtra
from ebbtide.lab._evaluation.sets import read_cases
from ebbtide.lab._tuning import knobs, study, tables
from ebbtide.lab._tuning.recall import RRF_K
from ebbtide.lab._tuning.secrets import MISSES, source_lines
from ebbtide.lab._tuning.trial import Evaluation, Record
from ebbtide.terminal import output
from ebbtide.terminal.options import interruptible


class Folder:
    """It is checked when made, which is before the long work."""

    def __init__(self, path: Path) -> None:
        self._path, self._stamp = path, ""
        with _files.writing(self._path):
            path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path).close()
        for link in (path / "latest.json", path / "latest.html"):
            if link.exists() and not link.is_symlink():
                raise InvalidValue(f"{link} is not a link and would be lost: give another --out")

    def claim(self, moment: datetime) -> None:
        """Takes the first second from then on that no other run has."""
        with _files.writing(self._path):
            while True:
                self._stamp = f"{moment:%Y%m%d_%H%M%S}"
                try:
                    return self._file("sweep", "json").touch(exist_ok=False)
                except FileExistsError:
                    moment += timedelta(seconds=1)

    def write(self, kind: str, suffix: str, text: str) -> Path:
        _files.write(self._file(kind, suffix), text)
        return self._file(kind, suffix)

    def write_json(self, kind: str, value: object) -> Path:
        return self.write(kind, "json", json.dumps(value, indent=1) + "\n")

    def mark_latest(self, target: Path) -> None:
        link = self._path / f"latest{target.suffix}"
        staged = link.with_name(f".{target.name}")
        with _files.writing(self._path):
            staged.symlink_to(target.name)
            os.replace(staged, link)

    def _file(self, kind: str, suffix: str) -> Path:
        return self._path / f"{kind}_{self._stamp}.{suffix}"


_MOST_JOBS = 8


def run(
    out: Path, report: bool, jobs: int | None, url: str | None, as_json: bool, **choices: Any
) -> None:
    plan = _plan(**choices)
    if report:
        try:
            require("lab", "matplotlib")
        except MissingExtra as error:
            error.add_note("Or pass --no-report")
            raise
    folder = Folder(out)
    url = url or os.environ.get("EBBTIDE_URL") or os.environ.get("REDIS_URL") or None
    with interruptible():
        results = study.run(plan, url, jobs or min(_cores(), _MOST_JOBS), _progress)
    notes = _write(folder, results, report)
    if as_json:
        output.print_json(results)
    else:
        _print(results)
    click.echo(output.printable("\n".join(["", *notes])), err=as_json)
    if failed := [one for one in results["evaluations"] if one["error"]]:
        raise EbbtideError(
            f"evaluations that failed: {len(failed):,}; the first with {failed[0]['error']}"
        )


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _plan(
    tiers: tuple[str, ...], secrets: bool, source: Path | None, data: str | None, **options: Any
) -> study.StudyPlan:
    secrets = secrets or source is not None
    # --data has a ratchet of its own.
    options["ratchet"] &= not data or bool(tiers) or options["parametric"]
    if not tiers and options["ratchet"]:
        tiers = knobs.FIELD_TIERS
    elif not tiers and (options["parametric"] or not (secrets or data or options["feedback"])):
        tiers = knobs.TIERS
    chosen = [tier for tier in knobs.TIERS if tier in tiers or "all" in tiers]
    for option in ("ratchet", "parametric"):
        if options[option] and chosen == ["4"]:
            raise click.UsageError(f"--{option} is for tiers 1 to 3, and only tier 4 is chosen")
    if options["interactions"] and not (chosen or options["feedback"]):
        raise click.UsageError("--interactions needs --tier or --feedback, which have the pairs")
    lines = source_lines(source) if secrets else None
    return study.StudyPlan(
        chosen, source=lines, cases=None if data is None else read_cases(data), **options
    )


def _progress(evaluations: Iterable[Evaluation], title: str, count: int) -> Iterable[Evaluation]:
    return tqdm(evaluations, title.capitalize(), count, unit=" evaluations", mininterval=0.5)


def _write(folder: Folder, results: Record, with_report: bool) -> list[str]:
    """Returns a line on each file."""
    folder.claim(datetime.now())
    path = folder.write_json("sweep", results)
    folder.mark_latest(path)
    notes = [f"Results: {path}"]
    if ratchet := results["ratchet"]:
        changes = {n: v for n, v in ratchet["accepted"].items() if n not in knobs.ARGUMENTS}
        path = folder.write_json("settings", LOADED_SETTINGS | changes)
        notes.append(f"Settings, with any accepted changes: {_assignment('SETTINGS', path)}")
        for name in ratchet["accepted"].keys() - changes.keys():
            notes.append(
                f"{name} is an argument, so no file sets it: pass {ratchet['accepted'][name]}"
            )
    if ratchet := results["recall_ratchet"]:
        variables = _assignment("WEIGHTS", folder.write_json("weights", ratchet["weights"]))
        if (k := ratchet["accepted"].get(RRF_K)) is not None:
            variables += (
                f" EBBTIDE_FUSION=rrf EBBTIDE_RRF_K={k:g}" if k else " EBBTIDE_FUSION=score"
            )
        notes.append(f"Weights, with any accepted changes: {variables}")
    elif "recall" in tables.by_experiment(results):
        notes.append(
            "Nothing is proposed for recall: validation needs a second conversation or group."
        )
    if with_report:
        from ebbtide.lab._tuning.report import render

        path = folder.write("sweep", "html", render(results))
        folder.mark_latest(path)
        notes.append(f"Report: {path}")
    return notes


def _assignment(variable: str, path: Path) -> str:
    """To be pasted into a shell, in any folder."""
    return f"EBBTIDE_{variable}={shlex.quote(str(path.absolute()))}"


def _print_table(title: str, rows: tables.Rows) -> None:
    output.echo(f"\n{title}", bold=True)
    output.table(rows, of_text=True)


def _print(results: Record) -> None:
    click.echo(tables.headline(results))
    for title, sweeps in tables.by_experiment(results).items():
        if sweeps[0]["measure"] != MISSES:
            _print_table(title.capitalize(), tables.sensitivities(results, sweeps))
            continue
        for swept in sweeps:
            _print_table(swept["constant"], tables.points(swept))
    if results["interactions"]:
        _print_table("Interactions", tables.interactions(results))
    if results["findings"]:
        click.secho("\nPopoto's published findings", bold=True)
    for row in results["findings"]:
        click.echo(
            f"  {row['subject']} ({row['published']}): {row['verdict']}\n      {row['ours']}"
        )
    for title, key in (("Ratchet", "ratchet"), ("Recall ratchet", "recall_ratchet")):
        if results[key]:
            click.secho(f"\n{title}", bold=True)
            click.echo(output.printable("\n".join(tables.ratchet_diff(results[key]))))
