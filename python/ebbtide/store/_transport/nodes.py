"""The servers behind one address, and the idle connections to each.

There is no lock: `list.pop` and `list.append` are atomic, so a fork can catch nothing held.
A connection belongs to one call at a time, and returns only once its whole reply is read.
Threads may refresh a cluster's map at the same time. Each swaps in a whole map, and one that is
out of date costs one redirect.
"""

from binascii import crc_hqx
from collections.abc import Callable
from time import monotonic
from typing import Any

from ebbtide._interruptions import is_from_signal
from ebbtide.exceptions import CorruptData, StoreError, StoreFull, StoreUnavailable
from ebbtide.store._connection.channel import Channel, ErrorReply, pack_command
from ebbtide.store._connection.endpoint import Endpoint
from ebbtide.store.overlap import Overlap

# The server gives these before it runs anything, and they pass by themselves.
_PASSING = frozenset({"BUSY", "CLUSTERDOWN", "LOADING", "MASTERDOWN", "READONLY", "TRYAGAIN"})
_NOT_MSGPACK = ("Missing bytes in input", "Bad data format in input")
_REDIRECTS = frozenset({"ASK", "MOVED"})


class FailedAttempt(Exception):
    """A failed attempt. It never leaves the transport."""

    def __init__(self, address: str, cause: str) -> None:
        super().__init__(address, cause)
        self.address = address
        self.cause = cause

    def error(self) -> StoreError:
        """What the caller is told when no further attempt will be made."""
        raise NotImplementedError


class Unreached(FailedAttempt):
    """No connection could be made, so nothing was sent."""

    def error(self) -> StoreError:
        return StoreUnavailable(f"cannot reach the server at {self.address}: {self.cause}")


class Lost(FailedAttempt):
    """The request may have arrived, and no reply came."""

    def error(self) -> StoreError:
        return StoreUnavailable(f"no reply from the server at {self.address}: {self.cause}")


class Refused(FailedAttempt):
    """The server replied with an error."""

    @property
    def code(self) -> str:
        """The reply's first word, or "" if a running script raised it and may have written."""
        return "" if "user_script:" in self.cause else self.cause.partition(" ")[0]

    @property
    def passing(self) -> bool:
        """Whether nothing ran, and the same request may succeed later."""
        return self.code in _PASSING or self.cause.startswith("ERR max number of clients")

    def error(self) -> StoreError:
        server = f"the server at {self.address}"
        if self.passing or self.code in _REDIRECTS or self.code == "NOREPLICAS":
            return StoreUnavailable(f"{server} cannot serve the call now: {self.cause}")
        if self.cause.startswith("OOM "):
            return StoreFull(f"{server} is at its memory limit: {self.cause}")
        if self.code in ("NOAUTH", "WRONGPASS"):
            return StoreError(f"{server} needs a valid user and password in the URL: {self.cause}")
        if "user_script:1: unexpected symbol near '#'" in self.cause:
            return StoreError(f"{server} is too old: ebbtide needs Redis 7 or later, or Valkey")
        if any(words in self.cause for words in _NOT_MSGPACK):
            return CorruptData(f"{server} holds bytes that cannot be read")
        return StoreError(f"{server} refused the call: {self.cause}")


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
        self, request: bytes, writes: bool, asking: bool = False, overlap: Overlap = None
    ) -> Any:
        """Sends one request once and returns its reply, or raises a Setback."""
        if _interrupted:
            self._await_interrupted()
        channel = self._take(writes)
        try:
            if asking:
                channel.exchange(_ASKING)
            reply = channel.exchange(request, overlap)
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
        failure: FailedAttempt
        try:
            return _greeted(self.endpoint.connect())
        except ErrorReply as error:
            failure = Refused(self.address, self.endpoint.scrub(str(error)))
        except OSError as error:
            if is_from_signal(error):
                raise
            failure = Unreached(self.address, self.endpoint.scrub(str(error)))
        self._fail()
        # Raised out here, so that it does not carry the unscrubbed error.
        raise failure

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


SLOTS = 16_384

_CLUSTER_SLOTS = pack_command((b"CLUSTER", b"SLOTS"))


def key_slot(key: bytes) -> int:
    """A key's slot goes by its hash tag, if that is not empty."""
    tag, is_closed, _ = key.partition(b"{")[2].partition(b"}")
    return crc_hqx(tag if tag and is_closed else key, 0) % SLOTS


class Router:
    """The nodes behind one address. With `detect`, first use asks whether they are a cluster."""

    def __init__(self, seed: Node, *, detect: bool) -> None:
        self.seed = seed
        self._nodes = {seed.address: seed}
        self._owners: list[Node] = []
        self._stale = detect

    @property
    def clustered(self) -> bool:
        return bool(self._owners)

    def owner(self, slot: int) -> Node:
        """The node to try for a slot."""
        if self._stale:
            self._refresh()
        return self._owners[slot] if self._owners else self.seed

    def mark_stale(self) -> None:
        """Has a cluster's map read again before its next use."""
        if self._owners:
            self._stale = True

    def follow(self, redirect: Refused, sender: Node) -> Node:
        """The node that a MOVED or an ASK names. Only MOVED changes the map."""
        _, slot, target = redirect.cause.split(" ")
        host, _, port = target.rpartition(":")
        node = self._node(sender, host, int(port))
        if redirect.code == "MOVED":
            if not self._owners:
                self._owners = [self.seed] * SLOTS
            self._owners[int(slot)] = node
            self._stale = True
        return node

    def close(self) -> None:
        for node in self._nodes.copy().values():
            node.close()

    def _refresh(self) -> None:
        # A node that has just failed is asked last, since it may take a whole timeout to fail.
        *others, last = sorted(self._nodes.copy().values(), key=lambda node: node.failed_at)
        for node in others:
            try:
                return self._ask(node)
            except FailedAttempt:
                continue
        return self._ask(last)

    def _ask(self, node: Node) -> None:
        try:
            ranges = node.exchange(_CLUSTER_SLOTS, False)
        except Refused as refusal:
            # A single server, or a user without this command, who learns from redirects alone.
            if refusal.passing or refusal.code not in ("ERR", "NOPERM"):
                raise
        else:
            self._adopt(ranges, node)
        self._stale = False

    def _adopt(self, ranges: list[Any], sender: Node) -> None:
        # A slot that nobody holds goes to the sender, which will say so.
        owners = [sender] * SLOTS
        nodes = {self.seed.address: self.seed, sender.address: sender}
        for first, last, *members in ranges:
            # The primary comes first. Its replicas can tell who took over from it.
            shard = [self._node(sender, (host or b"").decode(), port) for host, port, *_ in members]
            owners[first : last + 1] = [shard[0]] * (last + 1 - first)
            nodes.update((node.address, node) for node in shard)
        known, self._nodes, self._owners = self._nodes.copy(), nodes, owners
        for address in known.keys() - nodes.keys():
            known[address].close()

    def _node(self, sender: Node, host: str, port: int) -> Node:
        endpoint = sender.endpoint.at(host, port)
        return self._nodes.setdefault(endpoint.address, sender.peer(endpoint))
