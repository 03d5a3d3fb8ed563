"""One server that goes away, stalls or refuses. No write may apply twice."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from ebbtide.exceptions import StoreError, StoreFull, StoreUnavailable, WriteUncertain
from ebbtide.store._transport.delivery import Script, Transport
from ebbtide.store.server import binary as server_binary
from tests import servers
from tests.servers import Proxy, refusals, start_server, wait_until
from tests.store.scripts import ADD, ECHO, GET, KEY, KEYS


@pytest.fixture(params=[servers.redis_binary, servers.valkey_binary], ids=["redis", "valkey"])
def server(request):
    settings = {"appendonly": "yes", "appendfsync": "always", "repl_diskless_sync_delay": 0}
    with start_server(request.param(), **settings) as server:
        yield server


@pytest.fixture
def proxy(server):
    with Proxy(server) as proxy:
        yield proxy


def warm(url, **options):
    """A transport with an idle connection and its scripts loaded, and KEY at 1."""
    transport = Transport(url, **options)
    assert transport.run(ADD, KEYS) == 1
    assert transport.run(GET, KEYS) == b"1"
    return transport


def test_it_connects_on_first_use_and_then_makes_one_call_per_run(server):
    before = server.admin.info()["total_connections_received"]
    Transport(server.url).close()
    transport = warm(server.url)
    assert server.admin.info()["total_connections_received"] == before + 1
    server.admin.config_resetstat()
    transport.run(ADD, KEYS)
    called = {name for name in server.admin.info("commandstats") if "config" not in name}
    assert called == {"cmdstat_evalsha", "cmdstat_incr"}
    transport.close()
    wait_until(lambda: len(server.admin.client_list()) == 1, "the connection to close")


@pytest.mark.parametrize("script, reply", [(ADD, 2), (GET, b"1")])
@pytest.mark.parametrize("fault", ["restart", "crash", "hang up", "script flush"])
def test_the_next_call_simply_works(server, fault, script, reply):
    transport = warm(server.url)
    if fault == "restart":
        server.restart()
    elif fault == "crash":
        server.kill()
        server.start()
    elif fault == "hang up":
        assert server.admin.client_kill_filter(_type="normal", skipme=True) == 1
    else:
        server.admin.script_flush()
    assert transport.run(script, KEYS) == reply


@pytest.mark.parametrize("script", [ADD, GET])
def test_a_stopped_server_fails_without_waiting_and_then_recovers(server, script):
    transport = warm(server.url, timeout=10**6)
    server.stop()
    with pytest.raises(StoreUnavailable, match=f"{server.port}.*refused") as raised:
        transport.run(script, KEYS)
    assert not isinstance(raised.value, WriteUncertain)
    server.start()
    assert transport.run(ADD, KEYS) == 2


def test_a_write_whose_reply_is_lost_applies_once(proxy):
    transport = warm(proxy.url)
    proxy.drop_reply()
    with pytest.raises(WriteUncertain, match="may have applied"):
        transport.run(ADD, KEYS)
    proxy.drop_reply(b"INCR")
    with pytest.raises(WriteUncertain):
        transport.command(KEY, b"INCR", KEY, writes=True)
    assert transport.run(GET, KEYS) == b"3"


def test_a_read_whose_reply_is_lost_is_resent(server, proxy):
    transport = warm(proxy.url)
    server.admin.config_resetstat()
    proxy.drop_reply()
    assert transport.run(GET, KEYS) == b"1"
    assert server.admin.info("commandstats")["cmdstat_evalsha"]["calls"] == 2


@pytest.mark.parametrize("step", [b"PING", b"SLOTS"])
def test_a_loss_before_the_write_is_sent_leaves_no_doubt(server, proxy, step):
    transport = Transport(proxy.url)
    proxy.drop_reply(step)
    if step == b"PING":
        with pytest.raises(StoreUnavailable, match="cannot reach"):
            transport.run(ADD, KEYS)
    assert transport.run(ADD, KEYS) == 1


def test_a_late_reply_never_answers_the_next_call(proxy):
    transport = warm(proxy.url, timeout=0.5)
    proxy.delay = 1.0
    with pytest.raises(WriteUncertain, match="timed out"):
        transport.run(ADD, KEYS)
    with pytest.raises(StoreUnavailable) as raised:
        transport.run(GET, KEYS)
    assert not isinstance(raised.value, WriteUncertain)
    proxy.delay = 0
    assert transport.run(ADD, KEYS) == 3


def test_an_interrupted_call_never_answers_the_next(proxy):
    transport = warm(proxy.url)
    proxy.delay = 1.0
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            transport.run(ECHO, KEYS, b"first")
    finally:
        signal.signal(signal.SIGALRM, previous)
    proxy.delay = 0
    assert transport.run(ECHO, KEYS, b"second")[1] == [b"second"]


def test_a_busy_server_is_waited_for_until_the_deadline(server):
    patient, hasty = warm(server.url, timeout=30), Transport(server.url, timeout=0.3)
    server.admin.config_set("busy-reply-threshold", 10)
    endless = Script("endless", b"#!lua flags=no-writes\nwhile true do end", writes=True)

    def busy():
        try:
            return not server.admin.ping()
        except redis.ResponseError:
            return True

    with ThreadPoolExecutor(2) as pool:
        blocker = pool.submit(patient.run, endless, KEYS)
        wait_until(busy, "the script to block the server")
        waiting = pool.submit(patient.run, ADD, KEYS)
        with pytest.raises(StoreUnavailable, match="BUSY"):
            hasty.run(ADD, KEYS)
        server.admin.script_kill()
    assert isinstance(blocker.exception(), StoreError)
    assert waiting.result() == 2


def test_a_loading_server_is_waited_for():
    slow = {"key_load_delay": 5000, "loading_process_events_interval_bytes": 1024}
    with start_server(rdbcompression="no", **slow) as server, ThreadPoolExecutor(1) as pool:
        transport = warm(server.url, timeout=30)
        server.admin.mset({f"filler{n}": "x" * 1000 for n in range(200)})
        server.admin.save()
        server.stop()
        started = pool.submit(server.start)
        wait_until(lambda: (server.folder / "log").read_text().count("Loading RDB"), "loading")
        assert transport.run(ADD, KEYS) == 2
        started.result()
        assert refusals(server, "LOADING") > 0


def test_a_write_follows_an_address_to_the_new_primary(server, proxy):
    transport = warm(proxy.url)
    with start_server(server.binary, replicaof=f"{servers.HOST} {server.port}") as standby:
        wait_until(lambda: standby.admin.info()["master_link_status"] == "up", "the sync")
        standby.admin.replicaof("NO", "ONE")
        server.admin.replicaof(servers.HOST, standby.port)
        proxy.server = standby
        assert transport.run(ADD, KEYS) == 2
        assert refusals(server, "READONLY") == 1
        assert standby.admin.get(KEY) == b"2"


def test_a_server_with_no_room_for_a_client_is_waited_for(server):
    server.admin.config_set("maxclients", 1)
    with pytest.raises(StoreUnavailable) as raised:
        Transport(server.url, timeout=0.1).run(ADD, KEYS)
    assert not isinstance(raised.value, WriteUncertain)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(Transport(server.url, timeout=30).run, ADD, KEYS)
        time.sleep(0.1)
        server.admin.config_set("maxclients", 10)
    assert waiting.result() == 1


def test_a_full_server_still_reads_and_deletes(server):
    transport = warm(server.url)
    server.admin.config_set("maxmemory", 1)
    with pytest.raises(StoreFull, match="memory limit"):
        transport.run(ADD, KEYS)
    with pytest.raises(StoreFull):
        transport.command(KEY, b"INCR", KEY, writes=True)
    assert transport.run(GET, KEYS) == b"1"
    delete = Script("delete", b"#!lua flags=allow-oom\nreturn redis.call('DEL', KEYS[1])", True)
    assert transport.run(delete, KEYS) == 1


def test_redis_6_is_named_as_too_old():
    binary = server_binary.install("redis-server<7", servers.TOOLS / "redis-6") / "redis-server"
    with pytest.raises(StoreUnavailable, match=r"is Redis 6.*needs Redis 7"):
        server_binary.inspect(binary)
    with start_server(binary) as server, pytest.raises(StoreError, match="needs Redis 7 or later"):
        Transport(server.url).run(ADD, KEYS)
