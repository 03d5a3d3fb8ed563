"""Keyword search over a text field."""

from collections.abc import Iterable
from typing import Any

from ebbtide.models import ranking
from ebbtide.models.base import Model, checked_model
from ebbtide.models.db_key import key_list
from ebbtide.models.field import Field, checked_language, one_field_name
from ebbtide.models.meta import ModelMeta
from ebbtide.models.selection import Selection

__all__ = ["BM25Field"]


class BM25Field(Field):
    """Makes the text field `source` searchable. Term statistics are per partition.

    `language` picks the stems and the stop words. Nothing is stored: mirrors index the text.
    """

    _lookups = frozenset()
    _has_value = False

    def __init__(self, source: str = "", language: str = "english", **options: Any) -> None:
        super().__init__(**options)
        one_field_name(source, "source")
        self.source = source
        self.language = checked_language(language)

    def _check(self, meta: ModelMeta) -> None:
        self._check_source(meta, self.source)

    def _search(self, scope: dict[str, Any], text: str) -> dict[str, Any]:
        """A mirror's `search` query, less its limit."""
        return {"scope": scope, "source": self.source, "language": self.language, "text": text}

    @staticmethod
    def search(
        model_class: type[Model],
        field_name: str,
        query_text: str,
        limit: int = 10,
        allowed_keys: Iterable[str] | None = None,
    ) -> list[tuple[str, float]]:
        """The best `(key, score)` pairs in all partitions, or among `allowed_keys`.

        To search one agent's records, use `query.filter(...).keyword_search(...)`.
        """
        selection, narrower = Selection(checked_model(model_class)._meta, ()), None
        if allowed_keys is not None:
            narrower = {"keys": key_list(allowed_keys, "allowed_keys")}
        located = ranking.keyword_search(selection, field_name, query_text, limit, narrower)
        return [(found.key, found.score) for _, found in located]
