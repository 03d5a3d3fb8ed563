"""How times grow from 20,000 records to 200,000, to a million, and with other banks."""

import statistics

import pytest

import ebbtide
from benches import corpus, new_processes
from benches.notes import Notes
from benches.timing import in_turn, median_seconds, seconds
from tests import servers

# Each operation and engine, and how much it may slow from the first size to the second.
OPERATIONS = [
    ("top_by_decay", "server", 2),
    *[
        (name, "mirror", 12)
        for name in ("top_by_decay", "composite_score", "bm25_search", "propagate", "assemble")
    ],
]


@pytest.fixture(scope="module")
def times_at(store):
    notes = Notes(ebbtide)

    def times(size):
        notes.grow(size)
        store._mirrors.drop()
        found = {"load": seconds(notes.operation("composite_score"))}
        with pytest.MonkeyPatch.context() as patch:
            for name, engine, _ in OPERATIONS:
                patch.setenv("EBBTIDE_ENGINE", engine)
                found[f"{name}, {engine}"] = median_seconds(notes.operation(name), 200)
        return found

    return times


def test_ten_times_the_records(times_at, report):
    small, large = times_at(20_000), times_at(200_000)
    for name, first in small.items():
        growth = (
            f"{first * 1e3:,.3f} to {large[name] * 1e3:,.3f} ms, {large[name] / first:.1f} times"
        )
        report(f"{name}, from 20,000 to 200,000 records: {growth}")
    limits = {f"{name}, {engine}": most for name, engine, most in OPERATIONS}
    assert [name for name, most in limits.items() if large[name] > most * small[name]] == []


def test_a_million_records(times_at, report, monkeypatch):
    for name, taken in times_at(1_000_000).items():
        report(f"{name}, at 1,000,000 records: {taken * 1e3:,.3f} ms")
    answers = []
    for engine in ("server", "mirror"):
        monkeypatch.setenv("EBBTIDE_ENGINE", engine)
        answers.append(Notes(ebbtide).operation("top_by_decay")())
    assert answers[0] == answers[1] != []


def test_other_banks_do_not_slow_a_recall(store, report):
    def fill(bank, where):
        new_processes.fill(memory := ebbtide.Memory(bank, store=where), 3000)
        return memory

    with servers.start_server() as server, ebbtide.Store(server.url) as empty:
        banks = [fill("alice", empty), fill("alice", store)]
        for number in range(10):
            fill(f"neighbour {number}", store)
        recalls = [in_turn(bank.recall, corpus.questions(200)) for bank in banks]
        # In turns, since the machine's speed changes from second to second.
        times = [[median_seconds(recall, 50) for recall in recalls] for _ in range(20)]
    alone, crowded = map(statistics.median, zip(*times, strict=True))
    report(f"recall beside ten banks with the same words: {crowded / alone:.2f} times as long")
    assert crowded <= 1.25 * alone
