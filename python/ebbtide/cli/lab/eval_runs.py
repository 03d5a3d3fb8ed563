"""Does the work of `ebbtide eval recall` and `ebbtide eval fit`."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from ebbtide.cli import output
from ebbtide.cli.lab import eval_tables
from ebbtide.cli.lab.eval_sets import read_set
from ebbtide.cli.stopping import interruptible
from ebbtide.exceptions import InvalidValue
from ebbtide.lab import evaluation, fitting
from ebbtide.lab.arms import Arm
from ebbtide.lab.bench import Bench
from ebbtide.lab.sets import Case
from ebbtide.retrieval.weights import default_weights

_SETTINGS = ("embedder", "reranker", "weights", "fusion", "rrf_k", "without", "name")


def _arm(text: str, base: Arm) -> Arm:
    """The base arm, with changes written as `setting=value,...`. The value `none` unsets one."""
    options: dict[str, Any] = dict(base.options)
    for change in text.split(","):
        setting, _, value = (part.strip() for part in change.partition("="))
        if (setting := setting.replace("-", "_")) not in _SETTINGS or not value:
            known = ", ".join(_SETTINGS)
            raise InvalidValue(f"--arm takes SETTING=VALUE, not {change!r}; there are {known}")
        options[setting] = None if value == "none" else value
    try:
        options["rrf_k"] = options["rrf_k"] and float(options["rrf_k"])
    except ValueError:
        raise InvalidValue(f"rrf_k must be a number, not {options['rrf_k']!r}") from None
    without = frozenset(filter(None, (options.pop("without", None) or "").split("+")))
    if unknown := without.difference(*default_weights().values()):
        raise InvalidValue(f"there is no signal {min(unknown)!r} to do without")
    return Arm(options.pop("name", None) or text, options, without)


def _writable(path: str, source: str) -> Path:
    """Checked before the long work, and written after it."""
    target = Path(path)
    if path == "-":
        raise InvalidValue("give the path of a file to write, not -")
    is_file = target.parent.is_dir() and not target.is_dir()
    if not is_file or not os.access(target if target.exists() else target.parent, os.W_OK):
        raise InvalidValue(f"cannot write a file at {path}")
    if target.exists() and target.samefile(source):
        raise InvalidValue(f"{path} is the set itself; write to another file")
    return target


def _write(target: Path, text: str) -> None:
    try:
        target.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InvalidValue(f"cannot write {target}: {error.strerror}") from None


def _cases(file: str) -> list[Case]:
    cases, notes = read_set(file)
    for note, count in notes.items():
        click.echo(f"ebbtide: {note}: {count:,}", err=True)
    return cases


@contextmanager
def _bench(url: str | None, arms: list[Arm], language: str, asks: int) -> Iterator[Bench]:
    progress = tqdm(total=asks, desc="Asking", unit=" questions", delay=1, leave=False)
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
    every = [base, *(_arm(text, base) for text in arms)]
    settings = {arm.name: arm.settings() for arm in every}
    if len(settings) < len(every):
        raise InvalidValue("two arms have the same name; give one a name=...")
    cases = _cases(file)
    target = _writable(rows, file) if rows else None
    questions = sum(len(case.questions) for case in cases)
    with _bench(url, every, language, evaluation.passes(every, held_out) * questions) as bench:
        results = evaluation.run(bench, cases, every, held_out)
        server = bench.store._transport.address
    report = {
        "file": file,
        "conversations": len(cases),
        "entries": sum(len(case.messages) for case in cases),
        "questions": questions,
        "server": server,
        "held_out": held_out,
        "settings": settings,
        **evaluation.summary(results),
    }
    (output.print_json if as_json else eval_tables.print_report)(report)
    if target:
        _write(target, "".join(json.dumps(row) + "\n" for row in evaluation.rows(results)))


def refit(
    file: str, url: str | None, language: str, output: str, from_scratch: bool, **options: Any
) -> None:
    arms = [Arm("fit", options)]
    if options["embedder"]:
        arms.append(replace(arms[0], options={**options, "embedder": None}))
    weights, cases = dict(arms[0].tuning().weights), _cases(file)
    target, questions = _writable(output, file), sum(len(case.questions) for case in cases)
    used = 0
    with _bench(url, arms, language, len(arms) * questions) as bench:
        for arm in arms:
            examples = [example for case in cases for example in fitting.collect(bench, case, arm)]
            weights[arm.section] = fitting.fit(examples, arm, from_scratch=from_scratch)
            used = max(used, len(examples))
    _write(target, json.dumps(weights, indent=2) + "\n")
    click.echo(f"Fitted on the {used:,} of {questions:,} questions whose evidence recall finds.")
    click.echo(f"Try {output} on a set that it has not seen.")
