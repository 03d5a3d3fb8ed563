"""The embedding providers that come with ebbtide. Each loads its packages on first use."""

from functools import cache

from ebbtide.exceptions import InvalidValue
from ebbtide.retrieval.embedders.local import LocalEmbedder
from ebbtide.retrieval.embedders.openai_compatible import OpenAIEmbedder
from ebbtide.retrieval.provider import Embedder, EmbeddingProvider

__all__ = ["EmbeddingProvider", "LocalEmbedder", "OpenAIEmbedder", "configure"]


_configured: Embedder | None = None


def checked_embedder(embedder: EmbeddingProvider | str) -> Embedder:
    """A provider, or the name of one: `local`, `local:MODEL`, `openai` or `openai:MODEL`."""
    if not isinstance(embedder, str):
        return Embedder(embedder)
    kind, _, model = embedder.partition(":")
    if kind == "local":
        return Embedder(LocalEmbedder(model) if model else _shared_local())
    if kind == "openai":
        return Embedder(OpenAIEmbedder(model) if model else OpenAIEmbedder())
    raise InvalidValue(
        f"embedder is local, local:MODEL, openai, openai:MODEL or a provider, not {embedder!r}"
    )


@cache
def _shared_local() -> LocalEmbedder:
    """A service may open a bank for each request, so they share one tokenizer and floor."""
    return LocalEmbedder()


def configure(embedding_provider: EmbeddingProvider | str | None = None) -> None:
    """Sets the provider of each EmbeddingField that has none of its own. None takes it away."""
    global _configured
    _configured = None if embedding_provider is None else checked_embedder(embedding_provider)


def configured() -> Embedder | None:
    return _configured
