"""The pages that read: banks, one bank, one entry, what can be restored, and the simulator."""

from typing import Any

from flask import Blueprint, current_app, g, render_template, request

from ebbtide.compaction.rules import GROWTHS, STRATEGIES, strategy_named
from ebbtide.exceptions import EmbedderMismatch, InvalidValue
from ebbtide.lab.simulation.parameters import Parameters, read_values
from ebbtide.lab.simulation.simulator import CAVEAT, made_up, simulate
from ebbtide.memory import Memory, overruling
from ebbtide.memory.schema import Moment
from ebbtide.ui import _arguments, _charts, _display

blueprint = Blueprint("pages", __name__)

PAGE = 25
# As many as `Memory.recall` gives, and the most that a page shows.
_HITS, _MOST_HITS = 10, 100
# A longer text is shown a part at a time.
_PART = 20_000
_SIMILAR, _SIMILAR_QUERY = 4, 500


@blueprint.get("/")
def banks() -> str:
    wanted, start = request.args.get("q", ""), _arguments.whole("start", 0)
    store = current_app.config["STORE"]
    names = [name for name in store.banks() if wanted.casefold() in name.casefold()]
    # Counting needs no embedder.
    page = {name: Memory(name, store=store).stats() for name in names[start : start + PAGE]}
    return render_template(
        "banks.html", banks=page, query=wanted, start=start, total=len(names), size=PAGE
    )


@blueprint.get("/bank")
def bank() -> str:
    memory, inspector = _arguments.bank()
    query, as_of = request.args.get("q", ""), _arguments.as_of()
    found: dict[str, Any]
    if query.strip():
        n = _arguments.whole("n", _HITS, 1, _MOST_HITS)
        hits = memory.recall(query, n, **_arguments.scope())
        more = min(n + PAGE, _MOST_HITS) if len(hits) == n < _MOST_HITS else None
        found = {"hits": hits, "more": more, "embedder": inspector.missing_embedder()}
        found["prompted"] = inspector.prompted(query, _arguments.scope())
    else:
        entries, following, count = inspector.newest(_arguments.scope(), _before(), PAGE)
        found = {"entries": entries, "count": count}
        found["older"] = following and "_".join(map(repr, following))
    return render_template(
        "bank.html",
        query=query,
        narrowing=_arguments.narrowing(),
        stats=memory.stats(),
        slider=_arguments.over(*inspector.lifetime(), as_of, g.zone),
        families=_display.FAMILIES,
        **found,
    )


@blueprint.get("/entry")
def entry(draft: str | None = None, problem: str | None = None) -> str:
    """A correction that was refused comes back as `draft`, with its `problem`."""
    memory, inspector = _arguments.bank()
    found, as_of = inspector.entry(_arguments.required("id")), _arguments.as_of()
    start = _arguments.whole("start", 0, most=len(found.text))
    decay = inspector.decay(found.id)
    chain, is_cut = inspector.chain(found.id, as_of)
    neighbours = inspector.neighbours(found.id, as_of)
    seen = [*neighbours[0], *neighbours[1], *(link.entry for link in chain)]
    try:
        similar = memory.recall(found.text[:_SIMILAR_QUERY], _SIMILAR, as_of=as_of, exclude=seen)
        mismatch = None
    except EmbedderMismatch as error:
        # One embedder serves all the banks, and the rest of the page needs none.
        similar, mismatch = [], str(error)
    return render_template(
        "entry.html",
        entry=found,
        start=start,
        part=_PART,
        decay=decay,
        chart=_charts.decay(decay),
        chain=chain,
        is_cut=is_cut,
        neighbours=neighbours,
        similar=similar,
        mismatch=mismatch,
        is_current=found.valid_until is None or found.valid_until.timestamp() > decay.now,
        slider=_arguments.over(*inspector.lifetime(), as_of, g.zone),
        draft=draft,
        problem=problem,
    )


@blueprint.get("/forgotten")
def forgotten() -> str:
    memory, inspector = _arguments.bank()
    start = _arguments.whole("start", 0)
    return render_template(
        "forgotten.html",
        entries=inspector.evicted(start, PAGE),
        start=start,
        size=PAGE,
        stats=memory.stats(),
    )


@blueprint.get("/rules", endpoint="rules", defaults={"which": "rules"})
@blueprint.get("/profile", endpoint="profile", defaults={"which": "profile"})
def standing(which: overruling.Listing) -> str:
    groups = overruling.listed(_arguments.bank()[0], which)
    return render_template("standing.html", which=which, groups=groups)


def _before() -> Moment | None:
    if not (given := request.args.get("before")):
        return None
    try:
        at, serial = map(float, given.split("_"))
    except ValueError:
        raise InvalidValue(
            f"before must come from a link to older entries, not {given!r}"
        ) from None
    return at, serial


simulator_blueprint = Blueprint("simulator", __name__)

_DEFAULT_STRATEGY, _MOST_CYCLES = "lcm-subagent", 2000


@simulator_blueprint.get("/simulator")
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
