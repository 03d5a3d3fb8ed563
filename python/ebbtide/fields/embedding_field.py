"""Search by meaning over a text field."""

from typing import Any

from ebbtide import _checks
from ebbtide.exceptions import ModelException, ProviderError
from ebbtide.models import ranking, reading
from ebbtide.models.base import Model, checked_model
from ebbtide.models.field import Field
from ebbtide.models.meta import ModelMeta
from ebbtide.models.reading import Located
from ebbtide.models.saving import SavePlan
from ebbtide.privacy.firewall import outbound_query
from ebbtide.retrieval import vectors
from ebbtide.retrieval.embedders import configured
from ebbtide.retrieval.provider import Embedder, EmbeddingProvider
from ebbtide.retrieval.vectors import Space, Text
from ebbtide.store.cells import VECTORS, Found
from ebbtide.store.mirror import Mirror
from ebbtide.store.table import Table

__all__ = ["EmbeddingField"]

# The least positive cosine that the core can hold is far above this.
_POSITIVE = 1e-30


class EmbeddingField(Field):
    """Keeps vectors of the text field `source` on the server, one for each chunk.

    `provider` defaults to the one given to `configure`. With `auto_embed`, a save embeds the text,
    and stores nothing if that fails. `cache` changes nothing: mirrors always hold the vectors.
    """

    _lookups = frozenset()
    _has_value = False

    def __init__(
        self,
        source: str | None = None,
        provider: EmbeddingProvider | None = None,
        auto_embed: bool = True,
        cache: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.source = source or ""
        self.auto_embed = auto_embed
        self.cache = cache
        self._embedder = None if provider is None else Embedder(provider)

    @property
    def provider(self) -> EmbeddingProvider | None:
        """The field's own provider, else the configured one."""
        space = self._space()
        return space.embedder.provider if space else None

    def _check(self, meta: ModelMeta) -> None:
        self._check_source(meta, self.source)

    def _space(self) -> Space | None:
        embedder = self._embedder or configured()
        return Space(self.name, (self.source,), embedder) if embedder else None

    def _follow_save(self, plan: SavePlan) -> None:
        """Embeds a new text, or an old one that the instance has seen no vector for."""
        stored, text = plan.stored or {}, plan.values.get(self.source)
        if not (self.auto_embed and (space := self._space()) and isinstance(text, str)):
            return
        cell, seen = self._encode(text), f"_{self.name}_embedded_by"
        has_vector = self.name + VECTORS in stored or plan.values.get(seen) == space.embedder.name
        is_new = self.source in plan.changed or (plan.stored is None)
        if is_new or (plan.writes(self.source) and not has_vector):
            assert isinstance(cell, bytes)
            for steps in space.steps(plan.table, [Text(plan.key, [cell])]):
                plan.after += steps
            plan.values[seen] = space.embedder.name

    def _similarity(self, text: str) -> "Similarity | None":
        """The embedded query, or None if it is blank."""
        if not (text := outbound_query(_checks.query(text))).strip():
            return None
        if (space := self._space()) is None:
            raise ProviderError(f"{self.name} has no provider: give it one, or call configure()")
        return Similarity(space, space.embedder.embed([text], "query")[0])

    @staticmethod
    def embed(
        model_class: type[Model], field_name: str | None = None, *, replace: bool = False
    ) -> int:
        """Embeds the records that lack vectors, in every partition, and returns how many.

        `replace` first deletes the field's vectors, which a change of provider needs.
        """
        meta = checked_model(model_class)._meta
        field = ranking.the_field(
            meta, field_name, meta.fields_of(EmbeddingField), "EmbeddingField"
        )
        if (space := field._space()) is None:
            raise ModelException(f"{field.name} has no provider: give it one, or call configure()")
        return sum(vectors.fill_all(space, table, replace) for table in meta.tables())


class Similarity:
    """One query's positive cosines, as one more index of a ranking."""

    def __init__(self, space: Space, vector: bytes) -> None:
        self._space, self._vector = space, vector

    def rank(self, mirror: Mirror, query: dict[str, Any], limit: int) -> list[Found]:
        probe = self._space.probe(mirror, self._vector, _POSITIVE)
        indexes = [*query.get("indexes", ()), *([(1.0, {"similar": probe})] if probe else [])]
        return mirror.find("rank", {**query, "indexes": indexes, "limit": limit})

    def ranked(self, tables: list[Table], query: dict[str, Any], limit: int) -> list[Located]:
        rankings = []
        for table in tables:
            with table.mirror() as mirror:
                rankings.append((table, self.rank(mirror, query, limit)))
        return reading.merged(rankings, limit)
