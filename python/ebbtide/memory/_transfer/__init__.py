"""Moves a whole bank to a file and back."""
