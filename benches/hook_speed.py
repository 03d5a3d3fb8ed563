"""Times whole hook processes, side by side with `import redis` and with Popoto's hook.

    python -m benches.hook_speed [--entries 1000] [--rounds 30]

Both hooks get the same texts and prompts, on one scratch server. The commands take turns.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
from pathlib import Path

from benches import corpus, new_processes
from ebbtide import Memory, Store
from tests import servers

BANK = "bench"
FILL_POPOTO = """
import json, sys
from popoto.recipes import DefaultMemory
for text in json.load(sys.stdin):
    DefaultMemory(agent_id=sys.argv[1], content=text, importance=0.5).save()
"""
# Its cap is 1,000, and evicting is work that our hook is not given.
POPOTO = {"POPOTO_MEMORY_AGENT_ID": BANK, "POPOTO_DEFAULT_MEMORY_MAX_RECORDS": "0"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=30)
    options, draw = parser.parse_args(), random.Random(0)
    texts = [corpus.line(draw) for _ in range(options.entries)]
    with servers.start_server() as server, tempfile.TemporaryDirectory() as home:
        # Popoto's hook refuses database 0.
        url = f"{server.url}/1"
        env = new_processes.environment(url, Path(home).resolve(), EBBTIDE_BANK=BANK, **POPOTO)
        with Store(url, namespace="ebbtide") as store:
            Memory(BANK, store=store).remember_many(texts)
        new_processes.run([sys.executable, "-c", FILL_POPOTO, BANK], env, json.dumps(texts))
        hooks = {name: new_processes.Hook(env, name) for name in ("ebbtide", "popoto-memory")}
        baseline, turns = [], {name: [] for name in hooks}
        for text in draw.choices(texts, k=options.rounds + 1):
            baseline.append(new_processes.python("import redis", env))
            for name, hook in hooks.items():
                turns[name].append(hook.turn(" ".join(text.split()[:12])))
    print(f"Median of {options.rounds} processes, at {options.entries:,} entries")
    print(f"import redis: {statistics.median(baseline) * 1e3:.0f} ms")
    for name, times in turns.items():
        if hooks[name].answers < options.rounds / 2:
            sys.exit(f"{name} recalled too little to have done the work")
        # The first round compiles the bytecode and the server's scripts.
        prompt, stop = (1e3 * statistics.median(one) for one in zip(*times[1:], strict=True))
        print(f"{name} hook: UserPromptSubmit {prompt:.0f} ms, Stop {stop:.0f} ms")


if __name__ == "__main__":
    main()
