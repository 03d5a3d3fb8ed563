"""Writes are whole and apply at most once, through kills, lost replies and reshards."""

import os
import random
import signal
import time

import pytest

import ebbtide
from ebbtide import ConfidenceField, Memory, Store
from ebbtide.memory.bank import bank_of
from ebbtide.recipes import DefaultMemory
from tests import servers
from tests.inspection import dump


def save_until_killed(url, namespace, acknowledge):
    with ebbtide.use_store(Store(url, namespace=namespace)):
        previous = None
        while True:
            record = DefaultMemory(agent_id="a", content="kept", importance=random.random())
            with ebbtide.batch() as pipeline:
                record.save(pipeline)
                DefaultMemory.associations.link(DefaultMemory, record.pk, "topic", None, pipeline)
                if previous:
                    previous.delete(pipeline)
                pipeline.execute()
            os.write(acknowledge, b".")
            previous = None if previous else record


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_killed_clients_leave_no_orphans(any_store):
    rng = random.Random(1)
    for _ in range(40):
        progress, acknowledge = os.pipe()
        if (child := os.fork()) == 0:
            try:
                save_until_killed(any_store.url, any_store.namespace, acknowledge)
            finally:
                os._exit(1)
        os.close(acknowledge)
        assert os.read(progress, 1)
        time.sleep(rng.random() / 200)
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        os.close(progress)

    stored = dump(any_store)
    rows, side, index = (stored[key] for key in DefaultMemory._meta.table(("a",)).keys.keys[:3])
    keys = sorted(key for key in rows if key)
    assert len(keys) >= 40
    assert sorted(member[14:-41] for member in index if member[:1] == b"r") == keys
    nodes = sorted(name.partition(b"\0")[2] for name in side if name.startswith(b"eassociations"))
    assert nodes == [*keys, b"topic"]


def test_a_lost_reply_raises_and_counts_once():
    with (
        servers.start_server(servers.redis_binary()) as server,
        servers.Proxy(server) as proxy,
        ebbtide.use_store(Store(proxy.url)),
    ):
        record, memory = DefaultMemory.create(agent_id="a"), Memory("a")
        ConfidenceField.update_confidence(record, "confidence", 0.9)
        memory.remember("first")

        proxy.drop_reply()
        with pytest.raises(ebbtide.WriteUncertain, match="may have applied"):
            ConfidenceField.update_confidence(record, "confidence", 0.9)
        assert ConfidenceField.get_confidence_data(record, "confidence")["evidence_count"] == 2

        proxy.drop_reply()
        with pytest.raises(ebbtide.WriteUncertain):
            memory.remember("second")
        assert memory.remember("second").duplicates == 1


def test_an_outage_is_an_error_and_then_passes():
    with servers.start_server(servers.redis_binary(), appendonly="yes") as server:
        memory = Memory("a", store=Store(server.url))
        memory.remember("survives")
        assert memory.recall("survives")
        server.stop()
        for call in (memory.recall, memory.remember, memory.context, memory.get):
            with pytest.raises(ebbtide.StoreUnavailable):
                call("survives")
        server.start()
        assert memory.remember("again").stored == 1
        assert [entry.text for entry in memory] == ["survives", "again"]


def test_a_full_server_refuses_writes_but_reads_and_forgets():
    with servers.start_server(servers.redis_binary()) as server, Store(server.url) as store:
        memory = Memory("a", store=store)
        first, _ = memory.remember_many(["first note", "second note"]).ids
        store._transport.client.config_set("maxmemory", 1)
        with pytest.raises(ebbtide.StoreFull):
            memory.remember("third note")
        assert len(memory.recall("note")) == 2
        assert memory.forget(first)
        assert memory.erase() == 1


def test_a_bank_works_through_a_reshard():
    with servers.start_cluster() as cluster, Store(cluster.url) as store:
        memory = Memory("a", store=store)
        memory.remember("early")
        assert len(memory.recall("early")) == 1
        migration = cluster.begin_migration(bank_of(memory).table.keys.keys[0])
        memory.remember("while the keys are at the source")
        assert len(memory.recall("keys")) == 1
        migration.move()
        # With no write since the last read, the mirror's check is what gets redirected.
        assert len(memory.recall("keys")) == 1
        memory.remember("while the keys are at the target")
        assert len(memory.recall("keys")) == 2
        migration.finish()
        assert len(memory.recall("keys")) == 2
        memory.remember("after")
        assert len(memory.entries()) == 4
