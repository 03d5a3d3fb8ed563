"""Services that are limited, cut off from Redis, killed and stopped."""

import asyncio
import json
import logging
import os
import signal
import socket
import threading
from contextlib import ExitStack, closing, contextmanager

import pytest

from ebbtide import Memory, Store, StoreUnavailable, WriteUncertain
from ebbtide.memory.bank import Bank
from ebbtide.service import _banks, _logs
from ebbtide.service._calls import CALLS
from ebbtide.service._problems import Problem
from ebbtide.service.options import Options
from ebbtide.store.keys import table_keys
from ebbtide.store.tokens import Tokens
from tests import servers
from tests.service.running import Service, exchange, headers_for, path_of

RATE = 12
CALLS_BY_NAME = {call.name: call for call in CALLS}


@pytest.fixture(scope="module")
def redis():
    with servers.start_server(appendonly="yes", appendfsync="always") as server:
        yield server


@pytest.fixture(scope="module")
def own_store(redis):
    with Store(redis.url) as store:
        yield store


@pytest.fixture(scope="module")
def limited(redis):
    with Service(f"{redis.url}?socket_timeout=1", "--workers", 2, "--rate-limit", RATE) as service:
        yield service


@pytest.fixture
def token(own_store):
    return Tokens(own_store).create(prefix="")[0]


@contextmanager
def line_to_each_worker(service):
    """While one worker is stopped, only the other can accept."""
    with ExitStack() as stack:
        lines = []
        for other in service.workers[-2:]:
            lines.append(stack.enter_context(closing(service.connect())))
            os.kill(other, signal.SIGSTOP)
            try:
                assert exchange(lines[-1], "GET", "/health").status == 200
            finally:
                os.kill(other, signal.SIGCONT)
        yield lines


def stats(line, token):
    return exchange(line, "GET", path_of("a", "stats"), headers=headers_for(token))


def test_the_rate_and_the_metrics_add_up_over_workers(limited, token, own_store):
    with line_to_each_worker(limited) as lines:
        replies = [stats(line, token) for line in lines * RATE]
        # One more is allowed every five seconds, which a slow machine may take.
        passed = sum(reply.status == 200 for reply in replies)
        assert RATE <= passed <= RATE + 2
        refused = next(reply for reply in replies if reply.status != 200)
        assert refused.failure == (429, "rate_limited")
        assert 1 <= int(refused.headers["Retry-After"]) <= 5
        for line in lines:
            counted = f'ebbtide_requests_total{{call="stats",status="429"}} {2 * RATE - passed}.0'
            assert counted in exchange(line, "GET", "/metrics").body.decode()
        assert stats(lines[0], Tokens(own_store).create(bank="a")[0]).status == 200


def test_a_revocation_holds_at_once_in_every_worker(limited, token, own_store):
    with line_to_each_worker(limited) as lines:
        assert [stats(line, token).status for line in lines * 2] == [200] * 4
        Tokens(own_store).revoke(token)
        assert [stats(line, token).status for line in lines * 2] == [401] * 4


def test_an_outage_is_told_without_the_address(limited, token, redis):
    assert limited.post(token, "outage", "remember", text="Before.").status == 200
    redis.kill()
    try:
        replies = [limited.post(token, "outage", call) for call in ("erase", "export", "mcp")]
        replies.append(limited.request("GET", "/health"))
    finally:
        redis.start()
    for reply in replies:
        assert reply.failure == (503, "store_unavailable") and reply.headers["Retry-After"]
        assert str(redis.port) not in reply.message
    assert redis.url in limited.log
    assert limited.request("GET", "/health").json == {"status": "ok", "redis": "reachable"}
    assert [one["text"] for one in limited.post(token, "outage", "entries").json] == ["Before."]


def test_a_write_without_a_reply_is_uncertain(limited, token, redis):
    with closing(limited.connect()) as line:
        path = path_of("uncertain", "remember")
        assert exchange(line, "POST", path, '{"text": "One."}', headers_for(token)).status == 200
        # Its body ends after its token has been looked up, and once Redis holds writes back.
        body = b'{"text": "Two."}'
        begin(line, path, token)
        redis.admin.client_pause(30_000, all=False)
        try:
            line.send(b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body))
            response = line.getresponse()
        finally:
            redis.admin.client_unpause()
        assert (response.status, json.load(response)["error"]["code"]) == (504, "write_uncertain")


def begin(line, path, token):
    """Sends a request's head, and waits until the service asks for its body."""
    line.putrequest("POST", path)
    asking = {"Transfer-Encoding": "chunked", "Expect": "100-continue"}
    for header in (headers_for(token) | asking).items():
        line.putheader(*header)
    line.endheaders()
    assert line.sock.recv(100).startswith(b"HTTP/1.1 100")


