"""Picks the records for one model call, and shows them within a budget."""

import logging
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ebbtide import _checks
from ebbtide._checks import Time
from ebbtide.constants import Defaults, module_aliases
from ebbtide.exceptions import InvalidType, InvalidValue, QueryException, StoreFull, quoted
from ebbtide.fields.access_tracker import AccessTrackerMixin
from ebbtide.fields.bm25_field import BM25Field
from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.fields.embedding_field import EmbeddingField
from ebbtide.fields.observation import proposing_steps
from ebbtide.models import ranking, reading
from ebbtide.models.base import Model, checked_model
from ebbtide.models.db_key import key_list
from ebbtide.models.meta import ModelMeta
from ebbtide.models.plain_fields import TagField
from ebbtide.models.selection import Selection
from ebbtide.recipes._assembly import (
    ConfidenceGate,
    Contender,
    EngineScope,
    Findings,
    Paths,
    count_invalid,
    is_allowed,
)
from ebbtide.recipes._presenting import Presenter
from ebbtide.retrieval.budget import TokenCounter
from ebbtide.store import operations
from ebbtide.store.mirror import all_of
from ebbtide.store.overlap import Overlap, WhileWaiting
from ebbtide.store.table import Step, Table, ignored, run_together

__all__ = ["AssemblyResult", "ContextAssembler"]

__getattr__ = module_aliases(
    __name__, "COMPETITIVE_SUPPRESSION_SIGNAL", "DEFAULT_SURFACING_THRESHOLD"
)

_log = logging.getLogger(__name__)

_MOST_OVERFETCH = 200
# More than any partition holds, and small enough for every fetch limit to fit an integer.
_MOST_ITEMS = 1 << 32


@dataclass
class AssemblyResult:
    """The chosen records and their text. `proactive` lists those that no cue asked for."""

    records: list[Any] = field(default_factory=list)
    proactive: list[Any] = field(default_factory=list)
    formatted: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)


