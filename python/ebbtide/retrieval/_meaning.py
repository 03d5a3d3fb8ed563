"""Embeds a query for the recall pipeline."""

import logging
from functools import lru_cache

from ebbtide.exceptions import ProviderError
from ebbtide.privacy._outbound import outbound_query
from ebbtide.store._mirror import Mirror
from ebbtide.store._table import Args
from ebbtide.store._vectors.embedder import Embedder
from ebbtide.store._vectors.space import Space

_log = logging.getLogger(__name__)


def probe(space: Space, mirror: Mirror, text: str, index: Args) -> Args | None:
    """The query's vector, or None if recall must do with keywords. `index` names the text index.

    A speaker's name is replaced first. It has a signal of its own, and in the vector it would
    draw every turn that addresses them.
    """
    if not (text := outbound_query(text)).strip():
        return None
    if space.stored(mirror) is None:
        if mirror.ask("count", {"scope": {}}):
            _warn_of_no_vectors((mirror.table.store.namespace, mirror.name))
        return None
    topic = mirror.ask("without_speakers", {**index, "text": text})
    embedded = mirror.without_lock(lambda: _embedded(space.embedder, topic))
    return None if embedded is None else space.probe(mirror, *embedded)


@lru_cache(256)
def _warn_of_no_vectors(_table: object) -> None:
    _log.warning("recalling by keywords alone, because nothing here has a vector yet: call embed()")


def _embedded(embedder: Embedder, text: str) -> tuple[bytes, float] | None:
    try:
        (vector,) = embedder.embed([text], "query")
        # Zeros say nothing, and the weights for vectors would only weaken the keywords.
        return (vector, embedder.floor()) if any(vector) else None
    except ProviderError as error:
        _log.warning("recalling by keywords alone, because %s", error)
        return None
