"""Calls that succeed or are refused, on Redis, Valkey and a cluster."""

import multiprocessing
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from ebbtide.exceptions import InvalidValue, StoreError
from ebbtide.store._transport.delivery import KeySet, Script, Transport
from tests.store.scripts import ADD, ECHO


@pytest.fixture
def transport(any_url):
    transport = Transport(any_url)
    yield transport
    transport.close()


@pytest.fixture
def key():
    return b"{%b}" % uuid.uuid4().hex.encode()


@pytest.mark.parametrize("args", [(), (b"",), (b"\xff\r\n\0%b", b"*1\r\n"), (b"x" * 3_000_000,)])
def test_keys_and_arguments_arrive_as_they_are(transport, key, args):
    keys = [key, key + b"\n\xfe %d"]
    assert transport.run(ECHO, KeySet(*keys), *args) == [keys, list(args), 7]


def test_a_script_that_the_server_lacks_runs_once(transport, key):
    script = Script("new", ADD.source + b" -- " + key, writes=True)
    assert [transport.run(script, KeySet(key)) for _ in range(3)] == [1, 2, 3]


def test_commands_give_flat_undecoded_replies(transport, key):
    assert transport.command(key, b"HSET", key, b"a", 1, writes=True) == 1
    assert transport.command(key, b"HGETALL", key, writes=False) == [b"a", b"1"]
    assert transport.command(key, b"HGET", key, b"b", writes=False) is None


def test_every_key_finds_its_node(transport, key):
    keys = [b"%d%b" % (n, key[1:]) for n in range(50)]
    assert [transport.run(ADD, KeySet(each)) for each in keys] == [1] * 50
    assert [transport.client.get(each) for each in keys] == [b"1"] * 50


def test_the_client_fits_the_server_and_never_retries(transport, any_url, cluster_url):
    client = transport.client
    assert type(client) is (redis.RedisCluster if any_url == cluster_url else redis.Redis)
    assert (client.retry if any_url == cluster_url else client.get_retry())._retries == 0
    assert getattr(client, "cluster_error_retry_attempts", 1) == 1
    assert transport.client is client


def test_a_refusal_is_a_store_error_and_spoils_nothing(transport, key):
    transport.command(key, b"RPUSH", key, b"a", writes=True)
    with pytest.raises(StoreError, match="WRONGTYPE") as raised:
        transport.run(ADD, KeySet(key))
    assert type(raised.value) is StoreError
    assert transport.command(key, b"LLEN", key, writes=False) == 1


@pytest.mark.parametrize("code", [b"TRYAGAIN", b"READONLY", b"NOSCRIPT", b"BUSY"])
def test_an_error_from_inside_a_script_is_never_resent(transport, key, code):
    source = b"#!lua\nredis.call('INCR', KEYS[1]) error({err = ARGV[1] .. ' later'})"
    with pytest.raises(StoreError, match="later"):
        transport.run(Script("half", source, writes=True), KeySet(key), code)
    assert transport.command(key, b"GET", key, writes=False) == b"1"


def test_it_works_again_after_close(transport, key):
    assert transport.run(ADD, KeySet(key)) == 1
    assert transport.client.get(key) == b"1"
    transport.close()
    assert transport.run(ADD, KeySet(key)) == 2
    assert transport.client.get(key) == b"2"


def test_many_threads_each_get_their_own_reply(transport, key):
    threads, keyset = 120, KeySet(key)
    together = threading.Barrier(threads)

    def work(number):
        together.wait()
        assert transport.run(ECHO, keyset, b"%d" % number)[1] == [b"%d" % number]
        return [transport.run(ADD, keyset) for _ in range(5)]

    with ThreadPoolExecutor(threads) as pool:
        counts = [count for some in pool.map(work, range(threads)) for count in some]
    assert sorted(counts) == list(range(1, threads * 5 + 1))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_children_forked_amid_calls_share_no_connection(transport, key):
    keyset, done = KeySet(key), threading.Event()

    def echo(word):
        for _ in range(100):
            assert transport.run(ECHO, keyset, word)[1] == [word]

    def parent():
        while not done.is_set():
            echo(b"parent")

    def child(word):
        echo(word)
        transport.run(ADD, keyset)
        transport.close()

    echo(b"first")
    fork = multiprocessing.get_context("fork")
    children = [fork.Process(target=child, args=(b"%d" % n,), daemon=True) for n in range(6)]
    with ThreadPoolExecutor(2) as pool:
        busy = [pool.submit(parent) for _ in range(2)]
        for process in children:
            process.start()
        for process in children:
            process.join(30)
        done.set()
    assert [future.exception() for future in busy] == [None, None]
    assert [process.exitcode for process in children] == [0] * 6
    assert transport.run(ADD, keyset) == 7


@pytest.mark.parametrize("keys", [(), (b"{a}1", b"{b}1")])
def test_keys_must_share_one_slot(keys):
    with pytest.raises(InvalidValue, match="one slot"):
        KeySet(*keys)
