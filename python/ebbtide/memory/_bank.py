"""What the calls of `Memory` share: a bank's settings, its table, and the way in for drafts."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, TypedDict

from ebbtide import _checks
from ebbtide.conversation._cues import ENGLISH, Cues
from ebbtide.conversation._messages import Message
from ebbtide.exceptions import InvalidType, NotFound
from ebbtide.memory import _writing
from ebbtide.memory._amendments.cells import CUE
from ebbtide.memory._drafts import Draft
from ebbtide.memory._embedding import BankVectors
from ebbtide.memory._messages import turns
from ebbtide.memory._messages.ingesting import Ingest
from ebbtide.memory._messages.turns import Turn
from ebbtide.memory._record import SCHEMA
from ebbtide.memory._results import Receipt
from ebbtide.memory._scope import Id, checked_id
from ebbtide.memory._settings import Settings
from ebbtide.memory._writing import Progress
from ebbtide.privacy._firewall import Policy
from ebbtide.recipes import _tombstones
from ebbtide.retrieval._reranker import Reranker, Reranking
from ebbtide.retrieval._weights import Fusion, Tuning, WeightSource
from ebbtide.retrieval.embedders import EmbeddingProvider
from ebbtide.store._default import checked_store, default_store
from ebbtide.store._store import Store


class Options(TypedDict, total=False):
    """The keyword arguments of `Memory`, for the classes that pass them on."""

    store: Store | None
    embedder: EmbeddingProvider | str | None
    reranker: Reranker | str | None
    max_records: int | None
    secrets: Literal["redact", "drop"]
    keep: Iterable[str | re.Pattern[str]]
    timezone: str | None
    language: str | None
    weights: WeightSource | None
    fusion: Fusion | None
    rrf_k: float | None
    cues: Cues | None


class Bank:
    bank: str
    """The bank's name."""
    store: Store
    """Where it is kept."""

    def __init__(
        self,
        bank: str,
        *,
        store: Store | None = None,
        embedder: EmbeddingProvider | str | None = None,
        reranker: Reranker | str | None = None,
        max_records: int | None = None,
        secrets: Literal["redact", "drop"] = "redact",
        keep: Iterable[str | re.Pattern[str]] = (),
        timezone: str | None = None,
        language: str | None = None,
        weights: WeightSource | None = None,
        fusion: Fusion | None = None,
        rrf_k: float | None = None,
        cues: Cues | None = ENGLISH,
    ) -> None:
        self._secrets = Policy.checked(secrets, keep)
        if not isinstance(cues, Cues | None):
            raise InvalidType(f"cues must be Cues or None, not {type(cues).__name__}")
        self.bank = _checks.name(bank, "a bank name")
        self.store = default_store() if store is None else checked_store(store)
        self._cap = None if max_records is None else _checks.whole(max_records, "max_records", 1)
        self._cues = cues
        self._table = self.store._table(SCHEMA, (self.bank,))
        tuning = Tuning(weights, fusion, rrf_k)
        self._settings = Settings(self._table, timezone, language, embedder, tuning)
        self._reranking = None if reranker is None else Reranking(reranker)

    @property
    def _vectors(self) -> BankVectors | None:
        return self._settings.vectors

    def _turns(
        self, messages: list[Message], thread: str | None, *, is_document: bool = False
    ) -> Iterator[Turn]:
        """Bad input raises at once, and not as the drafts are drawn."""
        turns.check(messages, thread)
        if not messages:
            return iter(())
        given = (self._table, self._settings, self._secrets, messages, thread)
        return Ingest(*given, is_document=is_document).drafts()

    def _store(self, ready: Iterable[Draft], progress: Progress | None = None) -> Receipt:
        return self._write(list(self._with_cues(ready)), progress)

    def _write(self, ready: Iterable[Draft], progress: Progress | None = None) -> Receipt:
        settings, embeds, is_behind = self._settings, progress and self._vectors, True
        if settings.given_vectors:
            ready = list(ready)
            if not all(draft.refusal for draft in ready):
                is_behind = settings.given_vectors.claim()
        # Where there is an embedder, that is the slow part.
        receipt, is_unsettled = _writing.store(
            self._table, ready, self._cap, None if embeds else progress, settings.steps
        )
        if receipt.ids and (vectors := self._vectors):
            vectors.follow(receipt, is_behind, progress if embeds else None)
        if progress and embeds:
            progress(len(receipt.dropped))
        if is_unsettled:
            receipt.amended = self._settle()
        return receipt

    def _with_cues(self, ready: Iterable[Draft]) -> Iterator[Draft]:
        for draft in ready:
            if draft.said and (cue := self._cue(draft.said)):
                draft.cells[CUE] = cue
            yield draft

    def _cue(self, said: str) -> bytes | None:
        if self._cues is None or not self._cues._are_in(said):
            return None
        from ebbtide.memory._amendments import settling

        return settling.cue_cell(said, self._cues)

    def _settle(self) -> list[str]:
        from ebbtide.memory._amendments import settling

        return settling.settle(self._table, self._settings.language)

    def _not_found(self, id: Id) -> NotFound:
        id = checked_id(id)
        if _tombstones.stones_in(self._table, None, 1, id):
            return NotFound(f"the entry {id!r} has been evicted: restore it first")
        return NotFound(f"the bank {self.bank!r} has no entry {id!r}")
