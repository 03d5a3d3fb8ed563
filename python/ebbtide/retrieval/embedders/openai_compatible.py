"""An embedder for OpenAI's API, and for the servers that speak it."""

import hashlib
import os
from typing import Any

from ebbtide import _checks
from ebbtide._extras import require
from ebbtide.exceptions import ProviderError
from ebbtide.retrieval.provider import InputType, MeasuredFloor

DEFAULT_MODEL = "text-embedding-3-small"

_TIMEOUT_SECONDS = 30


class OpenAIEmbedder(MeasuredFloor):
    """Calls an `/embeddings` endpoint through the `openai` package, from the `llm` extra.

    `dimensions` asks the model for shorter vectors. Give a `client`, or the options of one, such
    as `base_url` and `api_key`; those default to OPENAI_BASE_URL and OPENAI_API_KEY.
    """

    def __init__(
        self,
        model: str = DEFAULT_MODEL,
        *,
        dimensions: int | None = None,
        max_batch_size: int = 128,
        query_prefix: str = "",
        document_prefix: str = "",
        similarity_floor: float | None = None,
        client: Any = None,
        **client_options: Any,
    ) -> None:
        self.model = _checks.name(model, "a model")
        self.dimensions, self.max_batch_size = dimensions, max_batch_size
        self._prefixes = [_checks.query(prefix) for prefix in (document_prefix, query_prefix)]
        super().__init__(similarity_floor)
        self.name = ":".join(str(p) for p in ("openai", model, dimensions, document_prefix) if p)
        self._client = client or connect(client_options)
        # An address may hold a login, so a bank keeps only a hash of it.
        endpoint = str(getattr(self._client, "base_url", None))
        self._recipe = {
            "model": model,
            "dimensions": dimensions and int(dimensions),
            "query_prefix": query_prefix,
            "document_prefix": document_prefix,
            "similarity_floor": similarity_floor and float(similarity_floor),
            "endpoint": hashlib.sha256(endpoint.encode()).hexdigest()[:8],
        }

    def __repr__(self) -> str:
        return f"OpenAIEmbedder({self.model!r})"

    def embed(self, texts: list[str], input_type: InputType | None = None) -> list[list[float]]:
        """One request for all the texts."""
        prefix = self._prefixes[input_type == "query"]
        size = {} if self.dimensions is None else {"dimensions": self.dimensions}
        inputs = [prefix + text for text in texts]
        reply = self._client.embeddings.create(model=self.model, input=inputs, **size)
        return [item.embedding for item in sorted(reply.data, key=lambda item: item.index or 0)]


def connect(options: dict[str, Any]) -> Any:
    require("llm", "openai")
    import openai

    # A server on this machine often wants no key, but the client insists on one.
    has_server = options.get("base_url") or os.environ.get("OPENAI_BASE_URL")
    key = os.environ.get("OPENAI_API_KEY") or ("unused" if has_server else None)
    try:
        return openai.OpenAI(**{"api_key": key, "timeout": _TIMEOUT_SECONDS, **options})
    except openai.OpenAIError as error:
        raise ProviderError(f"cannot make an OpenAI client: {error}") from error
