"""Ready-made arrangements of models and retrieval."""

from ebbtide.recipes.context_assembler import AssemblyResult, ContextAssembler
from ebbtide.recipes.default_memory import DefaultMemory
from ebbtide.recipes.memory_lifecycle import LifecycleState, MemoryLifecycle
from ebbtide.recipes.policy_cache import PolicyEntry, compute_fingerprint, update_q_value
from ebbtide.recipes.subconscious_memory import SubconsciousMemory
from ebbtide.recipes.tombstones import Tombstone
from ebbtide.recipes.trajectory_memory import TrajectoryMemory

__all__ = [
    "AssemblyResult",
    "ContextAssembler",
    "DefaultMemory",
    "LifecycleState",
    "MemoryLifecycle",
    "PolicyEntry",
    "SubconsciousMemory",
    "Tombstone",
    "TrajectoryMemory",
    "compute_fingerprint",
    "update_q_value",
]
