"""Streams of events, which span partitions: write to them, read them, and consume them."""

from ebbtide.streams._events import inbox_key, publish, read
from ebbtide.streams.consumer import StreamConsumer

__all__ = ["StreamConsumer", "inbox_key", "publish", "read"]
