"""The connections to one server.

There is no lock: `list.pop` and `list.append` are atomic, so a fork can catch nothing held.
A connection belongs to one call at a time, and returns only once its whole reply is read.
"""

from collections.abc import Callable
from time import monotonic
from typing import Any

from ebbtide._interruptions import is_from_signal
from ebbtide.store._meanwhile import Overlap
from ebbtide.store._transport.channel import Channel, ErrorReply, pack_command
from ebbtide.store._transport.endpoint import Endpoint
from ebbtide.store._transport.errors import Lost, Refused, Setback, Unreached

# After a burst of threads, connections past this many are closed.
MAX_IDLE = 64

_ASKING = pack_command((b"ASKING",))
_PING = pack_command((b"PING",))

# Connections whose write was interrupted before its reply, with their server's address. A later
# request must not overtake that write, whichever store sends it.
_interrupted: dict[Channel, str] = {}


class Node:
    """One server and its idle connections. `prepare` runs before each new connection."""

    def __init__(self, endpoint: Endpoint, prepare: Callable[[], object] | None = None) -> None:
        self.endpoint = endpoint
        self.address = endpoint.address
        self.failed_at = 0.0
        self._prepare = prepare
        self._idle: list[Channel] = []

    def exchange(
        self, request: bytes, writes: bool, asking: bool = False, meanwhile: Overlap = None
    ) -> Any:
        """Sends one request once and returns its reply, or raises a Setback."""
        if _interrupted:
            self._await_interrupted()
        channel = self._take(writes)
        try:
            if asking:
                channel.exchange(_ASKING)
            reply = channel.exchange(request, meanwhile)
        except ErrorReply as error:
            self._idle.append(channel)
            raise Refused(self.address, str(error)) from None
        except BaseException as error:
            if isinstance(error, OSError) and not is_from_signal(error):
                channel.close()
                self._fail()
                raise Lost(self.address, str(error)) from None
            if writes:
                _interrupted[channel] = self.address
            else:
                channel.close()
            raise
        if len(self._idle) < MAX_IDLE:
            self._idle.append(channel)
        else:
            channel.close()
        return reply

    def peer(self, endpoint: Endpoint) -> "Node":
        """Another node of the same cluster."""
        return Node(endpoint)

    def close(self) -> None:
        """Closes the idle connections."""
        idle = self._idle
        while True:
            try:
                channel = idle.pop()
            except IndexError:
                return
            channel.close()

    def _await_interrupted(self) -> None:
        for channel, address in _interrupted.copy().items():
            if address != self.address:
                continue
            try:
                channel.await_end()
            except OSError as error:
                # The connection is gone, or its server silent. The next request finds out which.
                if is_from_signal(error):
                    raise
            if _interrupted.pop(channel, None):
                channel.close()

    def _take(self, writes: bool) -> Channel:
        while True:
            try:
                channel = self._idle.pop()
            except IndexError:
                break
            if channel.is_usable(writes):
                return channel
            channel.close()
        return self._connect()

    def _connect(self) -> Channel:
        if self._prepare:
            self._prepare()
        setback: Setback
        try:
            return _greeted(self.endpoint.connect())
        except ErrorReply as error:
            setback = Refused(self.address, self.endpoint.scrub(str(error)))
        except OSError as error:
            if is_from_signal(error):
                raise
            setback = Unreached(self.address, self.endpoint.scrub(str(error)))
        self._fail()
        # Raised out here, so that it does not carry the unscrubbed error.
        raise setback

    def _fail(self) -> None:
        # What broke one connection has most likely broken the others.
        self.failed_at = monotonic()
        self.close()


def _greeted(channel: Channel) -> Channel:
    """Proves that a server is there. A proxy or a full server accepts first and hangs up later."""
    try:
        channel.exchange(_PING)
    except BaseException as error:
        # A user who may not PING, or a server that cannot save, can still do other things.
        if not (isinstance(error, ErrorReply) and str(error).startswith(("NOPERM", "MISCONF"))):
            channel.close()
            raise
    return channel
