"""Reads chat messages and cuts long texts into chunks."""

import lazy_loader

# A name's module is imported on first use. __init__.pyi says where each one is.
__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)

__all__ = ["Chunk", "Message", "chunk_text", "read_messages", "transcript_messages"]
