"""Goes far past each limit with little memory to spare, and prints what came of it as JSON."""

import io
import json
import resource
import sys
import time
from functools import reduce
from itertools import chain
from pathlib import Path

import ebbtide
from ebbtide.recipes import DefaultMemory

SPARE_BYTES = 32 << 20
HEADER = '{"ebbtide_export": 1, "bank": "b"}\n'
HUGE = "wörd " * (20 << 20)
DEEP = reduce(lambda inner, _: [inner], range(100_000), [])
# Small in memory, since their parts are shared, and vast when written out.
WIDE_LIST = reduce(lambda inner, _: [inner] * 50, range(8), ["x"])
WIDE_DICT = reduce(lambda inner, _: dict.fromkeys(map(str, range(50)), inner), range(8), {})
LOOP = []
LOOP.append(LOOP)


class Thing(ebbtide.NeverRecordMixin, ebbtide.Model):
    name = ebbtide.KeyField()
    text = ebbtide.StringField()
    extra = ebbtide.DictField()
    words = ebbtide.BM25Field(source="text")


class OneLongLine(io.TextIOBase):
    """A header, and then a line of 512 MiB."""

    def __init__(self):
        self._pieces = chain([HEADER], (str(n % 10) * (1 << 20) for n in range(512)))

    def readline(self, _):
        return next(self._pieces, "")


def load_long_line(memory):
    raise ebbtide.LimitExceeded(memory.load(OneLongLine()).problems[0].cause)


def cases(memory):
    """Each call, with the limit that its error must name."""
    yield "record", "1 MiB", lambda: Thing.create(name="a", text=HUGE)
    yield "recipe", "1 MiB", lambda: DefaultMemory.create(agent_id="a", content=HUGE)
    yield "metadata", "1 MiB", lambda: memory.remember("x", metadata={"a": HUGE})
    for name, value, limit in (
        ("deep", DEEP, "64 levels"),
        ("loop", LOOP, "64 levels"),
        ("wide list", WIDE_LIST, "1 MiB"),
        ("wide dict", WIDE_DICT, "1 MiB"),
    ):
        yield f"{name} field", limit, lambda v=value: Thing.create(name="a", extra={"a": v})
        yield f"{name} metadata", limit, lambda v=value: memory.remember("x", metadata={"a": v})
    yield "text", "10 MiB", lambda: memory.remember(HUGE)
    yield "texts", "10 MiB", lambda: memory.remember_many(["x", HUGE])
    yield "edit", "10 MiB", lambda: memory.update("id", text=HUGE)
    yield "message", "10 MiB", lambda: memory.ingest([{"role": "user", "content": HUGE}])
    parts = [{"type": "text", "text": HUGE[: 1 << 20]}] * 1000
    yield "parts", "10 MiB", lambda: memory.ingest([{"role": "user", "content": parts}])
    yield "query", "64 KiB", lambda: memory.recall(HUGE)
    yield "context", "64 KiB", lambda: memory.context(HUGE)
    yield "search", "64 KiB", lambda: Thing.query.keyword_search(HUGE)
    yield "bank", "512 bytes", lambda: ebbtide.Memory(HUGE)
    yield "id", "512 bytes", lambda: memory.get(HUGE)
    yield "key", "512 bytes", lambda: memory.remember("x", key=HUGE)
    yield "thread", "512 bytes", lambda: memory.ingest(["x"], thread=HUGE)
    yield "key field", "512 bytes", lambda: Thing.create(name=HUGE)


def attempt(call, spare):
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + spare, -1))
    start = time.process_time()
    try:
        call()
    except (ebbtide.LimitExceeded, MemoryError, RecursionError) as error:
        return f"{type(error).__name__}: {error}", time.process_time() - start
    return "accepted", 0


def main(url, namespace):
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
    ebbtide.set_default_store(ebbtide.Store(url, namespace=namespace))
    memory = ebbtide.Memory("alice")
    memory.load(io.StringIO(HEADER))
    found = {name: [limit, *attempt(call, SPARE_BYTES)] for name, limit, call in cases(memory)}
    found["line"] = ["128 MiB", *attempt(lambda: load_long_line(memory), 5 * SPARE_BYTES)]
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
