"""The parts of `ContextAssembler`."""
