"""Stores a long turn, and measures how new its chunks are. It needs numpy."""

import copy
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from ebbtide import _checks
from ebbtide.constants import Defaults
from ebbtide.conversation.changes import Cues
from ebbtide.conversation.chunks import Chunk, chunk_text, distinct, joined, saliences, salient
from ebbtide.conversation.messages import read_message
from ebbtide.exceptions import InvalidValue, ProviderError
from ebbtide.memory._settings import BankVectors
from ebbtide.memory.bank import Bank
from ebbtide.memory.drafts import Draft
from ebbtide.memory.results import Receipt
from ebbtide.memory.schema import CONFIDENCE, DEFAULT_IMPORTANCE, INITIAL_CONFIDENCE
from ebbtide.retrieval.provider import Embedder, EmbeddingProvider, InputType
from ebbtide.retrieval.vectors import chunks_to_embed
from ebbtide.store import operations
from ebbtide.store.cells import LIFT, decode, text_cell, text_in
from ebbtide.store.table import Schema, Step, Table

# One row for each embedder.
CENTROIDS = Schema("ebbtide.Centroid")


class EmbeddedOnce(Embedder):
    """Keeps its vectors, so that those made for drift are the ones that get stored."""

    def __init__(self, provider: EmbeddingProvider) -> None:
        super().__init__(provider)
        self._known: dict[str, bytes] = {}

    def embed(self, texts: Sequence[str], input_type: InputType) -> list[bytes]:
        new = [text for text in dict.fromkeys(texts) if text not in self._known]
        self._known.update(zip(new, super().embed(new, input_type), strict=True))
        return [self._known[text] for text in texts]


class Drift:
    """`each` has the drift of each distinct chunk."""

    def __init__(self, table: Table, embedder: Embedder, chunks: Sequence[str]) -> None:
        self._table, self._key = table.beside(CENTROIDS), embedder.name
        packed = embedder.embed(list(dict.fromkeys(chunks)), "document")
        vectors = np.frombuffer(b"".join(packed), "<i2").reshape(len(packed), -1).astype(float)
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)
        self._mean = vectors.mean(axis=0)
        stored = operations.cells_of(self._table, self._key).get("centroid")
        centroid = np.frombuffer(decode(stored) if stored else b"", "<f8")
        if len(centroid) != len(self._mean):
            centroid = np.zeros_like(self._mean)
        # A mix of unit vectors is no longer than 1, so the distance needs no scaling.
        self.each: list[float] = np.linalg.norm(vectors - centroid, axis=1).tolist()

    def move_centroid(self, share: float) -> Step[float]:
        """Moves it that share of the way to the turn's mean. Its result is the move's length."""
        args = {"key": self._key, "towards": self._mean.astype("<f8").tobytes(), "share": share}
        return Step(self._table, "write.centroid", args, float)


_MOST_STRENGTH = 10.0
_CENTROID_SHARE = 0.1


@dataclass(frozen=True, slots=True)
class Digest:
    """What a turn held. Only `n_chunks` counts the chunks that were not kept.

    `cold_drift` is how far the turn moved the bank's centroid. If nothing was kept, all are zero.
    """

    receipt: Receipt = field(default_factory=Receipt, hash=False)
    n_chunks: int = 0
    n_survived: int = 0
    drift_max: float = 0.0
    drift_mean: float = 0.0
    drift_p90: float = 0.0
    correction_fraction: float = 0.0
    novelty_spread: float = 0.0
    strength: float = 0.0
    cold_drift: float = 0.0


@dataclass(frozen=True, slots=True)
class Choices:
    keep: str
    top_k: int | None
    strength: str
    persistence: bool

    def __post_init__(self) -> None:
        _checks.choice(self.keep, "keep", ("all", "salient"))
        _checks.choice(self.strength, "strength", ("scalar", "hybrid"))
        if self.top_k is not None and _checks.whole(self.top_k, "top_k", 1) and self.keep == "all":
            raise InvalidValue('top_k needs keep="salient"')
        if self.persistence and not Defaults.DECAY_CONFIDENCE_MODULATION_STRENGTH > 0:
            raise InvalidValue("persistence needs DECAY_CONFIDENCE_MODULATION_STRENGTH above 0")


def ingest_turn(bank: Bank, message: object, thread: str | None, how: Choices) -> Digest:
    ready = list(bank.draft_messages([read_message(message)], thread))
    if ready[0].refusal:
        return Digest(bank.write(ready))
    draft = ready[0]
    text = text_in(cast(bytes, draft.cells["text"]))
    chunks = chunk_text(text)
    shares = saliences(chunks)
    if how.keep == "all":
        kept = distinct(chunks)
    elif kept := salient(chunks, shares, how.top_k):
        text = joined(text, kept)
        # Only what is kept may amend.
        draft.cells["text"], draft.said = text_cell(text), draft.said and text
    else:
        return Digest(Receipt(dropped=["not_salient"]), len(chunks))
    novelties = [shares[chunk.position] for chunk in kept]

    bank, drift = _with_drift(bank, draft)
    drifts = drift.each if drift else novelties
    strength = min(_MOST_STRENGTH, 1 + max(drifts)) if how.strength == "hybrid" else 1.0
    draft.cells["importance"] = DEFAULT_IMPORTANCE * strength
    if how.persistence:
        draft.cells |= _slowed_by(1 + max(drifts))
    receipt = bank.write([draft])
    share = min(1.0, _CENTROID_SHARE * strength)
    return Digest(
        receipt,
        n_chunks=len(chunks),
        n_survived=len(kept),
        drift_max=max(drifts),
        drift_mean=float(np.mean(drifts)),
        drift_p90=float(np.percentile(drifts, 90)),
        correction_fraction=_share_with_cues(kept, bank.cues),
        novelty_spread=float(np.std(novelties)),
        strength=strength,
        cold_drift=drift.move_centroid(share).run() if drift and receipt.stored else 0.0,
    )


def _with_drift(bank: Bank, draft: Draft) -> tuple[Bank, Drift | None]:
    """The turn's drift if it can be had, and a bank that will not embed the turn again."""
    if (vectors := bank.settings.vectors) is None:
        return bank, None
    space, twin = vectors.space, copy.copy(bank)
    embedder = EmbeddedOnce(space.embedder.provider)
    twin.settings = bank.settings.using(BankVectors(bank.table, embedder))
    chunks = chunks_to_embed([cast(bytes, draft.cells[name]) for name in space.sources])
    # The turn is stored all the same, and its receipt tells of the failure.
    with suppress(ProviderError):
        return twin, Drift(bank.table, embedder, chunks)
    return twin, None


def _slowed_by(divisor: float) -> dict[str, float]:
    """The cells that divide a row's decay rate. The engines bend a rate only by confidence."""
    lift = math.log2(divisor) / (2 * Defaults.DECAY_CONFIDENCE_MODULATION_STRENGTH)
    return {CONFIDENCE: INITIAL_CONFIDENCE, LIFT: lift}


def _share_with_cues(chunks: list[Chunk], cues: Cues | None) -> float:
    return sum(cues._are_in(chunk.text) for chunk in chunks) / len(chunks) if cues else 0.0
