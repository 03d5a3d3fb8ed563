"""`ebbtide simulate` and `ebbtide eval compaction`. Each loads its work late."""

from typing import Any

import click

from ebbtide.cli._options import json_option, url_option
from ebbtide.cli._stopping import interruptible

_strategy_option = click.option(
    "--strategy", "strategies", multiple=True, metavar="NAMES", help="Only these. [default: all]"
)


class _WithParameters(click.Command):
    """Has an option for each parameter of the simulator, which other commands need not import."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        from ebbtide.lab._compaction.parameters import NAMES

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
    from ebbtide.cli._lab import simulate_run

    simulate_run.run(**arguments)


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
    from ebbtide.cli._lab import simulate_run

    simulate_run.measure(**arguments)
