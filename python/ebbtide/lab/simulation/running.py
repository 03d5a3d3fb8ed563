"""Does the work of `ebbtide simulate` and `ebbtide eval compaction`."""

import csv
import io
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from ebbtide import _files
from ebbtide._extras import needs_extra
from ebbtide.compaction.items import read_items
from ebbtide.compaction.rules import STRATEGIES, Strategy, strategy_named
from ebbtide.conversation.as_sent import read_as_sent
from ebbtide.exceptions import InvalidValue
from ebbtide.lab.simulation.parameters import read_sweep
from ebbtide.lab.simulation.simulator import CAVEAT, Run, Turn, played, simulate, turns_of
from ebbtide.retrieval.budget import estimate_tokens
from ebbtide.terminal import output


def read_turns(path: str) -> tuple[list[Turn], list[str]]:
    """The file as one conversation, and notes on it. "-" is standard input."""
    with _files.reading(path):
        messages, notes = read_as_sent(path)
        turns = turns_of(read_items(messages, estimate_tokens))
        if not any(turn.kind == "assistant" for turn in turns):
            raise InvalidValue("it has no message of an assistant, so there is no call to price")
        return turns, notes


_Row = dict[str, Any]

_TABLES, _PICTURES = (".csv", ".json"), (".png", ".svg")
_TOTALS = {
    "total_cost": "${:,.2f}",
    "retrieval_cost": "${:,.2f}",
    "peak_context": "{:,}",
    "compactions": "{:,}",
    "mean_hit_rate": "{:.1%}",
    "archive_tokens": "{:,}",
}
_MOST_PRINTED = 60


def run(
    transcript: str | None,
    strategies: Sequence[str],
    out: str | None,
    steps: str | None,
    plot: str | None,
    as_json: bool,
    **given: Sequence[str],
) -> None:
    chosen = _strategies(strategies)
    with _as_usage():
        points, swept = read_sweep(given, has_transcript=transcript is not None)
    if steps and swept:
        raise click.UsageError("--steps is for one value of each parameter, not for a sweep")
    _check_targets(transcript, out=(out, _TABLES), steps=(steps, _TABLES), plot=(plot, _PICTURES))
    if plot:
        with needs_extra("lab"):
            from ebbtide.lab.simulation import _plots
    recorded, notes = (None, []) if transcript is None else read_turns(transcript)
    for note in notes:
        click.echo(output.printable(f"ebbtide: {transcript}: {note}"), err=True)
    rows: list[_Row] = []
    for point in output.progress("Simulating", "points", points):
        turns = played(recorded, point)
        runs = [simulate(turns, strategy, point) for strategy in chosen]
        values = {name: getattr(point, name) for name in swept}
        rows += [{"strategy": one.strategy, **values, **one.totals()} for one in runs]
    least = min(row["total_cost"] for row in rows)
    cheapest = [row for row in rows if row["total_cost"] == least]
    fixed = {name: value for name, value in asdict(points[0]).items() if name not in swept}
    report = {"parameters": fixed, "swept": swept, "runs": rows, "cheapest": cheapest}
    report |= {"caveat": CAVEAT}
    if out:
        _write_table(out, rows, report)
    if steps:
        _write_table(steps, each := _step_rows(runs), each)
    if plot:
        format = Path(plot).suffix.lower()[1:]
        _files.write(
            plot,
            _plots.over_sweep(rows, swept, format) if swept else _plots.over_time(runs, format),
        )
    if as_json:
        output.print_json(report)
        return
    if not swept:
        click.echo(f"{len(turns):,} messages, {sum(turn.tokens for turn in turns):,} tokens\n")
    _print_runs(rows, swept, cheapest)


