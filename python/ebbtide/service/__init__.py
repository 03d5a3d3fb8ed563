"""The HTTP service: a bank's calls as JSON, and as MCP tools, behind bearer tokens."""
