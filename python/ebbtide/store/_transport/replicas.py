"""Holds each write back until replicas have it. A store that does not wait runs none of this."""

import os
from functools import cache
from typing import Any

from ebbtide import _checks
from ebbtide.exceptions import InvalidValue, WriteUncertain
from ebbtide.store._meanwhile import Overlap
from ebbtide.store._transport.channel import pack_command
from ebbtide.store._transport.delivery import KeySet, Script, Transport
from ebbtide.store._transport.endpoint import Endpoint
from ebbtide.store._transport.errors import Setback
from ebbtide.store._transport.pool import MAX_IDLE, Node
from ebbtide.store._transport.routing import Router

# WAIT covers only what its own connection wrote. A repeated `remember` writes nothing, yet vouches
# for the first. So each script begins with a write that changes nothing; no key has a TTL to lose.
_MARK = b'if redis.call("EXPIRE", KEYS[1], "86400") == 1 then redis.call("PERSIST", KEYS[1]) end '


def replicas_wanted(replicas: int | None) -> int:
    """`replicas` defaults to EBBTIDE_WAIT_FOR_REPLICAS, then to none."""
    if replicas is not None:
        return _checks.whole(replicas, "wait_for_replicas", minimum=0)
    setting = os.environ.get("EBBTIDE_WAIT_FOR_REPLICAS", "").strip() or "0"
    if not setting.isdecimal():
        raise InvalidValue(f"EBBTIDE_WAIT_FOR_REPLICAS must be a whole number, not {setting!r}")
    return int(setting)


class WaitingTransport(Transport):
    """Goes where `plain` does. Its writes return only once `replicas` replicas have them."""

    def __init__(self, plain: Transport, replicas: int) -> None:
        if plain._server:
            raise InvalidValue("waiting for replicas needs a URL: the private server has none")
        self._replicas = replicas
        self._client = self._server = None
        self._aim(plain._endpoint)

    def run(self, script: Script, keyset: KeySet, *args: bytes, meanwhile: Overlap = None) -> Any:
        return super().run(_marked(script), keyset, *args, meanwhile=meanwhile)

    def _aim(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._router = Router(WaitingNode(endpoint, self._replicas), detect=True)


@cache
def _marked(script: Script) -> Script:
    flags, newline, body = script.source.partition(b"\n")
    if b"no-writes" in flags:
        return script
    return Script(script.name, flags + newline + _MARK + body, writes=True)


class WaitingNode(Node):
    """Sends WAIT after each write, on the connection that carried it."""

    def __init__(self, endpoint: Endpoint, replicas: int) -> None:
        super().__init__(endpoint)
        self._replicas = replicas
        # The server must give up before the socket does.
        self._milliseconds = max(1, int(endpoint.timeout * 800))

    def peer(self, endpoint: Endpoint) -> Node:
        return WaitingNode(endpoint, self._replicas)

    def exchange(
        self, request: bytes, writes: bool, asking: bool = False, meanwhile: Overlap = None
    ) -> Any:
        if not writes:
            return super().exchange(request, writes, asking, meanwhile)
        # A node of one connection keeps it from other threads between the two requests.
        line = Node(self.endpoint)
        line._idle.append(self._take(writes))
        try:
            reply = line.exchange(request, writes, asking, meanwhile)
            received = self._wait(line)
        finally:
            self._give_back(line)
        if received < self._replicas:
            raise WriteUncertain(
                f"the write may have applied: {received} of {self._replicas} replicas of "
                f"{self.address} confirmed it within {self._milliseconds} ms"
            )
        return reply

    def _wait(self, line: Node) -> int:
        """Raises no Setback, since the write has run and must not be sent again."""
        try:
            request = pack_command((b"WAIT", self._replicas, self._milliseconds))
            return int(line.exchange(request, False))
        except Setback as setback:
            raise WriteUncertain(f"the write may have applied: {setback.error()}") from None

    def _give_back(self, line: Node) -> None:
        if line.failed_at:
            self._fail()
        elif line._idle and len(self._idle) < MAX_IDLE:
            self._idle.append(line._idle.pop())
        line.close()
