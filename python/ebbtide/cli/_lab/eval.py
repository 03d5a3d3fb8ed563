"""`ebbtide eval`. The lab needs numpy, which is slow to import, so each command loads it late."""

from collections.abc import Callable
from typing import Any

import click

from ebbtide.cli._lab.eval_coding import coding
from ebbtide.cli._lab.eval_stressor import stressor
from ebbtide.cli._lab.simulate import compaction
from ebbtide.cli._options import embedder_option, json_option, url_option


class _Evaluations(click.Group):
    """`eval FILE` is short for `eval recall FILE`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in (*self.commands, *ctx.help_option_names):
            args = ["recall", *args]
        return super().parse_args(ctx, args)


@click.group("eval", cls=_Evaluations, subcommand_metavar="FILE | COMMAND [ARGS]...")
def evaluate() -> None:
    """Measure recall on a labelled set, or fit its weights.

    `ebbtide eval FILE` is short for `ebbtide eval recall FILE`.
    """


evaluate.add_command(coding)
evaluate.add_command(stressor)
evaluate.add_command(compaction)


def _set_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        url_option,
        click.option("--language", default="english", help="For conversations that name none."),
        click.option("--rrf-k", type=float, help="The k of rrf. [default: EBBTIDE_RRF_K, or 60]"),
        click.option("--fusion", help="score or rrf. [default: EBBTIDE_FUSION, or score]"),
        click.option("--weights", help="A file of weights, or bm25. [default: EBBTIDE_WEIGHTS]"),
        embedder_option,
        click.argument("file"),
    ):
        command = option(command)
    return command


@evaluate.command()
@_set_options
@click.option("--reranker", help="Reorder the best hits: local, then any :MODEL.")
@click.option(
    "--arm",
    "arms",
    multiple=True,
    metavar="SETTINGS",
    help="Compare with these changes, such as fusion=rrf,rrf_k=10 or weights=bm25. The others are "
    "embedder, reranker, without (signals joined by +) and name. May be repeated.",
)
@click.option("--held-out", is_flag=True, help="Score each conversation by a fit on the others.")
@click.option("--rows", metavar="PATH", help="Write each question's hits here, as JSON Lines.")
@json_option
def recall(**arguments: Any) -> None:
    """Measure recall on FILE: a conversation set, or LoCoMo's published file.

    Each conversation goes into a scratch bank, which is erased afterwards.
    """
    from ebbtide.cli._lab import eval_runs

    eval_runs.measure(**arguments)


@evaluate.command()
@_set_options
@click.option("--output", "-o", required=True, metavar="PATH", help="Where to write the weights.")
@click.option("--from-scratch", is_flag=True, help="Do not lean towards the present weights.")
def fit(**arguments: Any) -> None:
    """Fit recall's weights to FILE, for Memory(weights=...) or EBBTIDE_WEIGHTS.

    With --embedder, the weights for recall with vectors are fitted too.
    """
    from ebbtide.cli._lab import eval_runs

    eval_runs.refit(**arguments)
