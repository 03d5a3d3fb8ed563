"""`ebbtide eval stressor`."""

from typing import Any

import click

from ebbtide.cli import _output
from ebbtide.cli._lab import printing
from ebbtide.cli._options import json_option, url_option
from ebbtide.cli._stopping import interruptible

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
    from ebbtide.lab import _stressor as lab
    from ebbtide.lab import _stressor_turns as turns

    runner = lab.Stressor(url, None if embedder == "none" else embedder)
    chosen = {name: value for name, value in choices.items() if value}
    report = {}
    for name in [form] if form else ["basic", "hard"]:
        words = turns.filler_words(filler or ("neutral" if name == "basic" else "prose"))
        if name == "basic":
            cases, arms = [turns.basic(words, length)], list(lab.BASIC_ARMS)
        else:
            cases, arms = [turns.hard(words, length, n) for n in range(trials)], list(lab.HARD_ARMS)
        if embedder == "none":
            arms = [arm for arm in arms if arm.retriever in ("default", "bm25")]
        with _output.progress(name, "trials", total=len(cases)) as bar:
            found = runner.run(cases, [lab.Arm(**chosen)] if chosen else arms, bar.update)
        report[name] = {"trials": len(cases), "embedder": embedder, **found}
        if not as_json:
            _print(name, report[name])
    if as_json:
        _output.print_json(report)


def _print(form: str, found: dict[str, Any]) -> None:
    title = f"{form}: trials {found['trials']}, embedder {found['embedder']}"
    printing.echo(title, bold=True)
    columns = [name for name in found["arms"][0] if name not in ("arm", "mode")]
    rows = [
        [arm["arm"], *(format(arm[name], ",.0f" if name in _COUNTS else ".2f") for name in columns)]
        for arm in found["arms"]
    ]
    printing.table([["mode, retriever", *columns], *rows])
    for one in found["questions"]:
        interval = printing.interval(one, 2)
        click.echo(f"  {one['question']} {one['answer'].capitalize()}: {interval}")
    click.echo()
