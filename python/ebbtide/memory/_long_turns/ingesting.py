"""Stores one long turn: firewall, chunks, salience, gate, drift, digest and strength."""

import copy
import math
from contextlib import suppress
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from ebbtide import _checks
from ebbtide.constants import Defaults
from ebbtide.conversation import _salience
from ebbtide.conversation._chunks import Chunk, chunk_text
from ebbtide.conversation._cues import Cues
from ebbtide.conversation._messages import read_message
from ebbtide.exceptions import InvalidValue, ProviderError
from ebbtide.memory._bank import Bank
from ebbtide.memory._drafts import DEFAULT_IMPORTANCE, Draft
from ebbtide.memory._embedding import BankVectors
from ebbtide.memory._long_turns.drift import Drift, EmbeddedOnce
from ebbtide.memory._record import EntryRecord
from ebbtide.memory._results import Receipt
from ebbtide.store._vectors.space import chunks_to_embed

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
class Settings:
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


def ingest_turn(memory: Bank, message: object, thread: str | None, how: Settings) -> Digest:
    ready = list(memory._turns([read_message(message)], thread))
    if ready[0].refusal:
        return Digest(memory._store(ready))
    draft = ready[0]
    text = cast(bytes, draft.cells["text"])[1:].decode()
    chunks = chunk_text(text)
    shares = _salience.saliences(chunks)
    if how.keep == "all":
        kept = _salience.distinct(chunks)
    elif kept := _salience.salient(chunks, shares, how.top_k):
        text = _salience.joined(text, kept)
        # Only what is kept may amend.
        draft.cells["text"], draft.said = b"s" + text.encode(), draft.said and text
    else:
        return Digest(Receipt(dropped=["not_salient"]), len(chunks))
    novelties = [shares[chunk.position] for chunk in kept]

    memory, drift = _with_drift(memory, draft)
    drifts = drift.each if drift else novelties
    strength = min(_MOST_STRENGTH, 1 + max(drifts)) if how.strength == "hybrid" else 1.0
    draft.cells["importance"] = DEFAULT_IMPORTANCE * strength
    if how.persistence:
        draft.cells |= _slowed_by(1 + max(drifts))
    receipt = memory._store([draft])
    share = min(1.0, _CENTROID_SHARE * strength)
    return Digest(
        receipt,
        n_chunks=len(chunks),
        n_survived=len(kept),
        drift_max=max(drifts),
        drift_mean=float(np.mean(drifts)),
        drift_p90=float(np.percentile(drifts, 90)),
        correction_fraction=_share_with_cues(kept, memory._cues),
        novelty_spread=float(np.std(novelties)),
        strength=strength,
        cold_drift=drift.move_centroid(share) if drift and receipt.stored else 0.0,
    )


def _with_drift(memory: Bank, draft: Draft) -> tuple[Bank, Drift | None]:
    """The turn's drift if it can be had, and a Memory that will not embed the turn again."""
    if (vectors := memory._vectors) is None:
        return memory, None
    space, twin = vectors.space, copy.copy(memory)
    embedder = EmbeddedOnce(space.embedder.provider)
    twin._settings = memory._settings.using(BankVectors(memory._table, embedder))
    chunks = chunks_to_embed([cast(bytes, draft.cells[name]) for name in space.sources])
    # The turn is stored all the same, and its receipt tells of the failure.
    with suppress(ProviderError):
        return twin, Drift(memory._table, embedder, chunks)
    return twin, None


def _slowed_by(divisor: float) -> dict[str, float]:
    """The cells that divide a row's decay rate. The engines bend a rate only by confidence."""
    lift = math.log2(divisor) / (2 * Defaults.DECAY_CONFIDENCE_MODULATION_STRENGTH)
    return {"confidence": EntryRecord.confidence.initial_confidence, "#lift": lift}


def _share_with_cues(chunks: list[Chunk], cues: Cues | None) -> float:
    return sum(cues._are_in(chunk.text) for chunk in chunks) / len(chunks) if cues else 0.0
