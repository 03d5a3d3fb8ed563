"""How a request reaches its server, at most once."""
