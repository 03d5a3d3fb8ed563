"""Vectors on the server, and the embedder that makes them."""
