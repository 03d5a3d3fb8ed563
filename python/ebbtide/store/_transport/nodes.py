"""The servers behind one address, and the idle connections to each.

There is no lock: `list.pop` and `list.append` are atomic, so a fork can catch nothing held.
A connection belongs to one call at a time, and returns only once its whole reply is read.
Threads may refresh a cluster's map at the same time. Each swaps in a whole map, and one that is
out of date costs one redirect.
"""

from binascii import crc_hqx
from time import monotonic
from typing import Any

from ebbtide._interruptions import is_from_signal
from ebbtide.exceptions import CorruptData, StoreError, StoreFull, StoreUnavailable
from ebbtide.store._connection.channel import Channel, ErrorReply, pack_command
from ebbtide.store._connection.deadline import Deadline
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

    @property
    def is_of_login(self) -> bool:
        return self.code in ("NOAUTH", "WRONGPASS")

    def error(self) -> StoreError:
        server = f"the server at {self.address}"
        if self.passing or self.code in _REDIRECTS or self.code == "NOREPLICAS":
            return StoreUnavailable(f"{server} cannot serve the call now: {self.cause}")
        if self.cause.startswith("OOM "):
            return StoreFull(f"{server} is at its memory limit: {self.cause}")
        if self.is_of_login:
            return StoreError(f"{server} needs a valid user and password: {self.cause}")
        if "user_script:1: unexpected symbol near '#'" in self.cause:
            return StoreError(f"{server} is too old: ebbtide needs Redis 7 or later, or Valkey")
        if any(words in self.cause for words in _NOT_MSGPACK):
            return CorruptData(f"{server} holds bytes that cannot be read")
        return StoreError(f"{server} refused the call: {self.cause}")


# After a burst of threads, connections past this many are closed.
MAX_IDLE = 64

# A socket with no timeout at all would not block.
_MOMENT = 0.001

_ASKING = pack_command((b"ASKING",))
_PING = pack_command((b"PING",))

# Connections whose write was interrupted before its reply, with their server's address. A later
# request must not overtake that write, whichever store sends it.
_interrupted: dict[Channel, str] = {}


class Node:
    """One server and its idle connections."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.address = endpoint.address
        # Zero unless it has failed since its last new connection.
        self.failed_at = 0.0
        # When a request last finished waiting for it to start, which no deadline counts.
        self.ready_at = 0.0
        self._idle: list[Channel] = []

    def exchange(
        self,
        request: bytes,
        writes: bool,
        deadline: Deadline | None = None,
        overlap: Overlap = None,
        asking: bool = False,
    ) -> Any:
        """Sends one request once and returns its reply, or raises a FailedAttempt.

        A request that has not waited for anything yet needs no deadline: its socket has a timeout.
        """
        if _interrupted:
            deadline = deadline or Deadline(self.endpoint.timeout)
            self._await_interrupted(deadline)
        if (channel := self._take(writes)) is None:
            deadline = deadline or Deadline(self.endpoint.timeout)
            channel = self._connect(deadline)
        try:
            if deadline is None:
                reply = channel.exchange(request, overlap)
            else:
                if asking:
                    channel.exchange_within(deadline.allowance(), _ASKING)
                reply = channel.exchange_within(deadline.allowance(), request, overlap)
        except ErrorReply as error:
            refusal = Refused(self.address, str(error))
            self._idle.append(channel)
            if refusal.is_of_login:
                self.close()
            raise refusal from None
        except BaseException as error:
            if isinstance(error, OSError) and not is_from_signal(error):
                channel.close()
                self.fail()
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
        """A node of the same kind."""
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

    def fail(self) -> None:
        # What broke one connection has most likely broken the others.
        self.failed_at = monotonic()
        self.close()

    def _await_interrupted(self, deadline: Deadline) -> None:
        for channel, address in _interrupted.copy().items():
            if address != self.address:
                continue
            try:
                channel.await_end(max(deadline.left(), _MOMENT))
            except OSError as error:
                # The connection is gone, or its server silent. The next request finds out which.
                if is_from_signal(error):
                    raise
            if _interrupted.pop(channel, None):
                channel.close()

    def _take(self, writes: bool) -> Channel | None:
        while True:
            try:
                channel = self._idle.pop()
            except IndexError:
                return None
            if channel.is_usable(writes):
                return channel
            channel.close()

    def _connect(self, deadline: Deadline) -> Channel:
        endpoint = self.endpoint.with_login()
        failure: FailedAttempt
        try:
            channel = _greeted(endpoint.connect(deadline), deadline)
        except ErrorReply as error:
            failure = Refused(self.address, endpoint.scrub(str(error)))
        except OSError as error:
            if is_from_signal(error):
                raise
            failure = Unreached(self.address, endpoint.scrub(str(error)))
        else:
            self.failed_at = 0.0
            return channel
        self.fail()
        # Raised out here, so that it does not carry the unscrubbed error.
        raise failure


def _greeted(channel: Channel, deadline: Deadline) -> Channel:
    """Proves that a server is there. A proxy or a full server accepts first and hangs up later."""
    try:
        channel.exchange_within(deadline.allowance(), _PING)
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

    @property
    def replaces_nodes(self) -> bool:
        """Whether another node may take over from one that cannot be reached."""
        return self.clustered

    def known_owner(self, slot: int) -> Node | None:
        """The node to try for a slot, or None if it must be asked for."""
        if self._stale:
            return None
        return self._owners[slot] if self._owners else self.seed

    def find_owner(self, slot: int, deadline: Deadline) -> Node:
        """Reads the map again. A slot whose node is well needs no other, which may be silent."""
        owner = self._owners[slot] if self._owners else self.seed
        *others, last = sorted(
            self._nodes.copy().values(), key=lambda node: (node.failed_at, node is not owner)
        )
        for node in others:
            try:
                self._ask(node, Deadline(deadline.least))
                break
            except FailedAttempt:
                if deadline.left() <= 0:
                    raise
        else:
            self._ask(last, deadline)
        return self._owners[slot] if self._owners else self.seed

    def primaries(self) -> dict[str, int]:
        """The address of each node that is known to hold keys, with one of its slots."""
        return {node.address: slot for slot, node in enumerate(self._owners or [self.seed])}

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

    def _ask(self, node: Node, deadline: Deadline) -> None:
        try:
            ranges = node.exchange(_CLUSTER_SLOTS, False, deadline)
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
