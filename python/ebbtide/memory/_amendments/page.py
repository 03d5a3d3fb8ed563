"""The last step of recall: an amendment comes before what it amends."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import tzinfo
from typing import Any

from ebbtide import _core
from ebbtide.memory._amendments.cells import AMENDERS, Said
from ebbtide.memory._record import to_hit
from ebbtide.memory._results import Hit
from ebbtide.retrieval._pipeline import Match, Why
from ebbtide.store._mirror import Mirror

# Amendments may each change another clause, so a hit brings more than its newest.
_MOST_BROUGHT = 4


def amendments_first(
    mirror: Mirror, hits: list[Hit], scope: Mapping[str, Any], zone: tzinfo
) -> list[Hit]:
    """An amendment takes the score of the hit that it is put before. It stays within the scope."""
    found = {hit.id: hit for hit in hits}
    page: dict[str, Hit] = {}
    for hit in hits:
        if hit.id in page:
            continue
        later = _amending(mirror, hit.id, scope) if hit.amended_by else []
        in_scope = _among(mirror, [said.id for said in later], scope)
        for at, said in enumerate(in_scope):
            if said.id not in page and (at < _MOST_BROUGHT or said.id in found):
                brought = _labelled(mirror, found.get(said.id) or _as_hit(said, zone), scope)
                page[said.id] = _raised(brought, hit.score)
        page[hit.id] = _labelled(mirror, hit, scope)
    return list(page.values())


def _among(mirror: Mirror, ids: list[str], scope: Mapping[str, Any]) -> list[Said]:
    return [Said(found) for found in mirror.ask("select", {"keys": ids, "scope": scope})]


def _amending(mirror: Mirror, id: str, scope: Mapping[str, Any]) -> list[Said]:
    """What amends or replaces the entry at any remove, and is valid at the scope's time."""
    seen, ids = {id: None}, [id]
    while ids:
        level = _among(mirror, ids, {})
        links = (said.ids(AMENDERS) + said.ids("validity#next") for said in level)
        ids = list({other: None for linked in links for other in linked if other not in seen})
        seen |= dict.fromkeys(ids)
    valid = _among(mirror, list(seen)[1:], {**scope, "filter": None})
    return sorted(valid, key=lambda said: said.last_said, reverse=True)


def _labelled(mirror: Mirror, hit: Hit, scope: Mapping[str, Any]) -> Hit:
    """Before its amendment was said, or after that was retracted, an entry is not amended."""
    if hit.amended_by is None:
        return hit
    valid = [said.id for said in _amending(mirror, hit.id, scope)]
    return hit if hit.amended_by in valid else replace(hit, amended_by=next(iter(valid), None))


def _as_hit(said: Said, zone: tzinfo) -> Hit:
    start, end = next(iter(_core.chunk_spans(said.text[:4000])), (0, 0))
    span = (len(said.text[:start].encode()), len(said.text[:end].encode()))
    return to_hit(Match((said.id, 0.0, 0.0, said.row), span, Why({})), zone)


def _raised(hit: Hit, score: float) -> Hit:
    return replace(
        hit, score=score, why=Why({**hit.why, "amends": score - hit.score}, hit.why.terms)
    )
