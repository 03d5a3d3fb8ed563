"""`Model.query`, and the list-like builder that `filter()` returns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from ebbtide import _checks
from ebbtide._checks import Time
from ebbtide._interruptions import in_thread
from ebbtide.exceptions import QueryException, quoted
from ebbtide.models import ranking, reading
from ebbtide.models.db_key import key_list, key_text
from ebbtide.models.field import field_names
from ebbtide.models.q import Q, term_list
from ebbtide.models.ranking import PostFilter, fused_scores
from ebbtide.models.reading import Located
from ebbtide.models.selection import Selection

if TYPE_CHECKING:
    from ebbtide.models.base import Model

__all__ = ["Query", "QueryBuilder", "QueryException"]

M = TypeVar("M", bound="Model")

_NOT_GIVEN: Any = object()


class _Rankings(Generic[M]):
    """Each ranking obeys the filter and the validity gate before its limit."""

    _parts: tuple[Q | tuple[str, Any], ...] = ()
    _tracks = True

    def __init__(self, model: type[M]) -> None:
        self.model_class = model

    def _selection(self) -> Selection:
        return Selection(self.model_class._meta, self._parts)

    def _loaded(self, located: list[Located], score_as: str | None = None) -> list[M]:
        model: Any = self.model_class
        instances: list[M] = reading.load(model, located)
        if score_as:
            for instance, (_, found) in zip(instances, located, strict=True):
                setattr(instance, score_as, found.score)
        if self._tracks and getattr(model, "_track_reads", False):
            model._stage_reads(instances)
        return instances

    def top_by_decay(
        self,
        field_name: str | None = None,
        n: int = 10,
        decay_rate: float | None = None,
        base_score_field: str | None = None,
        *,
        as_of: Time | None = None,
    ) -> list[M]:
        """The `n` records with the best decayed score. `as_of` moves only the validity gate."""
        overrides = (decay_rate, base_score_field)
        return self._loaded(
            ranking.top_by_decay(self._selection(), field_name, n, overrides, as_of)
        )

    def keyword_search(self, query_text: str, field: str | None = None, limit: int = 10) -> list[M]:
        """The best records by BM25, each with its `_bm25_score`."""
        located = ranking.keyword_search(self._selection(), field, query_text, limit)
        return self._loaded(located, "_bm25_score")

    def composite_score(
        self,
        indexes: Mapping[str, float],
        limit: int = 10,
        aggregate: str = "SUM",
        min_score: float | None = None,
        post_filter: PostFilter | None = None,
        co_occurrence_boost: Mapping[str, float] | None = None,
        similarity_boost: Mapping[str, float] | None = None,
        temperature: float = 1.0,
        *,
        as_of: Time | None = None,
    ) -> list[M]:
        """The best records by weighted raw values, combined by SUM, MIN or MAX.

        Boosts map keys to scores. `post_filter(key, score / temperature)` runs after
        `min_score`, which is inclusive, and before `limit`.
        """
        weighted = self._weighted(indexes)
        weighted += ranking.boost(co_occurrence_boost) + ranking.boost(similarity_boost)
        query, keep = self._composite(
            weighted, aggregate, min_score, post_filter, temperature, as_of
        )
        return self._loaded(ranking.composite(self._selection(), query, limit, keep))

    def semantic_search(
        self,
        query_text: str,
        indexes: Mapping[str, float] | None = None,
        limit: int = 10,
        aggregate: str = "SUM",
        min_score: float | None = None,
        post_filter: PostFilter | None = None,
        co_occurrence_boost: Mapping[str, float] | None = None,
        temperature: float = 1.0,
        *,
        field: str | None = None,
    ) -> list[M]:
        """`composite_score`, with each positive cosine to the query as the similarity boost.

        Without a working provider it raises `ProviderError`.
        """
        meta = self.model_class._meta
        embedded = ranking.the_field(meta, field, meta._marked("_similarity"), "EmbeddingField")
        weighted = (self._weighted(indexes) if indexes else []) + ranking.boost(co_occurrence_boost)
        query, keep = self._composite(weighted, aggregate, min_score, post_filter, temperature)
        if (similarity := embedded._similarity(query_text)) is None:
            return []
        located = ranking.composite(self._selection(), query, limit, keep, similarity.ranked)
        return self._loaded(located)

    def _weighted(self, indexes: Mapping[str, float]) -> list[ranking.WeightedIndex]:
        weighted = ranking.weighted_indexes(self.model_class, indexes)
        fields = self.model_class._meta.fields
        for name in indexes.keys() & fields.keys():
            self._selection().require_partition(fields[name])
        return weighted

    def _composite(
        self,
        weighted: list[ranking.WeightedIndex],
        aggregate: str,
        min_score: float | None,
        post_filter: PostFilter | None,
        temperature: float,
        as_of: Time | None = None,
    ) -> tuple[dict[str, Any], PostFilter | None]:
        """A mirror's `rank` query, and what decides which of its results stay."""
        selection, meta = self._selection(), self.model_class._meta
        if not isinstance(aggregate, str) or aggregate.upper() not in ("SUM", "MIN", "MAX"):
            raise QueryException(f"aggregate must be SUM, MIN or MAX, not {quoted(aggregate)}")
        if _checks.finite(temperature, "temperature") <= 0:
            raise QueryException(f"temperature must be above 0, not {temperature}")
        query = {
            "scope": meta.scope(selection.condition, ranking.checked_as_of(as_of)),
            "indexes": weighted,
            "aggregate": aggregate.upper(),
            "min_score": None if min_score is None else _checks.finite(min_score, "min_score"),
        }
        _checks.optional_function(post_filter, "post_filter")
        return query, post_filter and (lambda key, score: post_filter(key, score / temperature))

    def fuse(
        self,
        k: float | None = None,
        limit: int = 10,
        post_filter: PostFilter | None = None,
        weights: Mapping[str, float] | str | None = None,
        *,
        method: str = "rrf",
        **ranked_lists: Iterable[tuple[str, float]],
    ) -> list[M]:
        """Fuses lists of `(key, score)`. Each result has its `_rrf_score`.

        `method="rrf"` uses their order alone; `k` defaults to EBBTIDE_RRF_K, else 60. `"score"`
        scales each list by its best score. `weights` is by list name, or the preset `"cortex"`.
        """
        _checks.optional_function(post_filter, "post_filter")
        fused = fused_scores(ranked_lists, weights, k, method)
        most = min(max(_checks.whole(limit, "limit"), 0), len(fused))
        located = ranking.in_scope(self._selection(), fused)
        kept = (
            item for item in located if not post_filter or post_filter(item[1].key, item[1].score)
        )
        return self._loaded(list(islice(kept, most)), "_rrf_score")


