"""Clients whose calls are cut short, or overtaken. Each runs in a process beside the others."""

import asyncio
import io
import itertools
import os
import signal
import sys
import threading
import time
from contextlib import contextmanager, suppress

import ebbtide
from ebbtide import AsyncMemory, Memory
from tests.faults import clients

# Far longer than any call takes on a loaded machine.
PATIENCE = 20
_KEYS = 300


class Alarm(Exception):
    pass


def _bank(rng):
    return f"aside-{rng.getrandbits(32)}"


def _turns(count):
    return [{"role": "user", "content": f"turn number {number}"} for number in range(count)]


@contextmanager
def _in_threads(work, count):
    """Repeats `work` meanwhile."""
    done, errors = threading.Event(), []

    def repeat():
        try:
            while not done.is_set():
                work()
        except Exception as error:  # noqa: BLE001
            errors.append(error)

    threads = [threading.Thread(target=repeat, daemon=True) for _ in range(count)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join(PATIENCE)
    assert not errors, errors


def cancel_an_ingest(ledger, rng):
    """Nothing lands once the cancellation has been raised, so an erase after it is final."""
    bank = _bank(rng)

    async def cancel_and_erase():
        memory = AsyncMemory(bank)
        task = asyncio.ensure_future(memory.ingest(_turns(20_000), thread="long"))
        while not (task.done() or len(Memory(bank))):
            await asyncio.sleep(0.001)
        await asyncio.sleep(rng.random() / 50)
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
        await memory.erase()

    # This also waits for the worker thread.
    asyncio.run(cancel_and_erase())
    if late := len(Memory(bank)):
        ledger.note("broken", "late", f"{late} turns landed after the erase")
    Memory(bank).erase()


def raise_from_signals(ledger, rng):
    """After each, any thread can read, and an interrupted write has landed or never will."""
    memory, watched = Memory(_bank(rng)), clients.memory_of(clients.BANKS[0])
    memory.remember("The first note.")

    def ring(*_):
        raise Alarm

    signal.signal(signal.SIGALRM, ring)
    for attempt in range(1, 1201):
        with suppress(Alarm):
            # Python drops an exception that is raised in a finaliser, so it rings again.
            signal.setitimer(signal.ITIMER_REAL, 1e-5 + rng.random() / 500, PATIENCE)
            for number in range(500):
                watched.recall("dog", n=1)
                memory.recall("note", n=1)
                if attempt % 40 == 0:
                    memory.remember(f"Note {attempt} {number}.")
        signal.setitimer(signal.ITIMER_REAL, 0)
        if attempt % 20:
            continue
        counts = []

        def read(counts=counts):
            watched.recall("dog", n=1)
            counts.append(len(memory.entries()))

        reader = threading.Thread(target=read, daemon=True)
        reader.start()
        reader.join(PATIENCE)
        if not counts:
            ledger.note("broken", "hung", "a read after a signal's exception did not finish")
            return
        if len(memory) != counts[0]:
            ledger.note("broken", "late", "a write landed after its call had raised")
    memory.erase()


def fork_among_readers(ledger, rng):
    memory = clients.memory_of(clients.BANKS[0])
    # With threads that change places often, a fork more often finds one that has just won a lock.
    sys.setswitchinterval(1e-5)
    with _in_threads(lambda: memory.recall("dog", n=1), 8):
        for _ in range(60):
            time.sleep(rng.random() / 500)
            if not (pid := os.fork()):
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(PATIENCE)
                try:
                    memory.recall("dog", n=1)
                    os._exit(0)
                finally:
                    os._exit(1)
            if status := os.waitpid(pid, 0)[1]:
                kind = "hung" if os.WIFSIGNALED(status) else "crashed"
                ledger.note("broken", kind, "a forked child could not recall")
                return


def export_beside_a_writer(ledger, rng):
    """The writer gives the keys a new value in turn, so any true moment has them in two runs."""
    memory, copy, file = Memory(_bank(rng)), Memory(_bank(rng)), io.StringIO()
    numbers = itertools.count()

    def change():
        number = next(numbers)
        memory.remember(f"Value {number // _KEYS}", key=f"key {number % _KEYS}")

    # More than two scripts read, so that the writer gets turns in between.
    memory.remember_many(f"ballast {number}" for number in range(9000))
    memory.remember_many({"text": "Value -1", "key": f"key {key}"} for key in range(_KEYS))
    with _in_threads(change, 1):
        memory.export(file)
    with suppress(ebbtide.EbbtideError):
        copy.load(io.StringIO(file.getvalue()))
    values = {entry.key: int(entry.text.split()[1]) for entry in copy.entries() if entry.key}
    rounds = [values.get(f"key {key}", -9) for key in range(_KEYS)]
    if -9 in rounds or rounds != sorted(rounds, reverse=True) or rounds[0] - rounds[-1] > 1:
        ledger.note("broken", "torn", f"the export shows no one moment: {len(values)} keys")
    memory.erase()
    copy.erase()
