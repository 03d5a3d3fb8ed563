"""Records with 384-dimension vectors, and an embedder that takes no model's time."""

import zlib
from functools import cache
from typing import Any

import numpy as np

import ebbtide

DIMENSIONS = 384


@cache
def _direction(word: str) -> np.ndarray:
    return np.random.default_rng(zlib.crc32(word.encode())).standard_normal(DIMENSIONS, np.float32)


@cache
def _unit_vector(text: str) -> np.ndarray:
    vector = np.sum([_direction(word) for word in text.lower().split()], axis=0)
    return vector / np.linalg.norm(vector)


class WordSum:
    """Embeds a text as the sum of a random direction for each word, and remembers the result."""

    dimensions = DIMENSIONS
    similarity_floor = 0.2

    def embed(self, texts: list[str], input_type: str | None = None) -> np.ndarray:
        return np.array([_unit_vector(text) for text in texts])


def passage_model() -> Any:
    class Passage(ebbtide.Model):
        number = ebbtide.KeyField(type=int)
        text = ebbtide.StringField()
        keywords = ebbtide.BM25Field(source="text")
        meaning = ebbtide.EmbeddingField("text", WordSum())

    return Passage
