"""The hook that gives Claude Code memory, and its installer."""
