"""Checks a store's servers and indexes, and rebuilds what is derived."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ebbtide import _checks, _core, _files
from ebbtide.constants import BANK_MODEL
from ebbtide.exceptions import (
    CorruptData,
    InvalidType,
    InvalidValue,
    StoreError,
    StoreFull,
    StoreUnavailable,
    UnsupportedFormat,
)
from ebbtide.store import cells, erasure
from ebbtide.store.keys import Partition, parse_table_key, table_pattern
from ebbtide.store.registry import is_listed
from ebbtide.store.store import Store, checked_store, default_store, registry_of, transport_of
from ebbtide.store.table import (
    Schema,
    Step,
    Table,
    announce,
    create_keys,
    several_writes,
    stream_names,
)
from ebbtide.transfer.files import spell
from ebbtide.transfer.rows import is_internal

__all__ = ["Diagnosis", "Problem", "Server", "diagnose"]


@dataclass(frozen=True, slots=True)
class Server:
    """One primary. A setting is None if the server would not tell."""

    address: str
    version: str | None
    persistence: str | None
    eviction_policy: str | None


@dataclass(slots=True)
class Problem:
    """One kind of fault in one table. `examples` names the first few records that have it."""

    kind: str
    model: str
    partition: tuple[str | None, ...]
    count: int = 0
    repaired: bool = False
    examples: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Diagnosis:
    """What the doctor found.

    `problems` are faults in the data. `warnings` are risks, and checks that could not run.
    """

    servers: list[Server] = field(default_factory=list)
    tables: int = 0
    records: int = 0
    problems: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        """Whether no problem is left."""
        return all(problem.repaired for problem in self.problems)


_SCAN_PAGE = 1000
_NEARLY_FULL = 0.9


def _ask(store: Store, slot: int, *words: bytes | int) -> Any:
    """The reply, or None if the command is refused."""
    try:
        return transport_of(store).ask(slot, *words)
    except StoreUnavailable:
        raise
    except StoreError:
        return None


def _settings(store: Store, slot: int) -> dict[str, str]:
    lines = (_ask(store, slot, b"INFO") or b"").decode(errors="replace").splitlines()
    settings = dict(line.split(":", 1) for line in lines if ":" in line)
    for name in ("appendfsync", "save"):
        if reply := _ask(store, slot, b"CONFIG", b"GET", name.encode()):
            settings[name] = (
                reply[name.encode()] if isinstance(reply, dict) else reply[1]
            ).decode()
    return settings


def _persistence(settings: dict[str, str]) -> str | None:
    if "aof_enabled" not in settings:
        return None
    if settings["aof_enabled"] == "1":
        sync = settings.get("appendfsync")
        return f"append-only file, fsync {sync}" if sync else "append-only file"
    if "save" not in settings:
        return "no append-only file"
    return "snapshots only" if settings["save"] else "none"


def _risks(settings: dict[str, str]) -> Iterator[str]:
    if "aof_enabled" not in settings:
        yield "does not tell its persistence, so that was not checked"
    elif settings["aof_enabled"] != "1":
        yield "loses its latest writes when it stops: set appendonly yes"
    if "err" in (settings.get("aof_last_write_status"), settings.get("rdb_last_bgsave_status")):
        yield "failed in its last write to disk"
    if (policy := settings.get("maxmemory_policy")) is None:
        yield "does not tell its eviction policy, so that was not checked"
    elif policy.startswith("allkeys"):
        # The volatile policies evict only keys with a TTL, and ours have none.
        yield f"drops memories when it is full ({policy}): set maxmemory-policy noeviction"
    most, used = int(settings.get("maxmemory", 0)), int(settings.get("used_memory", 0))
    if most and used >= _NEARLY_FULL * most:
        yield f"has used {used / most:.0%} of its maxmemory"


def version(store: Store) -> str | None:
    """Of one of the store's servers."""
    return _version(_settings(store, 0))


def _version(settings: dict[str, str]) -> str | None:
    """Valkey also gives the version of Redis that it stands in for."""
    program = "valkey" if "valkey_version" in settings else "redis"
    number = settings.get(f"{program}_version")
    return number and f"{program.title()} {number}"


def check(store: Store, address: str, slot: int, diagnosis: Diagnosis) -> None:
    settings = _settings(store, slot)
    policy = settings.get("maxmemory_policy")
    diagnosis.servers.append(Server(address, _version(settings), _persistence(settings), policy))
    diagnosis.warnings += [f"the server at {address} {risk}" for risk in _risks(settings)]


