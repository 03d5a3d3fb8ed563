"""How `ContextAssembler` finds its candidates in one table's mirror, and what holds them back."""

import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from ebbtide import _checks, _core
from ebbtide.constants import Defaults
from ebbtide.exceptions import ProviderError, QueryException, quoted
from ebbtide.fields.bm25_field import BM25Field
from ebbtide.fields.co_occurrence_field import CoOccurrenceField
from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.fields.cyclic_decay_field import CyclicDecayField
from ebbtide.fields.embedding_field import EmbeddingField
from ebbtide.fields.existence_filter import ExistenceFilter
from ebbtide.models import ranking
from ebbtide.models.base import Model
from ebbtide.models.meta import ModelMeta
from ebbtide.models.plain_fields import SortedField
from ebbtide.models.selection import Selection
from ebbtide.retrieval.recall import Match, Recall, Searched
from ebbtide.retrieval.weights import resolved_k
from ebbtide.store import engines
from ebbtide.store.cells import Found, unpack_row
from ebbtide.store.engines import Decay
from ebbtide.store.mirror import Mirror, all_of
from ebbtide.store.table import Table

_FIRST_PERSON = re.compile(r"\b(i|me|my|mine|myself|we|us|our|ours|ourselves)\b", re.IGNORECASE)
_QUOTED_OR_NUMBER = re.compile(r"""["“][^"“”]+["”]|(?<!\w)'[^']+'(?!\w)|\b\d""")
# Capitalised, these are still no names.
_NO_NAME = re.compile(
    "who|whom|whose|what|when|where|which|why|how|is|are|was|were|am|be|been|do|does|did|has|have|"
    "had|can|could|will|would|shall|should|may|might|must|the|a|an|if|in|on|at",
    re.IGNORECASE,
)


def is_keyword_like(query: str) -> bool:
    """No first person, and a quoted phrase, a number, a date or a name after the first word."""
    if _FIRST_PERSON.search(query):
        return False
    words = re.findall(r"\w+", query)[1:]
    capitalised = [word for word in words if word[0].isupper() and not word.isupper()]
    return bool(_QUOTED_OR_NUMBER.search(query)) or not all(map(_NO_NAME.fullmatch, capitalised))


_log = logging.getLogger(__name__)

EngineScope = Mapping[str, object]

# Associations spread from this many of the best text matches.
_SEEDS = 5
_FAINTEST_SHARE = 0.01


class Contender(NamedTuple):
    """A record that a path found. `match` says why, if the recall pipeline found it."""

    table: Table
    found: Found
    source: str = "pull"
    match: Match | None = None

    @property
    def key(self) -> str:
        return self.found.key


