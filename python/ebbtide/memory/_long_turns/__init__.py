"""Stores a long turn, and measures how new its chunks are. It needs numpy."""
