"""Rankings of a selection: by decay, by keywords, by a composite, and by fusion."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ebbtide import _checks, _core
from ebbtide.exceptions import InvalidType, InvalidValue, QueryException, quoted
from ebbtide.models import reading
from ebbtide.models.db_key import key_text
from ebbtide.models.meta import ModelMeta
from ebbtide.models.plain_fields import SortedField
from ebbtide.models.reading import Located
from ebbtide.models.selection import Selection
from ebbtide.retrieval.weights import checked_method, resolved_k
from ebbtide.store import engines
from ebbtide.store.cells import ACCESSES, PRIORITY
from ebbtide.store.mirror import Condition, all_of
from ebbtide.store.table import Table

PostFilter = Callable[[str, float], object]
Ranker = Callable[[list[Table], dict[str, Any], int], list[Located]]
# A weight, and an index as rust/core/src/mirror/rank.rs reads it.
WeightedIndex = tuple[float, dict[str, Any]]

_STATE_CELLS = {"access_count": ACCESSES, "access_score": ACCESSES, "priority": PRIORITY}
_STATE_MIXINS = {ACCESSES: "confirm_access", PRIORITY: "_plan_priority"}


def checked_as_of(as_of: object) -> float | None:
    return None if as_of is None else _checks.epoch(as_of, "as_of")


def the_field(meta: ModelMeta, name: str | None, candidates: list[Any], kind: str) -> Any:
    """The named field among the candidates, or the only candidate."""
    found = candidates if name is None else [field for field in candidates if field.name == name]
    if len(found) == 1:
        return found[0]
    if found:
        raise QueryException(f"{meta.name} has several fields of the kind {kind}: name one")
    raise QueryException(f"{meta.name} has no {kind}" + (f" named {quoted(name)}" if name else ""))


def top_by_decay(
    selection: Selection,
    field_name: str | None,
    limit: int,
    overrides: tuple[float | None, str | None],
    as_of: object,
) -> list[Located]:
    meta = selection.meta
    field = the_field(meta, field_name, meta.decay_fields, "DecayingSortedField")
    selection.require_partition(field)
    decay, indexed = field._ranking(meta, *overrides), meta.rank_columns[field.name]
    scope = meta.scope(selection.condition, checked_as_of(as_of))
    scope["clock"] = field.name
    if _checks.whole(limit, "n") <= 0:
        return []
    tables = selection.tables()
    rankings = [(t, engines.top_by_decay(t, decay, indexed, scope, limit)) for t in tables]
    return reading.merged(rankings, limit)


def keyword_search(
    selection: Selection,
    field_name: str | None,
    text: str,
    limit: int,
    narrower: Condition | None = None,
) -> list[Located]:
    meta = selection.meta
    field = the_field(meta, field_name, meta.searchable, "BM25Field")
    conditions = all_of([part for part in (selection.condition, narrower) if part])
    query = field._search(meta.scope(conditions), _checks.query(text))
    if _checks.whole(limit, "limit") <= 0:
        return []
    return reading.ranked(selection.tables(), "search", query, limit)


def weighted_indexes(model: Any, weights: Mapping[str, float]) -> list[WeightedIndex]:
    """What each name in `weights` ranks by."""
    if not isinstance(weights, Mapping) or not weights:
        raise QueryException("indexes must be a dict with at least one name and its weight")
    return [
        (_checks.finite(weight, f"the weight of {name}"), _index(model, name))
        for name, weight in weights.items()
    ]


def _index(model: Any, name: str) -> dict[str, Any]:
    field = model._meta.fields.get(name)
    if hasattr(field, "_index"):
        index: dict[str, Any] = field._index(model._meta)
        return index
    if isinstance(field, SortedField):
        return {"cell": (name, None)}
    cell = _STATE_CELLS.get(name) if field is None else None
    if cell and hasattr(model, _STATE_MIXINS[cell]):
        return {"cell": (cell, None)}
    raise QueryException(
        f"{model._meta.name} has no index {quoted(name)}: use a decay, confidence or sorted field, "
        "priority with WriteFilterMixin, or access_count with AccessTrackerMixin"
    )


def boost(scores: Mapping[str, float] | None) -> list[WeightedIndex]:
    if not scores:
        return []
    if not isinstance(scores, Mapping):
        raise InvalidType(f"a boost must be a dict of keys and scores, not {type(scores).__name__}")
    by_key = {key_text(key): _checks.finite(score, "a boost") for key, score in scores.items()}
    return [(1.0, {"boost": by_key})]


def _ranked(tables: list[Table], query: dict[str, Any], limit: int) -> list[Located]:
    return reading.ranked(tables, "rank", query, limit)


def composite(
    selection: Selection,
    query: dict[str, Any],
    limit: int,
    keep: PostFilter | None,
    rank: Ranker = _ranked,
) -> list[Located]:
    """The best by a mirror's `rank` query. `keep` runs before the limit, once for each record."""
    if _checks.whole(limit, "limit") <= 0:
        return []
    tables = selection.tables()
    if keep is None:
        return rank(tables, query, limit)
    verdicts: dict[str, bool] = {}
    pool = limit
    while True:
        located, kept = rank(tables, query, pool), []
        for table, found in located:
            if found.key not in verdicts:
                verdicts[found.key] = bool(keep(found.key, found.score))
            if verdicts[found.key]:
                kept.append((table, found))
                if len(kept) == limit:
                    return kept
        if len(located) < pool:
            return kept
        pool *= 4


