"""Where a server is and how to log in to it, from a URL or from redis-py's settings."""

import socket
from typing import Any, Self
from urllib.parse import urlsplit

from redis import RedisError
from redis.connection import (
    AbstractConnection,
    Connection,
    DefaultParser,
    SSLConnection,
    UnixDomainSocketConnection,
    parse_url,
)

from ebbtide.exceptions import InvalidType, InvalidValue

# A URL is often shared with other programs. Their choices of these must not change our replies,
# or resend our writes.
_IGNORED = frozenset(
    {
        "decode_responses",
        "health_check_interval",
        "legacy_responses",
        "max_connections",
        "protocol",
        "retry",
        "retry_on_error",
        "retry_on_timeout",
        "timeout",
    }
)
_ENCODE = "percent-encode any / ? # @ [ or ] in its password"


class _WholeErrors(DefaultParser):  # type: ignore[misc, valid-type]
    """Makes each error reply a ResponseError with its code, unlike any failure of the socket."""

    EXCEPTION_CLASSES: dict[str, Any] = {}  # noqa: RUF012


class Endpoint:
    """One server's connection class and options. Making one opens nothing."""

    def __init__(self, kind: type[AbstractConnection], options: dict[str, Any]) -> None:
        self.kind = kind
        self.options = options

    @classmethod
    def from_url(cls, url: str, timeout: float) -> Self:
        """Reads a redis, rediss or unix URL. No error repeats any of it."""
        if not isinstance(url, str):
            raise InvalidType(f"the server's URL must be a string, not {type(url).__name__}")
        url = url.strip()
        if fault := _url_fault(url):
            raise InvalidValue(f"the server's URL {fault}")
        try:
            options = parse_url(url)  # type: ignore[no-untyped-call]
        except ValueError as error:
            raise InvalidValue(f"the server's URL has a bad option: {error}") from None
        return cls._checked(options.pop("connection_class", Connection), options, timeout)

    @classmethod
    def from_settings(cls, settings: dict[str, Any], timeout: float) -> Self:
        """Reads the keyword arguments of `redis.Redis`."""
        options = {name: value for name, value in settings.items() if value is not None}
        kind: Any = SSLConnection if options.pop("ssl", False) else Connection
        if path := options.pop("unix_socket_path", None):
            kind = UnixDomainSocketConnection
            unused = ("host", "port", "socket_keepalive", "ssl_")
            options = {k: v for k, v in options.items() if not k.startswith(unused)}
            options["path"] = str(path)
        elif kind is Connection:
            options = {k: v for k, v in options.items() if not k.startswith("ssl_")}
        return cls._checked(kind, options, timeout)

    @classmethod
    def _checked(
        cls, kind: type[AbstractConnection], options: dict[str, Any], timeout: float
    ) -> Self:
        options = {name: value for name, value in options.items() if name not in _IGNORED}
        seconds = options.setdefault("socket_timeout", timeout)
        options.setdefault("socket_connect_timeout", seconds)
        for name in ("socket_timeout", "socket_connect_timeout"):
            if not isinstance(options[name], int | float) or not 0 < options[name] < 1e9:
                raise InvalidValue(f"{name} must be a positive number of seconds")
        if kind is not UnixDomainSocketConnection:
            options = {"host": "localhost", "port": 6379} | options
        elif not hasattr(socket, "AF_UNIX"):
            raise InvalidValue("this system has no unix sockets: give a redis:// or rediss:// URL")
        endpoint = cls(kind, options)
        try:
            endpoint.connection()
        except (TypeError, ValueError, RedisError) as error:
            fault = endpoint.scrub(str(error)).rpartition("__init__() got an ")[2]
        else:
            return endpoint
        raise InvalidValue(f"the server's settings are wrong: {fault}")

    @property
    def timeout(self) -> float:
        return float(self.options["socket_timeout"])

    @property
    def address(self) -> str:
        """A URL without the user and the password."""
        db = self.options.get("db")
        if self.kind is UnixDomainSocketConnection:
            return f"unix://{self.options['path']}" + (f"?db={db}" if db else "")
        scheme = "rediss" if self.kind is SSLConnection else "redis"
        host = str(self.options["host"])
        host = f"[{host}]" if ":" in host else host
        return f"{scheme}://{host}:{self.options['port']}" + (f"/{db}" if db else "")

    def at(self, host: str, port: int) -> "Endpoint":
        """Another node of the same cluster. No host means this node's own."""
        options = {name: value for name, value in self.options.items() if name != "path"}
        options.update(host=host or options.get("host", "localhost"), port=port)
        return Endpoint(SSLConnection if self.kind is SSLConnection else Connection, options)

    def connection(self) -> AbstractConnection:
        """A connection, not yet open, that speaks RESP2 and never retries."""
        fixed: dict[str, Any] = {"protocol": 2, "parser_class": _WholeErrors, "driver_info": None}
        return self.kind(**self.options | fixed)

    def scrub(self, text: str) -> str:
        """Hides the password. A server that does not know AUTH quotes it back, perhaps in part."""
        text = text.partition(", with args beginning with")[0]
        password = self.options.get("password")
        if isinstance(password, bytes):
            password = password.decode(errors="replace")
        return text.replace(str(password), "***") if password else text

    def __repr__(self) -> str:
        return f"Endpoint({self.address!r})"


def _url_fault(url: str) -> str | None:
    """Finds what redis-py would misread, such as part of a password taken for the host."""
    if not url.lower().startswith(("redis://", "rediss://", "unix://")):
        return "must start with redis://, rediss:// or unix://"
    try:
        parts = urlsplit(url)
        parts.port  # noqa: B018 (reading it checks it)
    except ValueError:
        return f"has a bad host or port; {_ENCODE}"
    if parts.scheme == "unix":
        if parts.netloc.rpartition("@")[2] or not parts.path:
            return f"must look like unix:///path/to/socket; {_ENCODE}"
    elif "@" in parts.path + parts.query + parts.fragment:
        return f"has an @ after its host; {_ENCODE}"
    elif (db := parts.path.strip("/")) and not db.isdecimal():
        return "must have a database number as its path, as in redis://host:6379/0"
    return None
