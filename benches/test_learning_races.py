"""Cyclic ranking and a lifecycle tick at 20,000 records, against Popoto on the same server.

    pytest benches/test_learning_races.py

It starts its own server, and takes a few minutes, most of them to load Popoto. Both libraries get
the same records and must give the same answers. A ratio compares median times with a warm mirror;
the cost of a first call, which loads the mirror, is printed beside it.
"""

import importlib
import random
import statistics
import time
from datetime import UTC, datetime

import pytest

import ebbtide
from tests import servers

RECORDS = 20_000
# Of each kind, in each tick: to promote, and to forget.
DUE = RECORDS // 100
HOUR, DAY = 3600, 86_400


@pytest.fixture(scope="module")
def popoto():
    with servers.start_server() as server, pytest.MonkeyPatch.context() as patch:
        # Popoto binds its server when it is imported.
        patch.setenv("REDIS_URL", server.url)
        rival = importlib.import_module("popoto")
        importlib.import_module("popoto.recipes")
        assert rival.get_redis().info()["process_id"] == server.admin.info()["process_id"]
        with ebbtide.Store(server.url) as store, ebbtide.use_store(store):
            yield rival


def save_all(library, records):
    pipeline = library.batch()
    for number, record in enumerate(records, 1):
        record.save(pipeline=pipeline, skip_auto_now=True)
        if number % 500 == 0:
            pipeline.execute()
    pipeline.execute()


def timed(call):
    started = time.perf_counter()
    result = call()
    return time.perf_counter() - started, result


def report(capsys, benchmark, race, theirs, cold):
    ours, theirs = benchmark.stats["median"], statistics.median(theirs)
    benchmark.extra_info.update(popoto_seconds=theirs, cold_seconds=cold, ratio=theirs / ours)
    with capsys.disabled():
        print(
            f"\n{race} at {RECORDS:,} records: Popoto {theirs * 1e3:,.1f} ms, "
            f"ebbtide {ours * 1e3:,.3f} ms, {theirs / ours:,.0f} times faster "
            f"(first call {cold * 1e3:,.1f} ms)"
        )
    return theirs / ours


def ranker(library, now):
    class Task(library.Model):
        name = library.KeyField()
        agent = library.KeyField()
        content = library.StringField()
        importance = library.FloatField()
        due = library.CyclicDecayField(
            base_score_field="importance",
            partition_by="agent",
            cycles=[(DAY, 0.3), (7 * DAY, 0.5, 2 * DAY)],
            pressure_rate=0.01,
        )

    rng = random.Random(0)
    tasks = [
        Task(
            name=f"t{number}",
            agent="a",
            content=f"Task number {number}, which someone should get round to.",
            importance=rng.uniform(0.1, 1),
            due=now - rng.uniform(HOUR, 90 * DAY),
        )
        for number in range(RECORDS)
    ]
    save_all(library, tasks)
    for task in rng.sample(tasks, RECORDS // 10):
        task.strengthen_cycle("due", rng.uniform(0.5, 2))
    return lambda: [task.name for task in Task.query.filter(agent="a").top_by_decay("due", n=10)]


def test_cyclic_top_by_decay(popoto, benchmark, capsys):
    now = time.time()
    theirs, ours = ranker(popoto, now), ranker(ebbtide, now)
    cold, best = timed(ours)
    assert len(best) == 10
    assert best == theirs()
    benchmark(ours)
    rival = [timed(theirs)[0] for _ in range(9)]
    assert report(capsys, benchmark, "Cyclic top_by_decay", rival, cold) >= 200


class Garden:
    """20,000 records, of which `sow` makes 1% due for promotion and 1% due to be forgotten."""

    def __init__(self, library):
        class Note(library.AccessTrackerMixin, library.Model):
            note_id = library.AutoKeyField()
            tier = library.StringField(default="episodic")
            content = library.StringField()
            importance = library.FloatField()
            created_at = library.DatetimeField()
            relevance = library.DecayingSortedField(base_score_field="importance")
            confidence = library.ConfidenceField()

        self.library, self.model, self.rng = library, Note, random.Random(0)
        self.tick = library.recipes.MemoryLifecycle(Note, "relevance").tick
        self.proven = []
        save_all(library, self.notes(RECORDS - 2 * DUE, 1, 40, 1.0))

    def notes(self, count, youngest, oldest, importance):
        made = (time.time() - HOUR * self.rng.uniform(youngest, oldest) for _ in range(count))
        return [
            self.model(
                content="Something that an agent was told, and may need again.",
                importance=importance,
                created_at=datetime.fromtimestamp(at, UTC),
                relevance=at,
            )
            for at in made
        ]

    def sow(self):
        for note in self.proven:
            note.delete()
        # These are forgotten by both libraries' formulas, and the others by neither.
        faded, self.proven = self.notes(DUE, 50, 500, 0.05), self.notes(DUE, 1, 40, 1.0)
        save_all(self.library, faded + self.proven)
        for note in self.proven:
            for _ in range(3):
                note.on_read()
            note.confirm_access()
            self.library.ConfidenceField.update_confidence(note, "confidence", 0.9)

    def reap(self):
        result = self.tick()
        assert (result["promoted"], result["forgotten"]) == (DUE, DUE)


def test_a_lifecycle_tick(popoto, benchmark, capsys):
    theirs, ours = Garden(popoto), Garden(ebbtide)
    ours.sow()
    cold, _ = timed(ours.reap)
    benchmark.pedantic(ours.reap, setup=ours.sow, rounds=15)
    rival = []
    for _ in range(3):
        theirs.sow()
        rival.append(timed(theirs.reap)[0])
    assert report(capsys, benchmark, "A lifecycle tick", rival, cold) >= 20
