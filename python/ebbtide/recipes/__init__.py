"""Ready-made arrangements of models and retrieval."""

from typing import TYPE_CHECKING

from ebbtide import _lazy

# A name's module is imported on first use. A new name goes here, in the imports and in `__all__`.
_HOMES = {
    "context_assembler": "AssemblyResult ContextAssembler",
    "default_memory": "DefaultMemory",
    "memory_lifecycle": "LifecycleState MemoryLifecycle",
    "policy_cache": "PolicyEntry compute_fingerprint update_q_value",
    "provenance_journal": "AnnotationResult JournalEntry ProvenanceJournal",
    "subconscious_memory": "SubconsciousMemory",
    "_tombstones": "Tombstone",
    "trajectory_memory": "TrajectoryMemory",
}

if TYPE_CHECKING:
    from ebbtide.recipes._tombstones import Tombstone
    from ebbtide.recipes.context_assembler import AssemblyResult, ContextAssembler
    from ebbtide.recipes.default_memory import DefaultMemory
    from ebbtide.recipes.memory_lifecycle import LifecycleState, MemoryLifecycle
    from ebbtide.recipes.policy_cache import PolicyEntry, compute_fingerprint, update_q_value
    from ebbtide.recipes.provenance_journal import AnnotationResult, JournalEntry, ProvenanceJournal
    from ebbtide.recipes.subconscious_memory import SubconsciousMemory
    from ebbtide.recipes.trajectory_memory import TrajectoryMemory
else:
    __getattr__, __dir__ = _lazy.exports(__name__, _HOMES)

__all__ = [
    "AnnotationResult",
    "AssemblyResult",
    "ContextAssembler",
    "DefaultMemory",
    "JournalEntry",
    "LifecycleState",
    "MemoryLifecycle",
    "PolicyEntry",
    "ProvenanceJournal",
    "SubconsciousMemory",
    "Tombstone",
    "TrajectoryMemory",
    "compute_fingerprint",
    "update_q_value",
]
