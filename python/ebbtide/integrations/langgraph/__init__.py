"""A LangGraph store whose items are the entries of a bank, and whose search is recall."""

from ebbtide.integrations.langgraph._store import EbbtideStore

__all__ = ["EbbtideStore"]
