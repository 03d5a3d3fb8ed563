"""What the calls of `Memory` share: a bank's settings, its table, and the way in for drafts."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, TypedDict

from ebbtide import _checks, _core
from ebbtide.conversation._cues import ENGLISH, Cues
from ebbtide.conversation._messages import Message
from ebbtide.exceptions import InvalidType, NotFound
from ebbtide.memory import _turns as turns
from ebbtide.memory import _writing
from ebbtide.memory._amendments.cells import CUE
from ebbtide.memory._drafts import Draft
from ebbtide.memory._embedding import BankVectors
from ebbtide.memory._record import META, SCHEMA, TEXT_CELLS
from ebbtide.memory._results import Receipt
from ebbtide.memory._scope import Id, checked_id
from ebbtide.memory._writing import Progress
from ebbtide.privacy._firewall import Policy
from ebbtide.recipes import _tombstones
from ebbtide.retrieval._pipeline import Recall
from ebbtide.retrieval._reranker import Reranker, Reranking
from ebbtide.retrieval._weights import Fusion, Tuning, WeightSource
from ebbtide.retrieval.embedders import EmbeddingProvider, checked_embedder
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
    language: str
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
        language: str = "english",
        weights: WeightSource | None = None,
        fusion: Fusion | None = None,
        rrf_k: float | None = None,
        cues: Cues | None = ENGLISH,
    ) -> None:
        self._secrets = Policy.checked(secrets, keep)
        _checks.choice(language, "language", _core.LANGUAGES)
        if not isinstance(cues, Cues | None):
            raise InvalidType(f"cues must be Cues or None, not {type(cues).__name__}")
        self.bank = _checks.name(bank, "a bank name")
        self.store = default_store() if store is None else checked_store(store)
        self._cap = None if max_records is None else _checks.whole(max_records, "max_records", 1)
        self._language, self._cues = language, cues
        self._table = self.store._table(SCHEMA, (self.bank,))
        self._vectors = (
            None if embedder is None else BankVectors(self._table, checked_embedder(embedder))
        )
        self._reranking = None if reranker is None else Reranking(reranker)
        space = self._vectors.space if self._vectors else None
        self._recall = Recall(META, TEXT_CELLS, language, space, Tuning(weights, fusion, rrf_k))

    def _turns(self, messages: list[Message], thread: str | None) -> list[Draft]:
        return list(turns.drafts_of(self._secrets, self.bank, messages, thread))

    def _store(self, ready: list[Draft], progress: Progress | None = None) -> Receipt:
        return self._write(list(self._with_cues(ready)), progress)

    def _write(self, ready: Iterable[Draft], progress: Progress | None = None) -> Receipt:
        if self._vectors is None:
            receipt, is_unsettled = _writing.store(self._table, ready, self._cap, progress)
        else:
            receipt, is_unsettled = self._vectors.store(list(ready), self._cap, progress)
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

        return settling.settle(self._table, self._language)

    def _not_found(self, id: Id) -> NotFound:
        id = checked_id(id)
        if _tombstones.stones_in(self._table, None, 1, id):
            return NotFound(f"the entry {id!r} has been evicted: restore it first")
        return NotFound(f"the bank {self.bank!r} has no entry {id!r}")
