"""The front door: a bank of memories, with no model to declare."""

from ebbtide.memory.async_memory import AsyncMemory
from ebbtide.memory.bank import Memory
from ebbtide.memory.results import Amendment, Context, Entry, GitImport, Hit, MentalModel, Receipt
from ebbtide.retrieval.pipeline import Why

__all__ = [
    "Amendment",
    "AsyncMemory",
    "Context",
    "Entry",
    "GitImport",
    "Hit",
    "Memory",
    "MentalModel",
    "Receipt",
    "Why",
]
