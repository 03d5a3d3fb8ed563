"""Clients of language models. Nothing in ebbtide calls one unless it is given one."""

from ebbtide.llm._calls import LLMClient
from ebbtide.llm._clients import AnthropicClient, OpenAIClient

__all__ = ["AnthropicClient", "LLMClient", "OpenAIClient"]
