"""What redis-py does for the transport: URLs with options, logins, TLS, and clients for users.

Importing it takes longer than all else in a short process, so a local server is reached without it.
"""

from typing import TYPE_CHECKING, Any

from redis import ConnectionPool, Redis, RedisCluster, RedisError, ResponseError
from redis.backoff import NoBackoff
from redis.connection import (
    Connection,
    DefaultParser,
    SSLConnection,
    UnixDomainSocketConnection,
    parse_url,
)
from redis.exceptions import RedisClusterException
from redis.retry import Retry

from ebbtide.exceptions import InvalidValue, StoreUnavailable
from ebbtide.store._connection.channel import Channel, ErrorReply

if TYPE_CHECKING:
    from ebbtide.store._connection.endpoint import Endpoint

_KINDS: dict[str, Any] = {
    "redis": Connection,
    "rediss": SSLConnection,
    "unix": UnixDomainSocketConnection,
}


class _WholeErrors(DefaultParser):  # type: ignore[misc, valid-type]
    """Makes each error reply a ResponseError with its code, unlike any failure of the socket."""

    EXCEPTION_CLASSES: dict[str, Any] = {}  # noqa: RUF012


def url_options(url: str) -> dict[str, Any]:
    try:
        options: dict[str, Any] = parse_url(url)  # type: ignore[no-untyped-call]
    except ValueError as error:
        raise InvalidValue(f"the server's URL has a bad option: {error}") from None
    options.pop("connection_class", None)
    return options


def _connection(endpoint: "Endpoint") -> Any:
    """A connection, not yet open, that speaks RESP2 and never retries."""
    fixed = {"protocol": 2, "parser_class": _WholeErrors, "driver_info": None}
    return _KINDS[endpoint.scheme](**endpoint.options | fixed)


def check(endpoint: "Endpoint") -> None:
    try:
        _connection(endpoint)
    except (TypeError, ValueError, RedisError) as error:
        fault = endpoint.scrub(str(error)).rpartition("__init__() got an ")[2]
    else:
        return
    raise InvalidValue(f"the server's settings are wrong: {fault}")


def connect(endpoint: "Endpoint") -> Channel:
    connection = _connection(endpoint)
    try:
        connection.connect()
    except (RedisError, UnicodeError) as error:  # The latter is a host name that IDNA refuses.
        connection.disconnect()
        raise (ErrorReply if isinstance(error, ResponseError) else OSError)(str(error)) from None
    return Channel(connection._get_socket(), connection.disconnect)


def client(endpoint: "Endpoint", clustered: bool) -> Redis | RedisCluster:
    """A client with retries off."""
    retry, kind = Retry(NoBackoff(), 0), _KINDS[endpoint.scheme]
    if not clustered:
        return Redis.from_pool(ConnectionPool(kind, retry=retry, **endpoint.options))
    options = {name: value for name, value in endpoint.options.items() if name != "db"}
    try:
        return RedisCluster(ssl=kind is SSLConnection, retry=retry, **options)
    except (RedisError, RedisClusterException) as error:
        cause = endpoint.scrub(str(error))
    raise StoreUnavailable(f"cannot reach the cluster at {endpoint.address}: {cause}")
