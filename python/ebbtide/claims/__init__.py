"""Journal entries, their classes, and the bank entries that make them recallable."""
