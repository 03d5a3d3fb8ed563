"""Reads the files that `ebbtide ingest` takes."""

from ebbtide.cli.readers.files import read_conversations
from ebbtide.cli.readers.records import Conversation

__all__ = ["Conversation", "read_conversations"]
