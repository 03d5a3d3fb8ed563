"""Threads that read one bank do not wait for each other's round trips, and miss no write."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from ebbtide import Memory, Store, StoreUnavailable
from ebbtide.store.store import transport_of
from ebbtide.store.table import Step
from tests import servers
from tests.inspection import second_client

PATIENCE = 30


def texts(memory):
    return sorted(entry.text for entry in memory)


class Stall:
    """Stops one thread's next request, before it is sent or once its reply is in."""

    def __init__(self, store):
        self._thread, self._is_late = None, False
        self._reached, self._released = threading.Event(), threading.Event()
        transport_of(store).watch(self._around)

    @contextmanager
    def _around(self):
        is_chosen = threading.current_thread() is self._thread and not self._reached.is_set()
        if is_chosen and not self._is_late:
            self._wait()
        yield
        if is_chosen and self._is_late:
            self._wait()

    def _wait(self):
        self._reached.set()
        assert self._released.wait(PATIENCE)

    @contextmanager
    def of(self, call, *, after_reply=False):
        def run():
            self._thread, self._is_late = threading.current_thread(), after_reply
            return call()

        with ThreadPoolExecutor(1) as pool:
            stalled = pool.submit(run)
            assert self._reached.wait(PATIENCE)
            try:
                yield stalled
            finally:
                self._released.set()


@pytest.mark.parametrize("after_reply", [False, True])
@pytest.mark.parametrize("is_busy", [False, True])
def test_a_stalled_reader_delays_no_other_and_brings_nothing_back(store, is_busy, after_reply):
    reader, writer = Memory("a"), Memory("a", store=second_client(store))
    writer.remember("first")
    assert texts(reader) == texts(reader) == ["first"]
    if is_busy:
        # From now on a read runs the script, and does not look at the head first.
        writer.remember("second")
        texts(reader)
    secret = writer.remember("to be forgotten").ids[0]
    with Stall(store).of(lambda: texts(reader), after_reply=after_reply) as stalled:
        writer.forget(secret)
        writer.remember("third")
        assert texts(reader) == texts(writer)
    assert stalled.result() == texts(reader) == texts(writer)
    assert "to be forgotten" not in stalled.result()


def test_a_bank_that_is_loading_delays_no_other(store):
    writer = second_client(store)
    for name in "ab":
        Memory(name, store=writer).remember(f"of {name}")
    with Stall(store).of(lambda: texts(Memory("a"))) as stalled:
        assert texts(Memory("b")) == ["of b"]
    assert stalled.result() == ["of a"]


def test_a_reader_that_joins_a_load_sees_what_was_written_before_it_came(store):
    reader, writer = Memory("a"), Memory("a", store=second_client(store))
    writer.remember("before")
    with ThreadPoolExecutor(1) as pool:
        with Stall(store).of(lambda: texts(reader), after_reply=True):
            writer.remember("during")
            joining = pool.submit(texts, reader)
            time.sleep(0.05)
        assert joining.result() == ["before", "during"]


def test_threads_share_one_load(store, monkeypatch):
    Memory("a", store=second_client(store)).remember_many(f"note {n}" for n in range(900))
    resets, timed, start = [], Step.timed, threading.Barrier(8)

    def spy(step):
        now, reply = timed(step)
        resets.append(step.operation == "read.sync" and bool(reply and reply.reset))
        return now, reply

    def count(_):
        start.wait()
        return len(Memory("a").recall("note", 900))

    monkeypatch.setattr(Step, "timed", spy)
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(count, range(8))) == {900}
    assert sum(resets) == 1


@pytest.mark.parametrize("is_warm", [False, True])
def test_time_outs_do_not_add_up(is_warm):
    seconds, threads = 0.3, 16
    with (
        servers.start_server() as server,
        servers.Proxy(server) as proxy,
        Store(f"{proxy.url}?socket_timeout={seconds}") as store,
        ThreadPoolExecutor(threads) as pool,
    ):
        memory = Memory("a", store=store)
        memory.remember("a note")
        if is_warm:
            memory.recall("note")
        proxy.delay, started = 60, time.monotonic()
        calls = [pool.submit(memory.recall, "note") for _ in range(threads)]
        assert all(isinstance(call.exception(), StoreUnavailable) for call in calls)
        assert time.monotonic() - started < seconds * threads * 2 / 3
        proxy.calm()
        assert len(memory.recall("note")) == 1


def test_each_read_has_every_write_that_returned_before_it(store):
    reader, writer = Memory("a"), Memory("a", store=second_client(store))
    acknowledged, last = [0], 150

    def read(_):
        while (floor := acknowledged[0]) < last:
            values = [entry.metadata["n"] for entry in reader.entries()]
            assert len(values) == 1 and values[0] >= floor

    id = writer.remember("a counter", metadata={"n": 0}).ids[0]
    with ThreadPoolExecutor(4) as pool:
        readers = pool.map(read, range(4))
        try:
            for number in range(1, last):
                (reader if number % 3 == 0 else writer).update(id, metadata={"n": number})
                acknowledged[0] = number
        finally:
            acknowledged[0] = last
        list(readers)


@pytest.mark.parametrize("is_own", [False, True])
def test_a_recall_shows_no_half_of_a_write(store, is_own):
    """Each write ends one entry and begins another, by the server's clock."""
    live, other = (Store(store.url, namespace=store.namespace) for _ in range(2))
    with live, other, ThreadPoolExecutor(4) as pool:
        reader, writer = Memory("a", store=live), Memory("a", store=live if is_own else other)
        id, done = writer.remember("the door code is number 0").ids[0], threading.Event()

        def read(_):
            counts = set()
            while not done.is_set():
                counts.add(len(reader.recall("door code")))
            return counts

        readers = pool.map(read, range(4))
        try:
            for number in range(1, 120):
                (id,) = writer.correct(id, f"the door code is number {number}").ids
        finally:
            done.set()
        assert set().union(*readers) == {1}
