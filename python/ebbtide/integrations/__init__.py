"""Thin shells around `Memory`, for coding agents and frameworks. Each loads only what it needs."""
