"""The embedding providers that come with ebbtide. Each loads its packages on first use."""

from ebbtide.exceptions import InvalidValue
from ebbtide.retrieval.embedders.local import LocalEmbedder
from ebbtide.retrieval.embedders.openai_compatible import OpenAIEmbedder
from ebbtide.store.vectors_embedder import Embedder, EmbeddingProvider

__all__ = ["EmbeddingProvider", "LocalEmbedder", "OpenAIEmbedder"]


def checked_embedder(embedder: EmbeddingProvider | str) -> Embedder:
    """A provider, or the name of one: `local`, `local:MODEL`, `openai` or `openai:MODEL`."""
    if not isinstance(embedder, str):
        return Embedder(embedder)
    kind, _, model = embedder.partition(":")
    if kind == "local":
        return Embedder(LocalEmbedder(model) if model else LocalEmbedder())
    if kind == "openai":
        return Embedder(OpenAIEmbedder(model) if model else OpenAIEmbedder())
    raise InvalidValue(
        f"embedder is local, local:MODEL, openai, openai:MODEL or a provider, not {embedder!r}"
    )
