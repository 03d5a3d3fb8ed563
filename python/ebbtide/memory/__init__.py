"""The front door: a bank of memories, with no model to declare."""

from ebbtide.memory.async_memory import AsyncMemory
from ebbtide.memory.bank import Memory
from ebbtide.memory.results import Context, Entry, Hit, Receipt
from ebbtide.retrieval.pipeline import Why

__all__ = ["AsyncMemory", "Context", "Entry", "Hit", "Memory", "Receipt", "Why"]
