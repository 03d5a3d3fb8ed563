"""Picks the records for one model call, and shows them within a budget."""

import logging
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ebbtide import _checks
from ebbtide._checks import Time
from ebbtide.constants import Defaults
from ebbtide.exceptions import InvalidType, InvalidValue, QueryException
from ebbtide.fields.access_tracker import AccessTrackerMixin
from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.models import ranking
from ebbtide.models.base import Model, checked_model
from ebbtide.models.db_key import key_list
from ebbtide.models.selection import Selection, all_of
from ebbtide.models.shortcuts import TagField
from ebbtide.recipes.assembly_budget import Presenter
from ebbtide.recipes.assembly_paths import Candidate, Paths
from ebbtide.retrieval.budget import TokenCounter
from ebbtide.store import engines
from ebbtide.store.table import Step, run_together

_log = logging.getLogger(__name__)

_MOST_OVERFETCH = 200


@dataclass
class AssemblyResult:
    """The chosen records and their text. `proactive` lists those that no cue asked for."""

    records: list[Any] = field(default_factory=list)
    proactive: list[Any] = field(default_factory=list)
    formatted: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)


class ContextAssembler:
    """Assembles context from one model. It keeps no state, so threads may share it.

    With a BM25Field, cues go through the recall pipeline, or with `preset="popoto"` through plain
    rank fusion. Without one, records rank by `score_weights` and the cues' text is ignored.
    """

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
        content_field: str | None = None,
        preset: str | None = None,
    ) -> None:
        self.model_class = checked_model(model_class)
        meta = model_class._meta
        ranking.weighted_indexes(model_class, score_weights)
        self.score_weights = dict(score_weights)
        self.max_items = _checks.whole(max_items, "max_items", minimum=0)
        self.max_tokens = max_tokens
        self.surfacing_threshold = surfacing_threshold
        self.output_format = output_format
        depth = _checks.whole(propagation_depth, "propagation_depth", minimum=0)
        self._paths = Paths(model_class, self.score_weights, self.max_items, depth)
        self.retrieval_mode = self._resolved_mode(retrieval_mode)
        if self.retrieval_mode != "hybrid":
            self._paths.meanings = None
        if preset not in (None, "popoto"):
            raise InvalidValue(f'preset must be None or "popoto", not {preset!r}')
        self._text_path = self._paths.fused if preset else self._paths.recalled
        if content_field is not None and content_field not in meta.stored_fields:
            raise QueryException(f"{meta.name} has no field {content_field!r}")
        source = self._paths.keywords.source if self._paths.keywords else None
        self._presenter = Presenter(
            output_format, content_field or source, max_tokens, token_counter
        )

        self._trust = next(iter(meta.fields_of(ConfidenceField)), None)
        self._gate_threshold, self._gate_mode = confidence_gate_threshold, confidence_gate_mode
        if confidence_gate_threshold is not None:
            _checks.finite(confidence_gate_threshold, "confidence_gate_threshold")
            if confidence_gate_mode not in ("refuse", "flag"):
                raise QueryException('confidence_gate_mode must be "refuse" or "flag"')
            if self._trust is None:
                raise QueryException(f"a confidence gate needs a ConfidenceField on {meta.name}")

    def _resolved_mode(self, mode: str) -> str:
        name, has_keywords = self.model_class._meta.name, self._paths.keywords is not None
        if mode not in ("auto", "composite", "lexical", "hybrid"):
            raise QueryException(
                f"retrieval_mode is auto, composite, lexical or hybrid, not {mode!r}"
            )
        has_both = has_keywords and self._paths.meanings is not None
        if (mode == "hybrid" and not has_both) or (mode == "lexical" and not has_keywords):
            needs = "a BM25Field" + (" and an EmbeddingField" if mode == "hybrid" else "")
            raise QueryException(f"retrieval_mode={mode!r} needs {needs} on {name}")
        if mode == "auto" and not has_keywords:
            warnings.warn(f"{name} has no BM25Field, so the text of cues is ignored", stacklevel=3)
        best = "hybrid" if has_both else "lexical" if has_keywords else "composite"
        return best if mode == "auto" else mode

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

        A read of each selected record is staged. Each candidate that lost gets a weak signal
        against its confidence. `record_gate` may deny records; an error in it denies too.
        """
        started = time.perf_counter()
        if assess_quality:
            raise QueryException("assess_quality is not offered")
        if not isinstance(query_cues, Mapping | None):
            raise InvalidType(f"query_cues must be a dict, not {type(query_cues).__name__}")
        selection = self._selection(agent_id, partition_filters, tags, tag_match)
        conditions = [selection.condition] if selection.condition else []
        if exclude_keys is not None:
            conditions.append({"not": {"keys": key_list(exclude_keys, "exclude_keys")}})
        scope = selection.meta.scope(all_of(conditions), ranking.checked_as_of(as_of))
        spare = min(_checks.whole(gate_overfetch, "gate_overfetch", minimum=0), _MOST_OVERFETCH)

        metadata: dict[str, Any] = {}
        pulled = self._pull(selection, scope, query_cues, spare, metadata) if query_cues else []
        if self._gate_threshold is not None and self._refuses(pulled, metadata):
            pulled = []
        candidates = pulled
        if record_gate is not None:
            candidates = [one for one in pulled if _allows(record_gate, self._load(one))]
            metadata["reader_gate"] = {
                "validity_excluded": self._count_invalid(selection, scope),
                "gate_rejected": len(pulled) - len(candidates),
            }

        records = [(self._load(one), one.match) for one in candidates[: self.max_items]]
        texts, tokens = self._presenter.select(records)
        chosen = [candidates[position] for position in texts]
        result = AssemblyResult([records[position][0] for position in texts], metadata=metadata)
        result.formatted = self._presenter.format.join(list(texts.values()))
        self._apply_effects(result.records, [one for one in pulled if one not in chosen])
        if emit_trace:
            metadata["trace"] = [_trace(rank, one) for rank, one in enumerate(chosen)]
        metadata.update(
            pull_count=len(chosen),
            push_count=0,
            token_count=tokens,
            total_candidates=len(candidates),
            timing_ms=round((time.perf_counter() - started) * 1e3, 2),
        )
        return result

    def _selection(
        self,
        agent_id: object,
        filters: Mapping[str, object] | None,
        tags: Iterable[str] | None,
        tag_match: str,
    ) -> Selection:
        meta, terms = self.model_class._meta, list((filters or {}).items())
        if agent_id is not None:
            terms.append(("agent_id", agent_id))
        if tag_match not in ("any", "all"):
            raise QueryException(f'tag_match must be "any" or "all", not {tag_match!r}')
        if tags:
            tag_field = ranking.the_field(meta, None, meta.fields_of(TagField)[:1], "TagField")
            terms.append((f"{tag_field.name}__{tag_match}", tags))
        selection = Selection(meta, terms)
        if missing := [name for name in meta.partition_by if name not in selection.equal]:
            raise QueryException(f"{meta.name} is partitioned: give {', '.join(missing)}")
        for name in self.score_weights.keys() & meta.fields.keys():
            selection.require_partition(meta.fields[name])
        return selection

    def _pull(
        self,
        selection: Selection,
        scope: Mapping[str, object],
        cues: Mapping[str, object],
        spare: int,
        metadata: dict[str, Any],
    ) -> list[Candidate]:
        text = _checks.query(" ".join(map(str, cues.values())))
        # The selection has one table, or none if its filters contradict each other.
        for table in selection.tables():
            with table.store._mirrors.of(table) as mirror:
                if self.retrieval_mode == "composite":
                    return self._paths.composite(mirror, scope, spare)
                if found := self._text_path(mirror, scope, text, spare):
                    return found
                _log.warning("no record matches the cues, so records are ranked by score_weights")
                metadata["fallback"] = True
                return self._paths.composite(mirror, scope, spare)
        return []

    def _load(self, candidate: Candidate) -> Model:
        return self.model_class._load(candidate.table, candidate.found[0], candidate.found[3])

    def _refuses(self, pulled: list[Candidate], metadata: dict[str, Any]) -> bool:
        """Reports on the confidence gate. True if the pulled records must not be shown."""
        assert self._trust is not None
        score = getattr(self._load(pulled[0]), self._trust.name) if pulled else None
        tripped = score is not None and score < self._gate_threshold
        metadata["gate"] = {
            "applied": bool(pulled),
            "gate_score": score,
            "threshold": self._gate_threshold,
            "mode": self._gate_mode,
            "gated": tripped,
        }
        if tripped:
            metadata["gate"]["refused_keys"] = [one.found[0] for one in pulled]
        return tripped and self._gate_mode == "refuse"

    @staticmethod
    def _count_invalid(selection: Selection, scope: Mapping[str, Any]) -> int:
        """How many of the selection's records the validity gate holds back."""
        if not scope["gates"]:
            return 0
        invalid = {"not": {"all": [{"valid": (gate, scope["as_of"])} for gate in scope["gates"]]}}
        query = {"scope": {"filter": all_of([part for part in (scope["filter"], invalid) if part])}}
        return sum(engines.ask_mirror(table, "count", query) for table in selection.tables())

    def _apply_effects(self, selected: list[Model], losers: list[Candidate]) -> None:
        steps: list[Step] = []
        if issubclass(self.model_class, AccessTrackerMixin):
            steps += self.model_class._staging_steps(selected)
        if self._trust is not None and losers:
            args = self._trust._signal(Defaults.COMPETITIVE_SUPPRESSION_SIGNAL) | {"optional": True}
            steps += [
                Step(one.table, "write.signal", {**args, "key": one.found[0]}) for one in losers
            ]
        if steps:
            run_together(steps)


def _allows(gate: Callable[[Any], object], record: Model) -> bool:
    try:
        return bool(gate(record))
    except Exception:  # noqa: BLE001 - a gate that fails must not let a record through
        _log.warning("record_gate failed on %s, so the record is denied", record, exc_info=True)
        return False


def _trace(rank: int, candidate: Candidate) -> dict[str, Any]:
    key, score, _, _ = candidate.found
    return {"key": key, "rank": rank, "score": score, "source": candidate.source}
