"""Does the work of `ebbtide eval recall` and `ebbtide eval fit`."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from ebbtide import _files
from ebbtide.cli import _output
from ebbtide.cli._lab import eval_tables
from ebbtide.cli._lab.eval_sets import read_cases
from ebbtide.cli._stopping import interruptible
from ebbtide.exceptions import InvalidValue
from ebbtide.lab import _evaluation, _fitting
from ebbtide.lab._arms import Arm, changed
from ebbtide.lab._bench import Bench


def _writable(path: str, source: str) -> Path:
    """Checked before the long work, and written after it."""
    target = Path(path)
    if path == "-":
        raise InvalidValue("give the path of a file to write, not -")
    is_file = target.parent.is_dir() and not target.is_dir()
    # A file is replaced by a new one beside it.
    is_device = target.exists() and not target.is_file()
    if not is_file or not os.access(target if is_device else target.parent, os.W_OK):
        raise InvalidValue(f"cannot write a file at {path}")
    if target.exists() and target.samefile(source):
        raise InvalidValue(f"{path} is the set itself; write to another file")
    return target


@contextmanager
def _bench(url: str | None, arms: list[Arm], language: str, asks: int) -> Iterator[Bench]:
    progress = _output.progress("Asking", "questions", total=asks)
    with interruptible(), progress, Bench(url, arms, language, progress.update) as bench:
        yield bench


def measure(
    file: str,
    url: str | None,
    language: str,
    arms: tuple[str, ...],
    held_out: bool,
    rows: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    base = Arm("base", options)
    every = [base, *(changed(base, text) for text in arms)]
    settings = {arm.name: arm.settings() for arm in every}
    if len(settings) < len(every):
        raise InvalidValue("two arms have the same name; give one a name=...")
    cases = read_cases(file)
    target = _writable(rows, file) if rows else None
    questions = sum(len(case.questions) for case in cases)
    with _bench(url, every, language, _evaluation.passes(every, held_out) * questions) as bench:
        results = _evaluation.run(bench, cases, every, held_out)
        server = bench.store._transport.address
    report = {
        "file": file,
        "conversations": len(cases),
        "entries": sum(len(case.messages) for case in cases),
        "questions": questions,
        "server": server,
        "held_out": held_out,
        "settings": settings,
        **_evaluation.summary(results),
    }
    (_output.print_json if as_json else eval_tables.print_report)(report)
    if target:
        _files.write(target, "".join(json.dumps(row) + "\n" for row in _evaluation.rows(results)))


def refit(
    file: str, url: str | None, language: str, output: str, from_scratch: bool, **options: Any
) -> None:
    arms = [Arm("fit", options)]
    if options["embedder"]:
        arms.append(replace(arms[0], options={**options, "embedder": None}))
    weights, cases = dict(arms[0].tuning().weights), read_cases(file)
    target, questions = _writable(output, file), sum(len(case.questions) for case in cases)
    with _bench(url, arms, language, len(arms) * questions) as bench:
        fitted, used = _fitting.fit_arms(bench, cases, arms, from_scratch=from_scratch)
    _files.write(target, json.dumps(weights | fitted, indent=2) + "\n")
    click.echo(f"Fitted on the {used:,} of {questions:,} questions whose evidence recall finds.")
    click.echo(f"Try {output} on a set that it has not seen.")
