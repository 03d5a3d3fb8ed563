"""Measures what a bank and a call cost a server, and sizes a cluster for a million users.

It prints the tables of docs/cluster.md. Run it from the checkout: python -m benches.cluster_sizing
"""

import argparse
import itertools
import math
import random
from collections.abc import Callable, Iterator
from pydoc_data.topics import topics

import numpy as np

from ebbtide import Memory, Store
from tests import servers

USERS = 1_000_000
TEXT_BYTES = 120
DIMENSIONS = 384
# Half of a 32 GB node, since a fork for a rewrite or a replica can double the memory in use.
BYTES_PER_PRIMARY = 16e9
# The load: one user in fifty takes a turn in the busiest minute. Servers are kept half idle.
TURNS_PER_SECOND = USERS / 50 / 60
UTILISATION = 0.5


class RandomVectors:
    """What a vector holds does not change its size."""

    name, dimensions, max_batch_size = "random", DIMENSIONS, 256

    def embed(self, texts: list[str], input_type: str | None = None) -> list[list[float]]:
        return np.random.default_rng(0).normal(size=(len(texts), DIMENSIONS)).tolist()


def texts() -> Iterator[str]:
    words = [word for word in " ".join(topics.values()).split() if word.isalpha()]
    draw = random.Random(0)
    while True:
        yield " ".join(draw.choices(words, k=TEXT_BYTES // 2))[:TEXT_BYTES]


class Meter:
    def __init__(self, server: servers.Server, scale: float) -> None:
        self._admin, self._url, self._scale = server.admin, server.url, scale
        self._texts = texts()

    def banks(self, entries: int, with_vectors: bool, count: int) -> list[Memory]:
        store, embedder = Store(self._url), RandomVectors() if with_vectors else None
        names = (f"user-{number:07}" for number in range(max(2, int(count * self._scale))))
        memories = [Memory(name, store=store, embedder=embedder) for name in names]
        for memory in memories:
            memory.remember_many(itertools.islice(self._texts, entries))
        return memories

    def bytes_per_bank(self, entries: int, with_vectors: bool) -> float:
        """What the server frees when the banks go, so that scripts and buffers do not count."""
        memories = self.banks(entries, with_vectors, min(1000, 10_000 // entries))
        memories[0].store.close()
        before = self._admin.info("memory")["used_memory"]
        self._admin.flushall()
        return float(before - self._admin.info("memory")["used_memory"]) / len(memories)

    def call_seconds(self, entries: int, with_vectors: bool) -> dict[str, float]:
        """The server's processor time for each kind of call."""
        memories = self.banks(entries, with_vectors, min(200, 10_000 // entries))
        ids = {memory: memory.entries(limit=1)[0].id for memory in memories}
        memories[0].store._mirrors.drop()
        repeats = math.ceil(1000 * self._scale / len(memories))
        seconds = {
            "load": self._seconds(memories, lambda memory: memory.recall("class")),
            "recall": self._seconds(memories * repeats, lambda memory: memory.recall("class")),
            "report": self._seconds(memories * repeats, lambda m: m.report(ids[m], "acted")),
            "remember": self._seconds(memories * repeats, lambda m: m.remember(next(self._texts))),
        }
        memories[0].store.close()
        self._admin.flushall()
        return seconds

    def _seconds(self, memories: list[Memory], call: Callable[[Memory], object]) -> float:
        before = self._processor_seconds()
        for memory in memories:
            call(memory)
        return (self._processor_seconds() - before) / len(memories)

    def _processor_seconds(self) -> float:
        used = self._admin.info("cpu")
        return float(used["used_cpu_sys"] + used["used_cpu_user"])


def turn_seconds(call: dict[str, float], cold_share: float) -> float:
    """A turn recalls once, stores two messages and reports once."""
    return call["recall"] + 2 * call["remember"] + call["report"] + cold_share * call["load"]


def primaries(demand: float, capacity: float) -> str:
    return str(math.ceil(demand / capacity))


def print_table(header: str, rows: list[list[str]]) -> None:
    print(f"\n| {header} |\n{'|---' * len(rows[0])}|")
    for row in rows:
        print(f"| {' | '.join(row)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="shrinks or grows the samples")
    scale = parser.parse_args().scale
    costs, sizes = [], []
    with servers.start_server(appendonly="yes", auto_aof_rewrite_percentage=0) as server:
        print(f"Redis {server.admin.info('server')['redis_version']}")
        meter = Meter(server, scale)
        for with_vectors, entries in itertools.product((False, True), (10, 100, 1000)):
            bank = f"{entries:,} entries{', vectors' * with_vectors}"
            size = meter.bytes_per_bank(entries, with_vectors)
            call = meter.call_seconds(entries, with_vectors)
            nodes = primaries(size * USERS, BYTES_PER_PRIMARY)
            sizes.append([bank, f"{size / 1e3:,.0f} kB", f"{size * USERS / 1e9:,.0f} GB", nodes])
            rates = [f"{1 / call[name]:,.0f}" for name in ("remember", "report", "recall", "load")]
            busy = [TURNS_PER_SECOND * turn_seconds(call, share) for share in (0.1, 1.0)]
            costs.append([bank, *rates, *(primaries(cores, UTILISATION) for cores in busy)])
    print_table("Bank | One user | A million | Primaries", sizes)
    calls = "`remember` | `report` | Warm `recall` | Cold `recall`"
    print_table(f"Bank | {calls} | Primaries, 10% cold | Primaries, all cold", costs)


if __name__ == "__main__":
    main()
