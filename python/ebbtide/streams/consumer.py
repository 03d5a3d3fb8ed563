"""Hands a stream's events to a function, at least once each."""

import asyncio
import hashlib
import inspect
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from ebbtide import _checks, _core
from ebbtide._interruptions import in_thread
from ebbtide.exceptions import InvalidType, NotFound, StoreError
from ebbtide.store import registry
from ebbtide.store.keys import Partition
from ebbtide.store.store import default_store
from ebbtide.store.table import REFUSALS, Step, Table, ignored, run_together
from ebbtide.streams import events
from ebbtide.streams.events import Event

__all__ = ["StreamConsumer"]

_log = logging.getLogger(__name__)

# Bounds the time for which one script holds the server.
_MOST_PER_CALL = 1000


REFUSALS[b"not_pending"] = lambda id: NotFound(f"the event {id.decode()} is not pending")


class Lease(NamedTuple):
    """An event that this consumer has taken, and how often the group has taken it."""

    table: Table
    event: dict[str, Any]
    deliveries: int


class _Taken(NamedTuple):
    """`trimmed` counts the events that went before the group read them."""

    leases: list[Lease]
    trimmed: int
    more: bool


class Group:
    """Takes from the tables in turn, so that a busy partition starves no other."""

    def __init__(self, stream: str, name: str) -> None:
        self._stream, self._name = stream, name
        self._digest = hashlib.blake2b(_core.pack((stream, name)), digest_size=12).digest()
        self._turns: Iterator[tuple[str, Partition]] = iter(())

    def take(self, limit: int, idle_seconds: float) -> list[Lease]:
        """Up to `limit` events. With fewer, every table has been asked."""
        leases: list[Lease] = []
        failure = None
        for table in self._round():
            try:
                leases += self._claim(table, limit - len(leases), idle_seconds)
            except StoreError as error:
                # One node that is down must not hold up the events of the others.
                failure = error
            if len(leases) == limit:
                break
        if failure:
            if not leases:
                raise failure
            _log.warning("a part of %s cannot be read: %s", self._stream, failure)
        return leases

    def _round(self) -> Iterator[Table]:
        """Those whose turn had not come, then the others and any that are new."""
        sources = registry.stream_sources(default_store(), self._stream)
        asked = set()
        for source in self._turns:
            asked.add(source)
            yield events.table_named(*source)
        self._turns = iter(sources)
        for source in self._turns:
            if source not in asked:
                yield events.table_named(*source)

    def _claim(self, table: Table, limit: int, idle_seconds: float) -> list[Lease]:
        while True:
            taken = self._lease(table, min(limit, _MOST_PER_CALL), idle_seconds).run()
            if taken.trimmed:
                _log.warning(
                    "%d events of %s %r were trimmed before the group %s of %s read them",
                    *(taken.trimmed, table.schema.name, table.partition),
                    *(self._name, self._stream),
                )
            if taken.leases or not taken.more:
                return taken.leases

    def _lease(self, table: Table, limit: int, idle_seconds: float) -> Step[_Taken]:
        def read(reply: dict[str, Any]) -> _Taken:
            leases = [Lease(table, one["event"], one["deliveries"]) for one in reply["leases"]]
            return _Taken(leases, reply["trimmed"], reply["more"])

        args = {"stream": self._stream, "group": self._digest, "idle": idle_seconds, "limit": limit}
        return Step(table, "write.stream_claim", args, read)

    def _release(self, table: Table, ids: list[bytes], *, required: bool = False) -> Step[None]:
        args = {"group": self._digest, "ids": ids, "required": required}
        return Step(table, "remove.stream_ack", args, ignored)

    def acknowledge(self, leases: list[Lease]) -> None:
        ids: dict[Table, list[bytes]] = {}
        for lease in leases:
            ids.setdefault(lease.table, []).append(lease.event["id"])
        for table, done in ids.items():
            self._release(table, done).run()

    def bury(self, lease: Lease, reason: str, keep: int | None) -> None:
        """Moves an event to the dead letters, in one step and within its partition."""
        source, id = lease.table, lease.event["id"]
        history = {
            "original_stream": self._stream,
            "original_group": self._name,
            "original_id": id,
            "failure_count": lease.deliveries - 1,
            "last_error": reason,
        }
        cells = events.stored_cells(lease.event) | events.event_cells(history)
        # A table of their own, so that live events cannot push dead letters out.
        morgue = events.table_named(f"{source.schema.name}.dead", source.partition)
        kept = (keep, keep) if keep else None
        letter = events.add_event(morgue, f"dead:{self._stream}", cells, "dead_letter_ts", kept)
        # Another consumer may have acknowledged it, or its partition may have been erased.
        with suppress(NotFound):
            run_together([self._release(source, [id], required=True), letter])


