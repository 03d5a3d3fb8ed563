"""One consumer group's reads and acknowledgements, across the tables of a stream."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from ebbtide import _core
from ebbtide.exceptions import NotFound, StoreError
from ebbtide.store import _stream_registry
from ebbtide.store._default import default_store
from ebbtide.store._names import Partition
from ebbtide.store._table import Step, Table, run_together
from ebbtide.streams import _events

_log = logging.getLogger(__name__)

# Bounds the time for which one script holds the server.
_MOST_PER_CALL = 1000


class Lease(NamedTuple):
    """An event that this consumer has taken, and how often the group has taken it."""

    table: Table
    event: dict[str, Any]
    deliveries: int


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
        sources = _stream_registry.sources(default_store(), self._stream)
        asked = set()
        for source in self._turns:
            asked.add(source)
            yield _events.table_named(*source)
        self._turns = iter(sources)
        for source in self._turns:
            if source not in asked:
                yield _events.table_named(*source)

    def _claim(self, table: Table, limit: int, idle_seconds: float) -> list[Lease]:
        args = {"stream": self._stream, "group": self._digest, "idle": idle_seconds}
        while True:
            reply = table.call("write.stream_claim", args | {"limit": min(limit, _MOST_PER_CALL)})
            if reply["trimmed"]:
                _log.warning(
                    "%d events of %s %r were trimmed before the group %s of %s read them",
                    *(reply["trimmed"], table.schema.name, table.partition),
                    *(self._name, self._stream),
                )
            if reply["leases"] or not reply["more"]:
                return [Lease(table, one["event"], one["deliveries"]) for one in reply["leases"]]

    def acknowledge(self, leases: list[Lease]) -> None:
        ids: dict[Table, list[bytes]] = {}
        for lease in leases:
            ids.setdefault(lease.table, []).append(lease.event["id"])
        for table, done in ids.items():
            table.call("remove.stream_ack", {"group": self._digest, "ids": done})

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
        letter = {
            "stream": f"dead:{self._stream}",
            "keep": keep and (keep, keep),
            "cells": _events.stored_cells(lease.event) | _events.event_cells(history),
            "stamp": "dead_letter_ts",
        }
        # A table of their own, so that live events cannot push dead letters out.
        morgue = _events.table_named(f"{source.schema.name}.dead", source.partition)
        ack = {"group": self._digest, "ids": [id], "required": True}
        # Another consumer may have settled it, or its partition may have been erased.
        with suppress(NotFound):
            run_together(
                [Step(source, "remove.stream_ack", ack), Step(morgue, "write.publish", letter)]
            )
