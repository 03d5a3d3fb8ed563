"""An open connection, whose requests go straight over its socket.

The send and read methods of redis-py would cost a third of a round trip.
"""

import select
import socket
from collections.abc import Callable
from os import getpid
from time import monotonic
from typing import Any

import hiredis

from ebbtide.store.overlap import Overlap

_READ_BYTES = 1 << 16
# Token caches hand out a token until some minutes before it expires.
_TOKEN_SECONDS = 120.0


# Its stub allows tuples of one item only.
pack_command: Callable[..., bytes] = hiredis.pack_command


class ErrorReply(Exception):
    """The server's answer was an error. The text starts with its code."""


class Pair(bytes):
    """Two commands that travel together. Only the first may name a key."""


class Channel:
    """Any failure of the socket or the protocol raises OSError."""

    __slots__ = ("_buffer", "_close", "_pid", "_poll", "_reader", "_socket")

    def __init__(self, link: socket.socket, close: Callable[[], object]) -> None:
        self._socket, self._close, self._pid = link, close, getpid()
        self._reader = hiredis.Reader(protocolError=OSError, replyError=ErrorReply)
        self._buffer = bytearray(_READ_BYTES)
        # Windows has no `poll`, and elsewhere `select` fails on high descriptors.
        self._poll = select.poll() if hasattr(select, "poll") else None
        if self._poll:
            self._poll.register(self._socket, select.POLLIN)

    def exchange(self, request: bytes, overlap: Overlap = None) -> Any:
        """The reply, or for a Pair both replies."""
        self._socket.sendall(request)
        if overlap is not None:
            overlap()
        reply = self._receive()
        if request.__class__ is not Pair:
            if reply.__class__ is ErrorReply:
                raise reply
            return reply
        # Read before raising, so that no reply is left for the next request.
        if (second := self._reader.gets()) is False:
            second = self._receive()
        if reply.__class__ is ErrorReply or second.__class__ is ErrorReply:
            raise reply if reply.__class__ is ErrorReply else second
        return reply, second

    def exchange_within(self, seconds: float, request: bytes, overlap: Overlap = None) -> Any:
        """The same with less than the socket's usual patience."""
        usual = self._socket.gettimeout()
        try:
            self._socket.settimeout(seconds)
            return self.exchange(request, overlap)
        finally:
            self._socket.settimeout(usual)

    def _receive(self) -> Any:
        reply = False
        while reply is False:
            size = self._socket.recv_into(self._buffer)
            if not size:
                raise OSError("the server closed the connection")
            self._reader.feed(self._buffer, 0, size)  # type: ignore[arg-type]
            reply = self._reader.gets()
        return reply

    def is_usable(self, writes: bool) -> bool:
        """A read finds a closed connection by failing, and is resent. A write must look first."""
        if self._pid != getpid():
            return False
        if not writes:
            return True
        return not (
            self._poll.poll(0) if self._poll else select.select([self._socket], [], [], 0)[0]
        )

    def await_end(self, seconds: float) -> None:
        """Returns once the server has run what was sent, or dropped it as incomplete."""
        if self._pid == getpid():
            self._socket.settimeout(seconds)
            self._socket.shutdown(socket.SHUT_WR)
            while self._socket.recv_into(self._buffer):
                pass

    def close(self) -> None:
        """In a forked child this closes only the child's copy of the socket."""
        self._close()


class TokenChannel(Channel):
    """A server may hang up when a token expires. That must not happen in the midst of a write."""

    __slots__ = ("_opened",)

    def __init__(self, link: socket.socket, close: Callable[[], object]) -> None:
        super().__init__(link, close)
        self._opened = monotonic()

    def is_usable(self, writes: bool) -> bool:
        is_too_old = writes and monotonic() - self._opened > _TOKEN_SECONDS
        return not is_too_old and super().is_usable(writes)
