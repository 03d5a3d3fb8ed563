"""A cluster whose slots move and whose nodes die."""

import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from ebbtide.exceptions import StoreError, StoreUnavailable, WriteUncertain
from ebbtide.store._transport.delivery import KeySet, Transport
from tests import servers
from tests.servers import refusals, start_cluster, wait_until
from tests.store.scripts import ADD, ADD_TO_ALL, GET, KEY, KEYS


@pytest.fixture(
    scope="module", params=[servers.redis_binary, servers.valkey_binary], ids=["redis", "valkey"]
)
def shared_cluster(request):
    with start_cluster(request.param()) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    for node in shared_cluster.nodes:
        node.admin.config_resetstat()
    return shared_cluster


@pytest.fixture
def key():
    return b"{%b}" % uuid.uuid4().hex.encode()


def test_a_settled_cluster_redirects_nothing(cluster):
    transport = Transport(cluster.url)
    for n in range(30):
        transport.run(GET, KeySet(b"%d" % n))
    assert [refusals(node, "MOVED") for node in cluster.nodes] == [0, 0, 0]
    assert all("cmdstat_get" in node.admin.info("commandstats") for node in cluster.nodes)


def test_a_moved_slot_costs_one_redirect(cluster, key):
    transport, keys = Transport(cluster.url), KeySet(key)
    assert transport.run(ADD, keys) == 1
    migration = cluster.begin_migration(key)
    migration.finish()
    assert [transport.run(ADD, keys) for _ in range(3)] == [2, 3, 4]
    assert refusals(migration.source, "MOVED") == 1


def test_ask_reaches_a_target_that_lacks_the_script(cluster, key):
    transport, keys = Transport(cluster.url), KeySet(key)
    assert transport.run(ADD, keys) == 1
    migration = cluster.begin_migration(key)
    assert migration.move() == 1
    migration.target.admin.script_flush()
    migration.target.admin.config_resetstat()
    assert transport.run(ADD, keys) == 2
    assert transport.command(key, b"INCR", key, writes=True) == 3
    assert refusals(migration.source, "ASK") == 2
    assert refusals(migration.target, "NOSCRIPT") == 1
    assert refusals(migration.target, "MOVED") == 0
    migration.finish()


def test_keys_split_between_nodes_are_waited_for_until_the_deadline(cluster, key):
    transport, keys = Transport(cluster.url, timeout=30), KeySet(key, key + b"2")
    assert transport.run(ADD_TO_ALL, keys) == [1, 1]
    migration = cluster.begin_migration(key)
    migration.move(1)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(transport.run, ADD_TO_ALL, keys)
        with pytest.raises(StoreUnavailable, match="TRYAGAIN"):
            Transport(cluster.url, timeout=0.3).run(ADD_TO_ALL, keys)
        migration.finish()
    assert waiting.result() == [2, 2]


def test_writes_go_on_through_live_migrations(cluster, key):
    transport = Transport(cluster.url, timeout=30)
    keys = KeySet(*(key + b"%d" % n for n in range(4)))
    replies, done = [transport.run(ADD_TO_ALL, keys)], threading.Event()

    def write():
        while not done.is_set():
            replies.append(transport.run(ADD_TO_ALL, keys))

    with ThreadPoolExecutor(3) as pool:
        writers = [pool.submit(write) for _ in range(3)]
        try:
            for _ in range(3):
                migration = cluster.begin_migration(key)
                while migration.move(1):
                    pass
                migration.finish()
                goal = len(replies) + 20
                wait_until(lambda goal=goal: len(replies) > goal, "writes on the new node")
        finally:
            done.set()
    assert [writer.exception() for writer in writers] == [None] * 3
    assert sorted(replies) == [[n + 1] * 4 for n in range(len(replies))]
    assert all(refusals(node, "MOVED") for node in cluster.nodes)


def test_a_user_who_may_not_read_the_map_learns_from_redirects(cluster, key):
    for node in cluster.nodes:
        node.admin.execute_command("ACL", "SETUSER", "app", "on", ">pw", "~*", "+@all", "-cluster")
    transport = Transport(cluster.url.replace("//", "//app:pw@"))
    keys = [KeySet(b"%d%b" % (n, key[1:])) for n in range(30)]
    assert [transport.run(ADD, each) for each in keys] == [1] * 30
    learned = refusals(cluster.nodes[0], "MOVED")
    assert [transport.run(ADD, each) for each in keys] == [2] * 30
    assert refusals(cluster.nodes[0], "MOVED") == learned > 0


def test_a_unix_socket_leads_to_the_whole_cluster(cluster, key):
    transport = Transport(f"unix://{cluster.nodes[0].socket}")
    assert [transport.run(ADD, KeySet(b"%d%b" % (n, key[1:]))) for n in range(30)] == [1] * 30


def test_a_cluster_has_no_other_database(cluster):
    with pytest.raises(StoreError, match=r"SELECT is not allowed|DB index is out of range"):
        Transport(f"{cluster.url}/3").run(ADD, KEYS)


def test_writes_go_on_when_the_node_in_the_url_dies_and_its_replica_takes_over():
    with start_cluster(cluster_node_timeout=1000) as cluster:
        primary = cluster.owner(KEY)
        replica = cluster.add_replica(primary)
        transport = Transport(primary.url, timeout=60)
        assert transport.run(ADD, KEYS) == 1
        wait_until(lambda: replica.admin.dbsize() == 1, "the write to replicate")
        primary.kill()
        assert transport.run(ADD, KEYS) == 2
        assert replica.admin.get(KEY) == b"2"


def test_a_dead_node_fails_its_own_slots_only_and_they_return_with_it():
    with start_cluster(appendonly="yes", requirepass="pw") as cluster:
        transport = Transport(cluster.url.replace("//", "//:pw@"), timeout=0.5)
        node = cluster.owner(KEY)
        elsewhere = next(b"%d" % n for n in range(99) if cluster.owner(b"%d" % n) is not node)
        assert transport.run(ADD, KEYS) == 1
        node.stop()
        with pytest.raises(StoreUnavailable, match=str(node.port)) as raised:
            transport.run(ADD, KEYS)
        assert not isinstance(raised.value, WriteUncertain)
        assert transport.run(ADD, KeySet(elsewhere)) == 1
        node.start()
        # A primary that has just started answers CLUSTERDOWN for two seconds.
        assert Transport(node.url.replace("//", "//:pw@"), timeout=30).run(ADD, KEYS) == 2
        assert transport.run(ADD, KEYS) == 3
        assert transport.client.get(KEY) == b"3"
