"""Makes a bank's embedder again, in a process that was not given it.

A recipe holds no address and no key. Texts go to an API only if this process's own environment
leads to the one that made the vectors.
"""

import json
import re
from contextlib import suppress
from functools import lru_cache

from ebbtide.exceptions import EbbtideError
from ebbtide.retrieval.embedders.local import LocalEmbedder
from ebbtide.retrieval.embedders.openai_compatible import OpenAIEmbedder
from ebbtide.retrieval.provider import Embedder

_HUB_MODEL = re.compile(r"local:(\w[\w.-]*/[\w.-]+)")
_COMMON = ("model", "query_prefix", "document_prefix", "similarity_floor")


def recipe_of(embedder: Embedder) -> str | None:
    """None for a provider of the user's own."""
    provider = embedder.provider
    if type(provider) is LocalEmbedder or type(provider) is OpenAIEmbedder:
        return json.dumps(provider._recipe, sort_keys=True)
    return None


@lru_cache(16)
def embedder_of(name: str, recipe: str | None) -> Embedder | None:
    """The embedder with that name, or None if it cannot be made here."""
    # A recipe may be that of another embedder, from a newer release or from an imported file.
    with suppress(EbbtideError, ValueError, LookupError, TypeError):
        if recipe and (made := _made_from(recipe)).name == name and recipe_of(made) == recipe:
            return made
    with suppress(EbbtideError):
        if found := _HUB_MODEL.fullmatch(name):
            return Embedder(LocalEmbedder(found[1]))
    return None


def _made_from(recipe: str) -> Embedder:
    given = json.loads(recipe)
    common = {name: given[name] for name in _COMMON}
    if "endpoint" in given:
        return Embedder(OpenAIEmbedder(**common, dimensions=given["dimensions"]))
    return Embedder(LocalEmbedder(**common, pooling=given["pooling"]))
