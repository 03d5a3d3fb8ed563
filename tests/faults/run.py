"""A fault run: eight client processes work on a site while it is being broken."""

import os
import random
import signal
import time
import traceback
from contextlib import ExitStack, contextmanager

import ebbtide
from tests.faults import clients
from tests.faults.ledger import Checker, Ledger
from tests.servers import wait_until

WRITERS, READERS = 5, 3
# A client also ends by itself: after this long, or as soon as the run's process is gone.
_LONGEST_SECONDS = 3600


class Run:
    """The seed fixes the order of faults and each client's choices, but not their timing.

    Clients rest for `pause` seconds between calls, which spares a short run's processor time.
    """

    def __init__(self, site, folder, seed, pause=0.02):
        self._pause = pause
        self.site, self.folder, self.rng = site, folder, random.Random(seed)
        self.ledger = Ledger(folder / "ledger")
        self._writers, self._readers = [], []

    def play(self, rounds, faults=None):
        """Each round injects every fault, and kills a client after each. Returns the checker."""
        with ExitStack() as stack:
            stack.callback(self.ledger.close)
            stack.callback(self.site.close)
            stack.enter_context(ebbtide.use_store(stack.enter_context(self.site.store())))
            stack.callback(self._end_clients)
            self._begin()
            for name in faults * rounds if faults else self._schedule(rounds):
                self.ledger.note("fault", name)
                getattr(self.site, name)(self)
                self.await_progress("ack", "saw")
                self._kill_a_client()
            with self.writers_killed(restart=False):
                self._audit()
                self._await_every_reader()
        return Checker(self.ledger.events(), reads_commit=self.site.reads_commit)

    def await_progress(self, *kinds, count=3):
        """Waits for `count` more events of each kind, which shows that the clients carry on."""
        self._await_lines([f'["{kind}"' for kind in kinds], count)

    def beside(self, client):
        """Runs one more client to its end, while the others carry on."""
        os.waitpid(self._fork(lambda ledger, rng, _: client(ledger, rng)), 0)

    def _await_every_reader(self):
        """Each makes every kind of read, besides the one that it had begun."""
        openings = [f'["saw", "reader {pid}"' for pid in self._readers]
        self._await_lines(openings, clients.LOOKS_PER_CYCLE + 1)

    def _await_lines(self, openings, count):
        start = self.ledger.path.stat().st_size

        def has_progressed():
            with self.ledger.path.open() as file:
                file.seek(start)
                since = file.read()
            assert '"crashed"' not in since, since.partition('"crashed"')[2][:3000]
            return all(since.count(opening) >= count for opening in openings)

        wait_until(has_progressed, f"more of {openings}", 90)

    @contextmanager
    def readers_paused(self):
        with self.site.settled():
            for pid in self._readers:
                os.kill(pid, signal.SIGSTOP)
                os.waitpid(pid, os.WUNTRACED)
        yield
        for pid in self._readers:
            os.kill(pid, signal.SIGCONT)

    @contextmanager
    def writers_killed(self, restart=True):
        """Nothing that a dead writer sent can still arrive inside this block."""
        while self._writers:
            self._kill(self._writers, "writer")
        for admin in self.site.admins():
            admin.client_kill_filter(_type="normal", skipme=True)
        yield
        self._writers += [self._fork(clients.write) for _ in range(WRITERS * restart)]

    @contextmanager
    def rewinding(self, to_backup):
        """For a fault that rightly takes writes away. All is checked first, so it hides no loss."""
        self.await_progress("ack", "saw", count=10)
        with self.writers_killed():
            self._audit()
            self.ledger.note("rewinding")
            yield
            self.ledger.note("rewound", to_backup)
            self._audit()
            self._await_every_reader()

    def _begin(self):
        # The first clients find no private server, and race to start it.
        self._writers += [self._fork(clients.write) for _ in range(WRITERS)]
        self._readers += [self._fork(clients.read) for _ in range(READERS)]
        self.await_progress("ack", "saw")
        # Later ones are forked from a store that has connections and mirrors.
        clients.lay_ballast()
        clients.look(self.ledger, clients.BANKS[0], by_search=True, is_warm=True)

    def _schedule(self, rounds):
        names = [*self.site.faults * rounds, *self.site.rare_faults * (1 + rounds // 4)]
        self.rng.shuffle(names)
        return names

    def _audit(self):
        with self.site.store() as store, ebbtide.use_store(store):
            clients.audit(self.ledger)

    def _kill_a_client(self):
        time.sleep(self.rng.random() / 100)
        if self.rng.random() < 0.85:
            self._kill(self._writers, "writer")
            self._writers.append(self._fork(clients.write))
        else:
            self._kill(self._readers, "reader")
            self._readers.append(self._fork(clients.read))

    def _kill(self, pids, victim):
        _end(pids.pop(self.rng.randrange(len(pids))))
        self.ledger.note("kill", victim)

    def _end_clients(self):
        for pid in (*self._writers, *self._readers):
            _end(pid)

    def _fork(self, work):
        seed, parent, deadline = self.rng.random(), os.getpid(), time.monotonic() + _LONGEST_SECONDS
        if pid := os.fork():
            return pid

        def is_running():
            time.sleep(self._pause)
            return os.getppid() == parent and time.monotonic() < deadline

        try:
            # The run's own process must get its turn, on however few cores.
            os.nice(2)
            work(self.ledger, random.Random(seed), is_running)
        except BaseException:
            self.ledger.note("broken", "crashed", traceback.format_exc())
            raise
        finally:
            os._exit(1)


def _end(pid):
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)
