"""Makes text leave the server: a whole partition's, or what has expired when it stops."""

import logging
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from ebbtide import _core
from ebbtide.exceptions import CorruptData, StoreError
from ebbtide.store import operations, snapshots
from ebbtide.store._connection.channel import ErrorReply
from ebbtide.store.keys import parse_table_key, registry_key, stream_registry_key
from ebbtide.store.registry import enter_streams, leave_streams, streams_listing
from ebbtide.store.server import files
from ebbtide.store.server.process import PrivateServer, stop
from ebbtide.store.store import Store
from ebbtide.store.table import Schema, Step, Table, ignored, run_together, stream_names, sweep

_SCAN_PAGE = 1000


def models_beside(table: Table) -> list[str]:
    """The models that have a table in this one's partition.

    A failover can lose entries of the registry. If it has lost this table's, they are found by key.
    """
    listed = table.store._registry.models_in(table.partition)
    if table.schema.name in listed or not table.exists():
        return listed
    pages = _scan(table, table.keys.keys[0].partition(b"}")[0] + b"}:")
    found = (parse_table_key(table.store.namespace, key) for keys in pages for key in keys)
    return sorted({*listed, *(name[0] for name in found if name)})


def erase_partition(table: Table) -> int:
    """Deletes the keys of a table and of all beside it. Returns how many records this one held."""
    store, registered = table.store, models_beside(table)
    models = sorted({table.schema.name, *registered})
    tables = [Table(store, Schema(model), table.partition) for model in models]
    try:
        counts = _erase_sound(tables, registered)
    except StoreError as error:
        # A script that meets damage fails with a plain error, and has changed nothing.
        if type(error) not in (StoreError, CorruptData):
            raise
        counts = _erase_damaged(tables)
    # Also when nothing was there: an earlier erasure may have been cut short before this.
    try:
        store._transport.purge_files()
    except StoreError as error:
        error.add_note("The keys are deleted, but files may still hold the text: erase again.")
        raise
    return counts[models.index(table.schema.name)]


def erase(table: Table) -> Step[int]:
    """Deletes a table's keys, and nothing that lists them. Its result is how many records went."""
    return Step(table, "remove.erase", {})


def _erase_unread(table: Table) -> Step[int]:
    return Step(table, "remove.erase_unread", {})


def _delete_segments(table: Table, keys: list[bytes]) -> Step[None]:
    return Step(table, "remove.segments", {"keys": keys}, ignored)


def _drop_copies(table: Table) -> None:
    table.drop_mirror()
    snapshots.discard(table)


def _erase_sound(tables: list[Table], registered: list[str]) -> list[int]:
    # The reads come first, since a refusal could not take an erasure back.
    steps: list[Step[Any]] = [operations.count(table, all_keys=True) for table in tables]
    steps += [*map(stream_names, tables), *map(erase, tables)]
    results, size = run_together(steps), len(tables)
    states, streams, counts = results[:size], results[size:-size], results[-size:]
    _drop_copies(tables[0])
    for table, state, listed in zip(tables, states, streams, strict=True):
        # An erasure that was cut short has taken the table's own list of streams with it.
        is_unfinished = not state.is_open and table.schema.name in registered
        _delist(table, streams_listing(table) if is_unfinished else listed)
        if state.stored and not state.is_open:
            drop_segments(table)
    return counts


def _erase_damaged(tables: list[Table]) -> list[int]:
    counts = run_together(list(map(_erase_unread, tables)))
    _drop_copies(tables[0])
    for table in tables:
        _delist(table, streams_listing(table))
        drop_segments(table)
    return counts


def _delist(table: Table, streams: list[str]) -> None:
    """Takes an erased table out of the registries: last, of the one that erasures consult."""
    if streams:
        leave_streams(table, streams)
        # A writer may have announced it again.
        enter_streams(table, stream_names(table).run())
    registry = table.store._registry
    registry.leave(table.schema.name, table.partition)
    # A writer may have opened the table again, and found it still entered.
    if table.head()[1]:
        registry.enter(table.schema.name, table.partition)


def drop_segments(table: Table) -> None:
    """Deletes the keys of vectors that have lost the head which lists them."""
    for keys in _scan(table, table.keys.keys[0].removesuffix(b"rows") + b"vectors:"):
        table.declare(keys)
        _delete_segments(table, keys).run()
    table.declare(())


def _scan(table: Table, prefix: bytes) -> Iterator[list[bytes]]:
    """It passes every key of the table's node, so it is only for what is known to be damaged."""
    pattern, cursor = re.sub(rb"[\\*?\[]", rb"\\\g<0>", prefix) + b"*", None
    while cursor != b"0":
        words = (b"SCAN", cursor or b"0", b"MATCH", pattern, b"COUNT", _SCAN_PAGE)
        cursor, keys = table.store._transport.ask(table.keys.slot, *words)
        if keys:
            yield keys


_log = logging.getLogger(__name__)

_REGISTRY = b":registry"


def stop_private_server() -> bool:
    """Waits until it is gone. False if it was not running."""
    server = PrivateServer()
    if server.status().running:
        try:
            for namespace in _namespaces(server):
                _sweep(server, namespace)
        except (StoreError, OSError, ErrorReply) as error:
            # A server that does not answer must still be stopped.
            _log.warning("expired text may still be on disk, because %s", error)
    return stop()


def _namespaces(server: PrivateServer) -> set[str]:
    found, cursor = set(), None
    while cursor != b"0":
        words = (b"SCAN", cursor or b"0", b"MATCH", b"*" + _REGISTRY, b"COUNT", b"%d" % _SCAN_PAGE)
        cursor, keys = files.send(server.folder, *words)
        found |= {key.removesuffix(_REGISTRY).decode() for key in keys if b"{" not in key}
    return found


def _sweep(server: PrivateServer, namespace: str) -> None:
    with Store(
        f"unix://{quote(str(server.socket))}", namespace=namespace, wait_for_replicas=0
    ) as store:
        for model, partition in store._registry:
            table = Table(store, Schema(model), partition)
            now, packed = table.head()
            head = _core.unpack(packed) if packed else {}
            # Only its model knows what a table's consumers are to hear of an expiry.
            if head.get("due", now + 1) <= now and "events" not in head:
                sweep(table)


def clear_namespace(store: Store) -> None:
    """Quicker than erasures, for a scratch store in which nobody else writes."""
    for model, partition in list(store._registry):
        erase(Table(store, Schema(model), partition)).run()
    for key in (registry_key(store.namespace), stream_registry_key(store.namespace)):
        store._transport.command(key, b"DEL", key, writes=False)
    store._mirrors.drop()
