"""New processes and many threads, on banks whose every entry is a person's long turn."""

import shutil
import statistics
import time
from pathlib import Path

import pytest

import ebbtide
from benches import corpus, new_processes, threads
from benches.notes import Notes
from benches.timing import in_turn

ENTRIES, ROUNDS, THREADS = 20_000, 15, 16
FIRST_ASSEMBLE = """
import sys
import {0} as library
from benches.notes import assembler, note_model
assert assembler(library, note_model(library))(sys.argv[1])
"""


@pytest.fixture(scope="module")
def bank(store):
    new_processes.fill(memory := ebbtide.Memory("chat"), ENTRIES)
    return memory


@pytest.fixture
def env(server, tmp_path):
    yield new_processes.environment(server.url, tmp_path, PYTHONPATH=str(Path(__file__).parents[1]))
    # This ends the resident processes.
    shutil.rmtree(tmp_path)


def medians(calls, inputs):
    """The calls take turns. The first two rounds compile, and leave what later processes use."""
    rounds = [{name: call(given) for name, call in calls.items()} for given in inputs][2:]
    return {name: statistics.median(one[name] for one in rounds) for name in calls}


def test_a_first_recall(bank, popoto, env, race, report):
    """The bank is written to between processes, so each has changes to catch up on."""
    for library in (popoto, ebbtide):
        Notes(library).grow(ENTRIES)
    plain, first = env | {"EBBTIDE_SNAPSHOT_BYTES": "0"}, new_processes.FIRST_RECALL
    calls = {
        "write": lambda asked: bank.remember(f"Someone asked: {asked}").stored,
        "popoto": lambda asked: new_processes.python(FIRST_ASSEMBLE.format("popoto"), env, asked),
        "recall": lambda asked: new_processes.python(first, env, bank.bank, asked),
        "recall with no snapshot": lambda asked: new_processes.python(
            first, plain, bank.bank, asked
        ),
        "assemble": lambda asked: new_processes.python(
            FIRST_ASSEMBLE.format("ebbtide"), env, asked
        ),
    }
    times = medians(calls, corpus.questions(ROUNDS + 2))
    del times["write"]
    theirs, ours = times.pop("popoto"), times.pop("recall")
    for name, seconds in times.items():
        report(
            f"a new process's {name}: {seconds * 1e3:,.0f} ms, {theirs / seconds:.1f} times faster"
        )
    race("a new process's import and first recall", ours, theirs, 3)


@pytest.mark.parametrize(("entries", "target"), [(ENTRIES, 1.3), (10 * ENTRIES, 1.5)])
def test_a_hooks_prompt(store, env, report, entries, target):
    for size in (10, entries):
        new_processes.fill(ebbtide.Memory(f"{size} beside {entries}"), size)
    small, large = (env | {"EBBTIDE_BANK": f"{size} beside {entries}"} for size in (10, entries))
    new_processes.python(
        new_processes.FIRST_RECALL, env, large["EBBTIDE_BANK"], corpus.questions(1)[0]
    )
    alone = large | {"EBBTIDE_RESIDENT_SECONDS": "0"}
    ways = {"10 entries": small, "resident": large, "snapshot": alone}
    if entries == ENTRIES:
        ways["neither"] = alone | {"EBBTIDE_SNAPSHOT_BYTES": "0"}
    (Path(env["HOME"]) / "CLAUDE.md").write_text("Always run the tests before a commit.\n")
    hooks = {name: new_processes.Hook(its) for name, its in ways.items()}
    for hook in hooks.values():
        hook.send("SessionStart", source="startup")
    time.sleep(2)
    calls = {name: lambda text, hook=hook: hook.turn(text)[0] for name, hook in hooks.items()}
    times = medians(calls, corpus.questions(2 * ROUNDS + 2))
    base = times["10 entries"]
    told = (f"{name} {it * 1e3:,.0f} ms ({it / base:.2f})" for name, it in times.items())
    report(f"a hook's prompt at {entries:,}: {', '.join(told)}; target {target}")
    assert hooks["resident"].answers > ROUNDS / 2
    assert times["resident"] / base <= target


def test_threads_on_one_bank(server, bank, report):
    """What the cores allow is measured with a mirror for each thread, where nothing is shared."""
    with threads.distant(server.port, 0.002) as url:
        shared = ebbtide.Memory(bank.bank, store=ebbtide.Store(url))
        apart = [ebbtide.Memory(bank.bank, store=ebbtide.Store(url)) for _ in range(THREADS)]
        questions = corpus.questions(200)
        for memory in (shared, *apart):
            list(map(memory.recall, questions))
        ways = {"one": [shared], "shared": [shared] * THREADS, "apart": apart}
        calls = {
            name: lambda _, its=its: threads.calls_a_second(
                [
                    in_turn(one.recall, questions[at:] + questions[:at])
                    for at, one in enumerate(its)
                ],
                1,
            )
            for name, its in ways.items()
        }
        one, together, limit = medians(calls, range(9)).values()
    report(
        f"recalls a second at 2 ms: one thread {one:,.0f}, {THREADS} threads {together:,.0f} "
        f"({together / one:.1f} times; target 4), with a mirror each {limit:,.0f}"
    )
    assert together >= min(4 * one, limit)