class QueryBuilder(_Rankings[M], Sequence[Any]):
    """A filter. Each method returns a new builder. As a list it reads its records once."""

    _order: str | None = None
    _limit: int | None = None
    _names: tuple[str, ...] | None = None
    _compiled: Selection | None = None
    _results: list[Any] | None = None

    def _with(self, **changes: object) -> Self:
        builder = object.__new__(type(self))
        builder.__dict__ = {**vars(self), "_results": None, **changes}
        return builder

    def _selection(self) -> Selection:
        return self._compiled or super()._selection()

    def filter(self, *conditions: Q, **terms: Any) -> Self:
        """Adds terms that must all hold. `order_by`, `limit` and `values` may be among them."""
        return self._with()._narrow(conditions, terms)

    def _narrow(self, conditions: tuple[Q, ...], terms: dict[str, Any]) -> Self:
        """`filter`, on a builder that nobody else has yet."""
        order, limit = terms.pop("order_by", None), terms.pop("limit", None)
        names = terms.pop("values", None)
        nested = Q()._joined("all", *conditions)._flat_parts() if conditions else ()
        self._parts = (*self._parts, *nested, *term_list(terms))
        self._compiled = Selection(self.model_class._meta, self._parts)
        builder = self if order is None else self.order_by(order)
        builder = builder if limit is None else builder.limit(limit)
        return builder if names is None else builder.values(*field_names(names, "values"))

    def order_by(self, name: str) -> Self:
        """Sorts by a field; `-name` puts the largest first. None is the smallest."""
        self._require_fields([name.removeprefix("-") if isinstance(name, str) else name])
        return self._with(_order=name)

    def limit(self, n: int) -> Self:
        """Keeps the first `n` records."""
        return self._with(_limit=_checks.whole(n, "limit", minimum=0))

    def values(self, *names: str) -> Self:
        """Gives dicts of these fields, or of all, in place of instances."""
        self._require_fields(names)
        return self._with(_names=names or tuple(self.model_class._meta.stored_fields))

    def no_track(self) -> Self:
        """Stages no reads."""
        return self._with(_tracks=False)

    def _require_fields(self, names: Iterable[str]) -> None:
        for name in names:
            if not isinstance(name, str) or name not in self.model_class._meta.stored_fields:
                raise QueryException(f"{self.model_class._meta.name} has no field {quoted(name)}")

    def _located(self) -> list[Located]:
        order = self._order or self.model_class._meta.order_by
        return reading.select(self._selection(), order, self._limit)

    def _presented(self, located: list[Located]) -> list[Any]:
        if self._names is None:
            return self._loaded(located)
        instances = reading.load(self.model_class, located)
        return [{name: getattr(record, name) for name in self._names} for record in instances]

    def _cached(self) -> list[Any]:
        if self._results is None:
            self._results = self.all()
        return self._results

    def all(self) -> list[Any]:
        """Reads the records afresh."""
        return self._presented(self._located())

    def first(self) -> Any:
        """The first record, or None."""
        return next(iter(self.limit(0 if self._limit == 0 else 1).all()), None)

    def last(self) -> Any:
        """The last record, or None."""
        return next(iter(self._presented(self._located()[-1:])), None)

    def count(self) -> int:  # type: ignore[override]
        """How many records match, whatever the limit."""
        return reading.count(self._selection())

    def __len__(self) -> int:
        return len(self._cached())

    def __getitem__(self, index: Any) -> Any:
        return self._cached()[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._cached())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | QueryBuilder) and self._cached() == list(other)

    def __repr__(self) -> str:
        return f"<QueryBuilder {self.model_class._meta.name} {list(self._parts)}>"


