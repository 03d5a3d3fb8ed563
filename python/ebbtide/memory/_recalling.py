"""A bank's recall: the pipeline, then the reranker, then amendments before what they amend."""

import logging
import struct
from dataclasses import replace
from datetime import datetime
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
    span: tuple[float, float] | None = None,
    with_repeats: bool = False,
) -> list[Hit]:
    """Entries with one text give one hit, unless `with_repeats`."""
    depth = max(limit, reranking.depth) if reranking and limit else limit
    with table.store._mirrors.of(table) as mirror:
        matches = settings.recall().run(mirror, query, scope, depth, with_repeats=with_repeats)
    zone = settings.zone
    hits = [to_hit(match, zone) for match in matches]
    if span:
        hits = [
            _dated_within(hit, match[0][-1], span) for hit, match in zip(hits, matches, strict=True)
        ]
    if reranking:
        hits = reranked(reranking, query, hits)[:limit]
    if any(hit.amended_by for hit in hits):
        with table.store._mirrors.of(table) as mirror:
            hits = amendments_first(mirror, hits, scope, zone)[:limit]
    return hits


def _dated_within(hit: Hit, row: bytes, span: tuple[float, float]) -> Hit:
    """An entry that was said several times shows the latest of those that were asked for."""
    if b"#said" not in row:
        return hit
    cells = _core.unpack(row)
    times = [cells["at"], *(time for (time,) in struct.iter_unpack(">d", cells.get("#said", b"")))]
    latest = max((time for time in times if span[0] <= time <= span[1]), default=cells["at"])
    return replace(hit, at=datetime.fromtimestamp(latest, hit.at.tzinfo))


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
