"""The long run: `python -m tests.differential --sequences 200 --steps 50`."""

import argparse
import sys
from collections import Counter

from tests import servers
from tests.differential.harness import ENGINES, first_difference
from tests.differential.popoto_process import expectation, popoto_process
from tests.differential.sequences import generate


def main():
    parser = argparse.ArgumentParser(description="Compare ebbtide with Popoto.")
    parser.add_argument("--sequences", type=int, default=200)
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.sequences)
    exemptions, failures = Counter(), 0
    with popoto_process() as popoto, servers.start_server(unix=True) as server:
        for expected in popoto.map(expectation, (generate(seed, options.steps) for seed in seeds)):
            exemptions += expected.exemptions
            for engine in ENGINES:
                if report := first_difference(expected, server.url, engine):
                    failures += 1
                    print(report, flush=True)
    for name, count in exemptions.most_common():
        print(f"{count:7} {name}")
    print(f"{len(seeds)} sequences of {options.steps} steps on each engine: {failures} runs differ")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
