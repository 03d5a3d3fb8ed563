"""`ebbtide eval`, `simulate`, `tune` and `calibrate`. Each imports its work late."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ebbtide.constants import Defaults
from ebbtide.terminal import output
from ebbtide.terminal.options import embedder_option, interruptible, json_option, url_option

_strategy_option = click.option(
    "--strategy", "strategies", multiple=True, metavar="NAMES", help="Only these. [default: all]"
)


class _WithParameters(click.Command):
    """Has an option for each parameter of the simulator, which other commands need not import."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        from ebbtide.lab.simulation.parameters import NAMES

        if not any(param.name in NAMES for param in self.params):
            for name, field in NAMES.items():
                default = "off" if field.default is False else field.default
                about = f"{field.metadata['about']} [default: {default}]"
                flag = f"--{name.replace('_', '-')}"
                self.params.append(click.Option([flag], metavar="V", multiple=True, help=about))
        return super().get_params(ctx)


@click.command(cls=_WithParameters)
@click.argument("transcript", required=False)
@_strategy_option
@click.option("--out", metavar="PATH", help="Write each run's totals, as .csv or .json.")
@click.option("--steps", metavar="PATH", help="Write each message's costs, as .csv or .json.")
@click.option("--plot", metavar="PATH", help="Draw a .png or .svg, which needs the lab extra.")
@json_option
def simulate(**arguments: Any) -> None:
    """Price six ways to compact a context, on a made-up agent session or on TRANSCRIPT.

    Each V is a value, a list such as 5,10,20, a range LOW:HIGH:COUNT, or LOW:HIGH:COUNT:log. Lists
    and ranges are crossed. Sizes are in tokens, and prices in dollars for a million.
    """
    from ebbtide.lab.simulation import running

    running.run(**arguments)


@click.command()
@click.argument("file")
@_strategy_option
@click.option(
    "--window",
    type=click.IntRange(100, 10**9),
    default=8000,
    show_default=True,
    help="In tokens. The other sizes shrink with it.",
)
@click.option(
    "-n", "hits", type=click.IntRange(1), default=10, help="Hits to recall. [default: 10]"
)
@click.option("--language", default="english", help="For conversations that name none.")
@url_option
@json_option
@interruptible()
def compaction(**arguments: Any) -> None:
    """Compact FILE's conversations, and measure what evidence stays in reach.

    Each is archived in a scratch bank, which is erased afterwards.
    """
    from ebbtide.lab.simulation import running

    running.measure(**arguments)


@click.command()
@click.option("--errors", is_flag=True, help="List the cases that were judged wrongly.")
@url_option
@json_option
@interruptible()
def coding(errors: bool, url: str | None, as_json: bool) -> None:
    """Run the tasks of coding memory, and measure how well amendments are found.

    Each runs among unrelated chats in a scratch bank. It exits with 1 if a task fails.
    """
    from ebbtide.lab._evaluation.coding import run

    report = run(url)
    if as_json:
        output.print_json(report)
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


_RETRIEVERS = ["default", "keywords", "bm25", "vector", "rrf"]
_COUNTS = ("traces", "embedding_calls", "memory_bytes")


@click.command()
@click.option("--form", type=click.Choice(["basic", "hard"]), help="Run only this form.")
@click.option("--trials", type=click.IntRange(1), default=100, show_default=True)
@click.option("--length", type=int, default=512, show_default=True, help="Words in a turn.")
@click.option("--filler", help="neutral, prose or a text file. [default: neutral; prose if hard]")
@click.option("--embedder", default="local", show_default=True, help="An embedder, or none.")
@click.option("--mode", type=click.Choice(["scalar", "hybrid"]), help="The strength.")
@click.option("--retriever", type=click.Choice(_RETRIEVERS))
@click.option("--gate", is_flag=True, help="Keep only salient chunks.")
@click.option("--cap", type=click.IntRange(1), help="The most turns to keep.")
@click.option("--persistence", is_flag=True, help="Let drift slow decay.")
@url_option
@json_option
@interruptible()
def stressor(
    form: str | None,
    trials: int,
    length: int,
    filler: str | None,
    embedder: str,
    url: str | None,
    as_json: bool,
    **choices: Any,
) -> None:
    """Bury two facts in a long turn, and see whether both come back.

    The basic form has one turn. The hard form hides it among 20 more. Any of --mode, --retriever,
    --gate, --cap and --persistence makes one arm that takes the place of the usual ones.
    """
    from ebbtide.lab._evaluation.stressor import (
        BASIC_ARMS,
        HARD_ARMS,
        Contestant,
        Stressor,
        basic,
        filler_words,
        hard,
    )

    runner = Stressor(url, None if embedder == "none" else embedder)
    chosen = {name: value for name, value in choices.items() if value}
    report = {}
    for name in [form] if form else ["basic", "hard"]:
        words = filler_words(filler or ("neutral" if name == "basic" else "prose"))
        if name == "basic":
            cases, arms = [basic(words, length)], list(BASIC_ARMS)
        else:
            cases, arms = [hard(words, length, n) for n in range(trials)], list(HARD_ARMS)
        if embedder == "none":
            arms = [arm for arm in arms if arm.retriever in ("default", "bm25")]
        with output.progress(name, "trials", total=len(cases)) as bar:
            found = runner.run(cases, [Contestant(**chosen)] if chosen else arms, bar.update)
        report[name] = {"trials": len(cases), "embedder": embedder, **found}
        if not as_json:
            _print(name, report[name])
    if as_json:
        output.print_json(report)


