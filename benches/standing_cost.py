"""Times writes that change a fact, and the profile, at 20,000 entries: ratios within one run.

    EBBTIDE_BENCH_SET=SET.json python -m benches.standing_cost OTHER_PYTHON

OTHER_PYTHON has another install of ebbtide, such as the last release. Its plain `remember` is the
measure of every write.
"""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable

from benches import corpus
from benches.recall_cost import FILL, run
from ebbtide import CodingMemory, Store
from tests import servers

TEXTS = {
    "plain": "The boiler of flat {} was serviced in May.",
    "a change": "just moved to Porto, flat {}",
    "a cue": "Correction: retry job{} 5 times from now on.",
    "a swap": "Actually, write job{} in Go instead of Perl.",
    "a swap among sentences": "Thanks. Actually, write job{} in Zig instead of Perl. Then ship it.",
}
REMEMBER = """
import json, statistics, sys, time
from ebbtide import Memory, Store
memory, texts, ids = Memory(sys.argv[2], store=Store(sys.argv[1])), json.load(sys.stdin), []
times = {name: [] for name in texts}
for name, text in texts.items():
    for number in range(200):
        started = time.perf_counter()
        ids += memory.remember(text.format(number)).ids
        times[name].append(time.perf_counter() - started)
for id in ids:
    memory.forget(id)
print(json.dumps({name: statistics.median(some) for name, some in times.items()}))
"""
_ENTRIES, _ROUNDS = 20_000, 9


def seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def writes(url: str, other: str) -> None:
    theirs, ours = [], []
    for _ in range(_ROUNDS):
        theirs.append(json.loads(run(other, REMEMBER, url, "other", {"plain": TEXTS["plain"]})))
        ours.append(json.loads(run(sys.executable, REMEMBER, url, "this", TEXTS)))
    plain = min(one["plain"] for one in theirs)
    for name in TEXTS:
        least = min(one[name] for one in ours)
        print(f"remember, {name}: {1e3 * least:.2f} ms, {least / plain:.2f} of a plain one there")


def reads(url: str) -> None:
    with Store(url) as store:
        coding = CodingMemory(bank="this", user_bank="this", store=store)
        memory = coding.project
        print(f"first briefing: {1e3 * seconds(lambda: coding.briefing(set_up=True)):.0f} ms")
        questions = corpus.questions(200)
        recall = statistics.median(seconds(lambda: memory.recall(one)) for one in questions)  # noqa: B023
        memory.profile()
        warm = statistics.median(seconds(memory.profile) for _ in range(50))
        after = statistics.median(
            bool(memory.remember(TEXTS["a change"].format(number))) * seconds(memory.profile)
            for number in range(50)
        )
        for name, took in (("warm", warm), ("after a change", after)):
            print(f"profile, {name}: {1e3 * took:.2f} ms, or {took / recall:.1f} recalls")
        for name in ("first", "second"):
            print(f"{name} listing of all entries: {1e3 * seconds(memory.entries):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other")
    other, threads = parser.parse_args().other, corpus.threads(_ENTRIES)
    with servers.start_server() as server:
        run(other, FILL, server.url, "other", threads)
        run(sys.executable, FILL, server.url, "this", threads)
        writes(server.url, other)
        reads(server.url)


if __name__ == "__main__":
    main()
