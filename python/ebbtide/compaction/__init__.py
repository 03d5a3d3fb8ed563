"""Keeps a conversation within its window, and what it replaces within reach."""

from ebbtide.compaction._archive import Archive, Archived
from ebbtide.compaction._compactor import Compaction, CompactionReport, compact

__all__ = ["Archive", "Archived", "Compaction", "CompactionReport", "compact"]
