"""Prints an evaluation for people."""

from collections.abc import Iterator
from typing import Any

from ebbtide.cli._lab.printing import echo, interval, table

_FORMATS = {"n": ",", "tokens": ",.0f", "median_ms": ".2f", "p95_ms": ".2f"}


def _groups(section: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    yield "overall", section["overall"]
    yield from section["categories"].items()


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
            rows.append([label, *(format(v, _FORMATS.get(k, ".3f")) for k, v in means.items())])
        table(rows)
    for name, section in report["comparisons"].items():
        _print_comparison(name, report["baseline"], section)
