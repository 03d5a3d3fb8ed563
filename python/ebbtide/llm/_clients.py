"""Clients for Anthropic's API and for OpenAI's, through the SDKs of the `llm` extra.

Each SDK retries rate limits and time-outs itself. A server's own words stay out of our messages,
since they can quote the request or the key.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ebbtide import _checks
from ebbtide._extras import require
from ebbtide.constants import Defaults
from ebbtide.exceptions import ProviderError
from ebbtide.retrieval.embedders._openai_compatible import connect

_TIMEOUT_SECONDS = 60


class AnthropicClient:
    """Asks the Messages API for structured output. Without a `model`, each call's hint is used.

    Give a `client`, or the options of one, such as `api_key`, `base_url`, `timeout` and
    `max_retries`. `request_options` are added to every request.
    """

    def __init__(
        self,
        model: str | None = None,
        *,
        client: Any = None,
        request_options: Mapping[str, Any] | None = None,
        **client_options: Any,
    ) -> None:
        self.model = None if model is None else _checks.name(model, "a model")
        self._options = dict(request_options or {})
        if client is None:
            require("llm", "anthropic")
            import anthropic

            options: dict[str, Any] = {"timeout": _TIMEOUT_SECONDS, **client_options}
            client = anthropic.Anthropic(**options)
        self._client = client

    def __repr__(self) -> str:
        return f"AnthropicClient({self.model!r})"

    def complete(
        self,
        *,
        system: str,
        user: str,
        schema: Mapping[str, Any],
        max_tokens: int,
        model: str | None = None,
    ) -> str:
        """The reply, as JSON text that follows `schema`. Any failure is a `ProviderError`."""
        request = {
            "model": self.model or model or Defaults.VERDICT_MODEL,
            "max_tokens": max_tokens,
            "system": system,
            "messages": [{"role": "user", "content": user}],
            "output_config": {"format": {"type": "json_schema", "schema": schema}},
        }
        with _failures(self):
            reply = self._client.messages.create(**request | self._options)
            ending = getattr(reply, "stop_reason", None)
            text = "".join(block.text for block in reply.content if block.type == "text")
        return _whole(self, text, ending, "end_turn")


class OpenAIClient:
    """Asks a `/chat/completions` endpoint: OpenAI's, or that of Ollama, llama.cpp or vLLM.

    Give a `client`, or the options of one, such as `base_url` and `api_key`; those default to
    OPENAI_BASE_URL and OPENAI_API_KEY. `request_options` are added to every request.
    """

    def __init__(
        self,
        model: str,
        *,
        client: Any = None,
        request_options: Mapping[str, Any] | None = None,
        **client_options: Any,
    ) -> None:
        self.model = _checks.name(model, "a model")
        self._options = dict(request_options or {})
        self._client = client or connect({"timeout": _TIMEOUT_SECONDS, **client_options})

    def __repr__(self) -> str:
        return f"OpenAIClient({self.model!r})"

    def complete(
        self,
        *,
        system: str,
        user: str,
        schema: Mapping[str, Any],
        max_tokens: int,
        model: str | None = None,
    ) -> str:
        """The reply, as JSON text. The hint `model` names another vendor's, so it is not used."""
        shape = {"name": "reply", "strict": True, "schema": schema}
        request = {
            "model": self.model,
            "messages": [{"role": "system", "content": system}, {"role": "user", "content": user}],
            "response_format": {"type": "json_schema", "json_schema": shape},
            "max_completion_tokens": max_tokens,
        }
        with _failures(self):
            choice = self._client.chat.completions.create(**request | self._options).choices[0]
            text, ending = choice.message.content, choice.finish_reason
            ending = "refusal" if choice.message.refusal else ending
        return _whole(self, text, ending, "stop")


@contextmanager
def _failures(client: object) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # An SDK does not check a reply's shape, so any error may come.
        status = getattr(error, "status_code", None)
        cause = type(error).__name__ + (f" (HTTP {status})" if status else "")
        raise ProviderError(f"{client!r} failed: {cause}") from error


def _whole(client: object, text: object, ending: object, normal: str) -> str:
    """A reply that was cut off or refused can still be valid JSON."""
    if ending not in (None, normal):
        raise ProviderError(f"{client!r} did not finish its reply: {ending!s:.40}")
    if not (isinstance(text, str) and text):
        raise ProviderError(f"{client!r} gave no text")
    return text
