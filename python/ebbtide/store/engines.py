"""Runs what both engines can do on the one that EBBTIDE_ENGINE picks."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Required, TypedDict

from ebbtide.constants import Defaults
from ebbtide.exceptions import InvalidValue
from ebbtide.store.cells import Found
from ebbtide.store.mirror import Condition, Finder
from ebbtide.store.table import Args, Step, Table

# The most results that a walk keeps in order, and the most keys in one scan call.
_MOST_PER_SCRIPT = 1000
# A walk that reads more records than this holds the server too long, and gives way to a scan.
_WALK_BUDGET = 20_000


class Decay(TypedDict, total=False):
    """How records rank by age, as both engines take it. See lua/lib/engine/decay.lua."""

    columns: Required[tuple[str, ...]]
    curve: Required[dict[str, float]]
    cycles: list[dict[str, Any]]
    pressure: dict[str, Any]


def decay_curve(rate: float, initial_confidence: float) -> dict[str, float]:
    is_on = Defaults.DECAY_CONFIDENCE_MODULATION_ENABLED
    strength = Defaults.DECAY_CONFIDENCE_MODULATION_STRENGTH if is_on else 0.0
    return {"rate": rate, "strength": strength, "initial": initial_confidence}


def ranking_scope(
    condition: Condition | None, gates: Sequence[str], as_of: float | None, clock: str
) -> dict[str, Any]:
    """What a ranking obeys: its condition, and the fields of validity. `clock` breaks ties."""
    ratio = Defaults.VALIDITY_GATE_PRETRIM_MAX_RATIO
    return {
        "filter": condition,
        "gates": gates,
        "as_of": as_of,
        "pretrim_ratio": ratio,
        "clock": clock,
    }


def engine() -> str:
    name = os.environ.get("EBBTIDE_ENGINE") or "auto"
    if name not in ("auto", "server", "mirror"):
        raise InvalidValue(f"EBBTIDE_ENGINE must be auto, server or mirror, not {name!r}")
    return name


def _on_mirror(table: Table, has_bound: bool = True) -> bool:
    """A scan costs the server more than loading a mirror does, so `auto` does not ask for one."""
    name = engine()
    if name == "auto":
        return not has_bound or table.store._mirrors.is_loaded(table)
    return name == "mirror"


def find(table: Table, kind: Finder, query: Args) -> list[Found]:
    """Brings the table's mirror up to date, and runs one query on it."""
    with table.mirror() as mirror:
        return mirror.find(kind, query)


def count_matches(table: Table, query: Args) -> int:
    with table.mirror() as mirror:
        return mirror.count(query)


def best_first(found: Iterable[Found], limit: int) -> list[Found]:
    """Merges rankings. Ties go to the newer record, then the smaller key."""
    return sorted(found, key=lambda record: (-record.score, -record.time, record.key))[:limit]


def top_by_decay(
    table: Table, decay: Decay, indexed: tuple[str, ...], scope: dict[str, Any], limit: int
) -> list[Found]:
    """The best records in scope. `indexed` names the cells of the field's rank index."""
    has_bound = (
        scope["filter"] is None
        and decay["columns"] == indexed
        and not (decay.get("cycles") or decay.get("pressure"))
        and limit <= _MOST_PER_SCRIPT
    )
    if _on_mirror(table, has_bound):
        return find(
            table, "rank", {"scope": scope, "indexes": [(1.0, {"decay": decay})], "limit": limit}
        )
    if has_bound and (found := walk(table, decay, scope, limit, _WALK_BUDGET).run()) is not None:
        return found
    return best_first(_scanned(table, decay, indexed, scope, limit), limit)


def walk(
    table: Table, decay: Decay, scope: dict[str, Any], limit: int, budget: int | None = None
) -> Step[list[Found] | None]:
    """The best records through a rank index, or None once it has read `budget` records."""
    args = {**decay, **_gate(scope), "limit": limit, "budget": budget}
    return Step(table, "read.top", args, lambda found: None if found is False else _decoded(found))


class Scanned(NamedTuple):
    """The leaders of one chunk. At the end of the table, `position` is "0"."""

    found: list[Found]
    position: bytes
    is_pretrimmed: bool


def scan(
    table: Table,
    decay: Decay,
    indexed: tuple[str, ...],
    scope: dict[str, Any],
    limit: int,
    *,
    keys: Sequence[str] | None = None,
    position: bytes | None = None,
    now: float | None = None,
) -> Step[Scanned]:
    """Scores one chunk: the `keys`, or the table from `position` on."""

    def read(reply: dict[str, Any]) -> Scanned:
        return Scanned(_decoded(reply["found"]), reply["position"], bool(reply.get("pretrimmed")))

    args = {**decay, **_gate(scope), "indexed": indexed, "pretrim_ratio": scope["pretrim_ratio"]}
    chunk = {"limit": limit, "keys": keys, "position": position, "now": now}
    return Step(table, "read.scan", args | chunk, read)


def _gate(scope: dict[str, Any]) -> dict[str, object]:
    return {"gated": bool(scope["gates"]), "as_of": scope["as_of"]}


def _scanned(
    table: Table, decay: Decay, indexed: tuple[str, ...], scope: dict[str, Any], limit: int
) -> Iterable[Found]:
    """The leaders of each chunk. All chunks are scored at the time of the first."""
    leaders: dict[str, Found] = {}
    start: float | None = None

    def score(keys: list[str] | None, position: bytes | None) -> bytes:
        nonlocal start
        now, chunk = scan(
            table, decay, indexed, scope, limit, keys=keys, position=position, now=start
        ).timed()
        start = now if start is None else start
        leaders.update((record.key, record) for record in chunk.found)
        return chunk.position

    if scope["filter"] is None:
        position = b"0"
        while (position := score(None, position)) != b"0":
            pass
    else:
        members = [one.key for one in find(table, "select", {"scope": {"filter": scope["filter"]}})]
        for at in range(0, len(members), _MOST_PER_SCRIPT):
            score(members[at : at + _MOST_PER_SCRIPT], None)
    return leaders.values()


def _decoded(found: list[list[Any]]) -> list[Found]:
    return [Found(key.decode(), float(score), float(time), row) for key, score, time, row in found]


class Spreading(TypedDict):
    """How activation spreads over a field's edges, as both engines take it."""

    field: str
    seeds: list[str]
    depth: int
    decay: float
    threshold: float


def spread(table: Table, how: Spreading) -> dict[str, float]:
    """The activation that reaches each node from the seeds."""
    if not _on_mirror(table) and (reached := _spread_on_server(table, how).run()) is not None:
        return reached
    return table.mirror().spread_afresh(how)


def _spread_on_server(table: Table, how: Spreading) -> Step[dict[str, float] | None]:
    """Its result is None if the graph is too dense for one script."""
    return Step(
        table, "read.spread", how, lambda reply: floats(reply["reached"]) if reply else None
    )


def floats(reply: Any) -> dict[str, float]:
    """Lua sends a whole number as an int, and an empty map as a list."""
    return {name: float(number) for name, number in dict(reply).items()}
