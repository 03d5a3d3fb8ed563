"""`ebbtide eval coding`."""

from typing import Any

import click

from ebbtide.cli import _output
from ebbtide.cli._options import json_option, url_option
from ebbtide.cli._stopping import interruptible


@click.command()
@click.option("--errors", is_flag=True, help="List the cases that were judged wrongly.")
@url_option
@json_option
@interruptible()
def coding(errors: bool, url: str | None, as_json: bool) -> None:
    """Run the tasks of coding memory, and measure how well amendments are found.

    Each runs among unrelated chats in a scratch bank. It exits with 1 if a task fails.
    """
    from ebbtide.lab._coding import run

    report = run(url)
    if as_json:
        _output.print_json(report)
    else:
        _print_tasks(report)
        for half, score in report["amendments"].items():
            _print_score(half, score, errors)
    if not report["passed"]:
        raise click.ClickException("a task failed")


def _print_tasks(report: dict[str, Any]) -> None:
    click.echo(f"Each among {report['chats']} unrelated chats, with no LLM or embedder.")
    for name, checks in report["tasks"].items():
        click.secho(f"\n{name}: {'pass' if all(checks.values()) else 'FAIL'}", bold=True)
        for check, holds in checks.items():
            click.echo(f"  {'yes' if holds else 'NO '}  {check}")
    click.secho("\nAmendments (model-labelled)", bold=True)
    click.echo(f"  false ones among the unrelated chats: {report['amendments_among_chats']}")


def _print_score(half: str, score: dict[str, Any], errors: bool) -> None:
    precision = "none" if score["precision"] is None else f"{score['precision']:.3f}"
    click.echo(
        f"  {half}: precision {precision}, recall {score['recall']:.3f}. Found {score['found']} of "
        f"{score['amendments']}; {score['false']} false, with {score['near_misses']} near misses; "
        f"{score['hidden']} rules hidden, {score['wrongly_hidden']} wrongly"
    )
    for case in score["errors"] if errors else ():
        verdict = f"false {case['kind']}" if case["kind"] else "missed"
        click.echo(f"    {verdict}: {case['rule']!r}, then {case['then']!r}")
