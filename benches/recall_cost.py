"""Times recall beside another install of ebbtide, such as the last release, on one scratch server.

    EBBTIDE_BENCH_SET=SET.json python -m benches.recall_cost OTHER_PYTHON [--entries 20000]

The two take turns, each in a process of its own. Each figure is the best of the rounds.
"""

import argparse
import json
import subprocess
import sys

from benches import corpus
from tests import servers

FILL = """
import json, sys
from ebbtide import Memory, Store
memory = Memory(sys.argv[2], store=Store(sys.argv[1]))
for thread, messages in json.load(sys.stdin).items():
    memory.ingest(messages, thread=thread)
"""
MEASURE = """
import json, statistics, sys, time
questions, started = json.load(sys.stdin), time.perf_counter()
from ebbtide import Memory, Store
memory = Memory(sys.argv[2], store=Store(sys.argv[1]))
memory.recall(questions[0])
found = {"import and first recall": time.perf_counter() - started}
for call in (memory.recall, memory.context):
    times = []
    for question in questions:
        started = time.perf_counter()
        call(question)
        times.append(time.perf_counter() - started)
    found[call.__name__] = statistics.median(times)
print(json.dumps(found))
"""


def run(python, code, url, bank, given):
    command = [python, "-c", code, url, bank]
    return subprocess.check_output(command, input=json.dumps(given), text=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other")
    parser.add_argument("--entries", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    pythons = {"other": given.other, "this": sys.executable}
    threads, questions = corpus.threads(given.entries), corpus.questions(200)
    rounds = {bank: [] for bank in pythons}
    with servers.start_server() as server:
        for bank, python in pythons.items():
            run(python, FILL, server.url, bank, threads)
        for _ in range(given.rounds):
            for bank, python in pythons.items():
                rounds[bank].append(json.loads(run(python, MEASURE, server.url, bank, questions)))
    for name in rounds["this"][0]:
        other, this = (1e3 * min(one[name] for one in rounds[bank]) for bank in pythons)
        print(f"{name}: {other:.2f} ms there, {this:.2f} ms here, ratio {this / other:.2f}")


if __name__ == "__main__":
    main()