def measure(
    file: str,
    strategies: Sequence[str],
    window: int,
    hits: int,
    language: str,
    url: str | None,
    as_json: bool,
) -> None:
    from ebbtide.lab._evaluation.sets import read_cases
    from ebbtide.lab.simulation import _evidence

    chosen, cases, parameters = (
        _strategies(strategies),
        read_cases(file),
        _evidence.scaled_to(window),
    )
    with output.progress("Compacting", "conversations", total=len(chosen) * len(cases)) as progress:
        rows = _evidence.measure(url, cases, chosen, parameters, hits, language, progress.update)
    questions = sum(len(case.questions) for case in cases)
    if as_json:
        about = {"file": file, "conversations": len(cases), "questions": questions, "hits": hits}
        output.print_json({**about, "parameters": asdict(parameters), "strategies": rows})
        return
    click.echo(f"{len(cases):,} conversations, {questions:,} questions, window {window:,}\n")
    shares = dict.fromkeys(_evidence.SHARES, "{:.1%}")
    _print_table(rows, shares | {"cost": "${:,.2f}", "compactions": "{:,}", "context": "{:,.0f}"})
    click.echo(
        "\nShares of each question's evidence: whole in the last context, partly quoted by a"
        f" summary,\namong {hits} hits from the archive, and either in context or among the hits."
    )


@contextmanager
def _as_usage() -> Iterator[None]:
    try:
        yield
    except InvalidValue as error:
        raise click.UsageError(str(error)) from None


def _strategies(given: Sequence[str]) -> list[Strategy]:
    names = [name.strip().lower() for text in given for name in text.split(",")]
    with _as_usage():
        return list(map(strategy_named, dict.fromkeys(names or STRATEGIES)))


def _check_targets(source: str | None, **targets: tuple[str | None, Sequence[str]]) -> None:
    taken = {os.path.realpath(source)} if source else set()
    for option, (path, suffixes) in targets.items():
        if path is None:
            continue
        if Path(path).suffix.lower() not in suffixes:
            raise click.UsageError(
                f"--{option} must end in {' or '.join(suffixes)}, unlike {path!r}"
            )
        if (real := os.path.realpath(path)) in taken:
            raise click.UsageError(f"--{option} would overwrite {path}, which is in use already")
        if not os.path.isdir(os.path.dirname(real)):
            raise InvalidValue(f"cannot write {path}: there is no such folder")
        taken.add(real)


def _step_rows(runs: list[Run]) -> list[_Row]:
    return [
        {"strategy": run.strategy, "step": number, **step._asdict(), "cost": step.cost}
        for run in runs
        for number, step in enumerate(run.steps)
    ]


def _write_table(path: str, rows: list[_Row], as_json: object) -> None:
    text = io.StringIO()
    if Path(path).suffix.lower() == ".json":
        text.write(json.dumps(as_json, indent=2) + "\n")
    else:
        writer = csv.DictWriter(text, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    _files.write(path, text.getvalue())


def _print_runs(rows: list[_Row], swept: list[str], cheapest: list[_Row]) -> None:
    is_long = len(rows) > _MOST_PRINTED
    shown = sorted(rows, key=lambda row: row["total_cost"])[:_MOST_PRINTED] if is_long else rows
    _print_table(shown, dict.fromkeys(swept, "{}") | _TOTALS)
    if is_long:
        click.echo(f"These are the cheapest {len(shown)} of {len(rows):,} runs. --out writes all.")
    best = cheapest[0]
    if not any(row["compactions"] for row in rows):
        click.echo(
            "\nNothing was compacted, so the strategies cost the same. Try a lower --interval."
        )
    else:
        tied = [row["strategy"] for row in cheapest if all(row[n] == best[n] for n in swept)]
        point = "".join(f", {name} {best[name]}" for name in swept)
        click.echo(f"\nCheapest: {' and '.join(tied)}{point}, at ${best['total_cost']:,.2f}.")
    click.echo(CAVEAT)


def _print_table(rows: list[_Row], formats: dict[str, str]) -> None:
    lines = [["strategy", *(name.replace("_", " ") for name in formats)]]
    lines += [[row["strategy"], *(f.format(row[n]) for n, f in formats.items())] for row in rows]
    output.table(lines, indent="")
