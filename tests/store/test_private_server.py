"""The private server's life: starting, sharing, crashing, recovering and stopping."""

import multiprocessing
import os
import shlex
import shutil
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ebbtide.exceptions import InvalidValue, StoreUnavailable
from ebbtide.store._transport.delivery import Transport
from ebbtide.store.server import files, process
from ebbtide.store.server.process import ensure_running, status, stop
from tests import servers
from tests.servers import wait_until
from tests.store.scripts import ADD, GET, KEY, KEYS

pytestmark = pytest.mark.usefixtures("private_home")

CLIENT = """
from ebbtide.store._transport.delivery import Transport
print("ready", flush=True)
input()
print(Transport(None).command(b"n", b"INCR", b"n", writes=True))
"""


@pytest.fixture(params=[servers.redis_binary, servers.valkey_binary], ids=["redis", "valkey"])
def each_binary(request, monkeypatch):
    monkeypatch.setenv("EBBTIDE_SERVER_BINARY", str(request.param()))


@pytest.fixture
def wrap(tmp_path, monkeypatch):
    """Runs the real server with more options."""

    def wrap(options):
        wrapper = tmp_path / "wrapper"
        real = shlex.quote(str(servers.redis_binary()))
        version = f'[ "$1" = --version ] && exec {real} --version'
        wrapper.write_text(f'#!/bin/sh\n{version}\nexec {real} "$@" {options}\n')
        wrapper.chmod(0o700)
        monkeypatch.setenv("EBBTIDE_SERVER_BINARY", str(wrapper))

    return wrap


def crash():
    os.kill(status().pid, signal.SIGKILL)
    wait_until(lambda: not status().running, "the server to die")


def journal(home):
    (path,) = home.glob("server/appendonlydir/*.incr.aof")
    return path


def rewrite(client):
    client.bgrewriteaof()
    wait_until(lambda: not client.info()["aof_rewrite_in_progress"], "the rewrite")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_looking_and_stopping_create_nothing(private_home):
    Transport(None).close()
    found = status()
    assert (found.running, found.pid, found.home) == (False, None, private_home)
    assert stop() is False
    assert not private_home.exists()


def test_it_starts_on_first_use_private_and_durable(private_home, each_binary):
    transport = Transport(None)
    assert transport.run(ADD, KEYS) == 1
    found, info = status(), transport.client.info()
    assert (found.running, found.pid, found.socket) == (True, info["process_id"], ensure_running())
    assert str(found.binary) == os.environ["EBBTIDE_SERVER_BINARY"]
    valkey = info.get("valkey_version")
    assert found.version == (f"Valkey {valkey}" if valkey else f"Redis {info['redis_version']}")
    assert (info["tcp_port"], info["aof_enabled"]) == (0, 1)
    assert transport.client.config_get("appendfsync") == {"appendfsync": "always"}
    assert [mode(private_home), mode(private_home / "server")] == [0o700, 0o700]
    assert [mode(found.socket), mode(journal(private_home))] == [0o600, 0o600]


@pytest.mark.parametrize("end", [stop, crash])
def test_it_starts_again_with_its_data(each_binary, end):
    transport = Transport(None)
    for count in (1, 2):
        assert transport.run(ADD, KEYS) == count
        end()
        assert not status().running
        assert status().socket.exists() is (end is crash)
        assert transport.run(GET, KEYS) == b"%d" % count
        end()
    assert transport.client.get(KEY) == b"2"
    assert (stop(), stop()) == (True, False)


@pytest.mark.parametrize("other_files, expected", [(False, 0o700), (True, 0o755)])
def test_only_an_empty_home_has_its_mode_changed(private_home, other_files, expected):
    private_home.mkdir()
    private_home.chmod(0o755)
    if other_files:
        (private_home / "notes.txt").touch()
    ensure_running()
    assert [mode(private_home), mode(private_home / "server")] == [expected, 0o700]


def test_eight_processes_share_one_server_that_outlives_them(private_home):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    clients = [subprocess.Popen([sys.executable, "-c", CLIENT], **pipes) for _ in range(8)]
    assert [client.stdout.readline() for client in clients] == [b"ready\n"] * 8
    for client in clients:
        client.stdin.write(b"\n")
        client.stdin.flush()
    # Each of these would wait for ever on a pipe that the server had inherited.
    said = sorted(client.communicate(timeout=60)[0] for client in clients)
    assert said == [b"%d\n" % n for n in range(1, 9)]
    assert not (private_home / "server/server.log.old").exists()
    assert stop() is True


def test_it_is_neither_our_child_nor_in_our_session():
    ensure_running()
    assert os.getsid(status().pid) != os.getsid(0)
    with pytest.raises(ChildProcessError):
        os.waitpid(status().pid, os.WNOHANG)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_while_a_thread_starts_the_server_can_use_it(private_home, wrap):
    wrap("$(until [ -e go ]; do sleep 0.02; done)")
    transport = Transport(None)
    fork = multiprocessing.get_context("fork")
    child = fork.Process(target=transport.run, args=(ADD, KEYS), daemon=True)
    with ThreadPoolExecutor(1) as pool:
        starting = pool.submit(transport.run, ADD, KEYS)
        wait_until(lambda: status().pid, "the start to be under way")
        child.start()
        (private_home / "server/go").touch()
        child.join(30)
    assert (child.exitcode, starting.exception()) == (0, None)
    assert transport.run(GET, KEYS) == b"2"


