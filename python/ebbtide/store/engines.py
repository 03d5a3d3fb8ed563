"""Runs what both engines can do on the one that EBBTIDE_ENGINE picks."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, Required, TypedDict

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
    if has_bound and (found := _walk(table, decay, scope, limit).run()) is not None:
        return found
    return _Scan(table, decay, indexed, scope, limit).run()


def _walk(
    table: Table, decay: Decay, scope: dict[str, Any], limit: int
) -> Step[list[Found] | None]:
    """The best records through a rank index, or None if that is too much for one script."""
    args = {**decay, **_gate(scope), "limit": limit, "budget": _WALK_BUDGET}
    return Step(table, "read.top", args, lambda found: None if found is False else _decoded(found))


def _gate(scope: dict[str, Any]) -> dict[str, object]:
    return {"gated": bool(scope["gates"]), "as_of": scope["as_of"]}


class _Scan:
    """A ranking in several calls, which all score and gate at the time of the first.

    Each row that is read passes the gate. Pre-trim only spares reading the closed ones.
    """

    def __init__(
        self,
        table: Table,
        decay: Decay,
        indexed: tuple[str, ...],
        scope: dict[str, Any],
        limit: int,
    ) -> None:
        self._table, self._indexed, self._scope, self._limit = table, indexed, scope, limit
        self._args = {**decay, **_gate(scope), "limit": limit}
        self._leaders: dict[str, Found] = {}
        self._now: float | None = None

    def run(self) -> list[Found]:
        if self._scope["filter"] is None:
            self._score_table()
        else:
            self._score_matches()
        return best_first(self._leaders.values(), self._limit)

    def _score_table(self) -> None:
        trim = {"indexed": self._indexed, "pretrim_ratio": self._scope["pretrim_ratio"]}
        position = b"0"
        while (position := self._score({**trim, "position": position})["position"]) != b"0":
            pass

    def _score_matches(self) -> None:
        matches = find(self._table, "select", {"scope": {"filter": self._scope["filter"]}})
        closed = self._closed(most=self._scope["pretrim_ratio"] * len(matches))
        keys, at = [key for one in matches if (key := one.key.encode()) not in closed], 0
        while at < len(keys):
            at += self._score({"keys": keys[at : at + _MOST_PER_SCRIPT]})["read"]

    def _closed(self, most: float) -> set[bytes]:
        """The keys of the table's closed records, or none if there are more than `most`."""
        closed: set[bytes] = set()
        page: dict[str, Any] = {}
        if not (self._scope["gates"] and most > 0):
            return closed
        while not page or "position" in page:
            as_of = self._now if self._scope["as_of"] is None else self._scope["as_of"]
            args = {"columns": self._indexed, "as_of": as_of, "most": most}
            page = self._ask("read.closed", {**args, "position": page.get("position")})
            closed.update(page["keys"])
        return closed

    def _score(self, chunk: Args) -> dict[str, Any]:
        reply = self._ask("read.scan", {**self._args, **chunk, "now": self._now})
        self._leaders.update((record.key, record) for record in _decoded(reply["found"]))
        return reply

    def _ask(self, operation: str, args: Args) -> dict[str, Any]:
        now, reply = Step[dict[str, Any]](self._table, operation, args).timed()
        self._now = now if self._now is None else self._now
        return reply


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
