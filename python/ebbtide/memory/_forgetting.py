"""Deletes entries for good, with what was made from them."""

import re
from collections.abc import Mapping
from typing import Any

from ebbtide import _core
from ebbtide.memory import _bookkeeping
from ebbtide.recipes._tombstones import stones_in
from ebbtide.store._default import use_store
from ebbtide.store._table import Step, Table, run_together

_BATCH = 200
# The shape of an id in the journal. Other ids are spared a look there, and its slow import.
_CLAIM_ID = re.compile("[0-9a-f]{32}")


def forget(table: Table, ids: list[str]) -> int:
    """Returns how many there were."""
    count = 0
    for at in range(0, len(ids), _BATCH):
        batch = ids[at : at + _BATCH]
        claims = _forget_claims(table, [id for id in batch if _CLAIM_ID.fullmatch(id)])
        steps = [
            Step(table, "remove.delete", {"key": id, "bar": True, "may_wait": True})
            for id in batch
            if id not in claims
        ]
        count += len(claims)
        while steps:
            results = [result for result in run_together(steps) if result != b"later"]
            count, steps = count + sum(map(bool, results)), steps[len(results) :]
    if count and (models := _bookkeeping.read(table, _bookkeeping.MODELS)[0]):
        from ebbtide.memory._mental_models import upkeep

        upkeep.refresh(table, models)
    return count


def _forget_claims(table: Table, ids: list[str]) -> set[str]:
    """Returns the ids that were claims."""
    if not ids:
        return set()
    from ebbtide.claims import _erasure

    with use_store(table.store):
        claims = _erasure.claims_among(str(table.partition[0]), ids)
        for claim in claims:
            _erasure.forget_claim(claim)
    return {claim.entry_id for claim in claims}


def evicted_rows(table: Table) -> list[tuple[bytes, bytes]]:
    """The id and the row of each, newest first."""
    return [(stone["key"], stone["row"]) for stone in stones_in(table, None)]


def forget_in(table: Table, scope: Mapping[str, Any], span: tuple[float, float] | None) -> int:
    """An entry that was also said outside the span only loses its times within it."""

    def stays(id: str, row: bytes) -> bool:
        if span is None or b"#said" not in row:
            return False
        return bool(table.call("remove.unsay", {"key": id, "first": span[0], "last": span[1]}))

    return forget(table, [id for id, row in _rows_in(table, scope) if not stays(id, row)])


def _rows_in(table: Table, scope: Mapping[str, Any]) -> list[tuple[str, bytes]]:
    """The entries in scope, evicted ones too."""
    query = {"scope": scope}
    with table.store._mirrors.of(table) as mirror:
        found, now = mirror.ask("select", query), mirror.now
    archive = _core.Mirror()
    archive.apply(_core.pack([part for id, row in evicted_rows(table) for part in ("r", id, row)]))
    return [(record[0], record[-1]) for record in (*found, *archive.select(query, now))]
