"""How time and memory grow at ten times the usual size: `python -m benches.growth [SCALE]`.

Time is the CPU time of the client and the server together, so a loaded machine changes little.
Memory is the client's peak above where it began. Each measurement has a fresh process. A linear
operation has ratios of about 10 or less. The exit code is 1 if one is over 20. It needs Linux.
"""

import ctypes
import json
import multiprocessing
import os
import random
import re
import sys
import tempfile
import time
import uuid
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from ebbtide import Memory, Store
from ebbtide.health import diagnose
from tests import servers

MOST_RATIO = 20
# Below this, a peak says more about the allocator than about the work.
LEAST_MIB = 2


def words(count, seed=0):
    rng = random.Random(seed)
    return " ".join(f"w{int(rng.paretovariate(0.4)) % 50_000}" for _ in range(count))


def turns(count):
    return [{"role": "user", "content": words(20, n), "id": str(n)} for n in range(count)]


def filled(memory, count):
    memory.ingest(turns(count), thread="t")
    return memory


def ingest_file(memory, size, path):
    path.write_text("\n".join(map(json.dumps, turns(size))))
    return lambda: memory.ingest_file(path, thread="t")


def first_recall(memory, size, _):
    filled(memory, size)
    return lambda: memory.recall("w1 w7 w30")


def export(memory, size, path):
    filled(memory, size)
    return lambda: memory.export(path)


def load(memory, size, path):
    filled(memory, size).export(path)
    memory.erase()
    return lambda: memory.load(path)


def doctor(memory, size, _):
    filled(memory, size)
    return lambda: diagnose(memory.store)


def long_text(memory, size, _):
    text = words(size // 4)[:size]
    return lambda: (memory.remember(text), memory.context("w1 w7 w30"))


def long_word(memory, size, _):
    text = "aB" * (size // 2)
    return lambda: (memory.remember(text), memory.context("aB"))


def long_query(memory, size, _):
    filled(memory, 2000).recall("w1")
    query = words(size // 3)[:size]
    return lambda: [memory.recall(query) for _ in range(10)]


def wide_metadata(memory, size, _):
    metadata = {f"name{number}": [number] for number in range(size)}
    return lambda: memory.get(memory.remember("x", metadata=metadata).ids[0])


# Each with its usual size. Ten times a text or a query is just within its limit.
CASES = [(case, 1000, "turns") for case in (ingest_file, first_recall, export, load, doctor)]
CASES += [(long_text, 1_000_000, "bytes"), (long_word, 1_000_000, "bytes")]
CASES += [(long_query, 6500, "bytes"), (wide_metadata, 2000, "names")]


def cpu_seconds(store):
    server = store._transport.client.info("cpu")
    return time.process_time() + server["used_cpu_user"] + server["used_cpu_sys"]


def resident_mib(name):
    return int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(url, case, size):
    with Store(url, namespace=uuid.uuid4().hex) as store, tempfile.TemporaryDirectory() as folder:
        case(Memory("warm-up", store=store), 10, Path(folder, "a.jsonl"))()
        work = case(Memory("bank", store=store), size, Path(folder, "b.jsonl"))
        start = cpu_seconds(store)
        # The work must not hide in memory that its set-up freed. Then the peak starts afresh.
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        before = resident_mib("VmRSS")
        work()
        spent = cpu_seconds(store) - start, resident_mib("VmHWM") - before
        store._transport.client.flushall()
        return spent


def main(scale="1"):
    os.environ["PYTHONMALLOC"] = "malloc"
    context, worst = multiprocessing.get_context("spawn"), 0
    print("| Operation | Usual size | CPU at 10 times | Peak MiB | Peak MiB at 10 times |")
    with (
        servers.start_server() as server,
        ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool,
    ):
        for case, usual, unit in CASES:
            size = int(usual * float(scale))
            small, large = (
                pool.submit(measure, server.url, case, size * n).result() for n in (1, 10)
            )
            ratio = large[0] / small[0]
            worst = max(worst, ratio, large[1] / max(small[1], LEAST_MIB))
            name = case.__name__.replace("_", " ")
            print(f"| {name} | {size:,} {unit} | {ratio:.1f}x | {small[1]:.0f} | {large[1]:.0f} |")
    sys.exit(worst > MOST_RATIO)


if __name__ == "__main__":
    main(*sys.argv[1:])
