"""Measures and fits recall. The commands are its public face, and its modules are private."""
