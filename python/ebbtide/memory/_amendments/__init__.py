"""Finds, stores and shows which entry changes which."""
