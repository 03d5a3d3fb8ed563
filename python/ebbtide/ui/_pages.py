"""The pages that read: banks, one bank, one entry, what can be restored, and the simulator."""

from functools import partial
from typing import Any

from starlette.responses import Response

from ebbtide.compaction.rules import GROWTHS, STRATEGIES, strategy_named
from ebbtide.exceptions import EmbedderMismatch, InvalidValue
from ebbtide.lab.simulation.parameters import Parameters, read_values
from ebbtide.lab.simulation.simulator import CAVEAT, made_up, simulate
from ebbtide.memory import Memory, overruling
from ebbtide.memory.schema import Moment
from ebbtide.ui import _charts, _display, _slider
from ebbtide.ui._visit import Views, Visit

PAGE = 25
# As many as `Memory.recall` gives, and the most that a page shows.
_HITS, _MOST_HITS = 10, 100
# A longer text is shown a part at a time.
_PART = 20_000
_SIMILAR, _SIMILAR_QUERY = 4, 500


def banks(visit: Visit) -> Response:
    wanted, start = visit.query.get("q", ""), visit.whole("start", 0)
    store = visit.site.store
    names = [name for name in store.banks() if wanted.casefold() in name.casefold()]
    # Counting needs no embedder.
    page = {name: Memory(name, store=store).stats() for name in names[start : start + PAGE]}
    return visit.page(
        "banks.html", banks=page, query=wanted, start=start, total=len(names), size=PAGE
    )


def bank(visit: Visit) -> Response:
    memory, inspector = visit.open_bank()
    query, as_of = visit.query.get("q", ""), visit.as_of()
    found: dict[str, Any]
    if query.strip():
        n = visit.whole("n", _HITS, 1, _MOST_HITS)
        hits = memory.recall(query, n, **visit.scope())
        more = min(n + PAGE, _MOST_HITS) if len(hits) == n < _MOST_HITS else None
        found = {"hits": hits, "more": more, "embedder": inspector.missing_embedder()}
        found["prompted"] = inspector.prompted(query, visit.scope())
    else:
        entries, following, count = inspector.newest(visit.scope(), _before(visit), PAGE)
        found = {"entries": entries, "count": count}
        found["older"] = following and "_".join(map(repr, following))
    return visit.page(
        "bank.html",
        query=query,
        narrowing=visit.narrowing(),
        stats=memory.stats(),
        slider=_slider.over(*inspector.lifetime(), as_of, visit.zone),
        families=_display.FAMILIES,
        **found,
    )


def entry(visit: Visit, draft: str | None = None, problem: str | None = None) -> Response:
    """A correction that was refused comes back as `draft`, with its `problem`."""
    memory, inspector = visit.open_bank()
    found, as_of = inspector.entry(visit.required("id")), visit.as_of()
    start = visit.whole("start", 0, most=len(found.text))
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
    return visit.page(
        "entry.html",
        400 if problem else 200,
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
        slider=_slider.over(*inspector.lifetime(), as_of, visit.zone),
        draft=draft,
        problem=problem,
    )


def forgotten(visit: Visit) -> Response:
    memory, inspector = visit.open_bank()
    start = visit.whole("start", 0)
    return visit.page(
        "forgotten.html",
        entries=inspector.evicted(start, PAGE),
        start=start,
        size=PAGE,
        stats=memory.stats(),
    )


def standing(visit: Visit, which: overruling.Listing) -> Response:
    groups = overruling.listed(visit.open_bank()[0], which)
    return visit.page("standing.html", which=which, groups=groups)


def _before(visit: Visit) -> Moment | None:
    if not (given := visit.query.get("before")):
        return None
    try:
        at, serial = map(float, given.split("_"))
    except ValueError:
        raise InvalidValue(
            f"before must come from a link to older entries, not {given!r}"
        ) from None
    return at, serial


_DEFAULT_STRATEGY, _MOST_CYCLES = "lcm-subagent", 2000


def simulator(visit: Visit) -> Response:
    # Only so that the way back to the bank stays in the menu.
    visit.bank = visit.query.get("bank")
    chosen = strategy_named(visit.query.get("strategy") or _DEFAULT_STRATEGY).name
    parameters = _parameters(visit)
    turns = list(made_up(parameters))
    runs = [simulate(turns, strategy, parameters) for strategy in STRATEGIES.values()]
    return visit.page(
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


def _parameters(visit: Visit) -> Parameters:
    values = {}
    for name in ("growth", "coefficient", "interval", "ratio"):
        if text := visit.query.get(name):
            values[name], *others = read_values(name, text)
            if others:
                raise InvalidValue(f"{name} takes one value here: `ebbtide simulate` runs sweeps")
    if "coefficient" in values:
        values.setdefault("growth", "logarithmic")
    cycles = visit.whole("cycles", Parameters().cycles, 1, _MOST_CYCLES)
    return Parameters(**values, cycles=cycles)


VIEWS: Views = {
    "/": banks,
    "/bank": bank,
    "/entry": entry,
    "/forgotten": forgotten,
    "/rules": partial(standing, which="rules"),
    "/profile": partial(standing, which="profile"),
    "/simulator": simulator,
}
