"""The store that models, and memories without a `store=`, use."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from ebbtide.exceptions import InvalidType
from ebbtide.store._store import Store
from ebbtide.store._transport.delivery import Transport

if TYPE_CHECKING:
    from redis import Redis, RedisCluster

# A dict, because `setdefault` lets racing threads agree without a lock that a fork could inherit.
_process: dict[str, Store] = {}
_in_use: ContextVar[Store | None] = ContextVar("ebbtide_store", default=None)


def default_store() -> Store:
    """The store of the enclosing `use_store`, else the process's, which is made on first use."""
    return _in_use.get() or _process.get("store") or _process.setdefault("store", Store())


def checked_store(store: object) -> Store:
    if not isinstance(store, Store):
        raise InvalidType(f"store must be an ebbtide.Store, not {type(store).__name__}")
    return store


def set_default_store(store: Store | None) -> None:
    """Sets the store for the whole process. With None, the next use makes one afresh."""
    if store is None:
        _process.clear()
    else:
        _process["store"] = checked_store(store)


@contextmanager
def use_store(store: Store) -> Iterator[Store]:
    """Sets the store for a block of code, in this thread or task only."""
    token = _in_use.set(checked_store(store))
    try:
        yield store
    finally:
        _in_use.reset(token)


def get_redis() -> "Redis | RedisCluster":
    """A redis-py client of the default store's server."""
    return default_store()._transport.client


def set_REDIS_DB_settings(**kwargs: Any) -> None:
    """Binds the process's default store to the server that these `redis.Redis` arguments name."""
    transport = Transport.from_settings(**kwargs)
    store = Store(transport.address)
    store._connect(transport)
    set_default_store(store)
