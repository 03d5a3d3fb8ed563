"""Small summaries of the terms that a model's saves have held. They never forget."""

import math
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

from ebbtide import _checks, _core
from ebbtide.constants import MAX_RECORD_BYTES
from ebbtide.exceptions import ModelException, quoted
from ebbtide.models.base import Model, checked_model
from ebbtide.models.field import Field, checked_language
from ebbtide.models.saving import SavePlan
from ebbtide.store.table import Args, Step, Table, ignored

__all__ = ["ExistenceFilter", "FrequencySketch"]

Fingerprinter = Callable[[Any], object]

# What a digest can address: see lua/lib/fields/sketch.lua.
_MOST_CHUNKS, _MOST_LANES = 1 << 32, 12
_BITS_PER_LANE, _COUNTERS_PER_LANE = 64, 16
_MOST_DEPTH = 7


class _Sketch(Field):
    """Each save adds the distinct terms of its fingerprint to its partition's sketch."""

    _lookups = frozenset()
    _has_value = False
    _kind: ClassVar[str]
    # The number of chunks, of lanes in a chunk, and of places in a lane.
    _shape: tuple[int, int, int]

    def __init__(self, fingerprint_fn: Fingerprinter | None, language: str, **options: Any) -> None:
        super().__init__(**options)
        if fingerprint_fn is not None and not callable(fingerprint_fn):
            raise ModelException("fingerprint_fn must be a function of the instance")
        self.fingerprint_fn = fingerprint_fn
        self.language = checked_language(language)

    def _fingerprint(self, instance: Model) -> str:
        return instance.pk if self.fingerprint_fn is None else str(self.fingerprint_fn(instance))

    def _terms(self, fingerprint: object) -> dict[str, Any]:
        text = _checks.text(str(fingerprint), "a fingerprint", MAX_RECORD_BYTES)
        digests = _core.sketch_digests(text, self.language)
        return {"field": self.name, "kind": self._kind, "digests": digests}

    def _follow_save(self, plan: SavePlan) -> None:
        plan.after.append(self._add(plan.table, self._terms(self._fingerprint(plan.instance))))

    def _add(self, table: Table, terms: Args) -> Step[None]:
        return Step(table, "write.sketch", {**terms, "shape": self._shape}, ignored)

    def _estimate(self, table: Table, terms: Args) -> Step[list[int]]:
        """Its result has a number for each term, or none if the table has no sketch."""
        return Step(table, "read.estimate", terms)

    def _estimates(
        self, model: type[Model], fingerprint: object, partition: object
    ) -> Iterator[list[int]]:
        """An estimate for each term, from each partition that has a sketch."""
        meta, args = checked_model(model)._meta, self._terms(fingerprint)
        named = partition is not None
        tables = [meta.table(meta.named_partition(partition))] if named else meta.tables()
        return filter(None, (self._estimate(table, args).run() for table in tables))


class ExistenceFilter(_Sketch):
    """A Bloom filter of the terms of `fingerprint_fn(instance)`, by default of the key.

    A partition with up to `capacity` terms wrongly finds a term at most `error_rate` of the time.
    """

    _kind = "bits"

    def __init__(
        self,
        error_rate: float = 0.01,
        capacity: int = 100_000,
        fingerprint_fn: Fingerprinter | None = None,
        *,
        language: str = "english",
        **options: Any,
    ) -> None:
        super().__init__(fingerprint_fn, language, **options)
        if not isinstance(error_rate, float) or not 0 < error_rate < 1:
            raise ModelException(
                f"error_rate must be above 0 and below 1, not {quoted(error_rate)}"
            )
        self.error_rate = error_rate
        self.capacity = _size(capacity, "capacity", _MOST_CHUNKS)
        self._shape = _bloom_shape(error_rate, self.capacity)

    def might_exist(
        self, model_class: type[Model], fingerprint: str, *, partition: object = None
    ) -> bool:
        """Whether any term of the text may have been saved, in `partition` or else anywhere."""
        return any(map(any, self._estimates(model_class, fingerprint, partition)))

    def definitely_missing(
        self, model_class: type[Model], fingerprint: str, *, partition: object = None
    ) -> bool:
        """Whether no term of the text has ever been saved. True is never wrong."""
        return not self.might_exist(model_class, fingerprint, partition=partition)


class FrequencySketch(_Sketch):
    """A count-min sketch of how many saves held each term. It never counts too few."""

    _kind = "counts"

    def __init__(
        self,
        width: int = 2003,
        depth: int = 7,
        fingerprint_fn: Fingerprinter | None = None,
        *,
        language: str = "english",
        **options: Any,
    ) -> None:
        super().__init__(fingerprint_fn, language, **options)
        self.width = _size(width, "width", _MOST_CHUNKS)
        self.depth = _size(depth, "depth", _MOST_DEPTH)
        per_lane = min(width, _COUNTERS_PER_LANE)
        self._shape = (math.ceil(width / per_lane), depth, per_lane)

    def get_frequency(
        self, model_class: type[Model], fingerprint: str, *, partition: object = None
    ) -> int:
        """The count of the text's rarest term, in `partition` or else in all together."""
        by_term = zip(*self._estimates(model_class, fingerprint, partition), strict=True)
        return min(map(sum, by_term), default=0)


def _size(value: object, what: str, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not 1 <= value <= most:
        raise ModelException(
            f"{what} must be a whole number from 1 to {most:,}, not {quoted(value)}"
        )
    return value


def _bloom_shape(error_rate: float, capacity: int) -> tuple[int, int, int]:
    """Chunks fill unevenly, so the textbook size is only where the search starts."""
    lanes = min(max(round(-math.log2(error_rate)), 1), _MOST_LANES)
    chunks = math.ceil(capacity / (_BITS_PER_LANE * math.log(2)))
    while _false_positive_rate(capacity / chunks, lanes) > error_rate:
        chunks = math.ceil(chunks * 1.05)
        if chunks > _MOST_CHUNKS:
            raise ModelException(f"no filter holds {capacity:,} terms at error_rate={error_rate}")
    return chunks, lanes, _BITS_PER_LANE


def _false_positive_rate(mean_terms: float, lanes: int) -> float:
    """The number of terms in one chunk follows a Poisson distribution."""
    rate, chance = 0.0, math.exp(-mean_terms)
    for terms in range(1, 4 * _BITS_PER_LANE):
        chance *= mean_terms / terms
        rate += chance * (1 - (1 - 1 / _BITS_PER_LANE) ** terms) ** lanes
    return rate
