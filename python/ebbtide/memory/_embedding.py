"""Gives a bank's entries their vectors, after their text is safely stored."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from ebbtide.exceptions import EmbedderMismatch, ProviderError, StoreFull, StoreUnavailable
from ebbtide.memory._results import Receipt
from ebbtide.memory._writing import Progress
from ebbtide.store._table import Table, run_together
from ebbtide.store._vectors import backlog
from ebbtide.store._vectors.embedder import Embedder
from ebbtide.store._vectors.space import Space

SOURCES = ("text", "speaker")

_log = logging.getLogger(__name__)

# How many older entries that lack vectors each write takes on.
_CATCH_UP = 32
# The text is stored by then, so the caller must still get its receipt.
_FAILURES = (ProviderError, EmbedderMismatch, StoreFull, StoreUnavailable)


class BankVectors:
    """One bank and one embedder."""

    def __init__(self, table: Table, embedder: Embedder) -> None:
        self.space = Space("embedding", SOURCES, embedder)
        self._table = table
        # Where catching up goes on, so that texts which always fail hold no others back.
        self._after: str | None = None

    def claim(self) -> bool:
        """Refuses a bank with another embedder's vectors. Returns whether any entry lacks some."""
        return bool(run_together([self.space.claim(self._table, opens=True)])[0]["waiting"])

    def follow(self, receipt: Receipt, is_behind: bool, progress: Progress | None) -> None:
        """Embeds what a write has stored, and a few of the older entries that lack vectors."""
        receipt.embedding_error = self.embed_new(receipt.ids, progress)
        if is_behind and not receipt.embedding_error:
            self._catch_up()

    def embed_new(self, ids: Sequence[str], progress: Progress | None = None) -> str | None:
        """Embeds those of the entries that lack vectors. Returns why it could not, if so."""
        cause = None
        for at in range(0, len(ids), backlog.PAGE):
            keys = ids[at : at + backlog.PAGE]
            cause = cause or self._embed(list(dict.fromkeys(keys)))
            if progress:
                progress(len(keys))
        return cause

    def embed_all(self, replace: bool, progress: backlog.Progress | None = None) -> int:
        return backlog.fill_all(self.space, self._table, replace, progress)

    def unembedded(self, counts: Mapping[str, Any]) -> int:
        """How many entries lack vectors, by what lua/read/count.lua returned."""
        space = counts.get("spaces", {}).get(self.space.field)
        is_ours = space and space["embedder"] == self.space.embedder.name.encode()
        return int(counts["stored"] - (space["whole"] if is_ours else 0))

    def _embed(self, keys: list[str]) -> str | None:
        try:
            while keys and (page := self.space.waiting(self._table, {"keys": keys})):
                list(self.space.fill(self._table, page))
                keys = keys[keys.index(page[-1].key) + 1 :]
        except _FAILURES as error:
            _log.warning("entries are stored without vectors for now, because %s", error)
            return str(error)
        return None

    def _catch_up(self) -> None:
        """Embeds a few of the entries that earlier writes left without vectors."""
        try:
            page = self.space.waiting(self._table, {"after": self._after, "limit": _CATCH_UP})
            if not page and self._after is not None:
                page = self.space.waiting(self._table, {"limit": _CATCH_UP})
            self._after = page[-1].key if page else None
            list(backlog.fill_page(self.space, self._table, page, _log.warning))
        except _FAILURES as error:
            _log.warning("older entries still lack vectors, because %s", error)
