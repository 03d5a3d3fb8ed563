"""Where a fault run takes place. A site has a store, and lists the faults that it can inject."""

import os
import shutil
import signal
import time
from contextlib import contextmanager, nullcontext

from ebbtide import Memory, Store
from ebbtide.memory.bank import bank_of
from ebbtide.store._connection.channel import pack_command
from ebbtide.store.server import append_only_file
from ebbtide.store.server.process import PrivateServer
from tests import servers
from tests.faults import interruptions
from tests.faults.clients import BANKS
from tests.servers import wait_until

_TIMEOUT = 1.0


class Site:
    reads_commit = True
    # Injected in every round, and once in a run.
    faults = ("flush_scripts", "trim_logs", "fill_memory")
    rare_faults = ("cancel", "signal", "fork", "export")

    def settled(self):
        """A block in which no client holds anything that the others need."""
        return nullcontext()

    def cancel(self, run):
        run.beside(interruptions.cancel_an_ingest)

    def signal(self, run):
        run.beside(interruptions.raise_from_signals)

    def fork(self, run):
        run.beside(interruptions.fork_among_readers)

    def export(self, run):
        run.beside(interruptions.export_beside_a_writer)

    def flush_scripts(self, run):
        for admin in self.admins():
            admin.script_flush()

    def trim_logs(self, run):
        """The readers sleep while their places in the change logs are written past and cut off."""
        with run.readers_paused():
            run.await_progress("ack")
            for admin in self.admins():
                for key in admin.scan_iter("*:log", count=1000):
                    admin.xtrim(key, run.rng.choice([0, 1]), approximate=False)

    def fill_memory(self, run):
        admins = self.admins()
        for admin in admins:
            admin.config_set("maxmemory", 1)
        run.await_progress("refused", "saw")
        for admin in admins:
            admin.config_set("maxmemory", 0)


class OneServer(Site):
    """A site whose subclass gives `data`, the folder of the append-only file, and `crashed`."""

    faults = (*Site.faults, "kill_server", "kill_server_while_rewriting")
    rare_faults = (*Site.rare_faults, "flush_and_restore")

    def kill_server(self, run):
        with self.crashed(run):
            pass

    def kill_server_while_rewriting(self, run):
        (admin,) = self.admins()
        wait_until(lambda: not admin.info("persistence")["aof_rewrite_in_progress"], "a rewrite")
        admin.bgrewriteaof()
        time.sleep(run.rng.random() / 8)
        self.kill_server(run)

    def flush_and_restore(self, run):
        """Takes a backup, later flushes, and later restores it. The readers' mirrors stay warm."""
        backup = run.folder / "backup"
        with run.writers_killed(), self.crashed(run):
            shutil.copytree(self.data, backup)
            run.ledger.note("backup")
        with run.rewinding(to_backup=False):
            (admin,) = self.admins()
            admin.flushdb()
        with run.rewinding(to_backup=True), self.crashed(run):
            shutil.rmtree(self.data)
            backup.rename(self.data)


class Private(OneServer):
    """The private server. Nothing here starts it: after each kill, all the clients race to."""

    faults = (*OneServer.faults, "tear_the_journal", "erase_another_bank")

    def __init__(self):
        self._server = PrivateServer()
        self.data = self._server.folder / "appendonlydir"
        self._admin = Store()

    def store(self):
        return Store()

    def admins(self):
        return [self._admin._transport.client]

    def settled(self):
        return self._server._lock()

    @contextmanager
    def crashed(self, run):
        """Leaves a stale socket and pid file."""
        self._server.ensure_running()
        with self.settled():
            os.kill(self._server.status().pid, signal.SIGKILL)
            run.ledger.note("kill", "server")
            wait_until(lambda: not self._server.status().running, "the server to die")
            self._admin.close()
            yield

    def tear_the_journal(self, run):
        """Ends the file as a power cut can: with part of a write, and perhaps zeros."""
        write = [(b"MULTI",), (b"FLUSHALL",), (b"HSET", b"torn", b"field", b"value"), (b"EXEC",)]
        whole = b"".join(map(pack_command, write))
        with self.crashed(run):
            files = append_only_file.increments(self._server.folder)
            # The kill itself may have torn it.
            append_only_file.cut_torn_tail(self._server.folder)
            with files[max(files)].open("ab") as file:
                file.write(whole[: run.rng.randrange(1, len(whole))])
                file.write(bytes(run.rng.choice([0, 4096])))

    def erase_another_bank(self, run):
        memory = Memory("passing", store=self._admin)
        memory.remember("soon erased")
        assert memory.erase() == 1

    def close(self):
        self._admin.close()
        self._server.stop()


