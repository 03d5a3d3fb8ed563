"""The store: a server, a namespace in it, a clock, and this process's mirrors."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, Self

from ebbtide import _checks
from ebbtide._checks import Time
from ebbtide.constants import BANK_MODEL
from ebbtide.exceptions import InvalidType
from ebbtide.store import keys
from ebbtide.store._clock import LentClock
from ebbtide.store._connection.credentials import Provider
from ebbtide.store._transport.delivery import Transport, WaitingTransport, replicas_wanted
from ebbtide.store.keys import Partition
from ebbtide.store.mirror import Mirrors
from ebbtide.store.registry import Registry
from ebbtide.store.table import Schema, Table

if TYPE_CHECKING:
    from redis import Redis, RedisCluster


_CACHED_TABLES = 1024


class Store:
    """Where memories are kept. It connects on first use, and may be shared by threads and forks.

    `url` names a server, a cluster or sentinels. It defaults to EBBTIDE_URL, then REDIS_URL, then
    the private server. `namespace` defaults to EBBTIDE_NAMESPACE, then "ebbtide"; no key outside it
    is touched. `clock` is a fixed time, or a function that gives the time. By default it is the
    server's, so that clients with skewed clocks agree. With `wait_for_replicas`, which defaults to
    EBBTIDE_WAIT_FOR_REPLICAS, a write returns only once that many replicas have received it.
    `credential_provider` is asked for the login of each new connection. It is a redis-py
    `CredentialProvider`, or a function that returns `(user, password)`.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        namespace: str | None = None,
        clock: Callable[[], Time] | Time | None = None,
        wait_for_replicas: int | None = None,
        credential_provider: Provider | None = None,
    ) -> None:
        if url is None:
            url = _checks.variable("EBBTIDE_URL") or _checks.variable("REDIS_URL")
        if namespace is None:
            namespace = _checks.variable("EBBTIDE_NAMESPACE") or "ebbtide"
        self.namespace = keys.checked_namespace(namespace)
        self._clock = clock if clock is None or callable(clock) else _checks.epoch(clock, "clock")
        self._mirrors = Mirrors()
        self._table: Callable[[Schema, Partition], Table]
        self._table = lru_cache(_CACHED_TABLES)(partial(Table, self))
        self._replicas = replicas_wanted(wait_for_replicas)
        self._connect(Transport(url, provider=credential_provider))

    def banks(self) -> list[str]:
        """The names of the banks that have been written to and not erased, sorted."""
        return sorted(str(partition[0]) for partition in self._registry.partitions(BANK_MODEL))

    def close(self) -> None:
        """Closes the connections and frees the mirrors. A later call connects again."""
        self._mirrors.drop()
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Store({self._transport.address!r}, namespace={self.namespace!r})"

    def _connect(self, transport: Transport) -> None:
        if self._replicas:
            transport = WaitingTransport(transport, self._replicas)
        self._transport = transport
        # Only once the server has refused TIME.
        self._lent_clock: LentClock | None = None
        self._registry = Registry(transport, keys.registry_key(self.namespace))

    def _time_argument(self) -> bytes:
        """The time for a script; empty for the server's own."""
        clock = self._clock
        if clock is None:
            return b""
        return repr(
            _checks.epoch(clock(), "the clock's time") if callable(clock) else clock
        ).encode()


def private_store() -> Store:
    """A store on the private server, even if a variable names another."""
    store = Store("unix:///unused")
    store._connect(Transport(None))
    return store


def table_of(store: Store, schema: Schema, partition: Partition) -> Table:
    return store._table(schema, partition)


def tables_of(store: Store, schema: Schema) -> list[Table]:
    """Every table of a model."""
    return [store._table(schema, found) for found in store._registry.partitions(schema.name)]


# Functions, since each member of `Store` that has no underscore is promised to users.
def registry_of(store: Store) -> Registry:
    return store._registry


def transport_of(store: Store) -> Transport:
    return store._transport


def fixed_time_of(store: Store) -> float | None:
    """The time by the store's own clock, or None if it goes by the server's."""
    return None if store._clock is None else float(store._time_argument())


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
