"""`ebbtide eval recall` and `eval fit`: runs arms over a labelled set, and prints how each did."""

import json
import os
import statistics
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from ebbtide import _files
from ebbtide.exceptions import InvalidValue
from ebbtide.lab._evaluation import fitting, metrics
from ebbtide.lab._evaluation.bench import Answer, Arm, Bench, changed
from ebbtide.lab._evaluation.sets import Case, Question, read_cases
from ebbtide.memory.context import AMENDED
from ebbtide.retrieval.budget import estimate_tokens
from ebbtide.retrieval.weights import Tuning
from ebbtide.store.store import transport_of
from ebbtide.terminal import output as terminal_output
from ebbtide.terminal.options import interruptible
from ebbtide.terminal.output import echo, interval, print_json, table

COMPARED = ("recall@10", "hit@10", "mrr")
_COLUMNS = ("recall@5", *COMPARED, "ndcg@10", "in_context", "current_first", "junk")


@dataclass(frozen=True, slots=True)
class Outcome:
    """How one arm did on one question. `tokens` is the size of its context."""

    question: Question
    ids: list[str | None]
    measures: dict[str, float]
    tokens: int
    milliseconds: float


# By question id.
Outcomes = dict[str, Outcome]
Examples = list[fitting.Example]


def _outcome(answer: Answer) -> Outcome:
    tokens = estimate_tokens(answer.context)
    measures = metrics.of_answer(answer.question, answer.ids, answer.shown)
    return Outcome(answer.question, answer.ids, measures, tokens, answer.milliseconds)


def _held_out_tunings(examples: list[Examples], cases: list[Case], arm: Arm) -> list[Tuning]:
    """For each case, signals and weights that were chosen outside its group."""
    tunings = {}
    for group in dict.fromkeys(case.group for case in cases):
        pairs = zip(cases, examples, strict=True)
        others = [example for case, some in pairs if case.group != group for example in some]
        tunings[group] = arm.tuning(fitting.fit(others, arm, from_scratch=True))
    return [tunings[case.group] for case in cases]


def _is_refitted(arm: Arm, held_out: bool) -> bool:
    return held_out and not arm.is_bm25


def passes(arms: list[Arm], held_out: bool) -> int:
    """How often `run` asks each question."""
    return len(arms) + len({arm.signal_source for arm in arms if _is_refitted(arm, held_out)})


def run(bench: Bench, cases: list[Case], arms: list[Arm], held_out: bool) -> dict[str, Outcomes]:
    """Each arm's outcomes. Plain BM25 has nothing to fit, so `held_out` leaves it alone."""
    if held_out and len({case.group for case in cases}) < 2:
        raise InvalidValue("holding a conversation out needs two or more, not all in one group")
    examples: dict[object, list[Examples]] = {}
    results = {}
    for arm in arms:
        tunings = [arm.tuning()] * len(cases)
        if _is_refitted(arm, held_out):
            if (source := arm.signal_source) not in examples:
                examples[source] = [fitting.collect(bench, case, arm) for case in cases]
            tunings = _held_out_tunings(examples[source], cases, arm)
        results[arm.name] = {
            answer.question.id: _outcome(answer)
            for case, tuning in zip(cases, tunings, strict=True)
            for answer in bench.ask(case, arm, tuning, metrics.DEPTH, with_context=True)
        }
    return results


def profiles(bench: Bench, cases: list[Case], arm: Arm) -> dict[str, float]:
    """The share of each kind of the cases' parts that stand on a line with no label."""
    found: dict[str, list[bool]] = {}
    for case in (case for case in cases if any(case.profile.values())):
        lines = bench.memory(case, arm, arm.tuning()).profile().text.splitlines()
        shown = "\n".join(line for line in lines if AMENDED not in line)
        for kind, parts in case.profile.items():
            found.setdefault(f"profile_{kind}", []).extend(part in shown for part in parts)
    return {name: statistics.fmean(values) for name, values in found.items() if values}


def _by_category(outcomes: Outcomes, describe: Callable[[Outcomes], object]) -> dict[str, Any]:
    groups: dict[str, Outcomes] = {}
    for id, outcome in outcomes.items():
        groups.setdefault(outcome.question.category, {})[id] = outcome
    categories = {name: describe(groups[name]) for name in sorted(groups) if name}
    return {"overall": describe(outcomes), "categories": categories}