def in_scope(
    selection: Selection, scored: list[tuple[str, float]], as_of: float | None = None
) -> list[Located]:
    """The scored records that the filter and the gate let through, in the order given."""
    meta = selection.meta
    found: dict[str, Located] = {}
    partitions = {table.partition for table in selection.tables()}
    for table, keys in reading.keys_by_table(meta, (key for key, _ in scored)).items():
        if table.partition in partitions:
            query = {"scope": meta.scope(selection.condition, as_of), "keys": keys}
            found |= {row.key: (table, row) for row in engines.find(table, "select", query)}
    return [
        (found[key][0], found[key][1]._replace(score=score))
        for key, score in scored
        if key in found
    ]


RankedList = Iterable[tuple[str, float]]

# The weights that Cortex uses.
_PRESETS = {"cortex": {"vector": 1.0, "keyword": 0.5, "decay": 0.3, "recency": 0.0}}
# The scores of this list are cosines, which start at -1.
_COSINES = "vector"


def fused_scores(
    lists: Mapping[str, RankedList],
    weights: Mapping[str, float] | str | None,
    k: float | None,
    method: str,
) -> list[tuple[str, float]]:
    """Best first."""
    by_score, k = checked_method(method, "method") == "score", resolved_k(k)
    if not lists:
        raise QueryException("fuse needs at least one ranked list, given by keyword")
    if isinstance(weights, str):
        if weights not in _PRESETS:
            raise InvalidValue(f"weights is a dict or {', '.join(_PRESETS)}, not {quoted(weights)}")
        weights = _PRESETS[weights]
    elif not isinstance(weights, Mapping | None):
        raise InvalidType(f"weights must be a dict by list name, not {type(weights).__name__}")
    ranked, scored = [], []
    for name, ranking in lists.items():
        weight = _checks.not_negative((weights or {}).get(name, 1.0), f"the weight of {name}")
        try:
            pairs = [(key_text(key), score) for key, score in ranking]
        except (TypeError, ValueError):
            raise InvalidType(f"{name} must be a list of (key, score) pairs") from None
        if not by_score:
            ranked.append((weight, [key for key, _ in pairs]))
        elif weight:
            pairs = [(key, _checks.finite(score, f"a score in {name}")) for key, score in pairs]
            scored.append((weight, -1.0 if name == _COSINES else 0.0, pairs))
    return _core.max_normalised(scored) if by_score else _core.reciprocal_rank(ranked, k)
