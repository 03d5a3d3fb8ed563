"""Keeps secrets and off-the-record text out of storage."""
