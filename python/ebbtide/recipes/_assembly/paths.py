"""The ways in which `ContextAssembler` finds candidates in one table's mirror."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from ebbtide import _checks, _core
from ebbtide.exceptions import ProviderError
from ebbtide.fields.bm25_field import BM25Field
from ebbtide.fields.co_occurrence_field import CoOccurrenceField
from ebbtide.fields.cyclic_decay_field import CyclicDecayField
from ebbtide.fields.embedding_field import EmbeddingField
from ebbtide.fields.existence_filter import ExistenceFilter
from ebbtide.models import _ranking
from ebbtide.models._fusion import resolved_k
from ebbtide.models._shortcuts import SortedField
from ebbtide.models.base import Model
from ebbtide.recipes._keyword_like import is_keyword_like
from ebbtide.retrieval._pipeline import Match, Recall
from ebbtide.store import _engines
from ebbtide.store._engines import Found
from ebbtide.store._mirror import Mirror
from ebbtide.store._table import Table

_log = logging.getLogger(__name__)

Scope = Mapping[str, object]

# Associations spread from this many of the best text matches.
_SEEDS = 5
_FAINTEST_SHARE = 0.01


class Candidate(NamedTuple):
    """A record that a path found. `match` says why, if the recall pipeline found it."""

    table: Table
    found: Found
    source: str = "pull"
    match: Match | None = None

    @property
    def key(self) -> str:
        return self.found[0]


@dataclass
class Findings:
    """What the paths found. `traced` overrides the scores that a trace shows."""

    pulled: list[Candidate] = field(default_factory=list)
    pushed: list[Candidate] = field(default_factory=list)
    traced: dict[str, float] = field(default_factory=dict)
    is_fallback: bool = False

    def candidates(self) -> list[Candidate]:
        """The pulled, then the pushed that are not among them."""
        pulled = {one.key for one in self.pulled} if self.pushed else ()
        return self.pulled + [one for one in self.pushed if one.key not in pulled]


class Paths:
    """Each path returns its candidates best first. `spare` widens every fetch.

    `mode` is the retrieval mode, and `fuses` ranks as Popoto does: by rank fusion in place of the
    recall pipeline, and by the weights if no text matches.
    `floor` is the score at which a record is pushed; at 0 or less, any is. With `explains`, a
    recalled candidate has its match.
    """

    def __init__(
        self,
        model: type[Model],
        weights: Mapping[str, float],
        mode: str,
        fuses: bool,
        max_items: int,
        depth: int,
        floor: float,
        explains: bool,
    ) -> None:
        meta = model._meta
        self._model, self._weights, self._mode, self._fuses = model, weights, mode, fuses
        self._max_items, self._depth, self._floor = max_items, depth, floor
        self._explains = explains
        self._graph, self._rhythm = meta.first(CoOccurrenceField), meta.first(CyclicDecayField)
        self._seen, self._keywords = meta.first(ExistenceFilter), meta.first(BM25Field)
        self._meanings = meta.fields_of(EmbeddingField)[0] if mode == "hybrid" else None

    def find(
        self, table: Table, scope: Scope, cues: list[str], spare: int, traces: bool
    ) -> Findings:
        """Pulls and pushes on one state of the records."""
        found, pulls = Findings(), any(self._may_be_known(table, cue) for cue in cues)
        if not pulls and self._rhythm is None:
            return found
        with table.store._mirrors.of(table) as mirror:
            if pulls:
                found = self._pull(mirror, scope, cues, spare)
            found.pushed = self.pushed(mirror, scope, spare)
            if traces and self._mode == "composite":
                keys = [one.key for one in found.pulled + found.pushed]
                found.traced = self._sorted_field_scores(mirror, keys)
        return found

    def _may_be_known(self, table: Table, cue: str) -> bool:
        """False if the model's ExistenceFilter rules the cue out."""
        if self._seen is None:
            return True
        return any(table.call("read.estimate", self._seen._terms(cue)) or ())

    def _pull(self, mirror: Mirror, scope: Scope, cues: list[str], spare: int) -> Findings:
        if self._mode == "composite":
            return Findings(self.composite(mirror, scope, spare))
        by_text = self.fused if self._fuses else self.recalled
        matches = by_text(mirror, scope, _checks.query(" ".join(cues)), spare)
        if matches or not self._fuses:
            return Findings(matches)
        if unrelated := self.composite(mirror, scope, spare):
            _log.warning("no record matches the cues, so records are ranked by score_weights")
        return Findings(unrelated, is_fallback=True)

    def composite(self, mirror: Mirror, scope: Scope, spare: int) -> list[Candidate]:
        """By the weighted indexes, then again with what the leaders are associated with."""
        if not self._weights:
            return []
        indexes = _ranking.weighted_indexes(self._model, self._weights)
        query = {"scope": scope, "indexes": indexes, "limit": 2 * self._max_items + spare}
        found = mirror.ask("rank", query)
        if reached := self._spread(mirror, found[: self._max_items]):
            found = mirror.ask("rank", {**query, "indexes": indexes + _ranking.boost(reached)})
        return [Candidate(mirror.table, record) for record in found]

    def recalled(self, mirror: Mirror, scope: Scope, text: str, spare: int) -> list[Candidate]:
        """By the recall pipeline. An associated record scores a share of the best match."""
        limit = 2 * self._max_items + spare
        if self._explains:
            matches = {one.found[0]: one for one in self._recall().run(mirror, text, scope, limit)}
            found = [match.found for match in matches.values()]
        else:
            matches, found = {}, self._recall().records(mirror, text, scope, limit)
        # A share that cannot beat the last match of a full page need not be found.
        least = found[-1][1] / found[0][1] if len(found) == limit > 0 < found[0][1] else 0.0
        if reached := self._spread(mirror, found[:_SEEDS], least):
            known, best = {record[0] for record in found}, found[0][1]
            linked = {key: share * best for key, share in reached.items() if key not in known}
            found += self._scored(mirror, scope, linked, limit)
            found.sort(key=lambda record: -record[1])
        return [Candidate(mirror.table, one, "pull", matches.get(one[0])) for one in found[:limit]]

    def fused(self, mirror: Mirror, scope: Scope, text: str, spare: int) -> list[Candidate]:
        """By the ranks of BM25, of vectors and of associations, as Popoto does."""
        assert self._keywords is not None
        pool = 5 * self._max_items + spare
        hits = mirror.ask("search", {**self._keywords._search(dict(scope), text), "limit": pool})
        linked = self._scored(mirror, scope, self._spread(mirror, hits[:_SEEDS]), None)
        near = self._nearest(mirror, scope, text, pool)
        records = {record[0]: record for record in (*hits, *near, *linked)}
        weighted = ((1.0, hits), (0.0 if is_keyword_like(text) else 1.0, near), (1.0, linked))
        lists = [(weight, [record[0] for record in ranked]) for weight, ranked in weighted]
        fused = _core.reciprocal_rank(lists, resolved_k())[: 2 * self._max_items + spare]
        return [Candidate(mirror.table, _engines.rescored(records[key], rrf)) for key, rrf in fused]

    def _recall(self) -> Recall:
        """Made for each call, since `configure` may set the provider at any time."""
        assert self._keywords is not None
        space = self._meanings._space() if self._meanings else None
        cells = {"text": self._keywords.source}
        return Recall(self._model._meta, cells, self._keywords.language, space)

    def _nearest(self, mirror: Mirror, scope: Scope, text: str, limit: int) -> list[Found]:
        if self._meanings is None:
            return []
        try:
            similarity = mirror.without_lock(partial(self._meanings._similarity, text))
        except ProviderError as error:
            _log.warning("nothing is found by meaning, because %s", error)
            return []
        return similarity.rank(mirror, {"scope": scope}, limit) if similarity else []

    def pushed(self, mirror: Mirror, scope: Scope, spare: int) -> list[Candidate]:
        """By the cyclic field alone, whatever the cues."""
        if self._rhythm is None:
            return []
        query = {
            "scope": {**scope, "clock": self._rhythm.name},
            "indexes": [(1.0, self._rhythm._index(self._model._meta))],
            "min_score": self._floor if self._floor > 0 else None,
            "limit": self._max_items + spare,
        }
        return [Candidate(mirror.table, record, "push") for record in mirror.ask("rank", query)]

    def _sorted_field_scores(self, mirror: Mirror, keys: list[str]) -> dict[str, float]:
        """The weighted sum of each record's sorted fields, without confidence or associations."""
        names = {one.name for one in self._model._meta.fields_of(SortedField)}
        weights = {name: weight for name, weight in self._weights.items() if name in names}
        scores = dict.fromkeys(keys, 0.0)
        if weights:
            indexes = _ranking.weighted_indexes(self._model, weights)
            query = {"scope": {}, "indexes": indexes, "keys": list(scores), "limit": len(scores)}
            scores.update(record[:2] for record in mirror.ask("rank", query))
        return scores

    def _spread(self, mirror: Mirror, leaders: list[Found], least: float = 0.0) -> dict[str, float]:
        if self._graph is None or not leaders or self._depth == 0:
            return {}
        seeds = [record[0] for record in leaders]
        args = self._graph._spreading(seeds, self._depth, threshold=max(least, _FAINTEST_SHARE))
        reached: dict[str, float] = mirror.ask("spread", args)
        return reached

    @staticmethod
    def _scored(
        mirror: Mirror, scope: Scope, scores: Mapping[str, float], limit: int | None
    ) -> list[Found]:
        """Those of the scored nodes that are records in scope, best first."""
        found: list[Any] = mirror.ask("select", {"scope": scope, "keys": list(scores)})
        records = ((key, scores[key], time, row) for key, _, time, row in found)
        return _engines.best_first(records, len(scores) if limit is None else limit)
