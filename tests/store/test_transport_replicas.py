"""Waiting for replicas: a write returns once they have it, and else is in doubt."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import ebbtide
from ebbtide import InvalidType, InvalidValue, Memory, Store, WriteUncertain
from ebbtide.store.store import set_REDIS_DB_settings
from tests import servers
from tests.servers import HOST, frozen, start_server, wait_until


@pytest.fixture(
    scope="module", params=[servers.redis_binary, servers.valkey_binary], ids=["redis", "valkey"]
)
def two_servers(request):
    with (
        start_server(request.param(), repl_diskless_sync_delay=0) as primary,
        start_server(request.param()) as replica,
    ):
        yield primary, replica


@pytest.fixture
def pair(two_servers):
    primary, replica = two_servers
    replica.admin.replicaof(HOST, primary.port)
    primary.admin.flushall()
    wait_until(lambda: replica.admin.info().get("master_link_status") == "up", "the sync")
    wait_until(lambda: primary.admin.wait(1, 100), "the replica to confirm")
    return two_servers


def hasty(server, replicas=1):
    return Memory(
        "alice", store=Store(f"{server.url}?socket_timeout=1", wait_for_replicas=replicas)
    )


def texts(server):
    return sorted(entry.text for entry in Memory("alice", store=Store(server.url)))


def waits(server):
    return server.admin.info("commandstats").get("cmdstat_wait", {"calls": 0})["calls"]


def test_the_replica_has_each_write_when_it_returns(pair):
    primary, replica = pair
    memory = Memory("alice", store=Store(primary.url, wait_for_replicas=1))
    copy = Store(replica.url)

    def is_copied(number):
        (id,) = memory.remember(f"note {number}").ids
        return Memory("alice", store=copy).get(id) is not None

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_copied, range(40)))
    assert copy.banks() == ["alice"]
    assert memory.erase() == 40
    assert replica.admin.dbsize() == 0


def test_an_unconfirmed_write_is_in_doubt_and_so_is_its_repeat(pair):
    primary, replica = pair
    Memory("alice", store=Store(primary.url, wait_for_replicas=1)).remember("first")
    with frozen(replica):
        # The second finds the text stored, and has a connection that wrote nothing before.
        for memory in (hasty(primary), hasty(primary)):
            with pytest.raises(WriteUncertain, match="may have applied"):
                memory.remember("second")
        assert [hit.text for hit in memory.recall("second")] == ["second"]
    Memory("alice", store=Store(primary.url, wait_for_replicas=1)).remember("second")
    assert texts(replica) == ["first", "second"]


def test_without_waiting_a_failover_loses_the_last_writes_and_mirrors_drop_them(pair):
    primary, replica = pair
    with servers.Proxy(primary) as address:
        Memory("alice", store=Store(address.url, wait_for_replicas=1)).remember("waited for")
        replica.admin.replicaof("NO", "ONE")
        memory = Memory("alice", store=Store(address.url))
        memory.remember("not waited for")
        assert len(memory.recall("waited")) == 2
        address.server = replica
        primary.admin.client_kill_filter(_type="normal", skipme=True)
        Memory("alice", store=Store(replica.url)).remember("waited out the failover")
        found = {hit.text for hit in memory.recall("waited")}
    assert found == {"waited for", "waited out the failover"}


def test_a_lost_confirmation_does_not_send_the_write_again(pair):
    with servers.Proxy(pair[0]) as proxy:
        memory = Memory("alice", store=Store(proxy.url, wait_for_replicas=1))
        (id,) = memory.remember("counted").ids
        proxy.drop_reply(b"WAIT")
        with pytest.raises(WriteUncertain):
            memory.report(id, "acted")
        (other,) = memory.remember("control").ids
        memory.report(other, "acted")
        assert memory.get(id).confidence == memory.get(other).confidence


def test_the_setting_reaches_every_kind_of_store_and_reads_do_not_wait(pair, monkeypatch):
    primary, _ = pair
    monkeypatch.setenv("EBBTIDE_WAIT_FOR_REPLICAS", " 1 ")
    set_REDIS_DB_settings(host=HOST, port=primary.port)
    by_settings = Memory("alice")
    stores = [
        (None, True),
        (Store(primary.url), True),
        (Store(primary.url, wait_for_replicas=0), False),
    ]
    try:
        for store, is_waiting in stores:
            memory, before = Memory("alice", store=store) if store else by_settings, waits(primary)
            memory.remember("a note")
            after = waits(primary)
            assert memory.recall("note")
            assert (after > before, waits(primary)) == (is_waiting, after)
    finally:
        ebbtide.set_default_store(None)


def test_bad_settings_are_refused(monkeypatch):
    url = "unix:///unused"
    with pytest.raises(InvalidValue, match="wait_for_replicas"):
        Store(url, wait_for_replicas=-1)
    with pytest.raises(InvalidType, match="wait_for_replicas"):
        Store(url, wait_for_replicas="1")
    with pytest.raises(InvalidValue, match="needs a URL"):
        Store(wait_for_replicas=1)
    monkeypatch.setenv("EBBTIDE_WAIT_FOR_REPLICAS", "yes")
    with pytest.raises(InvalidValue, match="EBBTIDE_WAIT_FOR_REPLICAS"):
        Store(url)