@pytest.mark.parametrize("name", ["/".join(["d" * 200] * 3), "a b'c\"d $HOME;*\né%41?#", "\udcff"])
def test_any_path_can_be_a_home(tmp_path, monkeypatch, name):
    if sys.platform == "darwin" and name == "\udcff":
        pytest.skip("macOS takes only UTF-8 names")
    monkeypatch.setenv("EBBTIDE_HOME", str(tmp_path / name))
    transport = Transport(None)
    assert transport.run(ADD, KEYS) == 1
    assert status().socket.resolve() == tmp_path / name / "server/socket"
    assert stop() is True
    assert transport.run(ADD, KEYS) == 2


def test_a_removed_link_to_a_long_home_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("EBBTIDE_HOME", str(tmp_path / ("d" * 200)))
    link, pid = ensure_running().parent, status().pid
    link.unlink()
    assert Transport(None).client.info()["process_id"] == pid
    stop()
    assert not link.is_symlink()


def test_a_relative_home_stays_where_it_was_first_meant(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EBBTIDE_HOME", "here")
    transport = Transport(None)
    monkeypatch.chdir("/")
    transport.run(ADD, KEYS)
    assert journal(tmp_path / "here").exists()


def test_a_server_that_lost_its_socket_gets_no_twin(monkeypatch):
    ensure_running().unlink()
    pid = status().pid
    monkeypatch.setattr(process, "_SILENT_SECONDS", 0.1)
    with pytest.raises(StoreUnavailable, match=f"pid {pid}.*ebbtide server stop"):
        ensure_running()
    assert stop() is True


def test_a_pid_left_by_a_crash_is_not_trusted(private_home):
    ensure_running()
    crash()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        (private_home / "server" / files.PID).write_text(str(bystander.pid))
        assert (status().running, stop(), bystander.poll()) == (False, False, None)


def test_loading_is_waited_for_past_the_transports_timeout(wrap):
    wrap("--key-load-delay 500")
    transport = Transport(None, timeout=0.5)
    fill = "for n = 1, 3000 do redis.call('SET', n, n) end"
    transport.client.eval(fill, 0)
    rewrite(transport.client)
    stop()
    assert transport.run(ADD, KEYS) == 1
    assert transport.client.dbsize() == 3001
    assert transport.client.info("errorstats")["errorstat_LOADING"]["count"] > 0


@pytest.mark.parametrize("zeros", [0, 10_000])
def test_a_torn_tail_costs_only_the_torn_write(private_home, each_binary, zeros):
    transport = Transport(None)
    transport.run(ADD, KEYS)
    stop()
    whole = journal(private_home).read_bytes()
    torn = b"*1\r\n$5\r\nMULTI\r\n*2\r\n$4\r\nINCR\r\n$3\r\n{k}\r\n*1\r\n$4\r\nEXEC\r\n"
    for cut in (0, 1, 3, 5, 10, 33, 37, len(torn) - 1):
        journal(private_home).write_bytes(whole + torn[:cut] + bytes(zeros))
        assert transport.run(ADD, KEYS) == 2
        crash()
        assert transport.run(GET, KEYS) == b"2"
        crash()


def test_damage_before_the_tail_is_reported_and_left_alone(private_home, each_binary):
    transport = Transport(None)
    transport.run(ADD, KEYS)
    stop()
    damaged = b"rubbish\r\n" + journal(private_home).read_bytes()
    journal(private_home).write_bytes(damaged)
    with pytest.raises(StoreUnavailable, match=r"(?s)did not start.*Bad file format.*check-aof"):
        transport.run(ADD, KEYS)
    assert journal(private_home).read_bytes() == damaged


def test_a_failed_start_quotes_the_log(wrap):
    wrap("--no-such-option 1")
    with pytest.raises(StoreUnavailable, match=r"(?s)server\.log says.*no-such-option"):
        ensure_running()
    assert not status().running


def test_redis_and_valkey_open_each_others_files(monkeypatch):
    transport = Transport(None)
    for turn, binary in enumerate([servers.valkey_binary(), servers.redis_binary()] * 2, 1):
        monkeypatch.setenv("EBBTIDE_SERVER_BINARY", str(binary))
        client = transport.client
        client.xadd("log", {"turn": turn})
        client.zadd("rank", {bytes([turn]): turn})
        client.hset("records", turn, b"\xff\0")
        rewrite(client)
        assert [client.xlen("log"), client.zcard("rank"), client.hlen("records")] == [turn] * 3
        assert (transport.run(ADD, KEYS), status().binary) == (turn, binary)
        stop()


def test_a_locale_that_is_not_installed_does_no_harm(each_binary, monkeypatch):
    monkeypatch.setenv("LC_ALL", "xx_XX.UTF-8")
    assert Transport(None).run(ADD, KEYS) == 1


def test_appendfsync_is_a_setting(private_home, monkeypatch):
    monkeypatch.setenv("EBBTIDE_APPENDFSYNC", "sometimes")
    with pytest.raises(InvalidValue, match=r"EBBTIDE_APPENDFSYNC.*sometimes"):
        ensure_running()
    assert not private_home.exists()
    monkeypatch.setenv("EBBTIDE_APPENDFSYNC", "EverySec")
    assert Transport(None).client.config_get("appendfsync") == {"appendfsync": "everysec"}


def test_a_home_that_is_a_file_is_named(private_home):
    shutil.copy(__file__, private_home)
    with pytest.raises(StoreUnavailable, match="EBBTIDE_HOME"):
        Transport(None).run(ADD, KEYS)


@pytest.mark.parametrize("call", [ensure_running, status, stop, lambda: Transport(None)])
def test_windows_is_told_to_give_a_url(monkeypatch, call):
    with monkeypatch.context() as patch, pytest.raises(StoreUnavailable, match="URL is required"):
        patch.setattr(sys, "platform", "win32")
        call()