class Query(_Rankings[M]):
    """The reads of one model."""

    def filter(self, *conditions: Q, **terms: Any) -> QueryBuilder[M]:
        """The records for which all terms hold."""
        return QueryBuilder(self.model_class)._narrow(conditions, terms)

    def get(
        self, db_key: object = _NOT_GIVEN, redis_key: str | None = _NOT_GIVEN, **fields: Any
    ) -> M | None:
        """The record with that key, or the only one with those values. None if there is none."""
        given = [key for key in (db_key, redis_key) if key is not _NOT_GIVEN]
        key = next((key for key in given if key is not None), None)
        if key is None:
            # A missing key must not stand for whatever record there is, which may be anyone's.
            if given and not fields:
                return None
            located = self.filter(**fields).limit(2)._located()
        elif fields:
            raise QueryException("get takes a key or field values, not both")
        else:
            key = key_text(key)
            tables = reading.keys_by_table(self.model_class._meta, [key])
            located = [found for table in tables for found in reading.fetch(table, [key])]
        if len(located) > 1:
            raise QueryException(f"several {self.model_class._meta.name} records match: use filter")
        return next(iter(self._loaded(located)), None)

    def get_many(self, redis_keys: Iterable[object], skip_none: bool = False) -> list[M | None]:
        """The records with these keys, in that order. A missing one is None, or is skipped."""
        keys = key_list(redis_keys, "redis_keys")
        tables = reading.keys_by_table(self.model_class._meta, dict.fromkeys(keys))
        located = [found for table, own in tables.items() for found in reading.fetch(table, own)]
        records = {record._stored_key: record for record in self._loaded(located)}
        return [records.get(key) for key in keys if key in records or not skip_none]

    def all(self, **options: Any) -> list[Any]:
        """Every record. It stages no reads."""
        return self.filter(**options).no_track().all()

    def count(self, **terms: Any) -> int:
        """How many records match the terms."""
        return self.filter(**terms).count()

    async def async_get(self, *args: Any, **kwargs: Any) -> M | None:
        """`get`, in a worker thread."""
        return await in_thread(self.get, *args, **kwargs)

    async def async_get_many(self, *args: Any, **kwargs: Any) -> list[M | None]:
        """`get_many`, in a worker thread."""
        return await in_thread(self.get_many, *args, **kwargs)

    async def async_filter(self, *conditions: Q, **terms: Any) -> list[Any]:
        """The list that `filter` stands for, read in a worker thread."""
        return await in_thread(self.filter(*conditions, **terms).all)

    async def async_all(self, **options: Any) -> list[Any]:
        """`all`, in a worker thread."""
        return await in_thread(self.all, **options)

    async def async_count(self, **terms: Any) -> int:
        """`count`, in a worker thread."""
        return await in_thread(self.count, **terms)


class QueryAttribute:
    """Gives each model class a `Query` of its own type."""

    def __get__(self, instance: object, owner: type[M]) -> Query[M]:
        return Query(owner)