def _means(outcomes: Outcomes) -> dict[str, float]:
    every = list(outcomes.values())
    values = {name: [o.measures[name] for o in every if name in o.measures] for name in _COLUMNS}
    times = sorted(outcome.milliseconds for outcome in every)
    return {
        "n": len(every),
        **{name: statistics.fmean(some) for name, some in values.items() if some},
        "tokens": statistics.fmean(outcome.tokens for outcome in every),
        "median_ms": statistics.median(times),
        "p95_ms": times[len(times) * 95 // 100],
    }


def _differences(names: tuple[str, str], a: Outcomes, b: Outcomes) -> dict[str, Any]:
    found = {}
    for metric in COMPARED:
        difference = metrics.paired_bootstrap(
            {id: a[id].measures[metric] for id in b if id in a},
            {id: outcome.measures[metric] for id, outcome in b.items()},
        )
        winner = names[1] if difference.low > 0 else names[0] if difference.high < 0 else None
        found[metric] = {**difference._asdict(), "winner": winner}
    return found


def summary(results: Mapping[str, Outcomes]) -> dict[str, Any]:
    """Each arm's means, and each later arm's difference from the first."""

    def on_topic(arm: str) -> Outcomes:
        return {id: outcome for id, outcome in results[arm].items() if outcome.question.evidence}

    first, *others = results
    comparisons = {
        name: _by_category(on_topic(name), partial(_differences, (first, name), on_topic(first)))
        for name in others
        if on_topic(name)
    }
    arms = {name: _by_category(outcomes, _means) for name, outcomes in results.items()}
    return {"arms": arms, "baseline": first, "comparisons": comparisons}


def _question_rows(results: Mapping[str, Outcomes]) -> Iterator[dict[str, Any]]:
    """One for each question, with every arm's hits and the rank of its first right one."""
    for id, outcome in next(iter(results.values())).items():
        question, arms = outcome.question, {}
        for name, outcomes in results.items():
            ranks = metrics.evidence_ranks(outcomes[id].ids, question.evidence)
            arms[name] = {"ids": outcomes[id].ids, "first_hit_rank": min(ranks, default=None)}
        yield {
            "id": id,
            "question": question.text,
            "category": question.category,
            "evidence": sorted(question.evidence),
            "arms": arms,
        }


_FORMATS = {"n": ",", "tokens": ",.0f", "median_ms": ".2f", "p95_ms": ".2f"}


def _groups(section: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    yield "overall", section["overall"]
    yield from section["categories"].items()


def _figure(means: dict[str, float], column: str) -> str:
    return format(means[column], _FORMATS.get(column, ".3f")) if column in means else "-"


def _settings(settings: dict[str, Any], held_out: bool) -> str:
    shown = settings | {"without": "+".join(settings["without"]) or None}
    if held_out and settings["weights"] != "bm25":
        shown["weights"] = "fitted on the other conversations"
    parts = [f"{name} {value}" for name, value in shown.items() if value is not None]
    return ", ".join(parts) + (" (k has no effect)" if settings["fusion"] == "score" else "")


def _interval(found: dict[str, Any]) -> str:
    return interval(found, 3) + ("*" if found["winner"] else " ")


def _print_comparison(name: str, baseline: str, section: dict[str, Any]) -> None:
    echo(f"\n{name} minus {baseline}, with 95% intervals (* leaves out 0)", bold=True)
    rows = [["category", "n", *(f"{metric} " for metric in section["overall"])]]
    for label, found in _groups(section):
        rows.append([label, f"{found['mrr']['n']:,}", *map(_interval, found.values())])
    table(rows)
    winners = (f"{m}: {found['winner'] or 'no winner'}" for m, found in section["overall"].items())
    echo("  " + "; ".join(winners))


def print_report(report: dict[str, Any]) -> None:
    counts = ", ".join(
        f"{name} {report[name]:,}" for name in ("conversations", "entries", "questions")
    )
    echo(f"{report['file']}: {counts}\nServer: {report['server']}")
    for name, section in report["arms"].items():
        echo(f"\n{name}: {_settings(report['settings'][name], report['held_out'])}", bold=True)
        rows = [["category", *section["overall"]]]
        for label, means in _groups(section):
            rows.append([label, *(_figure(means, column) for column in section["overall"])])
        table(rows)
    if shares := [f"{name} {report[name]:.3f}" for name in report if name.startswith("profile_")]:
        echo("\n" + ", ".join(shares))
    for name, section in report["comparisons"].items():
        _print_comparison(name, report["baseline"], section)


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
    progress = terminal_output.progress("Asking", "questions", total=asks)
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
    with _bench(url, every, language, passes(every, held_out) * questions) as bench:
        results = run(bench, cases, every, held_out)
        of_profiles = profiles(bench, cases, base)
        server = transport_of(bench.store).address
    report = {
        "file": file,
        "conversations": len(cases),
        "entries": sum(len(case.messages) for case in cases),
        "questions": questions,
        "server": server,
        "held_out": held_out,
        "settings": settings,
        **summary(results),
        **of_profiles,
    }
    (print_json if as_json else print_report)(report)
    if target:
        _files.write(target, "".join(json.dumps(row) + "\n" for row in _question_rows(results)))


def refit(
    file: str, url: str | None, language: str, output: str, from_scratch: bool, **options: Any
) -> None:
    arms = [Arm("fit", options)]
    if options["embedder"]:
        arms.append(replace(arms[0], options={**options, "embedder": None}))
    weights, cases = dict(arms[0].tuning().weights), read_cases(file)
    target, questions = _writable(output, file), sum(len(case.questions) for case in cases)
    with _bench(url, arms, language, len(arms) * questions) as bench:
        fitted, used = fitting.fit_arms(bench, cases, arms, from_scratch=from_scratch)
    _files.write(target, json.dumps(weights | fitted, indent=2) + "\n")
    click.echo(f"Fitted on the {used:,} of {questions:,} questions whose evidence recall finds.")
    click.echo(f"Try {output} on a set that it has not seen.")
