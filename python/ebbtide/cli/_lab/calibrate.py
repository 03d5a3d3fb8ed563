"""`ebbtide calibrate`."""

import click

from ebbtide.cli import _output
from ebbtide.cli._options import json_option, url_option
from ebbtide.cli._stopping import interruptible
from ebbtide.constants import Defaults

_SETTING = "VALIDITY_GATE_PRETRIM_MAX_RATIO"


@click.command()
@url_option
@click.option(
    "--records",
    type=click.IntRange(200, 50_000),
    default=2000,
    show_default=True,
    help="The size of the scratch table. A scan holds the server for about 10 ms a thousand.",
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
        ratios = _output.progress("Timing", "ratios", _calibration.RATIOS)
        costs = {ratio: timer.pretrim_cost(ratio) for ratio in ratios}
    found, current = round(_calibration.crossover(costs), 1), getattr(Defaults, _SETTING)
    if as_json:
        measured = [{"ratio": ratio, "pretrim_cost": cost} for ratio, cost in costs.items()]
        _output.print_json({"crossover": found, "current": current, "measured": measured})
        return
    click.echo("closed / scanned   pre-trim time / per-member time")
    for ratio, cost in costs.items():
        click.echo(f"{ratio:16g}   {cost:.2f}")
    ends: dict[float, str] = {
        0: "Pre-trim never paid",
        _calibration.RATIOS[-1]: "Pre-trim paid at the highest ratio",
    }
    verdict = ends.get(found, f"The crossover is at {found}")
    click.echo(f"\n{verdict}, and the setting is {current}. To follow this run:")
    click.echo(f"ebbtide.Defaults.{_SETTING} = {float(found)}")
