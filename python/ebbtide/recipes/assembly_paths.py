"""The ways in which `ContextAssembler` finds candidates in one table's mirror."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ebbtide import _core
from ebbtide.fields.bm25_field import BM25Field
from ebbtide.fields.co_occurrence_field import CoOccurrenceField
from ebbtide.fields.embedding_field import EmbeddingField
from ebbtide.models import ranking
from ebbtide.models.base import Model
from ebbtide.recipes.keyword_like import is_keyword_like
from ebbtide.retrieval.pipeline import Match, Recall
from ebbtide.store import engines
from ebbtide.store.engines import Found
from ebbtide.store.mirrors import Mirror
from ebbtide.store.table import Table

Scope = Mapping[str, object]

# Associations spread from this many of the best text matches.
_SEEDS = 5
_RRF_K = 60


class Candidate(NamedTuple):
    """A record that a path found. `match` says why, if the recall pipeline found it."""

    table: Table
    found: Found
    source: str = "pull"
    match: Match | None = None


class Paths:
    """Each path returns its candidates best first. `spare` widens every fetch."""

    def __init__(
        self, model: type[Model], weights: Mapping[str, float], max_items: int, depth: int
    ) -> None:
        meta = model._meta
        self._model, self._weights, self._max_items, self._depth = model, weights, max_items, depth
        self._graph = next(iter(meta.fields_of(CoOccurrenceField)), None)
        self.keywords = next(iter(meta.fields_of(BM25Field)), None)
        # The assembler drops this outside hybrid mode.
        self.meanings = next(iter(meta.fields_of(EmbeddingField)), None)

    def composite(self, mirror: Mirror, scope: Scope, spare: int) -> list[Candidate]:
        """By the weighted indexes, then again with what the leaders are associated with."""
        indexes = ranking.weighted_indexes(self._model, self._weights)
        query = {"scope": scope, "indexes": indexes, "limit": 2 * self._max_items + spare}
        found = mirror.ask("rank", query)
        if reached := self._spread(mirror, found[: self._max_items]):
            found = mirror.ask("rank", {**query, "indexes": indexes + ranking.boost(reached)})
        return [Candidate(mirror.table, record) for record in found]

    def recalled(self, mirror: Mirror, scope: Scope, text: str, spare: int) -> list[Candidate]:
        """By the recall pipeline. An associated record scores a share of the best match."""
        limit = 2 * self._max_items + spare
        matches = {
            match.found[0]: match for match in self._recall().run(mirror, text, scope, limit)
        }
        found = [match.found for match in matches.values()]
        reached = self._spread(mirror, found[:_SEEDS])
        if linked := {
            key: share * found[0][1] for key, share in reached.items() if key not in matches
        }:
            found += self._scored(mirror, scope, linked, limit)
            found.sort(key=lambda record: -record[1])
        return [Candidate(mirror.table, one, match=matches.get(one[0])) for one in found[:limit]]

    def fused(self, mirror: Mirror, scope: Scope, text: str, spare: int) -> list[Candidate]:
        """By the ranks of BM25, of vectors and of associations, as Popoto does."""
        assert self.keywords is not None
        pool = 5 * self._max_items + spare
        hits = mirror.ask("search", {**self.keywords._search(dict(scope), text), "limit": pool})
        linked = self._scored(mirror, scope, self._spread(mirror, hits[:_SEEDS]), None)
        near = self._nearest(mirror, scope, text, pool)
        records = {record[0]: record for record in (*hits, *near, *linked)}
        weighted = ((1.0, hits), (0.0 if is_keyword_like(text) else 1.0, near), (1.0, linked))
        lists = [(weight, [record[0] for record in ranked]) for weight, ranked in weighted]
        fused = _core.reciprocal_rank(lists, _RRF_K)[: 2 * self._max_items + spare]
        return [Candidate(mirror.table, engines.rescored(records[key], rrf)) for key, rrf in fused]

    def _recall(self) -> Recall:
        """Made for each call, since `configure` may set the provider at any time."""
        assert self.keywords is not None
        space = self.meanings._space() if self.meanings else None
        cells = {"text": self.keywords.source}
        return Recall(self._model._meta, cells, self.keywords.language, space)

    def _nearest(self, mirror: Mirror, scope: Scope, text: str, limit: int) -> list[Found]:
        if self.meanings is None:
            return []
        with mirror.released():
            similarity = self.meanings._similarity(text)
        return similarity.rank(mirror, {"scope": scope}, limit) if similarity else []

    def _spread(self, mirror: Mirror, leaders: list[Found]) -> dict[str, float]:
        if self._graph is None or not leaders or self._depth == 0:
            return {}
        args = self._graph._spreading([record[0] for record in leaders], self._depth)
        reached: dict[str, float] = mirror.ask("spread", args)
        return reached

    @staticmethod
    def _scored(
        mirror: Mirror, scope: Scope, scores: Mapping[str, float], limit: int | None
    ) -> list[Found]:
        """Those of the scored nodes that are records in scope, best first."""
        found: list[Any] = mirror.ask("select", {"scope": scope, "keys": list(scores)})
        records = ((key, scores[key], time, row) for key, _, time, row in found)
        return engines.best_first(records, len(scores) if limit is None else limit)
