"""Gives a bank's entries their vectors, after their text is safely stored."""

import logging
from collections.abc import Callable, Iterator, Sequence

from ebbtide.exceptions import EmbedderMismatch, ProviderError
from ebbtide.memory.drafts import Draft
from ebbtide.memory.results import Receipt
from ebbtide.store.table import Table, run_together
from ebbtide.store.vectors import Space, Text
from ebbtide.store.vectors_embedder import Embedder

_log = logging.getLogger(__name__)

FIELD = "embedding"

_PAGE = 200
# How many older entries that lack vectors each write takes on.
_CATCH_UP = 32
_FAILURES = (ProviderError, EmbedderMismatch)


class BankVectors:
    """One bank and one embedder."""

    def __init__(self, table: Table, embedder: Embedder) -> None:
        self.space = Space(FIELD, ("text", "speaker"), embedder)
        self._table = table
        # Where catching up goes on, so that texts which always fail hold no others back.
        self._after: str | None = None

    def store(self, drafts: list[Draft], write: Callable[[list[Draft]], Receipt]) -> Receipt:
        """Writes the drafts, and then embeds what is new. Another embedder's bank refuses first."""
        if all(draft.refusal for draft in drafts):
            return write(drafts)
        state = run_together([self.space.claim(self._table)])[0]
        receipt = write(drafts)
        receipt.embedding_error = self.embed_new(receipt.ids)
        if state["waiting"] and not receipt.embedding_error:
            self._catch_up()
        return receipt

    def embed_new(self, ids: Sequence[str]) -> str | None:
        """Embeds those of the entries that lack vectors. Returns why it could not, if so."""
        try:
            for at in range(0, len(ids), _PAGE):
                keys = list(dict.fromkeys(ids[at : at + _PAGE]))
                while keys and (page := self.space.waiting(self._table, {"keys": keys})):
                    list(self.space.fill(self._table, page))
                    keys = keys[keys.index(page[-1].key) + 1 :]
        except _FAILURES as error:
            _log.warning("entries are stored without vectors for now, because %s", error)
            return str(error)
        return None

    def _catch_up(self) -> None:
        """Embeds a few of the entries that earlier writes left without vectors."""
        page = self.space.waiting(self._table, {"after": self._after, "limit": _CATCH_UP})
        if not page and self._after is not None:
            page = self.space.waiting(self._table, {"limit": _CATCH_UP})
        self._after = page[-1].key if page else None
        try:
            list(self._fill_each(page, lambda error: _log.warning("%s", error)))
        except _FAILURES as error:
            _log.warning("older entries still lack vectors, because %s", error)

    def embed_all(self, replace: bool, progress: Callable[[int], object] | None = None) -> int:
        """Embeds every entry that lacks vectors, and returns how many it did."""
        if replace:
            # The old vectors go only once the new embedder is seen to work.
            self._try_embedder()
        self.space.open(self._table, replace=replace)
        done, after = 0, None
        failures: list[ProviderError] = []
        while page := self.space.waiting(self._table, {"after": after, "limit": _PAGE}):
            done += len(list(self._fill_each(page, failures.append)))
            after = page[-1].key
            if progress:
                progress(len(page))
        if failures:
            raise ProviderError(
                f"{done:,} entries were embedded and {len(failures):,} were not: {failures[0]}"
            ) from failures[0]
        return done

    def _try_embedder(self) -> None:
        self.space.embedder.embed(["hello"], "document")

    def _fill_each(
        self, page: list[Text], rejected: Callable[[ProviderError], object]
    ) -> Iterator[str]:
        """If the embedder works but fails on a page, halves it to find the texts it rejects."""
        try:
            yield from self.space.fill(self._table, page)
        except ProviderError as error:
            self._try_embedder()
            if len(page) == 1:
                rejected(ProviderError(f"the entry {page[0].key} has no vector, because {error}"))
                return
            yield from self._fill_each(page[: len(page) // 2], rejected)
            yield from self._fill_each(page[len(page) // 2 :], rejected)
