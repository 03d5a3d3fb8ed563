"""The recall pipeline. `Memory` and `ContextAssembler` both call it; the scoring is in Rust."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import tzinfo
from functools import lru_cache
from typing import Literal, NamedTuple, TypedDict

from ebbtide import _checks, _zones
from ebbtide.exceptions import ProviderError
from ebbtide.privacy.firewall import outbound_query
from ebbtide.retrieval.provider import Embedder
from ebbtide.retrieval.vectors import Space
from ebbtide.retrieval.weights import Tuning
from ebbtide.store.cells import Found
from ebbtide.store.engines import Decay
from ebbtide.store.mirror import Mirror, Queries
from ebbtide.store.table import Args


class Why(dict[str, float]):
    """Each signal's share of a score. The shares add up to it."""

    terms: list[str]
    """The words of the query that the text holds."""

    def __init__(self, shares: Mapping[str, float], terms: Iterable[str] = ()) -> None:
        super().__init__(shares)
        self.terms = list(terms)


class Surroundings(NamedTuple):
    """The question that a text answers, its document's title, and when its words were said."""

    question: str | None = None
    title: str | None = None
    times: Sequence[float] = ()


# How much is told of each match. Each tells what those before it do.
Telling = Literal["reasons", "surroundings", "grounds"]
Grounds = list[tuple[str, float]]


class Match(NamedTuple):
    """A recalled record. `span` is the UTF-8 byte range of its text that matched best.

    `grounds` are what its relevance was read from: those of the query, and its own.
    """

    found: Found
    span: tuple[int, int]
    why: Why
    relevance: float = 0.0
    surroundings: Surroundings | None = None
    grounds: Sequence[Grounds] | None = None


class Searched(TypedDict):
    """Which cells recall reads. `confidence` is a cell, and the value of an absent one."""

    cells: Mapping[str, object]
    language: str
    confidence: tuple[str, float] | None


class Recall:
    """Recall over one kind of record. Days are those of `zone`, by default the machine's.

    `decay` is asked on each call, since `Defaults` may change. With a `space`, vectors count too.
    """

    def __init__(
        self,
        searched: Searched,
        decay: Callable[[], Decay],
        space: Space | None = None,
        tuning: Tuning | None = None,
        zone: tzinfo | None = None,
    ) -> None:
        self._query, self._decay, self._zone = searched, decay, zone
        self._space, self._tuning = space, tuning or Tuning()
        self._same_text = space is not None and space.sources[0] == searched["cells"]["text"]

    def run(
        self, mirror: Mirror, text: str, scope: Mapping[str, object], limit: int
    ) -> list[Match]:
        """The best matches in a mirror that is up to date, one for each text."""
        return matches_of(mirror, self.request(mirror, text, scope, limit))

    def is_between_people(self, mirror: Mirror) -> bool:
        """Whether the weights for people who talk to each other apply."""
        return mirror.is_between_people({**self._query, "text": ""})

    def records(
        self, mirror: Mirror, text: str, scope: Mapping[str, object], limit: int
    ) -> list[Found]:
        """The records of `run`, without the work of explaining them."""
        request = self.request(mirror, text, scope, limit) | {"telling": "record"}
        return mirror.find("recalled", request)

    def request(
        self, mirror: Mirror, text: str, scope: Mapping[str, object], limit: int
    ) -> dict[str, object]:
        """The query as the core takes it. With an embedder, the mirror may be newer afterwards."""
        text = _checks.query(text)
        probe = self._space and _probe(self._space, mirror, text, self._query)
        return {
            **self._query,
            "scope": scope,
            "text": text,
            "meaning": probe and (probe, self._same_text),
            "decay": self._decay(),
            "weights": self._tuning.for_core(with_vectors=bool(probe)),
            "limit": limit,
            "zone": _zones.rules(self._zone or _zones.of_machine()),
        }


def matches_of(mirror: Queries, request: Args) -> list[Match]:
    return [
        Match(found, span, Why(shares, terms), relevance, around and Surroundings(*around), grounds)
        for found, (span, shares, terms, relevance, around, grounds) in mirror.recall(request)
    ]


_log = logging.getLogger(__name__)


def _probe(space: Space, mirror: Mirror, text: str, index: Args) -> Args | None:
    """The query's vector, or None if recall must do without. `index` names the text index.

    A speaker's name is replaced first. It has a signal of its own, and in the vector it would
    draw every turn that addresses them.
    """
    if not (text := outbound_query(text)).strip():
        return None
    if space.stored(mirror) is None:
        if mirror.count({"scope": {}}):
            _warn_of_no_vectors((mirror.table.store.namespace, mirror.name))
        return None
    topic = mirror.topic({**index, "text": text})
    embedded = mirror.without_lock(lambda: _embedded(space.embedder, topic))
    return None if embedded is None else space.probe(mirror, *embedded)


@lru_cache(256)
def _warn_of_no_vectors(_table: object) -> None:
    _log.warning("recalling without the embedder, because nothing has a vector yet: call embed()")


def _embedded(embedder: Embedder, text: str) -> tuple[bytes, float] | None:
    try:
        (vector,) = embedder.embed([text], "query")
        # Zeros say nothing, and the weights for vectors would only weaken the keywords.
        return (vector, embedder.floor()) if any(vector) else None
    except ProviderError as error:
        _log.warning("recalling without the embedder, because %s", error)
        return None
