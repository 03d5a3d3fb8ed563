"""A record's key as users give and get it. store/keys.py has its form."""

from collections.abc import Iterable

from ebbtide import _checks
from ebbtide.exceptions import InvalidType, InvalidValue
from ebbtide.store.keys import escape

__all__ = ["DB_key"]


class DB_key(list[str | None]):
    """A record's key as a list of its parts. `str()` and `redis_key` give the joined form."""

    @property
    def redis_key(self) -> str:
        """The parts, escaped and joined by colons."""
        return ":".join(map(escape, self))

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
