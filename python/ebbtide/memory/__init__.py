"""The front door: a bank of memories, with no model to declare."""

from ebbtide.memory._async_memory import AsyncMemory
from ebbtide.memory._memory import Memory
from ebbtide.memory.results import (
    Amendment,
    Context,
    Entry,
    FileReceipt,
    GitImport,
    Hit,
    MentalModel,
    Receipt,
)
from ebbtide.memory.scope import Scope
from ebbtide.retrieval.recall import Why

__all__ = [
    "Amendment",
    "AsyncMemory",
    "Context",
    "Entry",
    "FileReceipt",
    "GitImport",
    "Hit",
    "Memory",
    "MentalModel",
    "Receipt",
    "Scope",
    "Why",
]
