"""Hands a stream's events to a function, at least once each."""

import asyncio
import inspect
import logging
import time
from collections.abc import Callable

from ebbtide import _checks
from ebbtide._interruptions import in_thread
from ebbtide.exceptions import InvalidType
from ebbtide.streams import _events
from ebbtide.streams._events import Event
from ebbtide.streams._group import Group, Lease

__all__ = ["StreamConsumer"]

_log = logging.getLogger(__name__)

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
        self.stream_key = _events.checked_stream(stream_key)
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
        result = self.handler([_events.decoded(lease.event) for lease in batch])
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
