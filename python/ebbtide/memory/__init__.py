"""The front door: a bank of memories, with no model to declare."""

from ebbtide.memory._async_memory import AsyncMemory
from ebbtide.memory._results import Amendment, Context, Entry, GitImport, Hit, MentalModel, Receipt
from ebbtide.memory._scope import Scope
from ebbtide.memory._sync_memory import Memory
from ebbtide.retrieval._pipeline import Why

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
    "Scope",
    "Why",
]