def tables_on(store: Store, slot: int) -> set[tuple[str, Partition]] | None:
    """The tables that have keys on one server, or None if it will not list them."""
    found, cursor, pattern = set(), b"0", table_pattern(store.namespace)
    while reply := _ask(store, slot, b"SCAN", cursor, b"MATCH", pattern, b"COUNT", _SCAN_PAGE):
        cursor, keys = reply
        found |= {table for key in keys if (table := parse_table_key(store.namespace, key))}
        if cursor == b"0":
            return found
    return None


class _Chunk(NamedTuple):
    """What one call of lua/lib/doctor.lua found. That file describes the fields."""

    absent: bool = False
    has_keys: bool = False
    faults: Sequence[tuple[bytes, bytes, bool]] = ()
    records: int = 0
    rows: Sequence[tuple[bytes, bytes]] = ()
    unclaimed: int = 0
    cursor: bytes | None = None
    stage: int | None = None
    position: bytes | None = None


def _check(table: Table, stage: int = 1, position: bytes | None = None) -> Step[_Chunk]:
    args = {"stage": stage, "position": position}
    return Step(table, "read.check", args, lambda reply: _Chunk(**reply))


def _repair(table: Table, stage: int, position: bytes | None) -> Step[_Chunk]:
    args = {"stage": stage, "position": position}
    return Step(table, "write.repair", args, lambda reply: _Chunk(**reply))


def _remove_unreadable(
    table: Table, hash: str, name: bytes, value: bytes, is_whole: bool
) -> Step[bool]:
    args = {"hash": hash, "name": name, "value": value, "is_whole": is_whole}
    return Step(table, "remove.unreadable", args)


