"""The hook for coding agents, and its installer."""
