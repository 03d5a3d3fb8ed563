"""The private server."""
