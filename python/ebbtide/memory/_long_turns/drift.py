"""How far a turn's chunks lie from the running centroid of a bank's long turns."""

from collections.abc import Sequence

import numpy as np

from ebbtide import _core
from ebbtide.store._table import Schema, Table
from ebbtide.store._vectors.embedder import Embedder, EmbeddingProvider, InputType

# One row for each embedder.
SCHEMA = Schema("ebbtide.Centroid")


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

    def __init__(self, bank: Table, embedder: Embedder, chunks: Sequence[str]) -> None:
        self._table, self._key = bank.store._table(SCHEMA, bank.partition), embedder.name
        packed = embedder.embed(list(dict.fromkeys(chunks)), "document")
        vectors = np.frombuffer(b"".join(packed), "<i2").reshape(len(packed), -1).astype(float)
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)
        self._mean = vectors.mean(axis=0)
        row = self._table.call("read.get", {"keys": [self._key]})[0]
        centroid = np.frombuffer(_core.unpack(row)["centroid"][1:] if row else b"", "<f8")
        if len(centroid) != len(self._mean):
            centroid = np.zeros_like(self._mean)
        # A mix of unit vectors is no longer than 1, so the distance needs no scaling.
        self.each: list[float] = np.linalg.norm(vectors - centroid, axis=1).tolist()

    def move_centroid(self, share: float) -> float:
        """Moves it that share of the way to the turn's mean. Returns the length of the move."""
        args = {"key": self._key, "towards": self._mean.astype("<f8").tobytes(), "share": share}
        return float(self._table.call("write.centroid", args))
