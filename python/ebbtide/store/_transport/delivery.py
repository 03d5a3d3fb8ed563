"""Carries scripts and commands to the server that holds their keys.

A write applies at most once. A request is sent again only if it is a read, or if the server
cannot have run it.
"""

import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from time import monotonic, sleep
from typing import TYPE_CHECKING, Any, Self

from ebbtide import _checks
from ebbtide._interruptions import cancellation
from ebbtide.exceptions import InvalidValue, WriteUncertain
from ebbtide.store._connection.channel import Pair, pack_command
from ebbtide.store._connection.credentials import Provider
from ebbtide.store._connection.deadline import Deadline
from ebbtide.store._connection.endpoint import Endpoint, WatchedEndpoint
from ebbtide.store._transport.nodes import (
    MAX_IDLE,
    FailedAttempt,
    Lost,
    Node,
    Refused,
    Router,
    Unreached,
    key_slot,
)
from ebbtide.store._transport.private import PrivateNode
from ebbtide.store.overlap import Overlap
from ebbtide.store.server import append_only_file, files, process

if TYPE_CHECKING:
    from redis import Redis, RedisCluster

DEFAULT_TIMEOUT = 5.0

# A redirect, a missing script and a closed connection can follow each other. None needs a pause.
_PROMPT_ATTEMPTS = 3
_FIRST_PAUSE, _LONGEST_PAUSE = 0.002, 0.1
# An idle connection's login may have expired, and the next may be fetched just before it changes.
_FRESH_LOGINS = 2


def timed_field_request(key: bytes, field: bytes) -> Pair:
    """Asks for the server's time and a field of a hash, in one round trip and with no script."""
    return Pair(pack_command((b"HGET", key, field)) + pack_command((b"TIME",)))


def _bulk(items: tuple[bytes | int, ...]) -> bytes:
    """Arguments in the wire format, without the count that opens a request."""
    return pack_command(items).partition(b"\n")[2]


class Script:
    """A Lua script. `writes` is False only if running it twice does no harm.

    Its flags say whether it `changes` the server's data at all, and whether that `grows`.
    """

    __slots__ = ("by_sha", "changes", "grows", "name", "sha", "source", "writes")

    def __init__(self, name: str, source: bytes, writes: bool) -> None:
        self.name = name
        self.source = source
        self.writes = writes
        flags = source.partition(b"\n")[0]
        self.changes = b"no-writes" not in flags
        self.grows = self.changes and b"allow-oom" not in flags
        self.sha = hashlib.sha1(source, usedforsecurity=False).hexdigest()
        self.by_sha = _bulk((b"EVALSHA", self.sha.encode()))

    def __repr__(self) -> str:
        return f"Script({self.name!r})"


class KeySet:
    """The keys that a script declares, packed once. They must share a cluster slot."""

    __slots__ = ("keys", "packed", "slot", "words")

    def __init__(self, *keys: bytes) -> None:
        slots = {key_slot(key) for key in keys}
        if len(slots) != 1:
            raise InvalidValue(f"a script needs keys that share one slot, not {keys!r}")
        self.keys = keys
        self.slot = slots.pop()
        self.packed = _bulk((len(keys), *keys))
        # A request's length before its arguments: EVALSHA, the sha, the count and the keys.
        self.words = 3 + len(keys)

    def __repr__(self) -> str:
        return f"KeySet{self.keys!r}"


