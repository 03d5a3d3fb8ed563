"""The longest time for which one script holds the server, on banks that are made to be hard.

python -m benches.script_times
"""

import io
import sys
import time
from collections.abc import Callable, Iterator

from ebbtide import Memory, Store
from ebbtide.health import diagnose
from tests import servers

LIMIT_MS = 100
_LARGE = "tide " * (2**20 // 5 - 10)

Case = Iterator[tuple[str, Callable[[], object]]]


def _turns(count: int) -> list[dict[str, str]]:
    return [{"role": "user", "content": f"turn number {number}"} for number in range(count)]


def _large(memory: Memory, ttl: float | None = None) -> None:
    for number in range(200):
        memory.remember(f"{number} {_LARGE}", tags=["large"], ttl=ttl)


def pins(store: Store, _: list[float]) -> Case:
    memory = Memory("pins", store=store, max_records=10_000)
    memory.remember_many({"text": f"pin {n}", "pinned": True, "at": 1e9} for n in range(5000))
    memory.remember_many(f"note {number}" for number in range(5000))
    yield "200 turns at the cap, past 5,000 old pins", lambda: memory.ingest(_turns(200))


def one_key(store: Store, _: list[float]) -> Case:
    memory = Memory("key", store=store)
    values = [{"text": f"value {n}", "key": "k", "at": "2026-01-01"} for n in range(1000)]
    yield "1,000 values of one key on one date", lambda: memory.remember_many(values)
    yield "the same again", lambda: memory.remember_many(values)
    yield "forgetting them", lambda: memory.forget_where(until="2026-01-02")


def large_entries(store: Store, now: list[float]) -> Case:
    memory = Memory("large", store=store)
    yield "storing 200 entries of 1 MiB", lambda: _large(memory)
    yield "a recall that loads them", lambda: memory.recall("17")
    yield "the doctor", lambda: diagnose(store)
    yield "an export", lambda: memory.export(io.StringIO())
    yield "forget_where", lambda: memory.forget_where(tags=["large"])
    _large(memory, ttl=60)
    now[0] += 120
    yield "their expiry", lambda: len(memory)
    _large(memory)
    capped = Memory("large", store=store, max_records=1)
    yield "a cap that evicts them", lambda: capped.remember("small")
    yield "listing the evicted", capped.evicted
    yield "an erase", memory.erase


def many_tags(store: Store, _: list[float]) -> Case:
    memory = Memory("tags", store=store)
    memory.remember_many({"text": f"note {n}", "tags": [f"t{n}"]} for n in range(2000))
    tags = [f"t{number}" for number in range(8000)]
    yield "a filter on 8,000 tags", lambda: memory.recall("note", tags=tags)


def main() -> int:
    worst, now = 0.0, [time.time()]
    with servers.start_server() as server, Store(server.url, clock=lambda: now[0]) as store:
        server.admin.config_set("slowlog-log-slower-than", 500)
        server.admin.config_set("slowlog-max-len", 100_000)
        print("| Call | Whole call, s | Longest script, ms |\n|---|--:|--:|")
        for cases in (pins, one_key, large_entries, many_tags):
            for name, call in cases(store, now):
                server.admin.slowlog_reset()
                started = time.perf_counter()
                call()
                seconds = time.perf_counter() - started
                slow = [entry["duration"] / 1000 for entry in server.admin.slowlog_get(100_000)]
                worst = max(worst, longest := max(slow, default=0))
                print(f"| {name} | {seconds:.2f} | {longest:.0f} |", flush=True)
    return worst > LIMIT_MS


if __name__ == "__main__":
    sys.exit(main())
