"""No acknowledged write is lost or applied twice, no mirror is stale, and nothing is orphaned.

EBBTIDE_TEST_FAULT_ROUNDS lengthens the runs, and EBBTIDE_TEST_FAULT_SEED varies them.
"""

import os
import threading
from contextvars import ContextVar

import pytest

from ebbtide import Memory
from ebbtide.store import _linker, _scripts
from ebbtide.store._transport import delivery
from ebbtide.store._transport.delivery import Transport
from ebbtide.store._transport.nodes import Lost
from ebbtide.store.mirror import Mirror
from tests import servers
from tests.faults import interruptions, sites
from tests.faults.clients import BANKS, LOOKS_PER_CYCLE, Tally
from tests.faults.ledger import GONE, Checker
from tests.faults.run import READERS, Run

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

ROUNDS = int(os.environ.get("EBBTIDE_TEST_FAULT_ROUNDS", "1"))
SEED = int(os.environ.get("EBBTIDE_TEST_FAULT_SEED", "1"))

long_form_only = pytest.mark.skipif(ROUNDS == 1, reason="takes a minute or more: see make faults")


@pytest.fixture
def play(tmp_path, capsys):
    def play(site):
        checker = Run(site, tmp_path, SEED, **{"pause": 0} if ROUNDS > 1 else {}).play(ROUNDS)
        if ROUNDS > 1:
            with capsys.disabled():
                print(f"\n{type(site).__name__}: {checker.summary()}")
        assert checker.violations[:10] == []
        assert checker.counts["judged"] > 10 * ROUNDS
        assert checker.counts["compared"] >= READERS * LOOKS_PER_CYCLE
        return checker.counts

    return play


@long_form_only
def test_the_private_server_in_a_home_with_a_long_path(play, private_home, monkeypatch):
    monkeypatch.setenv("EBBTIDE_HOME", str(private_home / ("long " * 40) / ("path " * 40)))
    assert play(sites.Private())["refused"]


def test_a_server_behind_a_bad_network(play):
    counts = play(sites.Proxied(servers.valkey_binary()))
    assert counts["uncertain"] and counts["refused"]


@long_form_only
@pytest.mark.parametrize("binary", [servers.redis_binary, servers.valkey_binary])
def test_a_cluster_with_replicas(play, binary):
    assert play(sites.Clustered(binary()))["fault: fail_over"]


def test_the_run_catches_a_server_that_does_not_persist(tmp_path):
    run = Run(sites.Proxied(appendonly="no"), tmp_path, SEED)
    assert "lost" in run.play(1, ["kill_server"]).kinds()


def test_the_run_catches_a_client_that_resends_writes(tmp_path, monkeypatch):
    recover = Transport._recover

    def resend(self, router, setback, node, writes):
        recover(self, router, setback, node, writes and not isinstance(setback, Lost))

    monkeypatch.setattr(Transport, "_recover", resend)
    assert "twice" in Run(sites.Proxied(), tmp_path, SEED).play(2, ["lose_replies"]).kinds()


def test_the_run_catches_a_mirror_that_does_not_follow(tmp_path, monkeypatch):
    hold = Mirror._hold_fresh
    monkeypatch.setattr(Mirror, "_hold_fresh", lambda self, since: hold(self, 0))
    kinds = Run(sites.Proxied(), tmp_path, SEED).play(1, ["flush_scripts"]).kinds()
    assert kinds == {"stale", "diverged"}


def test_the_run_catches_a_call_that_outlives_its_cancellation(tmp_path, monkeypatch):
    # The task then neither stops the thread nor waits for it.
    monkeypatch.setattr(delivery, "cancellation", ContextVar("unshared", default=None))
    assert Run(sites.Proxied(), tmp_path, SEED).play(1, ["cancel"]).kinds() == {"late"}


@pytest.mark.parametrize("fault", ["signal", "fork"])
def test_the_run_catches_a_lock_that_stays_held(tmp_path, monkeypatch, fault):
    recall, lock = Memory.recall, threading.Lock()

    def recall_locked(*args, **options):
        lock.acquire()
        found = recall(*args, **options)
        lock.release()
        return found

    class Careless(sites.Proxied):
        def careless(self, run):
            with monkeypatch.context() as patch:
                patch.setattr(Memory, "recall", recall_locked)
                patch.setattr(interruptions, "PATIENCE", 2)
                getattr(self, fault)(run)

    assert Run(Careless(), tmp_path, SEED).play(1, ["careless"]).kinds() == {"hung"}


def test_the_run_catches_an_export_that_does_not_follow_the_log(tmp_path):
    source_of = _linker.source_of
    deaf = "for at = 1, #logged, 2 do", "for at = 1, 0 do"

    class Careless(sites.Proxied):
        def careless(self, run):
            def export(ledger, rng):
                _linker.source_of = lambda module: source_of(module).replace(*deaf)
                for cached in (_linker._parse, _linker._compile, _scripts.script_for):
                    cached.cache_clear()
                # It is torn only if the writer gets a turn in the middle of it.
                for _ in range(5):
                    interruptions.export_beside_a_writer(ledger, rng)
                    if any(event[0] == "broken" for event in ledger.events()):
                        break

            run.beside(export)

    assert "torn" in Run(Careless(), tmp_path, SEED).play(1, ["careless"]).kinds()


@long_form_only
def test_the_run_catches_a_failover_that_writes_did_not_wait_for(tmp_path):
    run = Run(sites.Clustered(wait_for_replicas=0), tmp_path, SEED)
    kinds = run.play(1, ["fail_over"]).kinds()
    assert "lost" in kinds
    assert not kinds & {"diverged", "half", "twice"}


def test_the_run_catches_an_orphan(tmp_path):
    class Careless(sites.Proxied):
        def drop_a_row_only(self, run):
            tally = Tally.create(agent=BANKS[0], name="orphaned")
            self.admins()[0].hdel(Tally._meta.table((BANKS[0],)).keys.keys[0], tally.pk)

    assert "orphan" in Run(Careless(), tmp_path, SEED).play(1, ["drop_a_row_only"]).kinds()


@pytest.mark.parametrize(
    "outcome, attempted, allowed",
    [
        (["ack", "b", "x", 2], 2, {2}),
        (["uncertain", "b", "x"], 2, {1, 2}),
        (["refused", "b", "x", 1], 2, {1}),
        (["ack", "b", "x", GONE], GONE, {None}),
        (["uncertain", "b", "x"], GONE, {1, None}),
    ],
)
def test_the_checker_allows_only_what_an_outcome_promises(outcome, attempted, allowed):
    def passes(version):
        writes = [["try", "b", "x", 1], ["ack", "b", "x", 1], ["try", "b", "x", attempted], outcome]
        seen = [["x", version]] if version else []
        return not Checker(
            [*writes, ["look", "r", "b"], ["saw", "r", "b", True, seen, None]]
        ).violations

    assert set(filter(passes, (None, 1, 2, 3))) == allowed