class Transport:
    """The way to one server or cluster, or with no URL to the private server.

    It opens nothing until it is used, and may be shared by threads and across forks. `timeout`
    bounds a request's waits together: for the node, a connection, the reply and further attempts.
    """

    def __init__(
        self, url: str | None, *, timeout: float = DEFAULT_TIMEOUT, provider: Provider | None = None
    ) -> None:
        if _checks.finite(timeout, "timeout") <= 0:
            raise InvalidValue(f"timeout must be positive, not {timeout}")
        self._client: Redis | RedisCluster | None = None
        self._server: process.PrivateServer | None = None
        if url is None:
            if provider is not None:
                raise InvalidValue("a credential provider needs a URL: the private server has none")
            self._server = process.PrivateServer()
            endpoint = Endpoint.from_settings({"unix_socket_path": self._server.socket}, timeout)
        else:
            endpoint = Endpoint.from_url(url, timeout, provider)
        self._aim(endpoint)

    @classmethod
    def from_settings(cls, **redis_kwargs: Any) -> Self:
        """A transport from the keyword arguments of `redis.Redis`."""
        transport = cls.__new__(cls)
        transport._client = transport._server = None
        transport._aim(Endpoint.from_settings(redis_kwargs, DEFAULT_TIMEOUT))
        return transport

    def _aim(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._router: Router
        if isinstance(endpoint, WatchedEndpoint):
            from ebbtide.store._transport.sentinels import SentinelRouter

            self._router = SentinelRouter(self._node(endpoint), endpoint)
        else:
            self._router = Router(self._node(endpoint), detect=self._server is None)

    def _node(self, endpoint: Endpoint) -> Node:
        return PrivateNode(endpoint, self._server) if self._server else Node(endpoint)

    @property
    def address(self) -> str:
        """The server's URL, without the user and the password."""
        return self._endpoint.address

    @property
    def is_private(self) -> bool:
        return bool(self._server or files.behind(self._endpoint.options.get("path")))

    def run(self, script: Script, keyset: KeySet, *args: bytes, overlap: Overlap = None) -> Any:
        """Runs a script, sending its source only to a server that lacks it."""
        words = keyset.words + len(args)
        request = b"*%d\r\n%b%b%b" % (words, script.by_sha, keyset.packed, _bulk(args))
        if self._server and script.grows:
            self.require_disk(len(request))
        return self._deliver(keyset.slot, request, script.writes, script, overlap)

    def command(self, key: bytes, *args: bytes | int, writes: bool) -> Any:
        """Runs one command, given whole in `args`, on the node that holds `key`."""
        if not args:
            raise InvalidValue("a command needs a name")
        return self._deliver(key_slot(key), pack_command(args), writes, None)

    def timed_field(self, slot: int, request: Pair, overlap: Overlap) -> tuple[float, bytes | None]:
        """Sends a `timed_field_request`. Returns the server's time and the field."""
        value, (seconds, microseconds) = self._deliver(slot, request, False, None, overlap)
        return int(seconds) + int(microseconds) / 1e6, value

    def watch(self, around: Callable[[], AbstractContextManager[object]]) -> None:
        """From now on, each request is made within a context that `around` gives."""
        deliver = self._deliver

        def watched(*request: Any) -> Any:
            with around():
                return deliver(*request)

        self._deliver = watched  # type: ignore[method-assign, assignment]

    def require_disk(self, size: int = 0) -> None:
        """Raises unless the private server has room on its disk for a request of that size."""
        if isinstance(node := self._router.seed, PrivateNode):
            node.require_room(size)

    def require_files(self) -> None:
        """Raises if the private server's files have gone from under it."""
        if isinstance(node := self._router.seed, PrivateNode):
            node.require_files()

    def purge_files(self, *, waits: bool = True) -> None:
        """Takes what has been deleted out of the server's files, if it is a private server."""
        if folder := files.behind(self._endpoint.options.get("path")):
            (append_only_file.purge if waits else append_only_file.purge_soon)(folder)

    def primaries(self) -> dict[str, int]:
        """The address of each server that holds keys, with one of its slots."""
        self._deliver(0, pack_command((b"PING",)), False, None)
        self._owner(0)
        return self._router.primaries()

    def ask(self, slot: int, *args: bytes | int) -> Any:
        """Runs a command that reads and names no key, on the server that holds a slot."""
        return self._deliver(slot, pack_command(args), False, None)

    @property
    def client(self) -> "Redis | RedisCluster":
        """A redis-py client of the same server, with retries off. It raises redis-py's errors."""
        if self._server:
            self._server.ensure_running()
        if self._client is None:
            self._client = self._new_client()
        return self._client

    def close(self) -> None:
        """Closes the connections. A later call opens new ones."""
        router, client, self._client = self._router, self._client, None
        self._aim(self._endpoint)
        router.close()
        if client is not None:
            client.close()

    def __repr__(self) -> str:
        return f"Transport({self.address!r})"

    def _deliver(
        self,
        slot: int,
        request: bytes,
        writes: bool,
        script: Script | None,
        overlap: Overlap = None,
    ) -> Any:
        router, awaited, started = self._router, cancellation.get(), monotonic()
        node, asking = router.known_owner(slot), False
        # Made only once something has gone slowly or wrong.
        deadline: Deadline | None = None
        attempts = logins = 0
        while True:
            try:
                if node is None:
                    deadline = deadline or Deadline(self._endpoint.timeout, started)
                    node = router.known_owner(slot) or router.find_owner(slot, deadline)
                if awaited is None:
                    return node.exchange(request, writes, deadline, overlap, asking)
                with awaited.writing if writes or (script and script.changes) else nullcontext():
                    awaited.check()
                    return node.exchange(request, writes, deadline, overlap, asking)
            except FailedAttempt as caught:
                failure = caught
            since = max(started, router.seed.ready_at)
            deadline = deadline or Deadline(self._endpoint.timeout, since)
            code = failure.code if isinstance(failure, Refused) else None
            if node and script and code == "NOSCRIPT" and (whole := _with_source(request, script)):
                request = whole
                continue
            if isinstance(failure, Refused) and failure.is_of_login:
                logins += 1
                if self._endpoint.has_provider and logins <= _FRESH_LOGINS:
                    continue
            if node and isinstance(failure, Refused) and code in ("ASK", "MOVED"):
                node, asking = router.follow(failure, node), code == "ASK"
            else:
                self._recover(router, failure, node, writes)
                node, asking = None, False
            attempts += 1
            # A connection that the network has dropped in silence uses up the time, and a new one
            # may well work. So there is always a second attempt, if only a short one.
            if attempts > 1 and not _pause(attempts, deadline):
                raise failure.error()

    def _recover(
        self, router: Router, failure: FailedAttempt, node: Node | None, writes: bool
    ) -> None:
        """Prepares for another attempt, or raises if there must be none.

        `node` is None if it was the search for the node that failed, before the request was sent.
        """
        if isinstance(failure, Refused):
            if not failure.passing:
                raise failure.error()
            if failure.code in ("BUSY", "TRYAGAIN"):
                return
            if node and failure.code in ("MASTERDOWN", "READONLY"):
                # After a failover, the same name leads a new connection to the new primary.
                node.close()
        router.mark_stale()
        if isinstance(failure, Lost) and node and writes:
            raise WriteUncertain(f"the write may have applied: {failure.error()}")
        # The private server is started again.
        if isinstance(failure, Unreached) and not (router.replaces_nodes or self._server):
            raise failure.error()

    def _owner(self, slot: int) -> Node:
        router, deadline = self._router, Deadline(self._endpoint.timeout)
        try:
            return router.known_owner(slot) or router.find_owner(slot, deadline)
        except FailedAttempt as failure:
            raise failure.error() from None

    def _new_client(self) -> "Redis | RedisCluster":
        from ebbtide.store._connection import redis_py

        endpoint = self._owner(0).endpoint
        if isinstance(self._endpoint, WatchedEndpoint):
            return redis_py.sentinel_client(self._endpoint)
        return (redis_py.cluster_client if self._router.clustered else redis_py.client)(endpoint)


def _with_source(request: bytes, script: Script) -> bytes | None:
    """Turns EVALSHA into EVAL, which loads and runs in one step. None if it is EVAL already."""
    count, newline, rest = request.partition(b"\n")
    if not rest.startswith(script.by_sha):
        return None
    return count + newline + _bulk((b"EVAL", script.source)) + rest[len(script.by_sha) :]


def _pause(attempts: int, deadline: Deadline) -> bool:
    """Waits before the next attempt. False if the time for attempts is over."""
    left = deadline.left()
    if left > 0 and attempts > _PROMPT_ATTEMPTS:
        sleep(min(left, _LONGEST_PAUSE, _FIRST_PAUSE * (attempts - _PROMPT_ATTEMPTS) ** 2))
    return left > 0


# WAIT covers only what its own connection wrote. A repeated `remember` writes nothing, yet vouches
# for the first. So each script begins with a write that changes nothing; no key has a TTL to lose.
_MARK = b'if redis.call("EXPIRE", KEYS[1], "86400") == 1 then redis.call("PERSIST", KEYS[1]) end '


def replicas_wanted(replicas: int | None) -> int:
    """`replicas` defaults to EBBTIDE_WAIT_FOR_REPLICAS, then to none."""
    if replicas is not None:
        return _checks.whole(replicas, "wait_for_replicas", minimum=0)
    return _checks.whole_variable("EBBTIDE_WAIT_FOR_REPLICAS", 0)


class WaitingTransport(Transport):
    """Goes where `plain` does. Its writes return only once `replicas` replicas have them."""

    def __init__(self, plain: Transport, replicas: int) -> None:
        if plain._server:
            raise InvalidValue("waiting for replicas needs a URL: the private server has none")
        self._replicas = replicas
        self._client = self._server = None
        self._aim(plain._endpoint)

    def run(self, script: Script, keyset: KeySet, *args: bytes, overlap: Overlap = None) -> Any:
        return super().run(_marked(script), keyset, *args, overlap=overlap)

    def _node(self, endpoint: Endpoint) -> Node:
        return WaitingNode(endpoint, self._replicas)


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

    def peer(self, endpoint: Endpoint) -> Node:
        return WaitingNode(endpoint, self._replicas)

    def exchange(
        self,
        request: bytes,
        writes: bool,
        deadline: Deadline | None = None,
        overlap: Overlap = None,
        asking: bool = False,
    ) -> Any:
        if not writes:
            return super().exchange(request, writes, deadline, overlap, asking)
        deadline = deadline or Deadline(self.endpoint.timeout)
        # A node of one connection keeps it from other threads between the two requests.
        line = Node(self.endpoint)
        if channel := self._take(writes):
            line._idle.append(channel)
        try:
            reply = line.exchange(request, writes, deadline, overlap, asking)
            self._wait(line, deadline)
        finally:
            self._give_back(line)
        return reply

    def _wait(self, line: Node, deadline: Deadline) -> None:
        """Raises no FailedAttempt, since the write has run and must not be sent again."""
        # The server must give up before the socket does.
        milliseconds = max(1, int(deadline.allowance() * 800))
        try:
            request = pack_command((b"WAIT", self._replicas, milliseconds))
            received = line.exchange(request, False, deadline)
        except FailedAttempt as failure:
            raise WriteUncertain(f"the write may have applied: {failure.error()}") from None
        if received < self._replicas:
            raise WriteUncertain(
                f"the write may have applied: {received} of {self._replicas} replicas of "
                f"{self.address} confirmed it within {milliseconds} ms"
            )

    def _give_back(self, line: Node) -> None:
        if line._idle:
            self.failed_at = 0.0
            if len(self._idle) < MAX_IDLE:
                self._idle.append(line._idle.pop())
        else:
            # The connection broke or lost its login, and so may the others have.
            self.fail()
        line.close()
