"""Times whole hook processes, side by side with `import redis` and with Popoto's hook.

    python -m benches.hook_speed [--entries 1000] [--rounds 30]

Both hooks get the same texts and prompts, on one scratch server. The commands take turns.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

from ebbtide import Memory, Store
from tests import servers

BANK, BASELINE = "bench", 'python -c "import redis"'
FILL_POPOTO = """
import json, sys
from popoto.recipes import DefaultMemory
for text in json.load(sys.stdin):
    DefaultMemory(agent_id=sys.argv[1], content=text, importance=0.5).save()
"""


def sentences(count, words, seed):
    """Made-up words, as unevenly used as real ones."""
    syllables = [a + b for a in "bdfgklmnprstvz" for b in "aeiou"]
    vocabulary = ["".join(random.Random(n).choices(syllables, k=3)) for n in range(5000)]
    draw, weights = random.Random(seed), [1 / (rank + 10) for rank in range(len(vocabulary))]
    return [" ".join(draw.choices(vocabulary, weights, k=words)) + "." for _ in range(count)]


def script(name):
    path = shutil.which(name, path=sysconfig.get_path("scripts")) or shutil.which(name)
    return [path or sys.exit(f"{name} is not installed"), "hook"]


def environment(url, home):
    foreign = ("EBBTIDE_", "POPOTO_", "CLAUDE", "PYTHONDONTWRITEBYTECODE")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    ours = {"EBBTIDE_HOME": f"{home}/data", "EBBTIDE_BANK": BANK, "EBBTIDE_HOOK_TIMEOUT": "30"}
    # Its cap is 1,000, and evicting is work that our hook is not given.
    theirs = {"POPOTO_MEMORY_AGENT_ID": BANK, "POPOTO_DEFAULT_MEMORY_MAX_RECORDS": "0"}
    return kept | ours | theirs | {"HOME": home, "REDIS_URL": url, "EBBTIDE_URL": url}


def timed(words, event, env):
    started = time.perf_counter()
    done = subprocess.run(words, input=json.dumps(event), env=env, capture_output=True, text=True)
    seconds = time.perf_counter() - started
    if done.returncode or done.stderr:
        sys.exit(f"{words} failed: {done.stderr}")
    return seconds, done.stdout


def turn(words, env, session, prompt, reply):
    """The seconds of a turn's two events. A hook that recalls nothing has not done the work."""
    known = {"session_id": session, "cwd": env["HOME"], "transcript_path": ""}
    asked = known | {"hook_event_name": "UserPromptSubmit", "prompt": prompt}
    recall, output = timed(words, asked, env)
    if words[-1] == "hook" and "additionalContext" not in output:
        sys.exit(f"{words} recalled nothing")
    stopped = known | {"hook_event_name": "Stop", "last_assistant_message": reply}
    return recall, timed(words, stopped, env)[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=30)
    options = parser.parse_args()
    commands = {BASELINE: [sys.executable, "-c", "import redis"]}
    commands |= {f"{name} hook": script(name) for name in ("ebbtide", "popoto-memory")}
    texts, times = sentences(options.entries, 30, 0), {name: [] for name in commands}
    with servers.start_server() as server, tempfile.TemporaryDirectory() as home:
        # Popoto's hook refuses database 0.
        env = environment(f"{server.url}/1", str(Path(home).resolve()))
        with Store(env["REDIS_URL"], namespace="ebbtide") as store:
            Memory(BANK, store=store).remember_many(texts)
        fill = [sys.executable, "-c", FILL_POPOTO, BANK]
        subprocess.run(fill, input=json.dumps(texts), env=env, text=True, check=True)
        for number in range(options.rounds + 1):
            prompt = " ".join(texts[number % len(texts)].split()[:12])
            (reply,) = sentences(1, 12, number + 1)
            for name, words in commands.items():
                times[name].append(turn(words, env, f"session-{number}", prompt, reply))
    print(f"Median of {options.rounds} processes, at {options.entries:,} entries")
    for column, event in enumerate(("UserPromptSubmit", "Stop")):
        # The first round compiles the bytecode and the server's scripts.
        medians = {n: statistics.median(t[column] for t in ts[1:]) for n, ts in times.items()}
        for name, median in medians.items():
            print(f"{event:17}{name:26}{median * 1e3:7.1f} ms {median / medians[BASELINE]:5.2f}x")


if __name__ == "__main__":
    main()
