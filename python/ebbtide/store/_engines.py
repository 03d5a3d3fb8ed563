"""Runs what both engines can do on the one that EBBTIDE_ENGINE picks."""

import os
from collections.abc import Iterable
from typing import Any

from ebbtide.exceptions import InvalidValue
from ebbtide.store._table import Args, Table

# A record's key, its score, the time that breaks ties, and its row.
Found = tuple[str, float, float, bytes]

# The most results that a walk keeps in order, and the most keys in one scan call.
_MOST_PER_SCRIPT = 1000
# A walk that reads more records than this holds the server too long, and gives way to a scan.
_WALK_BUDGET = 20_000


def engine() -> str:
    name = os.environ.get("EBBTIDE_ENGINE") or "auto"
    if name not in ("auto", "server", "mirror"):
        raise InvalidValue(f"EBBTIDE_ENGINE must be auto, server or mirror, not {name!r}")
    return name


def ask_mirror(table: Table, kind: str, query: Args) -> Any:
    """Brings the table's mirror up to date, and runs one query on it."""
    return table.store._mirrors.of(table).answer(kind, query)


def rescored(found: Found, score: float) -> Found:
    return found[0], score, found[2], found[3]


def best_first(found: Iterable[Found], limit: int) -> list[Found]:
    """Merges rankings. Ties go to the newer record, then the smaller key."""
    return sorted(found, key=lambda record: (-record[1], -record[2], record[0]))[:limit]


def _on_mirror(table: Table, has_bound: bool = True) -> bool:
    """A scan costs the server more than loading a mirror does, so `auto` does not ask for one."""
    name = engine()
    if name == "auto":
        return not has_bound or table.store._mirrors.is_loaded(table)
    return name == "mirror"


def top_by_decay(
    table: Table, decay: dict[str, Any], indexed: tuple[str, ...], scope: dict[str, Any], limit: int
) -> list[Found]:
    """The best records in scope. `indexed` names the cells of the field's rank index."""
    has_bound = (
        scope["filter"] is None
        and decay["columns"] == indexed
        and not (decay.get("cycles") or decay.get("pressure"))
        and limit <= _MOST_PER_SCRIPT
    )
    if _on_mirror(table, has_bound):
        query = {"scope": scope, "indexes": [(1.0, {"decay": decay})], "limit": limit}
        ranked: list[Found] = ask_mirror(table, "rank", query)
        return ranked
    args = {**decay, "limit": limit, "gated": bool(scope["gates"]), "as_of": scope["as_of"]}
    if (
        has_bound
        and (found := table.call("read.top", args | {"budget": _WALK_BUDGET})) is not False
    ):
        return _decoded(found)
    args |= {"indexed": indexed, "pretrim_ratio": scope["pretrim_ratio"]}
    return best_first(_scan(table, args, scope["filter"]), limit)


def _scan(table: Table, args: dict[str, Any], conditions: object) -> Iterable[Found]:
    """The leaders of each chunk. All chunks are scored at the time of the first."""
    leaders: dict[str, Found] = {}

    def score(chunk: Args) -> bytes:
        now, reply = table.timed_call("read.scan", {**args, **chunk})
        args.setdefault("now", now)
        leaders.update((record[0], record) for record in _decoded(reply["found"]))
        position: bytes = reply["position"]
        return position

    if conditions is None:
        position = b"0"
        while (position := score({"position": position})) != b"0":
            pass
    else:
        members = ask_mirror(table, "select", {"scope": {"filter": conditions}})
        for start in range(0, len(members), _MOST_PER_SCRIPT):
            score({"keys": [member[0] for member in members[start : start + _MOST_PER_SCRIPT]]})
    return leaders.values()


def _decoded(found: list[list[Any]]) -> list[Found]:
    return [(key.decode(), float(score), float(time), row) for key, score, time, row in found]


def spread(table: Table, args: Args) -> dict[str, float]:
    """The activation that reaches each node from the seeds."""
    if not _on_mirror(table) and (reply := table.call("read.spread", args)):
        # Lua has one empty table, which arrives as a list.
        return {node: float(activation) for node, activation in dict(reply["reached"]).items()}
    reached: dict[str, float] = ask_mirror(table, "spread", args)
    return reached
