"""What redis-py does for the transport: URLs with options, sockets, TLS, and clients for users.

Importing it takes longer than all else in a short process, so a local server is reached without it.
"""

import encodings.idna  # noqa: F401 (or a fork could catch a connecting thread importing it)
import socket
import ssl
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import redis
from redis import ConnectionPool, Redis, RedisCluster, RedisError, Sentinel
from redis.backoff import NoBackoff
from redis.connection import Connection, SSLConnection, UnixDomainSocketConnection, parse_url
from redis.exceptions import RedisClusterException
from redis.retry import Retry

from ebbtide._interruptions import is_from_signal
from ebbtide.exceptions import InvalidValue, StoreUnavailable
from ebbtide.store._connection.deadline import Deadline

if TYPE_CHECKING:
    from ebbtide.store._connection.endpoint import Endpoint, WatchedEndpoint


class _Tcp(Connection):
    """Shares the time among a name's addresses, of which redis-py would give each the whole."""

    deadline: Deadline

    def _connect(self) -> socket.socket:
        name, seconds = self.host, self.socket_connect_timeout
        found = socket.getaddrinfo(name, self.port, self.socket_type, socket.SOCK_STREAM)
        *others, last = [str(address[0]) for *_, address in found]
        try:
            self.socket_connect_timeout = seconds and seconds / len(found)
            for self.host in others:
                try:
                    return self._connect_to_host()
                except OSError as error:
                    if is_from_signal(error):
                        raise
            self.host = last
            return self._connect_to_host()
        finally:
            # The certificate must be for the name.
            self.host = name

    def _connect_to_host(self) -> socket.socket:
        link: socket.socket = super()._connect()  # type: ignore[no-untyped-call]
        link.settimeout(self.deadline.allowance())
        return link


class _Tls(SSLConnection, _Tcp):
    """Wraps the socket that `_Tcp` opens."""


_OWN_KINDS: dict[str, Any] = {"redis": _Tcp, "rediss": _Tls, "unix": UnixDomainSocketConnection}
_CLIENT_KINDS = _OWN_KINDS | {"redis": Connection, "rediss": SSLConnection}


def url_options(url: str) -> dict[str, Any]:
    try:
        options: dict[str, Any] = parse_url(url)  # type: ignore[no-untyped-call]
    except ValueError as error:
        raise InvalidValue(f"the server's URL has a bad option: {error}") from None
    options.pop("connection_class", None)
    return options


def _options(endpoint: "Endpoint", *, without: tuple[str, ...] = ()) -> dict[str, Any]:
    options = {name: value for name, value in endpoint.options.items() if name not in without}
    if endpoint.scheme == "rediss":
        # Before version 6, redis-py takes a certificate for any name unless it is told otherwise.
        is_verified = options.get("ssl_cert_reqs", "required") not in ("none", ssl.CERT_NONE)
        options["ssl_check_hostname"] = is_verified and options.get("ssl_check_hostname", True)
    return options


def _connection(endpoint: "Endpoint", **changes: Any) -> Any:
    """A connection, not yet open, that never retries and leaves the login to its caller."""
    options = _options(endpoint, without=("credential_provider",))
    options.setdefault("redis_connect_func", lambda _: None)
    return _OWN_KINDS[endpoint.scheme](**options | changes, protocol=2)


def check(endpoint: "Endpoint") -> None:
    try:
        _connection(endpoint)
    except (TypeError, ValueError, RedisError) as error:
        fault = endpoint.scrub(str(error)).rpartition("__init__() got an ")[2]
    else:
        return
    raise InvalidValue(f"the server's settings are wrong: {fault}")


def open_socket(
    endpoint: "Endpoint", seconds: float, deadline: Deadline
) -> tuple[socket.socket, Callable[[], object]]:
    """The socket and what closes it. Connecting may take `seconds`, and TLS the time left."""
    connection = _connection(endpoint, socket_connect_timeout=seconds)
    connection.deadline = deadline
    try:
        connection.connect()
    except (RedisError, UnicodeError) as error:  # The latter is a host name that IDNA refuses.
        connection.disconnect()
        raise OSError(f"the connection failed: {error}") from None
    return connection._sock, connection.disconnect


def _no_retry() -> Retry:
    return Retry(NoBackoff(), 0)


class _Pool(ConnectionPool):
    def __repr__(self) -> str:
        """In redis-py 6 and 7 it shows the password."""
        return f"<ConnectionPool({self.connection_class.__name__})>"


def client(endpoint: "Endpoint") -> Redis:
    kind = _CLIENT_KINDS[endpoint.scheme]
    return Redis.from_pool(_Pool(kind, retry=_no_retry(), **_options(endpoint)))


def cluster_client(endpoint: "Endpoint") -> RedisCluster:
    options = _options(endpoint, without=("db",))
    if redis.VERSION[0] == 5:
        # There `retry` covers connections only, and this counts the first attempt too.
        options["cluster_error_retry_attempts"] = 1
    try:
        return RedisCluster(ssl=endpoint.scheme == "rediss", retry=_no_retry(), **options)
    except (RedisError, RedisClusterException) as error:
        cause = endpoint.scrub(str(error))
    raise StoreUnavailable(f"cannot reach the cluster at {endpoint.address}: {cause}")


def sentinel_client(endpoint: "WatchedEndpoint") -> Redis:
    def options(of: "Endpoint") -> dict[str, Any]:
        tls = {"ssl": True} if of.scheme == "rediss" else {}
        return _options(of, without=("host", "port")) | tls | {"retry": _no_retry()}

    places = [(one.options["host"], one.options["port"]) for one in endpoint.sentinels]
    sentinels: Any = Sentinel(places, sentinel_kwargs=options(endpoint.sentinels[0]))
    primary: Redis = sentinels.master_for(endpoint.service, **options(endpoint))
    return primary
