"""Times the pages of `ebbtide ui` over HTTP, on a scratch server.

python -m benches.ui_speed [--entries 20000] [--rounds 30]
"""

import argparse
import random
import time

from benches.timing import in_turn, median_seconds, seconds
from ebbtide import Memory, Store
from tests import servers
from tests.ui.driving import serving
from tests.ui.requesting import Client

BANK, THREAD_TURNS, YEAR = "bench", 50, 365 * 86_400


def sentences(count, words, seed):
    """Made-up words, as unevenly used as real ones."""
    syllables = [a + b for a in "bdfgklmnprstvz" for b in "aeiou"]
    vocabulary = ["".join(random.Random(n).choices(syllables, k=3)) for n in range(5000)]
    draw, weights = random.Random(seed), [1 / (rank + 10) for rank in range(len(vocabulary))]
    return [" ".join(draw.choices(vocabulary, weights, k=words)) + "." for _ in range(count)]


def fill(store, count):
    """A year of threads. Returns the ids."""
    memory, start = Memory(BANK, store=store), time.time() - YEAR
    turns = [
        {"role": "user", "content": text, "time": start + YEAR * n / count}
        for n, text in enumerate(sentences(count, 20, seed=1))
    ]
    threads = {f"thread-{n}": turns[n : n + THREAD_TURNS] for n in range(0, count, THREAD_TURNS)}
    return [id for name, said in threads.items() for id in memory.ingest(said, thread=name).ids]


def pages(ids):
    """For each kind of page, its path and the queries to take in turn."""
    queries = [{"q": text} for text in sentences(50, 5, seed=2)]
    past = {"as_of": time.strftime("%Y-%m-%d", time.gmtime(time.time() - YEAR / 2))}
    return {
        "Banks": ("", [{}]),
        "Newest entries": ("bank", [{}]),
        "Entries on a date": ("bank", [past]),
        "Search": ("bank", queries),
        "Search on a date": ("bank", [query | past for query in queries]),
        "An entry": ("entry", [{"id": id} for id in ids[::97]]),
        "Simulator": ("simulator", [{}]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=30)
    arguments = parser.parse_args()
    with servers.start_server() as server:
        with Store(server.url) as writer:
            ids = fill(writer, arguments.entries)
        with Store(server.url) as store, serving(store) as url:
            site = Client(url)

            def get(path, query):
                if (reply := site.get(path, bank=BANK, **query)).status != 200:
                    raise SystemExit(f"{path} {query} failed: {reply.text()}")

            print(f"{len(ids):,} entries\n\n| Page | First, ms | Median, ms |\n|---|---|---|")
            for name, (path, queries) in pages(ids).items():
                call = in_turn(lambda query, path=path: get(path, query), queries)
                first, median = seconds(call), median_seconds(call, arguments.rounds)
                print(f"| {name} | {1000 * first:.0f} | {1000 * median:.0f} |")


if __name__ == "__main__":
    main()
