"""Ready-made arrangements of models and retrieval."""

from ebbtide.recipes.context_assembler import AssemblyResult, ContextAssembler
from ebbtide.recipes.default_memory import DefaultMemory
from ebbtide.recipes.tombstones import Tombstone

__all__ = ["AssemblyResult", "ContextAssembler", "DefaultMemory", "Tombstone"]
