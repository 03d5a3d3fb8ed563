"""A call to a silent server takes one timeout in all. Two would pass the bound."""

import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from ebbtide.exceptions import StoreUnavailable
from ebbtide.store._transport.delivery import KeySet, Transport
from ebbtide.store.server import process
from tests.servers import HOST, Proxy, frozen, start_cluster, start_server
from tests.store.scripts import ADD, GET, KEYS

TIMEOUT = 0.6


@pytest.fixture(scope="module")
def server():
    with start_server(requirepass="pw") as server:
        yield server


def hasty(url):
    return Transport(url.replace("//", "//:pw@"), timeout=TIMEOUT)


@contextmanager
def fails_in_time():
    started = time.monotonic()
    with pytest.raises(StoreUnavailable):
        yield
    assert time.monotonic() - started < 1.95 * TIMEOUT


def test_a_read_with_several_idle_connections(server):
    transport = hasty(server.url)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: transport.ask(0, b"BLPOP", b"none", b"0.05"), range(3)))
    with frozen(server), fails_in_time():
        transport.run(GET, KEYS)


def test_each_step_of_a_new_connection_is_slow(server):
    with Proxy(server) as proxy, fails_in_time():
        proxy.delay = 0.7 * TIMEOUT
        hasty(f"{proxy.url}/1").run(ADD, KEYS)


def test_a_connection_that_alone_is_silent_is_replaced(server):
    with Proxy(server) as proxy:
        transport = hasty(proxy.url)
        assert transport.ask(0, b"ECHO", b"first") == b"first"
        swallowed = [b""]
        proxy.edit = lambda request: swallowed.pop() if swallowed else request
        assert transport.ask(0, b"ECHO", b"second") == b"second"


def test_a_name_with_several_addresses_that_take_no_connection(monkeypatch):
    with socket.create_server((HOST, 0), backlog=0) as full, ExitStack() as stack:
        port = full.getsockname()[1]
        stack.enter_context(socket.create_connection((HOST, port)))
        addresses, resolve = {"thrice.test": 3}, socket.getaddrinfo
        monkeypatch.setattr(
            socket, "getaddrinfo", lambda name, *a: resolve(HOST, *a) * addresses.get(name, 1)
        )
        with fails_in_time():
            hasty(f"redis://thrice.test:{port}").run(GET, KEYS)


def test_after_an_interrupted_write(server):
    transport = hasty(server.url)
    transport.run(ADD, KEYS)

    def interrupt():
        raise KeyboardInterrupt

    with frozen(server):
        with pytest.raises(KeyboardInterrupt):
            transport.run(ADD, KEYS, overlap=interrupt)
        with fails_in_time():
            transport.run(GET, KEYS)


def test_a_private_server(private_home):
    transport = Transport(None, timeout=TIMEOUT)
    process.ensure_running()
    transport.run(GET, KEYS)
    os.kill(pid := process.status().pid, signal.SIGSTOP)
    try:
        with fails_in_time():
            transport.run(GET, KEYS)
    finally:
        os.kill(pid, signal.SIGCONT)


def test_silent_nodes_of_a_cluster_delay_only_their_own_slots():
    with start_cluster(requirepass="pw") as cluster:
        keys = {cluster.owner(key): KeySet(key) for key in (b"%d" % n for n in range(20))}
        transport = hasty(cluster.url)
        for node in cluster.nodes:
            assert transport.run(ADD, keys[node]) == 1
        for node in cluster.nodes:
            node.admin.config_resetstat()
        unsuspected, failed, well = cluster.nodes
        with frozen(unsuspected, failed):
            with pytest.raises(StoreUnavailable):
                transport.run(ADD, keys[failed])
            assert transport.run(ADD, keys[well]) == 2
        assert "cmdstat_cluster|slots" not in unsuspected.admin.info("commandstats")
        with frozen(*cluster.nodes), fails_in_time():
            transport.run(GET, keys[well])
