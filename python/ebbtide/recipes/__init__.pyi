from . import (
    context_assembler as context_assembler,
    default_memory as default_memory,
    memory_lifecycle as memory_lifecycle,
    policy_cache as policy_cache,
    provenance_journal as provenance_journal,
    reconciliation as reconciliation,
    subconscious_memory as subconscious_memory,
    trajectory_memory as trajectory_memory,
)
from ._tombstones import Tombstone as Tombstone
from .context_assembler import (
    AssemblyResult as AssemblyResult,
    ContextAssembler as ContextAssembler,
)
from .default_memory import DefaultMemory as DefaultMemory
from .memory_lifecycle import LifecycleState as LifecycleState, MemoryLifecycle as MemoryLifecycle
from .policy_cache import (
    PolicyEntry as PolicyEntry,
    compute_fingerprint as compute_fingerprint,
    update_q_value as update_q_value,
)
from .provenance_journal import (
    AnnotationResult as AnnotationResult,
    JournalEntry as JournalEntry,
    ProvenanceJournal as ProvenanceJournal,
)
from .subconscious_memory import SubconsciousMemory as SubconsciousMemory
from .trajectory_memory import TrajectoryMemory as TrajectoryMemory
