"""Reorders the leading hits by a model that reads the query and each text together."""

import os
from collections.abc import Sequence
from typing import Any, Protocol

from ebbtide import _checks
from ebbtide._interruptions import is_from_signal
from ebbtide.exceptions import InvalidType, InvalidValue, ProviderError
from ebbtide.retrieval.embedders.local import ModelFiles

DEFAULT_MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
DEFAULT_DEPTH = 30


class Reranker(Protocol):
    """Scores texts for a query. Any object with `rerank` will do, and it may also have:

    - `depth`: how many of the leading hits it reads; by default 30, and never fewer than asked for.
    - `weight`: its say in the order, from 0 to 1; by default 1. The rest stays with recall.
    """

    def rerank(self, query: str, texts: list[str]) -> Any:
        """One number for each text, on any scale. Higher is better."""


class LocalReranker:
    """A cross-encoder from the `embed` extra, by hub name or from a folder."""

    def __init__(
        self,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        *,
        depth: int = DEFAULT_DEPTH,
        weight: float = 0.5,
        threads: int | None = None,
    ) -> None:
        self._files = ModelFiles(model, threads)
        self.depth, self.weight = depth, weight

    def __repr__(self) -> str:
        return f"LocalReranker({self._files.model!r})"

    def rerank(self, query: str, texts: list[str]) -> list[float]:
        """The model's logit for each text."""
        scores = [0.0] * len(texts)
        for positions, _, logits in self._files.run([(query, text) for text in texts]):
            if logits.shape[1:] != (1,):
                raise ProviderError(f"{self._files.model} is no cross-encoder with one score")
            for at, logit in zip(positions, logits[:, 0].tolist(), strict=True):
                scores[at] = logit
        return scores


class Reranking:
    """A checked reranker, and how its scores blend with recall's."""

    def __init__(self, reranker: Reranker | str) -> None:
        if isinstance(reranker, str):
            kind, _, model = reranker.partition(":")
            if kind != "local":
                raise InvalidValue(f"reranker is local, local:MODEL or an object, not {reranker!r}")
            reranker = LocalReranker(model or DEFAULT_MODEL)
        if isinstance(reranker, type) or not callable(getattr(reranker, "rerank", None)):
            raise InvalidType("a reranker must be an object with a method rerank(query, texts)")
        self._reranker = reranker
        self.depth = _checks.whole(getattr(reranker, "depth", DEFAULT_DEPTH), "depth", 1)
        self._weight = _checks.fraction(getattr(reranker, "weight", 1.0), "a reranker's weight")

    def changes(self, query: str, texts: list[str], scores: Sequence[float]) -> list[float]:
        """What to add to each score. The reranker's own are first stretched over their range."""
        opinions = self._opinions(query, texts)
        if (span := max(opinions) - min(opinions)) == 0:
            return [0.0] * len(texts)
        # Equal scores still leave the reranker room to order them.
        high, width = max(scores), (max(scores) - min(scores)) or abs(scores[0]) / 2 or 1.0
        targets = [high - width * (max(opinions) - opinion) / span for opinion in opinions]
        return [self._weight * (to - score) for to, score in zip(targets, scores, strict=True)]

    def _opinions(self, query: str, texts: list[str]) -> list[float]:
        try:
            opinions = [_checks.finite(x, "a score") for x in self._reranker.rerank(query, texts)]
        except Exception as error:  # A reranker is the user's code, and may raise anything.
            if is_from_signal(error):
                raise
            raise ProviderError(f"the reranker failed: {type(error).__name__}: {error}") from error
        if len(opinions) != len(texts):
            raise ProviderError(f"the reranker gave {len(opinions)} scores for {len(texts)} texts")
        return opinions
