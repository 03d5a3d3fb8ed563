"""How an item of a LangGraph store is kept as an entry of a bank."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from ebbtide import _checks
from ebbtide.constants import MAX_NAME_BYTES
from ebbtide.exceptions import InvalidType, InvalidValue, ModelException
from ebbtide.memory import Entry, _drafts
from ebbtide.memory._record import METADATA
from ebbtide.models import _cells
from ebbtide.privacy._firewall import Firewall

TTL_CELL = f"{METADATA}ttl"


def entry_id(namespace: Sequence[str], key: str) -> str:
    return hashlib.blake2b(ascii((tuple(namespace), key)).encode(), digest_size=10).hexdigest()


def tag(prefix: Sequence[str]) -> str:
    """An entry has the tag of each prefix of its namespace. No label holds a dot."""
    return _checks.name(".".join(("langgraph", *prefix)), "a namespace")


def checked_value(value: object) -> dict[str, Any]:
    """The value as a dict, within the limits of size and depth."""
    if not isinstance(value, Mapping):
        raise InvalidType(f"a value must be a dict, not {type(value).__name__}")
    try:
        _cells.encode(dict(value), "a value")
    except ModelException as error:
        raise InvalidType(str(error)) from None
    return dict(value)


def words(value: object) -> Iterator[str]:
    """Each text and number in a value, without the names that they stand under."""
    if isinstance(value, Mapping | list | tuple):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from words(part)
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        yield str(value)


def saving(
    namespace: Sequence[str], key: str, value: object, texts: Sequence[str], minutes: float | None
) -> dict[str, object]:
    """The arguments of lua/write/save.lua that put an item in place of any that it replaces."""
    if not namespace:
        raise InvalidValue("a namespace must not be empty")
    for name in (*namespace, _checks.text(key, "a key", MAX_NAME_BYTES)):
        Firewall().key(name)
    seconds = None if minutes is None else _drafts.checked_ttl(60 * _checks.finite(minutes, "ttl"))
    metadata = {"namespace": list(namespace), "key": key, "value": value, "ttl": seconds}
    tags = [tag(namespace[:depth]) for depth in range(len(namespace) + 1)]
    row: dict[str, object] = {
        METADATA + name: False if part is None else _cells.encode(part, "a value")
        for name, part in metadata.items()
    }
    text = "\n".join(texts)
    row |= {"text": _cells.encode(text, "a value's text"), "tags": _cells.encode_tags(tags)}
    # No cap may evict an item, and a put undoes a retraction.
    row |= {"pinned": b"T", "validity#until": False, "validity#next": False}
    return {
        "key": entry_id(namespace, key),
        "initial": {"importance": _drafts.DEFAULT_IMPORTANCE},
        "set": row,
        "stamp": ["relevance", f"{METADATA}updated"],
        "stamp_once": ["at", "validity"],
        "ttl": seconds or False,
    }


def fields(entry: Entry) -> dict[str, Any]:
    """The arguments of LangGraph's `Item`."""
    held = entry.metadata
    return {
        "namespace": tuple(held["namespace"]),
        "key": held["key"],
        "value": held["value"],
        "created_at": entry.at,
        "updated_at": datetime.fromtimestamp(held["updated"], UTC),
    }
