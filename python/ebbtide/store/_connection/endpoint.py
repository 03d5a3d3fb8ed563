"""Where a server is, and how to log in to it."""

import socket
from collections.abc import Callable, Iterator
from copy import copy
from typing import Any, Self
from urllib.parse import quote

from ebbtide.exceptions import InvalidValue
from ebbtide.store._connection.channel import Channel, ErrorReply, TokenChannel, pack_command
from ebbtide.store._connection.credentials import Credentials, Provider
from ebbtide.store._connection.deadline import Deadline
from ebbtide.store._connection.url import Url, read_url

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
# A server on this machine, with no login and no other option, needs only a socket.
_LOCAL_HOSTS = ("localhost", "127.0.0.1")
_LOCAL_OPTIONS = frozenset(
    {"host", "port", "path", "db", "socket_timeout", "socket_connect_timeout"}
)
# Unlike ROLE and INFO, every user may send it.
_HELLO = pack_command((b"HELLO", 2))


class Endpoint:
    """One server's scheme, and the options of redis-py's connections. Making one opens nothing."""

    def __init__(self, scheme: str, options: dict[str, Any], *, must_lead: bool = False) -> None:
        self.scheme = scheme
        self.options = options
        self._must_lead = must_lead

    @staticmethod
    def from_url(url: str, timeout: float, provider: Provider | None = None) -> "Endpoint":
        read = read_url(url)
        if provider is not None:
            read.options["credential_provider"] = provider
        if read.sentinels:
            return WatchedEndpoint(read, timeout)
        return Endpoint._checked(read.scheme, read.options, timeout)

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
        if "credential_provider" in options:
            if options.get("username") or options.get("password"):
                raise InvalidValue("give a credential provider or a user and password, not both")
            options["credential_provider"] = Credentials(options["credential_provider"])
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
    def has_provider(self) -> bool:
        return "credential_provider" in self.options

    @property
    def place(self) -> str:
        """The host and the port."""
        host, port = str(self.options["host"]), self.options["port"]
        return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"

    @property
    def address(self) -> str:
        """A URL without the user and the password, the same however its scheme was spelled."""
        db = self.options.get("db")
        if self.scheme == "unix":
            return f"unix://{self.options['path']}" + (f"?db={db}" if db else "")
        return f"{self.scheme}://{self.place}" + (f"/{db}" if db else "")

    def at(self, host: str, port: int) -> "Endpoint":
        """Another node of the same cluster. No host means this node's own."""
        options = {name: value for name, value in self.options.items() if name != "path"}
        options.update(host=host or options.get("host", "localhost"), port=port)
        return Endpoint("rediss" if self.scheme == "rediss" else "redis", options)

    def with_login(self) -> Self:
        """Holds what the credential provider gives now, for one `connect` and its `scrub`."""
        if not self.has_provider:
            return self
        *user, password = self.options["credential_provider"].get_credentials()
        endpoint = copy(self)
        endpoint.options = self.options | {"username": user and user[0], "password": password}
        return endpoint

    def connect(self, deadline: Deadline | None = None) -> Channel:
        """Raises OSError, or ErrorReply if the server refuses the login or the database."""
        deadline = deadline or Deadline(self.timeout)
        link, close = self._open(deadline)
        try:
            link.settimeout(self.timeout)
            channel = (TokenChannel if self.has_provider else Channel)(link, close)
            for words in self._first_commands():
                channel.exchange_within(deadline.allowance(), pack_command(words))
            if self._must_lead and b"replica" in channel.exchange_within(
                deadline.allowance(), _HELLO
            ):
                raise ErrorReply("READONLY the sentinels name it, but it is a replica")
        except BaseException:
            close()
            raise
        return channel

    def _first_commands(self) -> Iterator[tuple[bytes | str | int, ...]]:
        user, password = self.options.get("username"), self.options.get("password") or ""
        if user or password:
            yield (b"AUTH", user, password) if user else (b"AUTH", password)
        if name := self.options.get("client_name"):
            yield b"CLIENT", b"SETNAME", name
        if db := self.options.get("db"):
            yield b"SELECT", db

    def _open(self, deadline: Deadline) -> tuple[socket.socket, Callable[[], object]]:
        """A socket on which nothing has been said, and what closes it."""
        seconds = min(self.options["socket_connect_timeout"], deadline.allowance())
        if not self._is_local:
            from ebbtide.store._connection import redis_py

            return redis_py.open_socket(self, seconds, deadline)
        if self.scheme != "unix":
            # Text would import a codec, on whose lock a child that is forked meanwhile hangs.
            link = socket.create_connection(
                (self.options["host"].encode(), self.options["port"]), seconds
            )
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return link, link.close
        with socket.socket(socket.AF_UNIX) as opening:
            opening.settimeout(seconds)
            opening.connect(self.options["path"])
            link = opening.dup()
        return link, link.close

    def scrub(self, text: str) -> str:
        """Hides the password. A server that does not know AUTH quotes it back, perhaps in part."""
        text = text.partition(", with args beginning with")[0]
        password = self.options.get("password")
        if isinstance(password, bytes):
            password = password.decode(errors="replace")
        return text.replace(str(password), "***") if password else text

    def __repr__(self) -> str:
        return f"Endpoint({self.address!r})"


class WatchedEndpoint(Endpoint):
    """Whichever server the sentinels name. Its options are that server's, but for the place."""

    def __init__(self, url: Url, timeout: float) -> None:
        options = dict(url.options)
        login = {
            name: options.pop(f"sentinel_{name}")
            for name in ("username", "password")
            if f"sentinel_{name}" in options
        }
        super().__init__(url.scheme, Endpoint._checked(url.scheme, options, timeout).options)
        shared = {k: v for k, v in self.options.items() if k.startswith(("socket_", "ssl_"))}
        self.service = url.service
        self.sentinels = [
            Endpoint(url.scheme, shared | login | {"host": host, "port": port})
            for host, port in url.sentinels
        ]

    @property
    def address(self) -> str:
        places, db = ",".join(one.place for one in self.sentinels), self.options.get("db")
        path = quote(self.service, safe="") + (f"/{db}" if db else "")
        return f"{self.scheme}+sentinel://{places}/{path}"

    def at(self, host: str, port: int) -> Endpoint:
        return Endpoint(self.scheme, self.options | {"host": host, "port": port}, must_lead=True)
