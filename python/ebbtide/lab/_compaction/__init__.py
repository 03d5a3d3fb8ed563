"""What compaction costs, and what it loses."""
