"""A bank's zone, language and embedder: those that a `Memory` was given, else the bank's own."""

import copy
import logging
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, tzinfo
from functools import lru_cache
from typing import Any

from ebbtide import _checks, _core, _zones
from ebbtide.exceptions import EmbedderMismatch, ProviderError, StoreFull, StoreUnavailable
from ebbtide.memory import bank_operations
from ebbtide.memory.results import Progress, Receipt
from ebbtide.memory.schema import (
    CONFIDENCE,
    EMBEDDED_CELLS,
    EMBEDDER,
    INITIAL_CONFIDENCE,
    LANGUAGE,
    ORIGIN,
    TEXT_CELLS,
    TIMEZONE,
    decay,
)
from ebbtide.retrieval.embedders import EmbeddingProvider, checked_embedder, remembered
from ebbtide.retrieval.provider import Embedder
from ebbtide.retrieval.recall import Recall, Searched
from ebbtide.retrieval.vectors import (
    PAGE,
    PageProgress,
    Space,
    Text,
    Unembedded,
    fill_all,
    fill_page,
)
from ebbtide.retrieval.weights import Tuning
from ebbtide.store import operations
from ebbtide.store.table import Step, Table

# What a bank's head keeps for every client: its zone, language, embedder and first name.
# Each reply of the server brings them along, so these give what the latest call on the table heard.


def stored(table: Table, name: str) -> str | None:
    settings = table.heard.settings
    return value.decode() if settings and (value := settings.get(name)) else None


def zone_of(table: Table) -> tzinfo:
    """A bank that does not exist yet would get the machine's. One that has none is in UTC."""
    if table.heard.settings is None:
        return _zones.of_machine()
    return _zones.named(name) if (name := stored(table, TIMEZONE)) else UTC


def language_of(table: Table) -> str:
    return stored(table, LANGUAGE) or "english"


def origin_of(table: Table) -> str:
    """The ids of messages are hashed with this name, which an import under another one keeps."""
    return stored(table, ORIGIN) or str(table.partition[0])


_log = logging.getLogger(__name__)

# How many older entries that lack vectors each write takes on.
_CATCH_UP = 32
# A text that the embedder has rejected is offered to it again once in this many writes.
_RETRY_EVERY = 100
# The text is stored by then, so the caller must still get its receipt.
_FAILURES = (ProviderError, EmbedderMismatch, StoreFull, StoreUnavailable)