class Proxied(OneServer):
    """A server of the user's own, behind a proxy that loses and delays replies."""

    faults = (*OneServer.faults, "lose_replies")
    rare_faults = (*OneServer.rare_faults, "delay_replies")

    def __init__(self, binary=None, **settings):
        durable = {"appendonly": "yes", "appendfsync": "always"}
        self._server = servers.start_server(binary, **durable | settings)
        self._proxy = servers.Proxy(self._server)
        self.data = self._server.folder / "appendonlydir"

    def store(self):
        return Store(f"{self._proxy.url}?socket_timeout={_TIMEOUT}")

    def admins(self):
        return [self._server.admin]

    @contextmanager
    def crashed(self, run):
        self._server.kill()
        run.ledger.note("kill", "server")
        yield
        self._server.start()

    def lose_replies(self, run):
        # Increments are where a second application would show.
        for request in (b"increment", b"increment", *[b"EVAL"] * 10):
            self._proxy.drop_reply(request)
        run.await_progress("ack", count=30)
        self._proxy.calm()

    def delay_replies(self, run):
        """First within the clients' timeout, then past it."""
        for delay in (_TIMEOUT / 10, _TIMEOUT * 1.2):
            self._proxy.delay = delay
            time.sleep(delay * 1.2)
        self._proxy.calm()

    def close(self):
        self._proxy.close()
        self._server.close()


class Clustered(Site):
    """Three primaries with a replica each, for which every write waits."""

    reads_commit = False
    faults = (*Site.faults, "reshard")
    rare_faults = (*Site.rare_faults, "fail_over")

    def __init__(self, binary=None, wait_for_replicas=1):
        self._replicas = wait_for_replicas
        settings = {"cluster_node_timeout": 2000, "cluster_replica_validity_factor": 0}
        self._cluster = servers.start_cluster(binary, **settings)
        try:
            for primary in self._cluster.primaries():
                self._cluster.add_replica(primary)
        except BaseException:
            self.close()
            raise

    def store(self):
        return Store(f"{self._cluster.url}?socket_timeout=3", wait_for_replicas=self._replicas)

    def admins(self):
        return [node.admin for node in self._cluster.primaries()]

    def reshard(self, run):
        """Moves a bank to another node a key at a time, under its writers and readers."""
        migration = self._cluster.begin_migration(self._key(run))
        run.await_progress("ack", count=5)
        while migration.move(1):
            time.sleep(0.002)
        migration.finish()
        self._cluster.await_agreement()

    def fail_over(self, run):
        """First cuts the replica off, so that mirrors hold writes which die with the primary."""
        key = self._key(run)
        primary = self._cluster.owner(key)
        heir = self._cluster.cut_off_replica(primary)
        rows = primary.admin.hgetall(key)
        wait_until(lambda: primary.admin.hgetall(key) != rows, "a write that will be lost", 90)
        run.await_progress("saw", count=12)
        run.ledger.note("kill", "server")
        self._cluster.fail_over(primary, heir)

    def close(self):
        self._cluster.close()

    def _key(self, run):
        return bank_of(Memory(run.rng.choice(BANKS))).table.keys.keys[0]
