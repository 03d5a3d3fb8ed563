"""Finds the cosine below which an embedder's texts are unrelated.

Models differ widely: unrelated texts score about 0 under some, and above 0.7 under others.
"""

import math
from abc import ABC, abstractmethod

from ebbtide import _checks
from ebbtide.store._vectors.embedder import InputType

# The floor lies this share of the way from the cosine of unrelated texts up to 1.
_SHARE = 0.27

# No question here is answered by any of the statements.
_QUESTIONS = [
    "How deep is the harbour?",
    "what is the boiling point of ethanol",
    "Who repaired the church organ?",
    "rules for castling in chess",
    "Why do leaves turn red?",
    "When is the tax return due?",
]
_STATEMENTS = [
    "My cousin finally sold her old bicycle.",
    "The compiler rejects unused imports.",
    "We had lentil soup for lunch and it was far too salty.",
    "Trains to the airport leave every twenty minutes.",
    "I can never fall asleep before midnight.",
    "The second act drags, but the costumes are wonderful.",
]


class MeasuredFloor(ABC):
    """A provider whose `similarity_floor`, unless it is given, is measured on first use."""

    def __init__(self, similarity_floor: float | None) -> None:
        given = similarity_floor
        self._floor = None if given is None else _checks.finite(given, "similarity_floor")

    @abstractmethod
    def embed(self, texts: list[str], input_type: InputType | None = None) -> list[list[float]]: ...

    @property
    def similarity_floor(self) -> float:
        """The least cosine that is a match. Unless it was given, the first read measures it."""
        if self._floor is None:
            questions = self.embed(_QUESTIONS, input_type="query")
            statements = self.embed(_STATEMENTS, input_type="document")
            cosines = [_cosine(a, b) for a in questions for b in statements]
            unrelated = sum(cosines) / len(cosines)
            self._floor = unrelated + _SHARE * (1 - unrelated)
        return self._floor


def _cosine(a: list[float], b: list[float]) -> float:
    lengths = math.hypot(*a) * math.hypot(*b)
    return sum(x * y for x, y in zip(a, b, strict=True)) / lengths if lengths else 0.0
