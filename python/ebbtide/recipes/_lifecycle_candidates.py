"""Finds in a mirror the records that a lifecycle's rules may apply to.

The rules are in the shape of lua/lib/lifecycle.lua, which has the last word on each record. So a
list here may hold too many records, but never too few.
"""

import math

from ebbtide.models import _cells
from ebbtide.models._selection import Condition
from ebbtide.recipes._lifecycle_rules import EPISODIC, SEMANTIC, Rules
from ebbtide.store._engines import Found
from ebbtide.store._mirror import Mirror

_RECENCY_SECONDS = 172_800
_ALL = 1 << 53


def in_tier(mirror: Mirror, rules: Rules, scope: list[Condition], episodic: bool) -> list[Found]:
    """The records that may be episodic, or else all that are not semantic."""
    return _select(mirror, [*scope, _episodic(rules) if episodic else _not_semantic(rules)])


def to_promote(mirror: Mirror, rules: Rules, scope: list[Condition]) -> list[Found]:
    rule, trust = rules["promote"], rules["trust"]
    tests = [
        _unless_absent({"gte": ("#accesses", rule["accesses"])}, rule["accesses"] <= 0),
        _unless_absent(
            {"gte": (trust["field"], rule["confidence"])}, trust["initial"] >= rule["confidence"]
        ),
        _episodic(rules),
        _happened_by([*rules["created"], "#created"], mirror.now - rule["age"]),
    ]
    return _select(mirror, tests + scope)


def to_forget(mirror: Mirror, rules: Rules, scope: list[Condition]) -> list[Found]:
    """The refuted, then the faded from the faintest up, so the best tombstones are the newest."""
    rule, belief = rules["forget"], rules["belief"]
    used = ["#accessed", *rules["created"], "#created"]
    idle = [_happened_by(used, mirror.now - rule["idle"]), _not_semantic(rules), *scope]
    found = []
    if belief is not None:
        doubted = _unless_absent(
            {"lt": (belief["field"], rule["ceiling"])}, belief["initial"] < rule["ceiling"]
        )
        found = _select(mirror, [doubted, *_witnessed(belief["field"], rule["evidence"]), *idle])
    found += _faded(mirror, rules["importance"], rule["floor"], idle)
    return list({record[0]: record for record in found}.values())


def _faded(mirror: Mirror, rule: Rules, floor: float, tests: list[Condition]) -> list[Found]:
    if rule.get("recency"):
        if floor <= 0:
            return []
        floor = mirror.now - (1 - floor) * _RECENCY_SECONDS if floor <= 1 else math.inf
    index = {"decay": rule["decay"]} if "decay" in rule else {"cell": (rule["cell"], 0.0)}
    # At a weight of -1 the lowest score leads, and the floor bounds the scan.
    query = {"scope": {"filter": {"all": tests}}, "indexes": [(-1.0, index)], "limit": _ALL}
    found: list[Found] = mirror.ask("rank", {**query, "min_score": -floor})
    return found


def _witnessed(field: str, evidence: float) -> list[Condition]:
    """Two counts cannot add up to the evidence unless one is half of it."""
    halves = [{"gte": (f"{field}#{side}", evidence / 2)} for side in ("against", "for")]
    return [{"any": halves}] if evidence > 0 else []


def _unless_absent(test: Condition, absent_passes: bool) -> Condition:
    ((cell, _),) = test.values()
    return {"any": [test, {"null": cell}]} if absent_passes else test


def _happened_by(names: list[str], time: float) -> Condition:
    """Tests the first of the cells that holds a time."""
    first, *others = names
    if not others:
        return {"lte": (first, time)}
    is_no_time = {"not": {"lte": (first, math.inf)}}
    return {"any": [{"lte": (first, time)}, {"all": [is_no_time, _happened_by(others, time)]}]}


def _episodic(rules: Rules) -> Condition:
    return {"in": (rules["tier"]["cell"], [_cells.encode(t, "tier") for t in (EPISODIC, "", None)])}


def _not_semantic(rules: Rules) -> Condition:
    return {"not": {"in": (rules["tier"]["cell"], [_cells.encode(SEMANTIC, "tier")])}}


def _select(mirror: Mirror, tests: list[Condition]) -> list[Found]:
    found: list[Found] = mirror.ask("select", {"scope": {"filter": {"all": tests}}})
    return found
