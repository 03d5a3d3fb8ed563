"""Ready-made arrangements of models and retrieval."""

import lazy_loader

# A name's module is imported on first use. __init__.pyi says where each one is.
__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)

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
