"""Reads the files that `ebbtide ingest` takes."""

from ebbtide.cli._readers.files import read_conversations
from ebbtide.cli._readers.records import Conversation

__all__ = ["Conversation", "read_conversations"]
