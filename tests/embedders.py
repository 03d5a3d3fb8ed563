"""Providers whose vectors a test can predict, and a look at the vectors that a server holds."""

import random
import re
import struct
from functools import cache

from ebbtide import _core
from tests import inspection

SYNONYMS = {"puppy": "dog", "hound": "dog", "kitten": "cat", "automobile": "car"}


@cache
def _direction(word, dimensions, seed):
    draw = random.Random(f"{seed} {word}")
    return [draw.gauss(0, 1) for _ in range(dimensions)]


class Words:
    """A text's vector is the sum of a random one for each word. Synonyms share theirs."""

    max_batch_size = 16

    def __init__(self, name="words", dimensions=256):
        self.name, self.dimensions = name, dimensions
        self.calls = []
        self.is_down = False
        self.rejects = None
        self.meanwhile = None

    def vector(self, text):
        words = [SYNONYMS.get(word, word) for word in re.findall(r"\w+", text.lower())] or [""]
        directions = [_direction(word, self.dimensions, self.name) for word in words]
        return [sum(parts) for parts in zip(*directions, strict=True)]

    def embed(self, texts, input_type=None):
        if self.is_down:
            raise ConnectionError("the model is down")
        if self.rejects and any(self.rejects in text for text in texts):
            raise ValueError("this text is not allowed")
        self.calls.append((input_type, texts))
        if action := self.meanwhile:
            self.meanwhile = None
            action()
        return [self.vector(text) for text in texts]

    def seen(self, kind="document"):
        return [text for input_type, texts in self.calls if input_type == kind for text in texts]


def segments(store):
    """The pieces in each segment key."""
    client = store._transport.client
    keys = [key for key in inspection.keys_of(store) if b":vectors:" in key]
    return {key: [piece for piece in client.hvals(key) if piece] for key in keys}


def stored_vectors(store, provider):
    """Every vector on the server, in stored form, sorted."""
    pieces = [piece for held in segments(store).values() for piece in held]
    shape = f"{2 * provider.dimensions}s"
    return sorted(vector for piece in pieces for (vector,) in struct.iter_unpack(shape, piece))


def vectors_of(texts, provider):
    """What `stored_vectors` should be for these texts."""
    chunks = [text[start:end] for text in texts for start, end in _core.chunk_spans(text)]
    return sorted(_core.pack_vector(provider.vector(chunk)) for chunk in chunks)
