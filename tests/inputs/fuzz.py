"""Runs each target in rust/fuzz: `python -m tests.inputs.fuzz [SECONDS] [TARGET...]`.

It needs cargo-fuzz and a nightly compiler. The corpus starts from the property tests' input.
"""

import subprocess
import sys
from pathlib import Path

import ebbtide
from ebbtide import _core
from tests import servers
from tests.conftest import Clock
from tests.inputs.mirror_calls import recorded
from tests.inputs.texts import text

FOLDER = Path(__file__).parents[2] / "rust" / "fuzz"
LETTERS = {"apply": b"a", "select": b"l", "count": b"c", "rank": b"k", "search": b"s"}
LETTERS |= {"spread": b"p", "recall": b"r"}
SEARCH = {"scope": {}, "source": "text", "language": "english", "text": "tea ada", "limit": 3}
# A panic is what is looked for, and that needs no sanitizer.
BUILD = ["--fuzz-dir", ".", "--sanitizer", "none", "--debug-assertions", "--codegen-units=16"]
LIMITS = ["-timeout=20", "-verbosity=0", "-print_final_stats=1"]


def _frame(method, sent):
    body = sent if method == "apply" else _core.pack(sent)
    return LETTERS[method] + len(body).to_bytes(2) + body


def _mirror_seeds():
    clock = Clock()
    with (
        servers.start_server() as server,
        ebbtide.Store(server.url, clock=clock) as store,
        ebbtide.use_store(store),
    ):
        for calls in recorded(store, clock):
            known = [call for call in calls if call[0] in LETTERS]
            yield b"".join(_frame(*call) for call in (*known, ("search", SEARCH)))


def main(seconds="120", *targets):
    texts = [text(seed).encode() for seed in range(200)]
    seeds = {"tokenizer": texts, "scanner": texts, "mirror": _mirror_seeds()}
    for target in targets or seeds:
        (corpus := FOLDER / "corpus" / target).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds[target]):
            (corpus / f"seed-{number}").write_bytes(seed)
        command = ["cargo", "+nightly", "fuzz", "run", *BUILD, target, "--", *LIMITS]
        if code := subprocess.call([*command, f"-max_total_time={seconds}"], cwd=FOLDER):
            sys.exit(code)


if __name__ == "__main__":
    main(*sys.argv[1:])
