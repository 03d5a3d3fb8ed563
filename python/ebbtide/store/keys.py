"""The names of a namespace's keys on the server, and the keys of a model's records.

A record's key is its class's name, then its key values in order of field name, joined by colons.
"""

import re
from datetime import UTC, datetime
from urllib.parse import quote, unquote

from ebbtide import _checks
from ebbtide.constants import MAX_NAME_BYTES
from ebbtide.exceptions import InvalidValue

# The values of a model's partition fields. Models without any share the empty partition.
Partition = tuple[str | None, ...]

# In the order that lua/lib/engine/run.lua expects.
_TABLE_KEYS = ("rows", "side", "index", "log", "events")
# Quoting never leaves a lone percent sign.
_NULL = "%"


def checked_namespace(namespace: object) -> str:
    """Braces would change the hash tag, and glob characters would defeat ACL patterns."""
    name = _checks.name(namespace, "a namespace")
    if not re.fullmatch(r"[\w.:-]+", name):
        raise InvalidValue(f"a namespace may hold letters, digits and _ . : - only, not {name!r}")
    return name


def partition_label(partition: Partition) -> str:
    """Text that stands for one partition and for no other, and holds no brace."""
    return "".join(":" + (_NULL if part is None else quote(part, safe="")) for part in partition)


def parse_partition_label(label: str) -> Partition:
    return tuple(None if part == _NULL else unquote(part) for part in label.split(":")[1:])


def table_keys(namespace: str, partition: Partition, model: str) -> list[bytes]:
    """The hash tag leaves the model out, so that one script can change several models."""
    prefix = f"{namespace}:{{{namespace}{partition_label(partition)}}}:{model}"
    return [f"{prefix}:{kind}".encode() for kind in _TABLE_KEYS]


def table_pattern(namespace: str) -> bytes:
    """A glob for the keys of every table."""
    return f"{namespace}:{{{namespace}[:}}]*".encode()


def parse_table_key(namespace: str, key: bytes) -> tuple[str, Partition] | None:
    """The model and the partition of a key that fits `table_pattern`, if it is a table's."""
    rest = key.decode(errors="replace").removeprefix(f"{namespace}:{{{namespace}")
    found = re.fullmatch(r"([^}]*)\}:([^:]+):.+", rest)
    return (found[2], parse_partition_label(found[1])) if found else None


def registry_key(namespace: str) -> bytes:
    return f"{namespace}:registry".encode()


def stream_registry_key(namespace: str) -> bytes:
    return f"{namespace}:streams".encode()


def tokens_key(namespace: str) -> bytes:
    return f"{namespace}:tokens".encode()


_COLON = "{&#58;}"


_NULL_PART = "None"


_SPECIAL = re.compile(r"\{&#58;\}|[/'?*^\[\]\-:]")


_ESCAPED = re.compile(r"/(.)|\{&#58;\}", re.DOTALL)


def key_part(value: object, field: str) -> str | None:
    """The text that stands for a key value, before escaping."""
    if value is None:
        return None
    if isinstance(value, datetime):
        moment = value.astimezone(UTC) if value.tzinfo else value
        return moment.replace(tzinfo=None).isoformat(timespec="microseconds") + "Z"
    part = value if isinstance(value, str) else _checks.written(value, field)
    part = _checks.text(part, field, MAX_NAME_BYTES)
    if part == _NULL_PART:
        raise InvalidValue(f'the key field {field} cannot be "None", which stands for null')
    if "\0" in part:
        raise InvalidValue(f"the key field {field} cannot hold a NUL character")
    return part


def escape(part: str | None) -> str:
    if part is None:
        return _NULL_PART
    if part.isalnum():
        return part
    return _SPECIAL.sub(lambda found: _COLON if found[0] == ":" else "/" + found[0], part)


def unescape(part: str) -> str | None:
    if part == _NULL_PART:
        return None
    return part if part.isalnum() else _ESCAPED.sub(lambda found: found[1] or ":", part)


def join_key(model: str, parts: list[str | None]) -> str:
    return ":".join([model, *map(escape, parts)])


def split_key(key: str) -> list[str | None]:
    """The class name, then each part."""
    return [unescape(part) for part in key.split(":")]
