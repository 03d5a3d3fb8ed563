"""Where a server is, and how to log in to it."""

import re
import socket
from typing import Any, Self
from urllib.parse import urlsplit

from ebbtide.exceptions import InvalidType, InvalidValue
from ebbtide.store._connection.channel import Channel, pack_command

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
# A server on this machine, with no login and no other option, needs only a socket.
_LOCAL_HOSTS = ("localhost", "127.0.0.1")
_LOCAL_OPTIONS = frozenset(
    {"host", "port", "path", "db", "socket_timeout", "socket_connect_timeout"}
)
_BARE_URL = re.compile(r"redis://([a-z0-9.]+)(?::([1-9][0-9]*))?(?:/([0-9]*))?|unix://(/[\w./-]+)")


class Endpoint:
    """One server's scheme, and the options of redis-py's connections. Making one opens nothing."""

    def __init__(self, scheme: str, options: dict[str, Any]) -> None:
        self.scheme = scheme
        self.options = options

    @classmethod
    def from_url(cls, url: str, timeout: float) -> Self:
        """Reads a redis, rediss or unix URL. No error repeats any of it."""
        if not isinstance(url, str):
            raise InvalidType(f"the server's URL must be a string, not {type(url).__name__}")
        url = url.strip()
        if fault := _url_fault(url):
            raise InvalidValue(f"the server's URL {fault}")
        if bare := _BARE_URL.fullmatch(url):
            host, port, db, path = bare.groups()
            numbers = {name: int(text) for name, text in (("port", port), ("db", db)) if text}
            options = {"path": path} if path else {"host": host, **numbers}
        else:
            from ebbtide.store._connection import redis_py

            options = redis_py.url_options(url)
        return cls._checked(urlsplit(url).scheme, options, timeout)

    @classmethod
    def from_settings(cls, settings: dict[str, Any], timeout: float) -> Self:
        """Reads the keyword arguments of `redis.Redis`."""
        options = {name: value for name, value in settings.items() if value is not None}
        scheme = "rediss" if options.pop("ssl", False) else "redis"
        if path := options.pop("unix_socket_path", None):
            scheme = "unix"
            unused = ("host", "port", "socket_keepalive", "ssl_")
            options = {k: v for k, v in options.items() if not k.startswith(unused)}
            options["path"] = str(path)
        elif scheme == "redis":
            options = {k: v for k, v in options.items() if not k.startswith("ssl_")}
        return cls._checked(scheme, options, timeout)

    @classmethod
    def _checked(cls, scheme: str, options: dict[str, Any], timeout: float) -> Self:
        options = {name: value for name, value in options.items() if name not in _IGNORED}
        seconds = options.setdefault("socket_timeout", timeout)
        options.setdefault("socket_connect_timeout", seconds)
        for name in ("socket_timeout", "socket_connect_timeout"):
            if not isinstance(options[name], int | float) or not 0 < options[name] < 1e9:
                raise InvalidValue(f"{name} must be a positive number of seconds")
        if scheme != "unix":
            options = {"host": "localhost", "port": 6379} | options
        elif not hasattr(socket, "AF_UNIX"):
            raise InvalidValue("this system has no unix sockets: give a redis:// or rediss:// URL")
        endpoint = cls(scheme, options)
        if not endpoint._is_local:
            from ebbtide.store._connection import redis_py

            redis_py.check(endpoint)
        return endpoint

    @property
    def _is_local(self) -> bool:
        options = self.options
        is_here = self.scheme == "redis" and options["host"] in _LOCAL_HOSTS
        are_numbers = all(type(options.get(name, 0)) is int for name in ("port", "db"))
        return (
            (is_here or self.scheme == "unix") and are_numbers and options.keys() <= _LOCAL_OPTIONS
        )

    @property
    def timeout(self) -> float:
        return float(self.options["socket_timeout"])

    @property
    def address(self) -> str:
        """A URL without the user and the password."""
        db = self.options.get("db")
        if self.scheme == "unix":
            return f"unix://{self.options['path']}" + (f"?db={db}" if db else "")
        host = str(self.options["host"])
        host = f"[{host}]" if ":" in host else host
        return f"{self.scheme}://{host}:{self.options['port']}" + (f"/{db}" if db else "")

    def at(self, host: str, port: int) -> "Endpoint":
        """Another node of the same cluster. No host means this node's own."""
        options = {name: value for name, value in self.options.items() if name != "path"}
        options.update(host=host or options.get("host", "localhost"), port=port)
        return Endpoint("rediss" if self.scheme == "rediss" else "redis", options)

    def connect(self) -> Channel:
        """Raises OSError, or ErrorReply if the server refuses the login or the database."""
        if not self._is_local:
            from ebbtide.store._connection import redis_py

            return redis_py.connect(self)
        link = self._socket(self.options["socket_connect_timeout"])
        try:
            link.settimeout(self.timeout)
            channel = Channel(link, link.close)
            if db := self.options.get("db"):
                channel.exchange(pack_command((b"SELECT", db)))
        except BaseException:
            link.close()
            raise
        return channel

    def _socket(self, timeout: float) -> socket.socket:
        if self.scheme != "unix":
            link = socket.create_connection((self.options["host"], self.options["port"]), timeout)
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return link
        with socket.socket(socket.AF_UNIX) as link:
            link.settimeout(timeout)
            link.connect(self.options["path"])
            return link.dup()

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
        has_login = re.search(r"^/[^/]*:.*@|password=", parts.path)
        if parts.netloc.rpartition("@")[2] or not parts.path or has_login:
            return f"must look like unix:///path/to/socket; {_ENCODE}"
    elif "@" in parts.path + parts.query + parts.fragment:
        return f"has an @ after its host; {_ENCODE}"
    elif (db := parts.path.strip("/")) and not db.isdecimal():
        return "must have a database number as its path, as in redis://host:6379/0"
    return None
