"""Reads chat messages and cuts long texts into chunks."""

from ebbtide.conversation._chunks import Chunk, chunk_text
from ebbtide.conversation._messages import Message, read_messages
from ebbtide.conversation._tools import transcript_messages

__all__ = ["Chunk", "Message", "chunk_text", "read_messages", "transcript_messages"]
