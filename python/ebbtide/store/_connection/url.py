"""Reads a server's URL. No error repeats any of it, since a password may be anywhere in it."""

import re
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from ebbtide.exceptions import InvalidType, InvalidValue

# Compiled on first use, which a process on the private server is spared.
_SCHEME = r"(?ai)(?:(?:redis|valkey)(?P<tls>s?)(?P<sentinel>\+sentinel)?|unix)://"
_BARE = r"redis://([a-z0-9.]+)(?::([1-9][0-9]*))?(?:/([0-9]*))?|unix://(/[\w./-]+)"
_WATCHED = r"(?P<login>[^/?#]*@)?(?P<hosts>[^/?#]*)/?(?P<service>[^/?#]*)(?P<rest>.*)"
_ENCODE = "percent-encode any / ? # @ [ or ] in its password"
_SENTINEL_PORT = 26379


class Url(NamedTuple):
    """`scheme` is redis, rediss or unix. `options` are those of redis-py's connections."""

    scheme: str
    options: dict[str, Any]
    sentinels: tuple[tuple[str, int], ...] = ()
    # The name under which the sentinels watch the primary.
    service: str = ""


def read_url(url: str) -> Url:
    if not isinstance(url, str):
        raise InvalidType(f"the server's URL must be a string, not {type(url).__name__}")
    url = url.strip()
    if not (start := re.match(_SCHEME, url)):
        raise InvalidValue(
            "the server's URL must start with redis://, rediss://, valkey://, valkeys://, "
            "redis+sentinel://, rediss+sentinel:// or unix://"
        )
    scheme = "unix" if start["tls"] is None else f"redis{start['tls'].lower()}"
    if start["sentinel"]:
        return _watched(scheme, url[start.end() :])
    return Url(scheme, _options(f"{scheme}://{url[start.end() :]}"))


def _watched(scheme: str, text: str) -> Url:
    parts = re.fullmatch(_WATCHED, text)
    if parts and "@" in parts["service"] + parts["rest"]:
        raise InvalidValue(f"the server's URL has an @ after its host; {_ENCODE}")
    if parts and "=" in parts["hosts"] + parts["service"]:
        raise InvalidValue("the server's URL must have a ? before its options")
    if not (parts and parts["service"] and all(hosts := parts["hosts"].split(","))):
        raise InvalidValue(
            "the server's URL must name its sentinels and their service, as in "
            "redis+sentinel://host1:26379,host2:26379/service"
        )
    places = [_options(f"{scheme}://{host}") for host in hosts]
    sentinels = [
        (place.get("host", "localhost"), place.get("port", _SENTINEL_PORT)) for place in places
    ]
    options = _options(f"{scheme}://{parts['login'] or ''}{hosts[0]}{parts['rest']}")
    return Url(scheme, options, tuple(dict.fromkeys(sentinels)), unquote(parts["service"]))


def _options(url: str) -> dict[str, Any]:
    if fault := _fault(url):
        raise InvalidValue(f"the server's URL {fault}")
    if bare := re.fullmatch(_BARE, url):
        host, port, db, path = bare.groups()
        numbers = {name: int(text) for name, text in (("port", port), ("db", db)) if text}
        return {"path": path} if path else {"host": host, **numbers}
    from ebbtide.store._connection import redis_py

    return redis_py.url_options(url)


def _fault(url: str) -> str | None:
    """Finds what redis-py would misread, such as part of a password taken for the host."""
    try:
        parts = urlsplit(url)
        parts.port  # noqa: B018 (reading it checks it)
    except ValueError:
        return f"has a bad host or port; {_ENCODE}"
    if parts.scheme == "unix":
        has_login = re.search(r"^/[^/]*:.*@|password=", parts.path)
        if parts.netloc.rpartition("@")[2] or not parts.path or has_login:
            return f"must look like unix:///path/to/socket; {_ENCODE}"
    elif "=" in (parts.hostname or ""):
        return "must have a ? before its options"
    elif "@" in parts.path + parts.query + parts.fragment:
        return f"has an @ after its host; {_ENCODE}"
    elif (db := parts.path.strip("/")) and not db.isdecimal():
        return "must have a database number as its path, as in redis://host:6379/0"
    return None
