"""A bank's recall: the pipeline, then the reranker, then amendments before what they amend."""

import logging
from dataclasses import replace
from typing import Any

from ebbtide import _core
from ebbtide.exceptions import ProviderError
from ebbtide.memory._amendments.page import amendments_first
from ebbtide.memory._record import to_hit
from ebbtide.memory._results import Hit
from ebbtide.memory._settings import Settings
from ebbtide.privacy._outbound import outbound_query
from ebbtide.retrieval._pipeline import Why
from ebbtide.retrieval._reranker import Reranking
from ebbtide.store._table import Table

_log = logging.getLogger(__name__)


def recall(
    table: Table,
    settings: Settings,
    reranking: Reranking | None,
    query: str,
    scope: dict[str, Any],
    limit: int,
    *,
    with_repeats: bool = False,
) -> list[Hit]:
    """Entries with one text give one hit, unless `with_repeats`."""
    depth = max(limit, reranking.depth) if reranking and limit else limit
    with table.store._mirrors.of(table) as mirror:
        matches = settings.recall().run(mirror, query, scope, depth, with_repeats=with_repeats)
    zone = settings.zone
    hits = [to_hit(match, zone) for match in matches]
    if reranking:
        hits = reranked(reranking, query, hits)[:limit]
    if any(hit.amended_by for hit in hits):
        with table.store._mirrors.of(table) as mirror:
            hits = amendments_first(mirror, hits, scope, zone)[:limit]
    return hits


def reranked(reranking: Reranking, query: str, hits: list[Hit]) -> list[Hit]:
    """The hits in their new order. The change to each score is one more share in its `why`."""
    if len(hits) < 2 or not (query := outbound_query(query)):
        return hits
    try:
        changes = reranking.changes(query, [_said(hit) for hit in hits], [h.score for h in hits])
    except ProviderError as error:
        _log.warning("the hits keep recall's own order, because %s", error)
        return hits
    moved = [_moved(hit, change) for hit, change in zip(hits, changes, strict=True)]
    return sorted(moved, key=lambda hit: -hit.score)


def _said(hit: Hit) -> str:
    return f"{hit.speaker}: {hit.text}" if _core.is_named(hit.speaker or "") else hit.text


def _moved(hit: Hit, change: float) -> Hit:
    why = Why({**hit.why, "reranker": change}, hit.why.terms)
    return replace(hit, score=hit.score + change, why=why)