class ContextAssembler:
    """Assembles context from one model. It keeps no state between calls, so threads may share it.

    With a BM25Field, cues go through the recall pipeline, or with `preset="popoto"` through plain
    rank fusion. Without one, records rank by `score_weights` and the cues' text is ignored. With a
    CyclicDecayField, records that score `surfacing_threshold` on it surface without a cue.
    """

    # The field that `agent_id` filters on.
    _agent_field = "agent_id"

    def __init__(
        self,
        model_class: type[Model],
        score_weights: Mapping[str, float],
        max_items: int = 10,
        max_tokens: int | None = None,
        surfacing_threshold: float | None = None,
        propagation_depth: int = 2,
        output_format: str = "structured",
        token_counter: TokenCounter | None = None,
        *,
        retrieval_mode: str = "auto",
        confidence_gate_threshold: float | None = None,
        confidence_gate_mode: str = "refuse",
        graph_traversal_relationship_fields: object = None,
        content_field: str | None = None,
        preset: str | None = None,
    ) -> None:
        self.model_class = checked_model(model_class)
        meta = model_class._meta
        if graph_traversal_relationship_fields:
            raise QueryException("relationship traversal is not offered: use a CoOccurrenceField")
        if preset not in (None, "popoto"):
            raise InvalidValue(f'preset must be None or "popoto", not {quoted(preset)}')
        if content_field not in (None, *meta.stored_fields):
            raise QueryException(f"{meta.name} has no field {quoted(content_field)}")
        keywords = meta.first(BM25Field)
        self.retrieval_mode = _resolved_mode(retrieval_mode, meta)
        # Text matches need no weights. Only the preset's fallback does.
        if score_weights != {} or self.retrieval_mode == "composite":
            ranking.weighted_indexes(model_class, score_weights)
        self.score_weights = dict(score_weights)
        self.max_items = max_items
        self.max_tokens = max_tokens
        self.surfacing_threshold = surfacing_threshold
        self.propagation_depth = propagation_depth
        self.output_format = output_format
        self.content_field = content_field or (keywords.source if keywords else None)
        self.preset = preset
        self._token_counter = token_counter
        self._trust = meta.first(ConfidenceField)
        self._gate = None
        if confidence_gate_threshold is not None:
            self._gate = ConfidenceGate(meta, confidence_gate_threshold, confidence_gate_mode)
        self._settings()

    def _settings(self) -> tuple[Paths, Presenter]:
        """Checks the attributes as they are now, since a caller may change them."""
        most = _checks.whole(self.max_items, "max_items", minimum=0)
        depth = _checks.whole(self.propagation_depth, "propagation_depth", minimum=0)
        floor = self.surfacing_threshold
        floor = Defaults.DEFAULT_SURFACING_THRESHOLD if floor is None else floor
        paths = Paths(
            self.model_class,
            self.score_weights,
            self.retrieval_mode,
            self.preset == "popoto",
            min(most, _MOST_ITEMS),
            depth,
            _checks.finite(floor, "surfacing_threshold"),
            # Only an excerpt needs to know where a record matched.
            explains=self.max_tokens is not None,
        )
        counter = self._token_counter
        return paths, Presenter(self.output_format, self.content_field, self.max_tokens, counter)

    def assemble(
        self,
        query_cues: Mapping[str, object] | None = None,
        agent_id: object = None,
        partition_filters: Mapping[str, object] | None = None,
        assess_quality: bool = False,
        emit_trace: bool = False,
        tags: Iterable[str] | None = None,
        tag_match: str = "any",
        *,
        as_of: Time | None = None,
        exclude_keys: Iterable[str] | None = None,
        record_gate: Callable[[Any], object] | None = None,
        gate_overfetch: int = 0,
    ) -> AssemblyResult:
        """Finds, selects and formats records.

        A selected record gets a staged read, or a proposal if no cue asked for it. Each pulled
        candidate that lost gets a weak signal against its confidence. `record_gate` may deny
        records; an error in it denies too.
        """
        started = time.perf_counter()
        if assess_quality:
            raise QueryException("assess_quality is not offered")
        _checks.optional_function(record_gate, "record_gate")
        paths, presenter = self._settings()
        cues = _cue_texts(query_cues)
        selection = self._selection(agent_id, partition_filters, tags, tag_match)
        scope = _scope(selection, exclude_keys, as_of)
        spare = min(_checks.whole(gate_overfetch, "gate_overfetch", minimum=0), _MOST_OVERFETCH)

        found = Findings()
        # The selection has one table, or none if its filters contradict each other.
        for table in selection.tables():
            found = paths.find(table, scope, cues, spare, emit_trace)
        metadata: dict[str, Any] = {"fallback": True} if found.is_fallback else {}
        if self._gate is not None:
            metadata["gate"] = self._gate.report(found.pulled)
            found.pulled = [] if self._gate.refuses(metadata["gate"]) else found.pulled

        candidates = found.candidates()
        if record_gate is not None:
            loaded = zip(candidates, self._load(candidates), strict=True)
            allowed = [one for one, record in loaded if is_allowed(record_gate, record)]
            metadata["reader_gate"] = {
                "validity_excluded": count_invalid(selection, scope),
                "gate_rejected": len(candidates) - len(allowed),
            }
            candidates = allowed

        result, chosen = self._show(presenter, candidates[: self.max_items], found.pulled, agent_id)
        result.metadata["total_candidates"] = len(candidates)
        if emit_trace:
            metadata["trace"] = [_trace(rank, one, found) for rank, one in enumerate(chosen)]
        result.metadata.update(metadata, timing_ms=round((time.perf_counter() - started) * 1e3, 2))
        return result

    def _selection(
        self,
        agent_id: object,
        filters: Mapping[str, object] | None,
        tags: Iterable[str] | None,
        tag_match: str,
    ) -> Selection:
        meta, terms = self.model_class._meta, list(_mapping(filters, "partition_filters").items())
        if agent_id is not None:
            terms.append((self._agent_field, agent_id))
        if tag_match not in ("any", "all"):
            raise QueryException(f'tag_match must be "any" or "all", not {quoted(tag_match)}')
        if tags:
            tag_field = ranking.the_field(meta, None, meta.fields_of(TagField)[:1], "TagField")
            terms.append((f"{tag_field.name}__{tag_match}", tags))
        selection = Selection(meta, terms)
        if missing := [name for name in meta.partition_by if name not in selection.equal]:
            raise QueryException(f"{meta.name} is partitioned: give {', '.join(missing)}")
        for name, one in meta.fields.items():
            if name in self.score_weights or one in meta.decay_fields:
                selection.require_partition(one)
        return selection

    def _load(self, candidates: list[Contender]) -> list[Model]:
        return reading.load(self.model_class, [(one.table, one.found) for one in candidates])

    def _show(
        self, presenter: Presenter, leaders: list[Contender], pulled: list[Contender], agent: object
    ) -> tuple[AssemblyResult, list[Contender]]:
        """The leaders that fit the budget, as a result and as they were found."""
        records = self._load(leaders)
        showing = WhileWaiting(
            partial(presenter.select, records, leaders[0].match if leaders else None)
        )
        # With no budget every leader is shown, so the server can work while they are formatted.
        kept = range(len(leaders)) if self.max_tokens is None else showing.result()[0]
        chosen = [leaders[at] for at in kept]
        asked = [records[at] for at in kept if leaders[at].source == "pull"]
        proactive = [records[at] for at in kept if leaders[at].source == "push"]
        reads = self._staged_reads(asked)
        writes = proposing_steps(proactive, agent) if proactive else []
        _apply(reads, writes + self._suppression(pulled, chosen), showing)
        texts, tokens = showing.result()
        metadata = {"pull_count": len(asked), "push_count": len(proactive), "token_count": tokens}
        formatted = presenter.format.join(list(texts.values()))
        return AssemblyResult([*asked, *proactive], proactive, formatted, metadata), chosen

    def _staged_reads(self, records: list[Model]) -> list[Step[Any]]:
        model = self.model_class
        return model._staging_steps(records) if issubclass(model, AccessTrackerMixin) else []

    def _suppression(self, pulled: list[Contender], chosen: list[Contender]) -> list[Step[Any]]:
        winners = {one.found.key for one in chosen}
        losers = [one.found.key for one in pulled if one.found.key not in winners]
        if self._trust is None or not losers:
            return []
        signal = self._trust._signal(Defaults.COMPETITIVE_SUPPRESSION_SIGNAL)
        return [_signal_each(pulled[0].table, losers, signal)]


