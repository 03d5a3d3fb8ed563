"""Runs each target in rust/fuzz: `python -m tests.inputs.fuzz [SECONDS] [TARGET...]`.

It needs a C++ compiler, for libFuzzer. The corpus starts from the other tests' input.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ebbtide
from ebbtide import _core, _zones
from tests import servers
from tests.conftest import Clock
from tests.inputs.mirror_calls import recorded
from tests.inputs.texts import text
from tests.privacy import cases

FOLDER = Path(__file__).parents[2] / "rust" / "fuzz"
LETTERS = {"apply": b"a", "select": b"l", "count": b"c", "rank": b"k", "search": b"s"}
LETTERS |= {"spread": b"p", "recall": b"r"}
SEARCH = {"scope": {}, "source": "text", "language": "english", "text": "tea ada", "limit": 3}
QUESTIONS = [
    "When did Ada join the choir in May 2024?",
    "what did we talk about yesterday, last week or in the past 2 days",
    "Who sang on 3rd of March, 2024-05-01 or 5/1/24?",
]
# A panic is what is looked for, and that needs no sanitizer, so the stable compiler will do.
COVERAGE = ("level=4", "inline-8bit-counters", "pc-table", "trace-compares")
RUSTFLAGS = ["-Cpasses=sancov-module", *(f"-Cllvm-args=-sanitizer-coverage-{c}" for c in COVERAGE)]
LIMITS = ["-timeout=20", "-verbosity=0", "-print_final_stats=1"]


def _frame(method, sent):
    body = sent if method == "apply" else _core.pack(sent)
    return LETTERS[method] + len(body).to_bytes(2) + body


def _recorded_calls():
    clock = Clock()
    with (
        servers.start_server() as server,
        ebbtide.Store(server.url, clock=clock) as store,
        ebbtide.use_store(store),
    ):
        return [[call for call in run if call[0] in LETTERS] for run in recorded(store, clock)]


def _bank(runs):
    """What fuzz_targets/question.rs reads. Its zone has summer time."""
    calls = next(run for run in runs if "recall" in dict(run))
    query = dict(calls)["recall"] | {"zone": _zones.rules(_zones.named("Europe/Lisbon"))}
    del query["text"]
    opening = _core.pack(query | {"text": ""})[:-1]
    return _core.pack([[sent for method, sent in calls if method == "apply"], opening])


def _build():
    """Naming the target keeps the counters out of build scripts. Returns the programs' folder."""
    host = subprocess.check_output(["rustc", "--print", "host-tuple"], text=True).strip()
    env = os.environ | {"RUSTFLAGS": " ".join(RUSTFLAGS)}
    subprocess.run(["cargo", "build", "-qr", "--target", host], cwd=FOLDER, env=env, check=True)
    return FOLDER / "target" / host / "release"


def main(seconds="600", *targets):
    programs, runs, texts = _build(), _recorded_calls(), list(map(text, range(200)))
    labelled = [case.text for path in cases.TUNING for case in cases.load(path)]
    seeds = {
        "scanner": [one.encode() for one in texts + labelled],
        "mirror": [b"".join(_frame(*call) for call in (*run, ("search", SEARCH))) for run in runs],
        "tokenizer": [one.encode() for one in texts],
        "question": [one.encode() for one in texts + QUESTIONS],
    }
    (artifacts := FOLDER / "artifacts").mkdir(exist_ok=True)
    (bank := artifacts / "bank").write_bytes(_bank(runs))

    def fuzz(target):
        (corpus := FOLDER / "corpus" / target).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds[target]):
            (corpus / f"seed-{number}").write_bytes(seed)
        limits = [*LIMITS, f"-max_total_time={seconds}", f"-artifact_prefix={artifacts}/{target}-"]
        env = os.environ | {"FUZZ_BANK": str(bank)}
        return subprocess.call([programs / target, corpus, *limits], env=env)

    with ThreadPoolExecutor(len(seeds)) as pool:
        sys.exit(any(list(pool.map(fuzz, targets or seeds))))


if __name__ == "__main__":
    main(*sys.argv[1:])