@dataclass
class Findings:
    """What the paths found. `traced` overrides the scores that a trace shows."""

    pulled: list[Contender] = field(default_factory=list)
    pushed: list[Contender] = field(default_factory=list)
    traced: dict[str, float] = field(default_factory=dict)
    is_fallback: bool = False

    def candidates(self) -> list[Contender]:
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
        self, table: Table, scope: EngineScope, cues: list[str], spare: int, traces: bool
    ) -> Findings:
        """Pulls and pushes on one state of the records."""
        found, pulls = Findings(), any(self._may_be_known(table, cue) for cue in cues)
        if not pulls and self._rhythm is None:
            return found
        with table.mirror() as mirror:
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
        return any(self._seen._estimate(table, self._seen._terms(cue)).run())

    def _pull(self, mirror: Mirror, scope: EngineScope, cues: list[str], spare: int) -> Findings:
        if self._mode == "composite":
            return Findings(self.composite(mirror, scope, spare))
        by_text = self.fused if self._fuses else self.recalled
        matches = by_text(mirror, scope, _checks.query(" ".join(cues)), spare)
        if matches or not self._fuses:
            return Findings(matches)
        if unrelated := self.composite(mirror, scope, spare):
            _log.warning("no record matches the cues, so records are ranked by score_weights")
        return Findings(unrelated, is_fallback=True)

    def composite(self, mirror: Mirror, scope: EngineScope, spare: int) -> list[Contender]:
        """By the weighted indexes, then again with what the leaders are associated with."""
        if not self._weights:
            return []
        indexes = ranking.weighted_indexes(self._model, self._weights)
        query = {"scope": scope, "indexes": indexes, "limit": 2 * self._max_items + spare}
        found = mirror.find("rank", query)
        if reached := self._spread(mirror, found[: self._max_items]):
            found = mirror.find("rank", {**query, "indexes": indexes + ranking.boost(reached)})
        return [Contender(mirror.table, record) for record in found]

    def recalled(
        self, mirror: Mirror, scope: EngineScope, text: str, spare: int
    ) -> list[Contender]:
        """By the recall pipeline. An associated record scores a share of the best match."""
        limit = 2 * self._max_items + spare
        if self._explains:
            matches = {one.found.key: one for one in self._recall().run(mirror, text, scope, limit)}
            found = [match.found for match in matches.values()]
        else:
            matches, found = {}, self._recall().records(mirror, text, scope, limit)
        # A share that cannot beat the last match of a full page need not be found.
        least = (
            found[-1].score / found[0].score if len(found) == limit > 0 < found[0].score else 0.0
        )
        if reached := self._spread(mirror, found[:_SEEDS], least):
            known, best = {record.key for record in found}, found[0].score
            linked = {key: share * best for key, share in reached.items() if key not in known}
            found += self._scored(mirror, scope, linked, limit)
            found.sort(key=lambda record: -record.score)
        return [Contender(mirror.table, one, "pull", matches.get(one.key)) for one in found[:limit]]

    def fused(self, mirror: Mirror, scope: EngineScope, text: str, spare: int) -> list[Contender]:
        """By the ranks of BM25, of vectors and of associations, as Popoto does."""
        assert self._keywords is not None
        pool = 5 * self._max_items + spare
        hits = mirror.find("search", {**self._keywords._search(dict(scope), text), "limit": pool})
        linked = self._scored(mirror, scope, self._spread(mirror, hits[:_SEEDS]), None)
        near = self._nearest(mirror, scope, text, pool)
        records = {record.key: record for record in (*hits, *near, *linked)}
        weighted = ((1.0, hits), (0.0 if is_keyword_like(text) else 1.0, near), (1.0, linked))
        lists = [(weight, [record.key for record in ranked]) for weight, ranked in weighted]
        fused = _core.reciprocal_rank(lists, resolved_k())[: 2 * self._max_items + spare]
        return [Contender(mirror.table, records[key]._replace(score=rrf)) for key, rrf in fused]

    def _recall(self) -> Recall:
        """Made for each call, since `configure` may set the provider at any time."""
        assert self._keywords is not None
        space = self._meanings._space() if self._meanings else None
        trust = self._model._meta.first(ConfidenceField)
        searched = Searched(
            cells={"text": self._keywords.source},
            language=self._keywords.language,
            confidence=(trust.name, trust.initial_confidence) if trust else None,
        )
        return Recall(searched, self._decay, space)

    def _decay(self) -> Decay:
        meta = self._model._meta
        # Without a decay field, a record ages from its creation.
        ageing = Decay(columns=(), curve={"rate": Defaults.DECAY_RATE, "strength": 0, "initial": 0})
        return meta.decay_fields[0]._ranking(meta) if meta.decay_fields else ageing

    def _nearest(self, mirror: Mirror, scope: EngineScope, text: str, limit: int) -> list[Found]:
        if self._meanings is None:
            return []
        try:
            similarity = mirror.without_lock(partial(self._meanings._similarity, text))
        except ProviderError as error:
            _log.warning("nothing is found by meaning, because %s", error)
            return []
        return similarity.rank(mirror, {"scope": scope}, limit) if similarity else []

    def pushed(self, mirror: Mirror, scope: EngineScope, spare: int) -> list[Contender]:
        """By the cyclic field alone, whatever the cues."""
        if self._rhythm is None:
            return []
        query = {
            "scope": {**scope, "clock": self._rhythm.name},
            "indexes": [(1.0, self._rhythm._index(self._model._meta))],
            "min_score": self._floor if self._floor > 0 else None,
            "limit": self._max_items + spare,
        }
        return [Contender(mirror.table, record, "push") for record in mirror.find("rank", query)]

    def _sorted_field_scores(self, mirror: Mirror, keys: list[str]) -> dict[str, float]:
        """The weighted sum of each record's sorted fields, without confidence or associations."""
        names = {one.name for one in self._model._meta.fields_of(SortedField)}
        weights = {name: weight for name, weight in self._weights.items() if name in names}
        scores = dict.fromkeys(keys, 0.0)
        if weights:
            indexes = ranking.weighted_indexes(self._model, weights)
            query = {"scope": {}, "indexes": indexes, "keys": list(scores), "limit": len(scores)}
            scores.update((record.key, record.score) for record in mirror.find("rank", query))
        return scores

    def _spread(self, mirror: Mirror, leaders: list[Found], least: float = 0.0) -> dict[str, float]:
        if self._graph is None or not leaders or self._depth == 0:
            return {}
        seeds = [record.key for record in leaders]
        args = self._graph._spreading(seeds, self._depth, threshold=max(least, _FAINTEST_SHARE))
        return mirror.spread(args)

    @staticmethod
    def _scored(
        mirror: Mirror, scope: EngineScope, scores: Mapping[str, float], limit: int | None
    ) -> list[Found]:
        """Those of the scored nodes that are records in scope, best first."""
        found = mirror.select({"scope": scope, "keys": list(scores)})
        records = (record._replace(score=scores[record.key]) for record in found)
        return engines.best_first(records, len(scores) if limit is None else limit)


