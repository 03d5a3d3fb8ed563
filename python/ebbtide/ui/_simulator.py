"""The page that runs the compaction simulator."""

from flask import Blueprint, g, render_template, request

from ebbtide.compaction._rules import GROWTHS, STRATEGIES, strategy_named
from ebbtide.exceptions import InvalidValue
from ebbtide.lab._compaction.conversations import made_up
from ebbtide.lab._compaction.parameters import Parameters, read_values
from ebbtide.lab._compaction.simulator import CAVEAT, simulate
from ebbtide.ui import _arguments, _charts

blueprint = Blueprint("simulator", __name__)

_DEFAULT_STRATEGY, _MOST_CYCLES = "lcm-subagent", 2000


@blueprint.get("/simulator")
def page() -> str:
    # Only so that the way back to the bank stays in the menu.
    g.bank = request.args.get("bank")
    chosen = strategy_named(request.args.get("strategy") or _DEFAULT_STRATEGY).name
    parameters = _parameters()
    turns = list(made_up(parameters))
    runs = [simulate(turns, strategy, parameters) for strategy in STRATEGIES.values()]
    return render_template(
        "simulator.html",
        chosen=chosen,
        parameters=parameters,
        growths=GROWTHS,
        most_cycles=_MOST_CYCLES,
        turns=turns,
        totals={run.strategy: run.totals() for run in runs},
        context_chart=_charts.context(runs, chosen),
        cost_chart=_charts.cost(runs, chosen),
        caveat=CAVEAT,
    )


def _parameters() -> Parameters:
    values = {}
    for name in ("growth", "coefficient", "interval", "ratio"):
        if text := request.args.get(name):
            values[name], *others = read_values(name, text)
            if others:
                raise InvalidValue(f"{name} takes one value here: `ebbtide simulate` runs sweeps")
    if "coefficient" in values:
        values.setdefault("growth", "logarithmic")
    cycles = _arguments.whole("cycles", Parameters().cycles, 1, _MOST_CYCLES)
    return Parameters(**values, cycles=cycles)
