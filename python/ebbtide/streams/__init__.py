"""Streams of events, which span partitions: write to them, read them, and consume them."""

from ebbtide.streams.consumer import StreamConsumer
from ebbtide.streams.events import inbox_key, publish, read

__all__ = ["StreamConsumer", "inbox_key", "publish", "read"]
