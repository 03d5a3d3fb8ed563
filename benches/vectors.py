"""Records with 384-dimension vectors, and an embedder that takes no model's time."""

import zlib
from functools import cache
from typing import Any

import numpy as np

import ebbtide

DIMENSIONS = 384


@cache
def _unit_vector(text: str) -> np.ndarray:
    vector = np.random.default_rng(zlib.crc32(text.encode())).normal(0.58, 1, DIMENSIONS)
    return (vector / np.linalg.norm(vector)).astype(np.float32)


class Lookup:
    """Random vectors that lean one way, so that about a sixth of a bank passes the floor."""

    dimensions, max_batch_size = DIMENSIONS, 256

    def embed(self, texts: list[str], input_type: str | None = None) -> np.ndarray:
        return np.array([_unit_vector(text) for text in texts])


def passage_model() -> Any:
    class Passage(ebbtide.Model):
        number = ebbtide.KeyField(type=int)
        text = ebbtide.StringField()
        keywords = ebbtide.BM25Field(source="text")
        meaning = ebbtide.EmbeddingField("text", Lookup())

    return Passage
