"""A primary that real sentinels watch, behind TLS and two logins."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import ebbtide
from ebbtide import Memory, Store, StoreError, StoreUnavailable, WriteUncertain
from ebbtide.health import diagnose
from ebbtide.store._transport import sentinels
from ebbtide.store._transport.delivery import Transport
from tests import servers
from tests.inspection import told
from tests.servers import HOST, free_port, frozen, wait_until
from tests.store.scripts import ADD, GET, KEY, KEYS


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    tls = servers.tls_settings(tmp_path_factory.mktemp("tls")) | {"tls_replication": "yes"}
    logins = {"password": "hunter2a", "sentinel_password": "hunter2b"}
    with servers.Watched(servers.valkey_binary(), **logins, **tls) as watched:
        yield watched


def url(watched, ports=None, path="main", password="hunter2b"):
    ports = ports or [sentinel.peer_port for sentinel in watched.sentinels]
    places = ",".join(f"{HOST}:{port}" for port in ports)
    query = f"sentinel_password={password}&ssl_ca_certs={watched.primary.settings['tls-cert-file']}"
    return f"rediss+sentinel://:hunter2a@{places}/{path}?{query}"


def test_the_library_works_though_a_sentinel_is_dead(watched):
    ports = [free_port(), *(sentinel.peer_port for sentinel in watched.sentinels[1:])]
    store = Store(url(watched, ports, "main/3"), wait_for_replicas=1)
    with store, ebbtide.use_store(store):
        Memory("alice").remember("I prefer tea.")
        assert "db3" in watched.replica.admin.info("keyspace")
        assert [hit.text for hit in Memory("alice").recall("tea")] == ["I prefer tea."]
        assert ebbtide.get_redis().exists("ebbtide:registry")
        found = diagnose()
        assert found.ok and found.records == 1
        assert found.servers[0].address == f"rediss://{HOST}:{watched.primary.peer_port}/3"
        assert "hunter2" not in repr([store, vars(store._transport), ebbtide.get_redis(), found])


@pytest.mark.parametrize(
    "mistake, cause",
    [({"password": "hunter2c"}, "sentinel_password"), ({"path": "other"}, "No such master")],
)
def test_a_refusal_of_the_sentinels_names_its_cause(watched, mistake, cause):
    with pytest.raises(StoreError, match=cause) as raised:
        Transport(url(watched, **mistake)).run(ADD, KEYS)
    assert "hunter2" not in told(raised.value)


def test_a_silent_sentinel_is_waited_for_once(watched, monkeypatch):
    monkeypatch.setattr(sentinels, "_TRUST_SECONDS", 0)
    silent, transport = watched.sentinels[0], Transport(url(watched))
    before = silent.admin.info()["total_connections_received"]
    with frozen(silent):
        assert [transport.run(GET, KEYS) for _ in range(5)] == [None] * 5
    assert silent.admin.info()["total_connections_received"] - before < 5


def test_with_no_word_from_a_sentinel_no_write_goes_out(watched):
    transport = Transport(url(watched), timeout=1)
    transport.run(GET, KEYS)
    with frozen(*watched.sentinels):
        time.sleep(sentinels._TRUST_SECONDS)
        started = time.monotonic()
        with pytest.raises(StoreUnavailable, match="no sentinel answers") as raised:
            transport.run(ADD, KEYS)
        assert time.monotonic() - started < 1.9
    assert not isinstance(raised.value, WriteUncertain)
    assert transport.run(GET, KEYS) is None


def test_a_replica_that_a_sentinel_takes_for_the_primary_is_not_read(watched):
    tls = {name: value for name, value in watched.primary.settings.items() if "tls" in name}
    lines = f"sentinel monitor main {HOST} {watched.replica.peer_port} 1"
    tls |= {"tls-port": free_port(), "requirepass": "hunter2b"}
    with (
        servers.start_server(watched.primary.binary, sentinel=lines, **tls) as mistaken,
        pytest.raises(StoreUnavailable, match="is a replica"),
    ):
        Transport(url(watched, [mistaken.peer_port]), timeout=0.6).run(GET, KEYS)


def test_calls_leave_a_deposed_primary_that_runs_on(watched):
    """It spoils the shared servers, so it is the last to use them."""
    old, new = watched.primary, watched.replica
    writer, reader = Transport(url(watched)), Transport(url(watched))
    assert (writer.run(ADD, KEYS), reader.run(GET, KEYS)) == (1, b"1")
    wait_until(lambda: new.admin.get(KEY), "the write to replicate")
    # No sentinel can tell the old primary, and the one that is asked first never hears the news.
    old.admin.execute_command("ACL", "SETUSER", "default", "-replicaof", "-slaveof")
    watched.sentinels[0].admin.execute_command("SENTINEL", "SET", "main", "auth-pass", "wrong")
    watched.sentinels[0].admin.execute_command("ACL", "SETUSER", "default", "-publish")
    watched.fail_over(watched.sentinels[1])
    time.sleep(sentinels._TRUST_SECONDS)
    assert (writer.run(ADD, KEYS), reader.run(GET, KEYS)) == (2, b"2")
    assert (old.admin.info()["role"], old.admin.get(KEY)) == ("master", b"1")
    assert servers.primary_port(watched.sentinels[0]) == old.peer_port


def test_a_write_waits_for_the_heir_of_a_dead_primary_and_applies_once():
    with servers.Watched(password="a", sentinel_password="b") as watched:
        leader = watched.sentinels[0]
        address = f"redis+sentinel://:a@{HOST}:{leader.port}/main?sentinel_password=b"
        transport = Transport(address, timeout=30)
        assert transport.run(ADD, KEYS) == 1
        wait_until(lambda: watched.replica.admin.get(KEY), "the write to replicate")
        wait_until(lambda: leader.admin.execute_command("SENTINEL", "REPLICAS", "main"), "news")
        watched.primary.kill()
        with ThreadPoolExecutor(1) as pool:
            waiting = pool.submit(transport.run, ADD, KEYS)
            watched.fail_over(leader)
        assert waiting.result() == 2
        # redis-py goes by what a sentinel says once the failover has ended.
        wait_until(lambda: "+switch-master" in (leader.folder / "log").read_text(), "its end")
        assert transport.client.get(KEY) == b"2"
