"""The common operations at 20,000 records, against Popoto on the same server."""

import time
from dataclasses import dataclass

import pytest

import ebbtide
from benches import corpus
from benches.notes import SHAPES, Notes
from benches.timing import in_turn
from benches.vectors import Lookup

RECORDS = 20_000
# Each operation and engine, how many times faster it should be, and Popoto's number of calls.
# Those that write come last.
RACES = [
    ("top_by_decay", "server", 400, 10),
    ("composite_score", "auto", 2000, 10),
    ("top_by_decay", "auto", 1000, 10),
    ("bm25_search", "auto", 100, 200),
    ("propagate", "auto", 15, 200),
    ("never_record_4k", "auto", 100, 200),
    ("update_confidence", "auto", 2, 200),
    ("write_then_top", "auto", 500, 10),
    ("assemble", "auto", 150, 40),
    ("save", "auto", 8, 200),
]
# Our terms and our recall differ from Popoto's by design.
SAME_ANSWERS = ("top_by_decay", "composite_score", "propagate", "never_record_4k")


@dataclass
class Track:
    shape: str
    ours: Notes
    theirs: Notes
    bytes_per_record: list[float]


@pytest.fixture(scope="module", params=SHAPES)
def track(request, server, popoto):
    server.admin.flushall()
    now, used = time.time(), []
    sides = [Notes(library, request.param, now) for library in (ebbtide, popoto)]
    for notes in sides:
        before = server.admin.info("memory")["used_memory"]
        notes.grow(RECORDS)
        used.append((server.admin.info("memory")["used_memory"] - before) / RECORDS)
    return Track(request.param, *sides, used)


def only_mixed(test):
    return pytest.mark.parametrize("track", ["mixed"], indirect=True)(test)


@pytest.mark.parametrize(("name", "engine", "target", "rounds"), RACES)
def test_operation(track, name, engine, target, rounds, medians, race, monkeypatch):
    monkeypatch.setenv("EBBTIDE_ENGINE", engine)
    ours, theirs = track.ours.operation(name), track.theirs.operation(name)
    answer, expected = ours(), theirs()
    if name in SAME_ANSWERS:
        assert answer == (pytest.approx(expected) if name == "propagate" else expected)
    if name in ("bm25_search", "assemble"):
        assert answer not in ([], "[]")
    allowance = 1 if track.shape == "mixed" else 3
    race(
        f"{track.shape}, {name}, {engine}", *medians(ours, theirs, 200, rounds), target / allowance
    )


@only_mixed
def test_server_memory(track, report):
    ours, theirs = track.bytes_per_record
    report(f"server bytes a record: Popoto {theirs:,.0f}, ebbtide {ours:,.0f}")
    assert ours <= theirs / 5


@only_mixed
def test_bulk_ingest(track, medians, race):
    memory, threads = ebbtide.Memory("chat"), corpus.threads(RECORDS)
    messages = [message for thread in threads.values() for message in thread]
    save = track.theirs.operation("save")
    ours, theirs = medians(lambda: memory.ingest(messages), save, 3, 198, memory.erase)
    assert len(memory) == RECORDS
    race("one entry of a bulk ingest", ours / RECORDS, theirs, 30)


@pytest.fixture(scope="module")
def bank(track):
    memory = ebbtide.Memory("threads", embedder=Lookup())
    for thread, messages in corpus.threads(RECORDS).items():
        memory.ingest(messages, thread=thread)
    return memory.bank


@only_mixed
@pytest.mark.parametrize(
    ("embedder", "target"), [(None, 100), (Lookup(), 40)], ids=["plain", "vectors"]
)
def test_recall_against_assemble(track, bank, embedder, target, medians, race):
    recall = in_turn(ebbtide.Memory(bank, embedder=embedder).recall, corpus.questions(200))
    assert len(recall()) == 10
    ours, theirs = medians(recall, track.theirs.operation("assemble"), 600, 40)
    race(f"recall {'with' if embedder else 'without'} vectors", ours, theirs, target)
