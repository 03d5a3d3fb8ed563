"""The hook for Claude Code."""