class Aside:
    """A new file of JSON Lines, made when it is first needed. Only its owner may read it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InvalidType(f"set_aside must be a path, not {type(path).__name__}")
        if os.path.lexists(path):
            raise InvalidValue(f"{os.fspath(path)} exists: set things aside in a new file")
        self._path = path

    def take(self, table: Table, hash: str, name: bytes, *, is_whole: bool) -> bool:
        """`hash` is rows or side. The bytes are on disk before they leave the server."""
        key = table.keys.keys[("rows", "side").index(hash)]
        if (
            value := transport_of(table.store).command(key, b"HGET", key, name, writes=False)
        ) is None:
            return False
        place = {"model": table.schema.name, "partition": table.partition, "hash": hash}
        self._append({**place, "field": spell(name), "value": spell(value)})
        return _remove_unreadable(table, hash, name, value, is_whole).run()

    def _append(self, line: object) -> None:
        with _files.writing(self._path), open(self._path, "ab", opener=_private) as file:
            file.write(json.dumps(line).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


_EXAMPLES = 3
# The hash in which each kind of unreadable bytes is.
_UNREADABLE = {b"unreadable_row": "rows", b"unreadable_state": "side"}


class TableCheck:
    def __init__(
        self, table: Table, repair: bool, aside: Aside | None, diagnosis: Diagnosis
    ) -> None:
        self._aside = aside
        self._table, self._repair, self._diagnosis = table, repair, diagnosis
        self._name = table.schema.name, table.partition
        self._problems: dict[tuple[str, bool], Problem] = {}

    def run(self) -> None:
        try:
            if self._has_head():
                self._diagnosis.tables += 1
                self._check_entry()
                if self._aside:
                    self._set_aside(self._aside)
                self._check_indexes()
        except (StoreUnavailable, StoreFull):
            raise
        except UnsupportedFormat as error:
            self._note("newer_format", str(error), False)
        except StoreError as error:
            self._note("unreadable_table", str(error), False)

    def _note(self, kind: str, subject: str, repaired: bool, count: int = 1) -> None:
        if (problem := self._problems.get((kind, repaired))) is None:
            problem = self._problems[kind, repaired] = Problem(kind, *self._name, 0, repaired)
            self._diagnosis.problems.append(problem)
        problem.count += count
        if subject and subject not in problem.examples and len(problem.examples) < _EXAMPLES:
            problem.examples.append(subject)

    def _is_open(self) -> bool:
        return not _check(self._table).run().absent

    def _has_head(self) -> bool:
        state = _check(self._table).run()
        if not state.absent:
            return True
        if not state.has_keys:
            self._check_vacant_entry()
            return False
        self._note("missing_key", "side", self._repair)
        if self._repair:
            erasure.drop_segments(self._table)
            # Each rank index is built again when a query next needs it.
            create_keys(self._table, os.urandom(8)).run()
        return self._repair

    def _check_vacant_entry(self) -> None:
        """A client that stops as it opens or erases a table leaves one. It does no harm."""
        registry = registry_of(self._table.store)
        if self._repair:
            registry.leave(*self._name)
            if self._is_open():
                registry.enter(*self._name)
        elif registry.has(*self._name):
            model, partition = self._name
            self._diagnosis.warnings.append(f"the registry lists {model} {partition} with no data")

    def _check_entry(self) -> None:
        registry = registry_of(self._table.store)
        # An erasure takes the keys first, and a writer makes the entry first.
        if not registry.has(*self._name) and self._is_open() and not registry.has(*self._name):
            self._note("unregistered", "", self._repair)
            if self._repair:
                registry.enter(*self._name)
        if self._unannounced():
            for stream in self._unannounced():
                self._note("unregistered", stream, self._repair)
                if self._repair:
                    announce(self._table, [stream])

    def _unannounced(self) -> list[str]:
        """The streams that the table has written to, and that the registry lacks it under."""
        return [
            name for name in stream_names(self._table).run() if not is_listed(self._table, name)
        ]

    def _chunks(self, repair: bool) -> Iterator[_Chunk]:
        chunk = _Chunk(stage=1)
        while chunk.stage:
            chunk = (_repair if repair else _check)(self._table, chunk.stage, chunk.position).run()
            yield chunk

    def _set_aside(self, aside: Aside) -> None:
        for chunk in self._chunks(repair=False):
            found = [(kind, name, False) for kind, name, _ in chunk.faults if kind in _UNREADABLE]
            found += [(b"unreadable_row", key, True) for key in self._with_bad_values(chunk)]
            for kind, name, is_whole in found:
                if aside.take(self._table, _UNREADABLE[kind], name, is_whole=is_whole):
                    self._note(kind.decode(), name.decode(errors="replace"), True)

    def _check_indexes(self) -> None:
        cursors, unclaimed = set(), 0
        for chunk in self._chunks(self._repair):
            self._diagnosis.records += chunk.records
            unclaimed += chunk.unclaimed
            cursors.add(chunk.cursor)
            for kind, subject, repaired in chunk.faults:
                self._note(kind.decode(), subject.decode(errors="replace"), repaired)
            for key in self._with_bad_values(chunk):
                self._note("unreadable_row", key.decode(errors="replace"), False)
        # A piece does not name its record, so only the totals of a table at rest can tell.
        if unclaimed > 0 and len(cursors) == 1:
            self._note("stray_vectors", "", False, unclaimed)

    def _with_bad_values(self, chunk: _Chunk) -> Iterator[bytes]:
        model = self._table.schema.name
        # Our other tables without a model class may hold untagged bytes.
        for key, row in chunk.rows if model == BANK_MODEL or not is_internal(model) else ():
            try:
                _core.row_values(row, cells.decode, True)
            except CorruptData:
                yield key


def diagnose(
    store: Store | None = None,
    *,
    repair: bool = False,
    bank: str | None = None,
    set_aside: str | os.PathLike[str] | None = None,
) -> Diagnosis:
    """Checks the servers' settings, and every index of the namespace against its records.

    `repair` rebuilds what is derived, and never changes a record. `bank` keeps to one partition.
    `set_aside` names a new file, to which it moves what cannot be read; it then repairs too.
    It is safe beside live writers. An unreachable server raises `StoreUnavailable`.
    """
    return run(default_store() if store is None else checked_store(store), repair, bank, set_aside)


@several_writes()
def run(
    store: Store,
    repair: bool,
    bank: str | None,
    set_aside: str | os.PathLike[str] | None,
    progress: Callable[[list[Table]], Iterable[Table]] = iter,
) -> Diagnosis:
    only = None if bank is None else (_checks.name(bank, "a bank name"),)
    aside = None if set_aside is None else Aside(set_aside)
    transport_of(store).require_files()
    transport_of(store).require_disk()
    diagnosis, primaries = Diagnosis(), transport_of(store).primaries()
    found = set(registry_of(store))
    for address, slot in sorted(primaries.items()):
        check(store, address, slot, diagnosis)
        if (listed := tables_on(store, slot)) is None:
            diagnosis.warnings.append(
                f"the server at {address} refuses SCAN, so only registered tables were checked"
            )
        found |= listed or set()
    wanted = sorted((name for name in found if only in (None, name[1])), key=repr)
    if only and not wanted:
        diagnosis.warnings.append(f"there is no bank {bank!r}, so no record was checked")
    for table in progress([Table(store, Schema(model), part) for model, part in wanted]):
        TableCheck(table, repair or aside is not None, aside, diagnosis).run()
    return diagnosis