def test_a_full_server_still_reads_and_deletes(limited, token, redis):
    (id,) = limited.post(token, "full", "remember", text="One.").json["ids"]
    redis.admin.config_set("maxmemory", 1)
    try:
        assert limited.post(token, "full", "remember", text="Two.").failure == (507, "store_full")
        assert limited.post(token, "full", "get", id=id).json["text"] == "One."
        assert limited.post(token, "full", "forget", id=id).json == {"forgotten": True}
    finally:
        redis.admin.config_set("maxmemory", 0)


def test_a_failed_export_is_an_error_that_names_no_key(limited, token, redis, own_store):
    Memory("damaged", store=own_store).remember_many(["One.", "Two."])
    redis.admin.hset(table_keys("ebbtide", ("damaged",), "ebbtide.Entry")[0], "zz", b"\xc1")
    reply = limited.post(token, "damaged", "export")
    assert reply.failure == (500, "store_error") and "zz" not in reply.message
    assert "CorruptData" in limited.log and "'zz'" not in limited.log


def test_a_killed_worker_is_replaced_and_a_stop_finishes_requests(limited, token, own_store):
    """It comes last of those that share the service."""
    os.kill(limited.workers[0], signal.SIGKILL)
    servers.wait_until(lambda: len(set(limited.workers)) == 3, "a new worker")
    with closing(limited.connect()) as line:
        body = b'{"text": "Last words."}'
        begin(line, path_of("last", "remember"), token)
        limited.process.terminate()
        servers.wait_until(lambda: not is_listening(limited.port), "the port to close")
        line.send(b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body))
        assert line.getresponse().status == 200
    assert limited.process.wait(30) == 0 and len(Memory("last", store=own_store)) == 1


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_cluster_is_served_and_no_worker_outlives_its_parent(cluster_url, tmp_path, monkeypatch):
    # A killed parent leaves its folder of metrics behind.
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with Store(cluster_url, namespace=f"service-{os.getpid()}") as store:
        token = Tokens(store).create(prefix="user/")[0]
    with Service(cluster_url, namespace=store.namespace) as service:
        for n in range(9):
            assert service.post(token, f"user/{n}", "remember", text=f"Tea {n}.").status == 200
            hits = service.post(token, f"user/{n}", "recall", query="tea").json
            assert [hit["text"] for hit in hits] == [f"Tea {n}."]
        service.process.kill()
        servers.wait_until(lambda: not is_listening(service.port), "the worker to stop")


def test_a_slow_bank_holds_only_its_own_threads(store, monkeypatch):
    monkeypatch.setattr(_banks, "LONGEST_WAIT_SECONDS", 0.2)
    release = threading.Event()

    async def run():
        banks = _banks.Banks(store, Options(url=None))
        slow = [asyncio.create_task(banks.run("slow", release.wait)) for _ in range(100)]
        running, waiting = slow[: _banks.THREADS_PER_BANK], slow[_banks.THREADS_PER_BANK :]
        try:
            await asyncio.sleep(0)
            assert await banks.run("other", lambda: "answered") == "answered"
            refused = await asyncio.gather(*waiting, return_exceptions=True)
        finally:
            release.set()
        assert {(type(one), one.code) for one in refused} == {(Problem, "busy")}
        assert all(await asyncio.gather(*running)) and not banks._shares

    asyncio.run(run())


def test_an_outage_after_a_write_does_not_pass_for_nothing_written(memory, monkeypatch):
    def gone(*_):
        raise StoreUnavailable("gone")

    remember = CALLS_BY_NAME["remember"]
    monkeypatch.setattr(Bank, "amendments", gone)
    with pytest.raises(WriteUncertain):
        remember.answer(memory, {"text": "Tea.", "with_amended": True})
    # Unasked, a write does not read the bank.
    assert remember.answer(memory, {"text": "Coffee."}).status_code == 200 and len(memory) == 2


def test_a_receipt_does_not_tell_why_the_embedder_failed(store):
    class Unreachable:
        def embed(self, texts, input_type=None):
            raise ConnectionError("no route to embedder.internal")

    memory = Memory("alice", store=store, embedder=Unreachable())
    receipt = json.loads(CALLS_BY_NAME["remember"].answer(memory, {"text": "Tea."}).body)
    assert receipt["stored"] == 1 and "internal" not in receipt["embedding_error"]


def test_the_log_leaves_out_the_message_of_an_error():
    try:
        int("confidential".upper())
    except ValueError as error:
        caught = (ValueError, error, error.__traceback__)
    line = _logs._Formatter().format(logging.makeLogRecord({"msg": "failed", "exc_info": caught}))
    assert "ValueError" in line and __file__ in line and "CONFIDENTIAL" not in line
