"""A call that is cut short at any point leaves the next one working, and lands nothing late."""

import asyncio
import itertools
import os
import random
import sys
import threading

import pytest

import ebbtide
from ebbtide import AsyncMemory, Memory
from tests.faults import clients, interruptions
from tests.faults.interruptions import PATIENCE, Alarm
from tests.faults.ledger import Checker, Ledger

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

PACKAGE = os.path.dirname(ebbtide.__file__)


def violations(client, folder):
    clients.lay_ballast()
    ledger = Ledger(folder / "ledger")
    interval = sys.getswitchinterval()
    client(ledger, random.Random(0))
    sys.setswitchinterval(interval)
    ledger.close()
    return Checker(ledger.events()).violations


def test_nothing_lands_after_a_cancelled_ingest_is_erased(store, tmp_path):
    assert violations(interruptions.cancel_an_ingest, tmp_path) == []


def test_no_child_hangs_that_is_forked_among_readers(store, tmp_path):
    assert violations(interruptions.fork_among_readers, tmp_path) == []


def test_an_export_beside_a_writer_shows_one_moment(any_store, tmp_path):
    assert violations(interruptions.export_beside_a_writer, tmp_path) == []


def test_a_cancelled_ingest_is_finished_by_its_retry(store):
    turns = [{"role": "user", "content": f"turn {number % 7}"} for number in range(5000)]

    async def cancel():
        task = asyncio.ensure_future(AsyncMemory("alice").ingest(turns, thread="t"))
        while not len(Memory("alice")):
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)

    asyncio.run(cancel())
    Memory("alice").ingest(turns, thread="t")
    assert [entry.text for entry in Memory("alice")] == [turn["content"] for turn in turns]


def raise_at(count, call):
    """Raises where a signal's handler can run: as a function starts, and as a built-in returns.

    Returns whether the call had that many such places.
    """
    places = itertools.count()

    def ring(frame, event, _):
        is_ours = frame.f_code.co_filename.startswith(PACKAGE)
        if is_ours and event in ("call", "c_return") and next(places) == count:
            raise Alarm

    sys.setprofile(ring)
    try:
        call()
    except Alarm:
        return True
    finally:
        sys.setprofile(None)
    return next(places) > count


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("name", ["recall", "remember", "ingest"])
def test_any_thread_can_go_on_after_an_exception_at_any_point(store, clock, name):
    memory = Memory("alice")
    other = Memory("alice", store=ebbtide.Store(store.url, namespace=store.namespace, clock=clock))

    def argument():
        text = f"tide {random.random()}"
        return [text] if name == "ingest" else text

    for count in itertools.count():
        (latest,) = other.remember(f"tide number{count}").ids
        if not raise_at(count, lambda: getattr(memory, name)(argument())):
            break
        found = []
        reader = threading.Thread(
            target=lambda into, word: into.extend(memory.recall(word, n=1)),
            args=(found, f"number{count}"),
            daemon=True,
        )
        reader.start()
        reader.join(PATIENCE)
        assert [hit.id for hit in found] == [latest], f"at place {count}"
    assert count > 20
    assert {entry.id for entry in memory} == {entry.id for entry in other}
    other.store.close()