class BankVectors:
    """One bank and one embedder."""

    def __init__(self, table: Table, embedder: Embedder) -> None:
        self.space = Space("embedding", EMBEDDED_CELLS, embedder)
        self._table = table
        # Where catching up goes on, so that texts which always fail hold no others back.
        self._after: str | None = None
        self._rejected: set[str] = set()
        self._writes = 0

    def follow(self, receipt: Receipt, seen: Unembedded | None, progress: Progress | None) -> None:
        """Embeds what a write has stored, and a few of the older entries that lack vectors."""
        receipt.embedding_error = self.embed_new(receipt.ids, seen, progress)
        if not receipt.embedding_error:
            self._catch_up(set(receipt.ids), seen)

    def embed_new(
        self, ids: Sequence[str], seen: Unembedded | None, progress: Progress | None = None
    ) -> str | None:
        """Embeds those of the entries that lack vectors. Returns why it could not, if so.

        `seen` is what their write has read, if it knew of the embedder.
        """
        cause = None
        for at in range(0, len(ids), PAGE):
            keys = ids[at : at + PAGE]
            cause = cause or self._embed(list(dict.fromkeys(keys)), seen)
            if progress:
                progress(len(keys))
        return cause

    def embed_all(self, replace: bool, progress: PageProgress | None = None) -> int:
        return fill_all(self.space, self._table, replace, progress)

    def unembedded(self, counts: operations.Counts) -> int:
        """How many entries lack vectors."""
        space = counts.spaces.get(self.space.field, {})
        is_ours = space.get("embedder") == self.space.embedder.name.encode()
        return int(counts.stored - (space["whole"] if is_ours else 0))

    def _embed(self, keys: list[str], seen: Unembedded | None) -> str | None:
        try:
            for page in self._pages(keys, seen):
                list(self.space.fill(self._table, page))
        except _FAILURES as error:
            _log.warning("entries are stored without vectors for now, because %s", error)
            return str(error)
        return None

    def _pages(self, keys: list[str], seen: Unembedded | None) -> Iterator[list[Text]]:
        if seen and seen.is_all:
            texts = {text.key: text for text in seen.texts}
            yield [texts[key] for key in keys if key in texts]
            return
        while keys and (page := self.space.waiting(self._table, keys=keys).run()):
            yield page
            keys = keys[keys.index(page[-1].key) + 1 :]

    def _catch_up(self, own: set[str], seen: Unembedded | None) -> None:
        """Embeds a few of the entries that earlier writes left without vectors."""
        self._writes += 1
        if self._writes % _RETRY_EVERY == 0:
            self._rejected.clear()
        try:
            older = seen.texts if seen and seen.is_all else self._next_older()
            page = [t for t in older if t.key not in own and t.key not in self._rejected]
            del page[_CATCH_UP:]
            done = set(fill_page(self.space, self._table, page, _log.warning))
            self._rejected |= {text.key for text in page} - done
        except _FAILURES as error:
            _log.warning("older entries still lack vectors, because %s", error)

    def _next_older(self) -> list[Text]:
        page = self.space.waiting(self._table, after=self._after, limit=_CATCH_UP).run()
        if not page and self._after is not None:
            page = self.space.waiting(self._table, limit=_CATCH_UP).run()
        self._after = page[-1].key if page else None
        return page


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
            recipe = remembered.recipe_of(self.given_vectors.space.embedder)
        given = {TIMEZONE: timezone, LANGUAGE: language, EMBEDDER: recipe}
        changes = {name: value for name, value in given.items() if value}
        # Each write takes these along, so that the bank remembers what was given.
        self.steps = [bank_operations.change_settings(table, changes)] if changes else []
        self._remembered: tuple[object, BankVectors | None] = (None, None)
        self._recall: tuple[object, Recall] | None = None

    @property
    def zone(self) -> tzinfo:
        return self._zone or zone_of(self._table)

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
        self._table.hear()

    @property
    def language(self) -> str:
        return self._language or language_of(self._table)

    @property
    def vectors(self) -> BankVectors | None:
        if not self._follows_embedder or (name := self._table.heard.embedder) is None:
            return self.given_vectors
        known = (name.decode(), stored(self._table, EMBEDDER))
        if known != self._remembered[0]:
            if (embedder := remembered.embedder_of(*known)) is None:
                _warn_of_unknown_embedder(known[0])
            self._remembered = (known, BankVectors(self._table, embedder) if embedder else None)
        return self._remembered[1]

    def claiming(self, *, opens: bool) -> list[Step[Any]]:
        """Begins a write of texts. It refuses if the vectors are not the given embedder's."""
        given = self.given_vectors
        return [given.space.claim(self._table, opens=opens)] if given else []

    def asking(self, count: int) -> list[Step[Any]]:
        """Ends a write of that many texts, if there is an embedder. Its result is `Unembedded`."""
        vectors = self.vectors
        return [vectors.space.unembedded(self._table, count + _CATCH_UP)] if vectors else []

    def using(self, vectors: BankVectors) -> "Settings":
        other = copy.copy(self)
        other.given_vectors, other._follows_embedder = vectors, False
        return other

    def recall(self) -> Recall:
        language, vectors, zone = chosen = (self.language, self.vectors, self.zone)
        if (last := self._recall) is None or last[0] != chosen:
            space = vectors.space if vectors else None
            searched = Searched(
                cells=TEXT_CELLS, language=language, confidence=(CONFIDENCE, INITIAL_CONFIDENCE)
            )
            pipeline = Recall(searched, decay, space, self._tuning, zone)
            last = self._recall = (chosen, pipeline)
        return last[1]


@lru_cache(256)
def _warn_of_unknown_embedder(name: str) -> None:
    _log.warning(
        "matching without an embedder, because the bank's vectors are from %r, which this process "
        "cannot make by itself: give it as the embedder",
        name,
    )
