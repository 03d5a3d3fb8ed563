"""What an embedding provider must offer, and the checks on what it returns."""

import logging
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Literal, Protocol, TypeVar

from ebbtide import _checks, _core
from ebbtide._interruptions import is_from_signal
from ebbtide.exceptions import EmbedderMismatch, InvalidType, InvalidValue, ProviderError, quoted

T = TypeVar("T")
InputType = Literal["document", "query"]

MAX_DIMENSIONS = 16_384
DEFAULT_BATCH = 32
DEFAULT_FLOOR = 0.3

_log = logging.getLogger(__name__)


class EmbeddingProvider(Protocol):
    """Turns texts into vectors. Any object with `embed` will do, and it may also have:

    - `dimensions`: the length that each vector must have.
    - `max_batch_size`: the most texts in one call; by default 32.
    - `name`: tells its vectors from another provider's; by default its class, `model` and
      `dimensions`.
    - `similarity_floor`: the least cosine at which texts are related; by default 0.3.
    """

    def embed(self, texts: list[str], input_type: InputType | None = None) -> Any:
        """One vector for each text: lists of floats, or an array."""


@lru_cache(256)
def _warn_of_zeros(embedder: str) -> None:
    """No error, since some models give zeros for a text with no word that they know."""
    _log.warning("the embedder %s gave a vector of zeros, so only words match that text", embedder)


class Embedder:
    """A provider whose failures are `ProviderError`s, and whose vectors are in stored form."""

    def __init__(self, provider: EmbeddingProvider) -> None:
        if isinstance(provider, type) or not callable(getattr(provider, "embed", None)):
            raise InvalidType(
                "an embedder needs a method embed(texts, input_type), "
                f"and {quoted(provider)} has none"
            )
        self.provider = provider
        size, batch = (getattr(provider, name, None) for name in ("dimensions", "max_batch_size"))
        self._dimensions = None if size is None else _checks.whole(size, "dimensions", 1)
        self._batch = DEFAULT_BATCH if batch is None else _checks.whole(batch, "max_batch_size", 1)
        self.name = _checks.name(self._name(), "an embedder's name")

    def _name(self) -> object:
        if name := getattr(self.provider, "name", None):
            return name
        models = [getattr(self.provider, name, None) for name in ("model", "model_name", "_model")]
        parts = [type(self.provider).__name__, *[m for m in models if isinstance(m, str)][:1]]
        return ":".join([*parts, str(self._dimensions)] if self._dimensions else parts)

    def floor(self) -> float:
        with self._guarded():
            floor = _in_time(lambda: getattr(self.provider, "similarity_floor", None))
        return DEFAULT_FLOOR if floor is None else _checks.finite(floor, "similarity_floor")

    def embed(self, texts: Sequence[str], input_type: InputType) -> list[bytes]:
        """The vectors, all of one length."""
        batches = (list(texts[at : at + self._batch]) for at in range(0, len(texts), self._batch))
        vectors = [vector for batch in batches for vector in self._embed_batch(batch, input_type)]
        for size in {len(vector) // 2 for vector in vectors}:
            if size != (expected := self._dimensions or len(vectors[0]) // 2):
                raise EmbedderMismatch(
                    f"the embedder {self.name} gave a vector of {size} dimensions, not {expected}"
                )
            if not 0 < size <= MAX_DIMENSIONS:
                raise EmbedderMismatch(
                    f"a vector needs 1 to {MAX_DIMENSIONS:,} dimensions, and has {size:,}"
                )
        if not all(map(any, vectors)):
            _warn_of_zeros(self.name)
        return vectors

    def _embed_batch(self, texts: list[str], input_type: InputType) -> list[bytes]:
        with self._guarded():
            answer = _in_time(lambda: self.provider.embed(texts, input_type=input_type))
            rows = answer.tolist() if hasattr(answer, "tolist") else list(answer)
        try:
            vectors = [_core.pack_vector(row) for row in rows]
        except (TypeError, InvalidValue, OverflowError) as error:
            raise self._failure(f"it did not return lists of finite numbers ({error})") from None
        if len(vectors) != len(texts):
            raise self._failure(f"it returned {len(vectors)} vectors for {len(texts)} texts")
        return vectors

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except ProviderError:
            raise
        except Exception as error:  # A provider is the user's code, and may raise anything.
            if is_from_signal(error):
                raise
            raise self._failure(f"{type(error).__name__}: {error}") from error

    def _failure(self, cause: str) -> ProviderError:
        return ProviderError(f"the embedder {self.name} failed: {cause}")


_seconds_left = math.inf


def hurry(seconds: float) -> None:
    """For a short process: once providers have failed, or taken this long, each call fails."""
    global _seconds_left
    _seconds_left = seconds


def _in_time(call: Callable[[], T]) -> T:
    """A call that is late is left behind on its thread, which the process must not wait for."""
    global _seconds_left
    if _seconds_left == math.inf:
        return call()
    # Slow to import, and most processes do not hurry.
    from concurrent.futures import ThreadPoolExecutor

    if (seconds := _seconds_left) <= 0:
        raise ProviderError("the embedder has failed, or has used up its time")
    started, _seconds_left = time.monotonic(), 0.0
    try:
        result = ThreadPoolExecutor(1).submit(call).result(seconds)
    except TimeoutError:
        raise ProviderError("the embedder did not answer in time") from None
    _seconds_left = seconds - (time.monotonic() - started)
    return result


# Finds the cosine below which an embedder's texts are unrelated.
# Models differ widely: unrelated texts score about 0 under some, and above 0.7 under others.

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
