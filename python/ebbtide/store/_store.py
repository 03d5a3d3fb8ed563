"""The store: a server, a namespace in it, a clock, and this process's mirrors."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Self

from ebbtide import _checks
from ebbtide._checks import Time
from ebbtide.exceptions import CorruptData, StoreError
from ebbtide.store import _names, _remains, _stream_registry
from ebbtide.store._mirrors import Mirrors
from ebbtide.store._names import Partition
from ebbtide.store._registry import Registry
from ebbtide.store._table import Schema, Step, Table, run_together
from ebbtide.store._transport.delivery import Transport
from ebbtide.store._transport.replicas import WaitingTransport, replicas_wanted

# The model behind `Memory`. No class can have this name.
BANK_MODEL = "ebbtide.Entry"

_CACHED_TABLES = 1024


class Store:
    """Where memories are kept. It connects on first use, and may be shared by threads and forks.

    `url` is a redis, rediss or unix URL. It defaults to EBBTIDE_URL, then REDIS_URL, then the
    private server. `namespace` defaults to EBBTIDE_NAMESPACE, then "ebbtide"; no key outside it is
    touched. `clock` is a fixed time, or a function that gives the time. By default it is the
    server's, so that clients with skewed clocks agree. With `wait_for_replicas`, which defaults to
    EBBTIDE_WAIT_FOR_REPLICAS, a write returns only once that many replicas have received it.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        namespace: str | None = None,
        clock: Callable[[], Time] | Time | None = None,
        wait_for_replicas: int | None = None,
    ) -> None:
        if url is None:
            url = _checks.variable("EBBTIDE_URL") or _checks.variable("REDIS_URL")
        if namespace is None:
            namespace = _checks.variable("EBBTIDE_NAMESPACE") or "ebbtide"
        self.namespace = _names.checked_namespace(namespace)
        self._clock = clock if clock is None or callable(clock) else _checks.epoch(clock, "clock")
        self._mirrors = Mirrors()
        self._table: Callable[[Schema, Partition], Table]
        self._table = lru_cache(_CACHED_TABLES)(partial(Table, self))
        self._replicas = replicas_wanted(wait_for_replicas)
        self._connect(Transport(url))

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
        self._registry = Registry(transport, _names.registry_key(self.namespace))

    def _time_argument(self) -> bytes:
        """The time for a script; empty for the server's own."""
        clock = self._clock
        if clock is None:
            return b""
        return repr(
            _checks.epoch(clock(), "the clock's time") if callable(clock) else clock
        ).encode()

    def _tables(self, schema: Schema) -> list[Table]:
        """Every table of a model."""
        return [self._table(schema, found) for found in self._registry.partitions(schema.name)]

    def _models_in(self, partition: Partition) -> list[str]:
        """A failover can lose entries of the registry. A bank that it lacks is found by key."""
        listed, bank = (
            self._registry.models_in(partition),
            Table(self, Schema(BANK_MODEL), partition),
        )
        if BANK_MODEL in listed or not self._transport.command(
            side := bank.keys.keys[1], b"EXISTS", side, writes=False
        ):
            return listed
        return sorted({*listed, *_remains.models_beside(bank)})

    def _erase(self, partition: Partition) -> dict[str, int]:
        """Deletes every model's keys in a partition. Returns how many records each held."""
        registered = self._models_in(partition)
        models = sorted({BANK_MODEL, *registered})
        tables = [Table(self, Schema(model), partition) for model in models]
        try:
            counts = self._erase_sound(tables, registered)
        except StoreError as error:
            # A script that meets damage fails with a plain error, and has changed nothing.
            if type(error) not in (StoreError, CorruptData):
                raise
            counts = self._erase_damaged(tables)
        # Also when nothing was there: an earlier erasure may have been cut short before this.
        try:
            self._transport.purge_files()
        except StoreError as error:
            error.add_note("The keys are deleted, but files may still hold the text: erase again.")
            raise
        return dict(zip(models, counts, strict=True))

    def _erase_sound(self, tables: list[Table], registered: list[str]) -> list[int]:
        # The reads come first, since a refusal could not take an erasure back.
        steps = [Step(table, "read.count", {"all_keys": True}) for table in tables]
        steps += [Step(table, "read.stream_names", {}) for table in tables]
        steps += [Step(table, "remove.erase", {}) for table in tables]
        results, size = run_together(steps), len(tables)
        states, streams, counts = results[:size], results[size:-size], results[-size:]
        self._mirrors.drop(tables[0].partition)
        for table, state, listed in zip(tables, states, streams, strict=True):
            # An erasure that was cut short has taken the table's own list of streams with it.
            is_unfinished = not state["open"] and table.schema.name in registered
            self._delist(table, _stream_registry.search(table) if is_unfinished else listed)
            if state["stored"] and not state["open"]:
                _remains.drop_segments(table)
        return counts

    def _erase_damaged(self, tables: list[Table]) -> list[int]:
        counts = run_together([Step(table, "remove.wreck", {}) for table in tables])
        self._mirrors.drop(tables[0].partition)
        for table in tables:
            self._delist(table, _stream_registry.search(table))
            _remains.drop_segments(table)
        return counts

    def _delist(self, table: Table, streams: list[bytes]) -> None:
        """Takes an erased table out of the registries: last, of the one that erasures consult."""
        _stream_registry.withdraw(table, streams)
        self._registry.leave(table.schema.name, table.partition)
        # A writer may have opened the table again, and found it still entered.
        if table.head()[1]:
            self._registry.enter(table.schema.name, table.partition)
