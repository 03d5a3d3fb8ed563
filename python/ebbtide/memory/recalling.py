"""A bank's recall: the pipeline, then the reranker, then amendments before what they amend."""

from typing import Any

from ebbtide.memory.amendments.page import amendments_first
from ebbtide.memory.record import to_hit
from ebbtide.memory.reranking import reranked
from ebbtide.memory.results import Hit
from ebbtide.retrieval.pipeline import Recall
from ebbtide.retrieval.reranker import Reranking
from ebbtide.store.table import Table


def recall(
    table: Table,
    pipeline: Recall,
    reranking: Reranking | None,
    query: str,
    scope: dict[str, Any],
    limit: int,
) -> list[Hit]:
    depth = max(limit, reranking.depth) if reranking and limit else limit
    with table.store._mirrors.of(table) as mirror:
        matches = pipeline.run(mirror, query, scope, depth)
    hits = [to_hit(match) for match in matches]
    if reranking:
        hits = reranked(reranking, query, hits)[:limit]
    if any(hit.amended_by for hit in hits):
        with table.store._mirrors.of(table) as mirror:
            hits = amendments_first(mirror, hits, scope)[:limit]
    return hits
