"""`ebbtide tune`: how each constant moves retrieval quality. docs/tuning.md has the method."""
