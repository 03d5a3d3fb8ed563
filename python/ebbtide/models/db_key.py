"""Record keys: the class name, then the key values in order of field name, joined by colons."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from ebbtide import _checks
from ebbtide.constants import MAX_NAME_BYTES
from ebbtide.exceptions import InvalidType, InvalidValue

__all__ = ["DB_key"]

_COLON = "{&#58;}"
_NULL = "None"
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
    if part == _NULL:
        raise InvalidValue(f'the key field {field} cannot be "None", which stands for null')
    if "\0" in part:
        raise InvalidValue(f"the key field {field} cannot hold a NUL character")
    return part


def _escape(part: str | None) -> str:
    if part is None:
        return _NULL
    if part.isalnum():
        return part
    return _SPECIAL.sub(lambda found: _COLON if found[0] == ":" else "/" + found[0], part)


def unescape(part: str) -> str | None:
    if part == _NULL:
        return None
    return part if part.isalnum() else _ESCAPED.sub(lambda found: found[1] or ":", part)


def join_key(model: str, parts: list[str | None]) -> str:
    return ":".join([model, *map(_escape, parts)])


def split_key(key: str) -> list[str | None]:
    """The class name, then each part."""
    return [unescape(part) for part in key.split(":")]


class DB_key(list[str | None]):
    """A record's key as a list of its parts. `str()` and `redis_key` give the joined form."""

    @property
    def redis_key(self) -> str:
        """The parts, escaped and joined by colons."""
        return ":".join(map(_escape, self))

    def __str__(self) -> str:
        return self.redis_key


def key_text(key: object) -> str:
    """A key given as text, as bytes, as a `DB_key` or as its record."""
    if key.__class__ is str:
        return key
    if key is None:
        raise InvalidType("a key cannot be None")
    if not isinstance(key, bytes):
        # A model may define a `__str__` of its own.
        return _checks.written(getattr(key, "pk", key), "a key")
    try:
        return key.decode()
    except UnicodeDecodeError:
        raise InvalidValue("a key given as bytes must be UTF-8") from None


def key_list(keys: object, what: str) -> list[str]:
    if isinstance(keys, str | bytes) or not isinstance(keys, Iterable):
        raise InvalidType(f"{what} must be a list of keys, not {type(keys).__name__}")
    return [key_text(key) for key in keys]
