"""The `ebbtide` command."""

from ebbtide.cli.app import main

__all__ = ["main"]