def _print(form: str, found: dict[str, Any]) -> None:
    title = f"{form}: trials {found['trials']}, embedder {found['embedder']}"
    output.echo(title, bold=True)
    columns = [name for name in found["arms"][0] if name not in ("arm", "mode")]
    rows = [
        [arm["arm"], *(format(arm[name], ",.0f" if name in _COUNTS else ".2f") for name in columns)]
        for arm in found["arms"]
    ]
    output.table([["mode, retriever", *columns], *rows])
    for one in found["questions"]:
        interval = output.interval(one, 2)
        click.echo(f"  {one['question']} {one['answer'].capitalize()}: {interval}")
    click.echo()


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
    from ebbtide.lab._evaluation.recall import measure

    measure(**arguments)


@evaluate.command()
@_set_options
@click.option("--output", "-o", required=True, metavar="PATH", help="Where to write the weights.")
@click.option("--from-scratch", is_flag=True, help="Do not lean towards the present weights.")
def fit(**arguments: Any) -> None:
    """Fit recall's weights to FILE, for Memory(weights=...) or EBBTIDE_WEIGHTS.

    With --embedder, the weights for recall with vectors are fitted too.
    """
    from ebbtide.lab._evaluation.recall import refit

    refit(**arguments)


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
    from ebbtide.lab._tuning import running

    running.run(**arguments)


_SETTING = "VALIDITY_GATE_PRETRIM_MAX_RATIO"


@click.command()
@url_option
@click.option(
    "--records",
    type=click.IntRange(200, 50_000),
    default=2000,
    show_default=True,
    help="The size of the scratch table. The run takes about a second a thousand.",
)
@click.option(
    "--closure",
    type=click.Choice(["uniform", "old", "top"]),
    default="uniform",
    show_default=True,
    help="Which records are closed: any, mostly old ones, or mostly the best.",
)
@json_option
@interruptible()
def calibrate(url: str | None, records: int, closure: str, as_json: bool) -> None:
    """Find where pre-trim stops paying on your server. It works in scratch keys."""
    # Slow to import, and most commands do not need it.
    from ebbtide.lab import _calibration, _scratch

    with (
        _scratch.reached_store(url, None) as store,
        _calibration.gate_timer(store, records, closure) as timer,
    ):
        rounds = timer.measure(output.progress("Timing", "rounds", range(_calibration.ROUNDS)))
    costs, current = _calibration.median_costs(rounds), getattr(Defaults, _SETTING)
    found, low, high = (round(value, 1) for value in _calibration.estimate(rounds))
    least, most = min(costs), max(costs)
    if as_json:
        measured = [{"ratio": ratio, "pretrim_cost": cost} for ratio, cost in costs.items()]
        report = {"crossover": found, "interval": [low, high], "in_range": 0 < found < most}
        output.print_json({**report, "current": current, "measured": measured})
        return
    click.echo("closed / scanned   pre-trim time / per-member time")
    for ratio, cost in costs.items():
        click.echo(f"{ratio:16g}   {cost:.2f}")
    outside = {0: f"below {least}", most: f"above {most}"}
    verdict = f"The crossover is at {found}"
    if found in outside:
        verdict = f"There is no crossover from {least} to {most}: it is {outside[found]}, if any"
    click.echo(f"\n{verdict}.")
    click.echo(f"Its 95% interval is from {outside.get(low, low)} to {outside.get(high, high)}.")
    click.echo(f"The setting is {current}. To follow this run:")
    click.echo(f"ebbtide.Defaults.{_SETTING} = {float(found)}")
