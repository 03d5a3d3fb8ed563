"""`ebbtide tune`. The lab is slow to import, so the command loads it late."""

from pathlib import Path
from typing import Any

import click

from ebbtide.cli._options import embedder_option, json_option


@click.command()
@click.option(
    "--tier",
    "tiers",
    multiple=True,
    type=click.Choice(["1", "2", "3", "4", "all"]),
    help="The constants to sweep. May be repeated. [default: all, unless another sweep is chosen]",
)
@click.option("--interactions", is_flag=True, help="Also sweep pairs of constants.")
@click.option("--parametric", is_flag=True, help="Use 50 generated scenarios in tiers 1 to 3.")
@click.option("--ratchet", is_flag=True, help="Propose and validate values, as a settings file.")
@click.option("--feedback", is_flag=True, help="Sweep modulation and forgetting under noise.")
@click.option("--secrets", is_flag=True, help="Sweep the never-record thresholds.")
@click.option(
    "--source",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The code that --secrets counts false alarms in. [default: Python's standard library]",
)
@click.option("--data", metavar="FILE", help="Sweep recall's settings on a labelled set.")
@embedder_option
@click.option("--language", default="english", help="For conversations that name none.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="tuning-results",
    show_default=True,
    help="Where the results go.",
)
@click.option("--report/--no-report", default=True, help="Write HTML, which needs the lab extra.")
@click.option("--random-state", type=int, default=0, show_default=True, help="Fixes every draw.")
@click.option(
    "--jobs", type=click.IntRange(1, 61), help="Processes. [default: one a core, up to 8]"
)
@click.option("--url", help="The server. [default: EBBTIDE_URL, REDIS_URL, or a throwaway one]")
@json_option
def tune(**arguments: Any) -> None:
    """Measure how each constant moves retrieval quality.

    It runs in scratch namespaces, and changes no constant and no bank.
    """
    from ebbtide.cli._lab import tune_run

    tune_run.run(**arguments)
