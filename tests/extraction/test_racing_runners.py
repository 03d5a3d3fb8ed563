import itertools
import multiprocessing
import os
import random
import signal
from collections import Counter

import pytest

from ebbtide import Defaults
from ebbtide.extraction import DecisionLog, Resolution, ResolutionRecord
from ebbtide.store._transport.delivery import Transport
from tests.claims.helpers import audited, classes, entries, judge, recallable

TURNS = {f"turn-{n}": f"The shelf holds box{n}. Really?" for n in range(200)}
RUNNERS, LIVES = 4, 5


def all_turns():
    memory = audited(
        resolution_provider=lambda one, *_: Resolution(one.text, one.text), judge=judge()
    )
    for turn_id, text in TURNS.items():
        yield lambda turn_id=turn_id, text=text: memory.extract_memories(text, turn_id=turn_id)


def doomed(life, seed):
    """Dies just before or just after a random call to the server. Rivals start on the same turn."""
    left, send = itertools.count(random.Random(seed).randrange(20, 300), -1), Transport.run

    def tick():
        if next(left) == 0:
            os.kill(os.getpid(), signal.SIGKILL)

    def run(*args, **options):
        tick()
        reply = send(*args, **options)
        tick()
        return reply

    Transport.run = run
    turns = list(all_turns())
    for turn in itertools.cycle(turns[life * len(turns) // LIVES :]):
        turn()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_killed_runners_leave_one_entry_for_each_accepted_candidate(store, clock, monkeypatch):
    monkeypatch.setattr(Defaults, "M5_SHORTLIST_CAP", 1)
    log = DecisionLog()
    for life in range(LIVES):
        fork = multiprocessing.get_context("fork").Process
        runners = [fork(target=doomed, args=(life, life * RUNNERS + n)) for n in range(RUNNERS)]
        for runner in runners:
            runner.start()
        for runner in runners:
            runner.join()
        assert [runner.exitcode for runner in runners] == [-signal.SIGKILL] * RUNNERS
    assert 0 < len(entries(kind="assert")) < len(TURNS)

    clock.advance(Defaults.M3_ASSEMBLY_CLAIM_TTL_MS / 1000)
    assert all(len(turn()) == 1 for turn in all_turns())
    rows, claims = log.list_for_agent("a"), entries(kind="assert")
    assert Counter(row.state for row in rows) == {"accept": 200, "reject": 200}
    assert sorted(one.turn_id for one in claims) == sorted(TURNS)
    ids = sorted(one.entry_id for one in claims)
    assert ids == sorted(row.entry_id for row in rows if row.entry_id) == sorted(classes()[0])
    assert ids == sorted(one.entry_id for one in ResolutionRecord.query.all())
    assert len(recallable()) == len(entries(kind="merge")) == 200
