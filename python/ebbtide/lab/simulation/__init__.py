"""`ebbtide simulate`: what compaction costs."""
