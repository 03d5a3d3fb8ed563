"""A `Memory`'s zone, language and embedder: those that it was given, else the bank's own."""

import copy
import logging
from collections.abc import Callable
from datetime import tzinfo
from functools import lru_cache

from ebbtide import _checks, _core, _zones
from ebbtide.memory._embedding import BankVectors
from ebbtide.memory._record import META, TEXT_CELLS
from ebbtide.retrieval._pipeline import Recall
from ebbtide.retrieval._weights import Tuning
from ebbtide.retrieval.embedders import EmbeddingProvider, _remembered, checked_embedder
from ebbtide.store import _bank_settings
from ebbtide.store._bank_settings import EMBEDDER, LANGUAGE, TIMEZONE
from ebbtide.store._table import Step, Table

_log = logging.getLogger(__name__)

# As an embedder, it leaves the bank's own unused.
NO_EMBEDDER = "none"


class Settings:
    """The bank's own are those of the latest reply, so ask after the call that they serve."""

    def __init__(
        self,
        table: Table,
        timezone: str | None,
        language: str | None,
        embedder: EmbeddingProvider | str | None,
        tuning: Tuning,
    ) -> None:
        self._table, self._tuning = table, tuning
        self._zone = None if timezone is None else _zones.named(timezone)
        self._language = language
        if language is not None:
            _checks.choice(language, "language", _core.LANGUAGES)
        self._follows_embedder = embedder is None
        self.given_vectors: BankVectors | None = None
        recipe = None
        if embedder is not None and not (isinstance(embedder, str) and embedder == NO_EMBEDDER):
            self.given_vectors = BankVectors(table, checked_embedder(embedder))
            recipe = _remembered.recipe_of(self.given_vectors.space.embedder)
        given = {TIMEZONE: timezone, LANGUAGE: language, EMBEDDER: recipe}
        changes = {name: value for name, value in given.items() if value}
        # Each write takes these along, so that the bank remembers what was given.
        self.steps = [Step(table, "write.settings", {"set": changes})] if changes else []
        self._remembered: tuple[object, BankVectors | None] = (None, None)
        self._recall: tuple[object, Recall] | None = None

    @property
    def zone(self) -> tzinfo:
        return self._zone or _bank_settings.zone_of(self._table)

    def zone_on_demand(self) -> Callable[[], tzinfo]:
        """For reading a call's arguments. It asks the server once, if any time lacks a zone."""
        asked: list[tzinfo] = []

        def zone() -> tzinfo:
            if not asked:
                if self._zone is None:
                    self.refresh()
                asked.append(self.zone)
            return asked[0]

        return zone

    def refresh(self) -> None:
        packed = self._table.head()[1]
        self._table.heard.note(_core.unpack(packed) if packed else {})

    @property
    def language(self) -> str:
        return self._language or _bank_settings.language_of(self._table)

    @property
    def vectors(self) -> BankVectors | None:
        if not self._follows_embedder or (name := self._table.heard.embedder) is None:
            return self.given_vectors
        known = (name.decode(), _bank_settings.stored(self._table, EMBEDDER))
        if known != self._remembered[0]:
            if (embedder := _remembered.embedder_of(*known)) is None:
                _warn_of_unknown_embedder(known[0])
            self._remembered = (known, BankVectors(self._table, embedder) if embedder else None)
        return self._remembered[1]

    def using(self, vectors: BankVectors) -> "Settings":
        other = copy.copy(self)
        other.given_vectors, other._follows_embedder = vectors, False
        return other

    def recall(self) -> Recall:
        language, vectors, zone = chosen = (self.language, self.vectors, self.zone)
        if (last := self._recall) is None or last[0] != chosen:
            space = vectors.space if vectors else None
            pipeline = Recall(META, TEXT_CELLS, language, space, self._tuning, zone)
            last = self._recall = (chosen, pipeline)
        return last[1]


@lru_cache(256)
def _warn_of_unknown_embedder(name: str) -> None:
    _log.warning(
        "matching by words alone, because the bank's vectors are from %r, which this process "
        "cannot make by itself: give it as the embedder",
        name,
    )