# No command waits on keys in several cluster slots, so an idle consumer polls.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.005, 0.25


class StreamConsumer:
    """A member of a consumer group. A new group reads the stream from its start.

    `handler` gets a list of `(id, fields)`. If it returns, they are acknowledged. An event that
    is not acknowledged within `claim_timeout_ms` is retried, on its own and by any member. After
    `max_retries` of those it moves to the stream `dead:{stream_key}`.
    """

    def __init__(
        self,
        stream_key: str,
        group_name: str,
        consumer_name: str,
        handler: Callable[[list[Event]], object],
        batch_size: int = 50,
        block_ms: int = 5000,
        max_retries: int = 3,
        claim_timeout_ms: int = 180_000,
        dead_letter_max_length: int | None = None,
    ) -> None:
        if not callable(handler):
            raise InvalidType(f"handler must be a function, not {type(handler).__name__}")
        if dead_letter_max_length is not None:
            _checks.whole(dead_letter_max_length, "dead_letter_max_length", minimum=1)
        self.stream_key = events.checked_stream(stream_key)
        self.group_name = _checks.name(group_name, "group_name")
        self.consumer_name = _checks.name(consumer_name, "consumer_name")
        self.handler = handler
        self.batch_size = _checks.whole(batch_size, "batch_size", minimum=1)
        self.block_ms = _checks.not_negative(block_ms, "block_ms")
        self.max_retries = _checks.whole(max_retries, "max_retries", minimum=0)
        self.claim_timeout_ms = _checks.not_negative(claim_timeout_ms, "claim_timeout_ms")
        self.dead_letter_max_length = dead_letter_max_length
        self._group = Group(self.stream_key, self.group_name)
        self._stopping = False

    async def process_batch(self) -> int:
        """Waits up to `block_ms` for events and handles them. Returns how many; 0 if idle.

        An error of the handler is raised once the rest of the batch has had its turn.
        """
        return await self._process(self.block_ms / 1000)

    async def run(self) -> None:
        """Handles events until `stop()`. Errors of the handler and the server are logged."""
        try:
            while not self._stopping:
                try:
                    await self._process(max(self.block_ms / 1000, _LONGEST_PAUSE))
                except Exception:  # noqa: BLE001
                    _log.exception(
                        "%s failed on a batch of %s", self.consumer_name, self.stream_key
                    )
                    await asyncio.sleep(_LONGEST_PAUSE)
        finally:
            self._stopping = False

    def process_batch_sync(self) -> int:
        """`process_batch`, for code that has no event loop."""
        return asyncio.run(self.process_batch())

    def run_sync(self) -> None:
        """`run`, for code that has no event loop."""
        asyncio.run(self.run())

    def stop(self) -> None:
        """Ends `run` after the batch in hand, or before its first. Any thread may call it."""
        self._stopping = True

    async def _process(self, patience: float) -> int:
        leases = await self._wait(patience)
        new = [lease for lease in leases if lease.deliveries == 1]
        # A retry goes alone, so that one bad event takes no good one to the dead letters.
        batches = [[lease] for lease in leases if lease.deliveries > 1] + ([new] if new else [])
        errors = []
        for batch in batches:
            try:
                await self._deliver(batch)
            except Exception as error:  # noqa: BLE001
                errors.append(error)
        for later in errors[1:]:
            _log.error("%s failed on %s", self.consumer_name, self.stream_key, exc_info=later)
        if errors:
            raise errors[0]
        return len(leases)

    async def _deliver(self, batch: list[Lease]) -> None:
        result = self.handler([events.decoded(lease.event) for lease in batch])
        if inspect.isawaitable(result):
            await result
        await in_thread(self._group.acknowledge, batch)

    async def _wait(self, patience: float) -> list[Lease]:
        deadline, pause = time.monotonic() + patience, _FIRST_PAUSE
        while True:
            started = time.monotonic()
            leases = await in_thread(self._take)
            now = time.monotonic()
            if leases or now >= deadline or self._stopping:
                return leases
            # Over many partitions a poll is slow, and should not keep the server busy.
            await asyncio.sleep(min(max(pause, now - started), deadline - now))
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _take(self) -> list[Lease]:
        """The events to handle. Those that have had all their retries become dead letters."""
        while True:
            taken, live = self._group.take(self.batch_size, self.claim_timeout_ms / 1000), []
            for lease in taken:
                if lease.deliveries <= self.max_retries + 1:
                    live.append(lease)
                else:
                    reason = f"not acknowledged after {self.max_retries} retries"
                    self._group.bury(lease, reason, self.dead_letter_max_length)
            if live or not taken:
                return live