class ConfidenceGate:
    """Trips when the best pulled record is trusted less than the threshold."""

    def __init__(self, meta: ModelMeta, threshold: float, mode: str) -> None:
        if mode not in ("refuse", "flag"):
            raise QueryException(
                f'confidence_gate_mode must be "refuse" or "flag", not {quoted(mode)}'
            )
        if not (fields := meta.fields_of(ConfidenceField)):
            raise QueryException(f"a confidence gate needs a ConfidenceField on {meta.name}")
        self._trust, self._mode = fields[0], mode
        self._threshold = _checks.finite(threshold, "confidence_gate_threshold")

    def report(self, pulled: list[Contender]) -> dict[str, Any]:
        score = None
        if pulled:
            score = self._trust._data(unpack_row(pulled[0].found.row))["confidence"]
        report = {
            "applied": bool(pulled),
            "gate_score": score,
            "threshold": self._threshold,
            "mode": self._mode,
            "gated": score is not None and score < self._threshold,
        }
        return report | ({"refused_keys": [one.key for one in pulled]} if report["gated"] else {})

    def refuses(self, report: Mapping[str, Any]) -> bool:
        """Whether the pulled records must not be shown."""
        return bool(report["gated"]) and self._mode == "refuse"


def is_allowed(gate: Callable[[Any], object], record: Model) -> bool:
    try:
        return bool(gate(record))
    except Exception:  # noqa: BLE001 - a gate that fails must not let a record through
        _log.warning("record_gate failed on %s, so the record is denied", record, exc_info=True)
        return False


def count_invalid(selection: Selection, scope: Mapping[str, Any]) -> int:
    """How many of the selection's records the validity gate holds back."""
    if not scope["gates"]:
        return 0
    invalid = {"not": {"all": [{"valid": (gate, scope["as_of"])} for gate in scope["gates"]]}}
    query = {"scope": {"filter": all_of([part for part in (scope["filter"], invalid) if part])}}
    return sum(engines.count_matches(table, query) for table in selection.tables())
