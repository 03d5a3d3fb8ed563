"""Reads chat messages and cuts long texts into chunks."""

from ebbtide.conversation.chunks import Chunk, chunk_text
from ebbtide.conversation.messages import Message, read_messages
from ebbtide.conversation.transcripts import transcript_messages

__all__ = ["Chunk", "Message", "chunk_text", "read_messages", "transcript_messages"]
