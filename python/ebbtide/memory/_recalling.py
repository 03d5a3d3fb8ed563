"""A bank's recall: the pipeline, then the reranker, then amendments before what they amend."""

import logging
from dataclasses import replace
from datetime import datetime, tzinfo
from functools import partial
from typing import Any

from ebbtide import _core
from ebbtide.exceptions import ProviderError
from ebbtide.memory import _amendments
from ebbtide.memory._amendments import Amenders
from ebbtide.memory._settings import Settings
from ebbtide.memory.results import Hit
from ebbtide.memory.schema import EntryRow, select, to_hit
from ebbtide.privacy.firewall import outbound_query
from ebbtide.retrieval.recall import Match, Telling, Why, matches_of
from ebbtide.retrieval.reranker import Reranking
from ebbtide.store.cells import Found, unscored
from ebbtide.store.mirror import Queries
from ebbtide.store.table import Args, Table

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
    telling: Telling = "reasons",
    guesses: bool = True,
) -> tuple[list[Hit], list[Match]]:
    """The hits, and the pipeline's own matches."""
    depth = max(limit, reranking.depth) if reranking and limit else limit
    with table.mirror() as mirror:
        request = settings.recall().request(mirror, query, scope, depth)
        request |= {"with_repeats": with_repeats, "telling": telling}
        matches, amended, later = mirror.side_by_side(partial(_found, request, scope, guesses))
    zone = settings.zone
    hits = [to_hit(match, zone) for match in matches]
    if span:
        hits = [
            _dated_within(hit, match.found, span) for hit, match in zip(hits, matches, strict=True)
        ]
    if reranking:
        hits = reranked(reranking, query, hits)
    return amendments_first(hits, amended, later, zone, limit), matches


def _found(
    request: Args, scope: dict[str, Any], guesses: bool, mirror: Queries
) -> tuple[list[Match], dict[str, Amenders], dict[str, EntryRow]]:
    """The matches, what amends each, and the rows of the amendments that are no match."""
    matches = matches_of(mirror, request)
    ids = [match.found.key for match in matches]
    amended = _amendments.of_each(mirror, ids, guesses, scope, are_hits=True)
    # What is brought in may itself be amended.
    brought = list({id: None for one in amended.values() for id in one.chain if id not in ids})
    amended |= _amendments.of_each(mirror, brought, guesses, scope)
    later = select(mirror, keys=brought, scope=scope) if brought else []
    return matches, amended, {row.id: row for row in later}


def _dated_within(hit: Hit, found: Found, span: tuple[float, float]) -> Hit:
    """An entry that was said several times shows the latest of those that were asked for."""
    if len(times := EntryRow(found).times_said) == 1:
        return hit
    latest = max((time for time in times if span[0] <= time <= span[1]), default=times[0])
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


# Amendments may each change another clause, so a hit brings more than its newest.
_MOST_BROUGHT = 4
_SURE_RANKS, _WORTH_A_PLACE = 2, 0.12


def amendments_first(
    hits: list[Hit],
    amended: dict[str, Amenders],
    later: dict[str, EntryRow],
    zone: tzinfo,
    limit: int,
) -> list[Hit]:
    """An amendment takes the score of the hit that it is put before. `later` has those in scope."""

    def labelled(hit: Hit) -> Hit:
        # Before its amendment was said, or after that was retracted, an entry is not amended.
        newest = amended[hit.id].newest if hit.id in amended else None
        return hit if newest == hit.amended_by else replace(hit, amended_by=newest)

    found = {hit.id: hit for hit in hits}
    page: dict[str, Hit] = {}
    for rank, hit in enumerate(hits):
        if hit.id in page:
            continue
        # A query about a past time asks for what held then.
        chain = amended[hit.id].chain if hit.id in amended and "on_date" not in hit.why else []
        # On a full page, what a poor hit would bring is worth less than what it would push out.
        brings = rank < _SURE_RANKS or hit.relevance >= _WORTH_A_PLACE
        for at, id in enumerate(id for id in chain if id in found or id in later):
            has_room = brings or len(found.keys() | page.keys()) < limit
            if id not in page and (id in found or (at < _MOST_BROUGHT and has_room)):
                page[id] = _raised(labelled(found.get(id) or _as_hit(later[id], zone)), hit)
        page[hit.id] = labelled(hit)
    return list(page.values())[:limit]


def _as_hit(said: EntryRow, zone: tzinfo) -> Hit:
    start, end = next(iter(_core.chunk_spans(said.text[:4000])), (0, 0))
    span = (len(said.text[:start].encode()), len(said.text[:end].encode()))
    return to_hit(Match(unscored(said.id, said.packed), span, Why({})), zone)


def _raised(hit: Hit, to: Hit) -> Hit:
    why = Why({**hit.why, "amends": to.score - hit.score}, hit.why.terms)
    return replace(hit, score=to.score, why=why, relevance=max(hit.relevance, to.relevance))