def _signal_each(table: Table, keys: list[str], signal: operations.Signal) -> Step[None]:
    return Step(table, "write.signal_each", {"keys": keys, "signal": signal}, ignored)


def _apply(reads: list[Step[Any]], writes: list[Step[Any]], overlap: Overlap) -> None:
    try:
        if reads or writes:
            run_together(reads + writes, overlap)
    except StoreFull:
        # Reading goes on when the server is full, and only staged reads are part of reading.
        _log.warning("the server is full, so no proposal or suppression signal was stored")
        if reads:
            run_together(reads)


def _resolved_mode(mode: str, meta: ModelMeta) -> str:
    if mode not in ("auto", "composite", "lexical", "hybrid"):
        raise QueryException(
            f"retrieval_mode is auto, composite, lexical or hybrid, not {quoted(mode)}"
        )
    has_keywords = bool(meta.fields_of(BM25Field))
    has_both = has_keywords and bool(meta.fields_of(EmbeddingField))
    if (mode == "hybrid" and not has_both) or (mode == "lexical" and not has_keywords):
        needs = "a BM25Field" + (" and an EmbeddingField" if mode == "hybrid" else "")
        raise QueryException(f"retrieval_mode={quoted(mode)} needs {needs} on {meta.name}")
    if mode == "auto" and not has_keywords:
        warnings.warn(f"{meta.name} has no BM25Field, so the text of cues is ignored", stacklevel=3)
    best = "hybrid" if has_both else "lexical" if has_keywords else "composite"
    return best if mode == "auto" else mode


def _mapping(value: object, what: str) -> Mapping[str, object]:
    if value is not None and not isinstance(value, dict | Mapping):
        raise InvalidType(f"{what} must be a dict, not {type(value).__name__}")
    return value or {}


def _cue_texts(cues: object) -> list[str]:
    return ["" if value is None else str(value) for value in _mapping(cues, "query_cues").values()]


def _scope(selection: Selection, exclude_keys: object, as_of: object) -> EngineScope:
    conditions = [selection.condition] if selection.condition else []
    if exclude_keys is not None:
        conditions.append({"not": {"keys": key_list(exclude_keys, "exclude_keys")}})
    return selection.meta.scope(all_of(conditions), ranking.checked_as_of(as_of))


def _trace(rank: int, candidate: Contender, found: Findings) -> dict[str, Any]:
    score = found.traced.get(candidate.key, candidate.found.score)
    return {"key": candidate.key, "rank": rank, "score": score, "source": candidate.source}
