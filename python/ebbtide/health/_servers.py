"""Asks each server about its settings and its keys. Hosted servers refuse some of the questions."""

from collections.abc import Iterator
from typing import Any

from ebbtide.exceptions import StoreError, StoreUnavailable
from ebbtide.health._report import Diagnosis, Server
from ebbtide.store import _names
from ebbtide.store._names import Partition
from ebbtide.store._store import Store

_SCAN_PAGE = 1000
_NEARLY_FULL = 0.9


def _ask(store: Store, slot: int, *words: bytes | int) -> Any:
    """The reply, or None if the command is refused."""
    try:
        return store._transport.ask(slot, *words)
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
    found, cursor, pattern = set(), b"0", _names.table_pattern(store.namespace)
    while reply := _ask(store, slot, b"SCAN", cursor, b"MATCH", pattern, b"COUNT", _SCAN_PAGE):
        cursor, keys = reply
        found |= {table for key in keys if (table := _names.parse_table_key(store.namespace, key))}
        if cursor == b"0":
            return found
    return None
