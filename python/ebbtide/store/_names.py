"""The names of a namespace's keys."""

import re
from urllib.parse import quote, unquote

from ebbtide import _checks
from ebbtide.exceptions import InvalidValue

# The values of a model's partition fields. Models without any share the empty partition.
Partition = tuple[str | None, ...]

# In the order that lua/lib/run.lua expects.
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
