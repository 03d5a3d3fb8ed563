"""Fixtures for real servers, and the fence that keeps tests away from anyone's own data.

The session's servers are shared, so a test uses its own namespace or keys. A test that stops,
flushes or reconfigures a server starts its own with `tests.servers.start_server`.
"""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from ebbtide.store.server import files
from ebbtide.store.server.process import PrivateServer
from tests import servers

KINDS = ("redis", "valkey", "cluster")

_SCRATCH = pytest.StashKey[Path]()


def pytest_configure(config):
    """Runs before any test module is imported, since a module may read the environment."""
    if _default_kind() not in KINDS:
        raise pytest.UsageError(f"EBBTIDE_TEST_SERVER must be one of {', '.join(KINDS)}")
    for name in list(os.environ):
        if name == "REDIS_URL" or (name.startswith("EBBTIDE_") and "_TEST_" not in name):
            del os.environ[name]
    config.stash[_SCRATCH] = Path(tempfile.mkdtemp(prefix="ebbtide-home-"))
    os.environ["EBBTIDE_HOME"] = str(config.stash[_SCRATCH])


def pytest_unconfigure(config):
    if scratch := config.stash.get(_SCRATCH, None):
        stop_private_servers(scratch)
        shutil.rmtree(scratch)


def stop_private_servers(root):
    """Stops the private server of every home at or under `root`."""
    for pipe in list(root.rglob(files.ALIVE)):
        PrivateServer(pipe.parent.parent).stop()


def _default_kind():
    return os.environ.get("EBBTIDE_TEST_SERVER") or "redis"


@pytest.fixture(scope="session", autouse=True)
def _private_servers(tmp_path_factory):
    """Gives private servers a program on any machine, and stops those left in pytest's folders."""
    os.environ["EBBTIDE_SERVER_BINARY"] = str(servers.redis_binary())
    yield
    stop_private_servers(tmp_path_factory.getbasetemp())


@pytest.fixture
def private_home(tmp_path, monkeypatch):
    """An EBBTIDE_HOME of the test's own, not yet created. Its server stops with the test."""
    monkeypatch.setenv("EBBTIDE_HOME", str(tmp_path / "home"))
    yield tmp_path / "home"
    stop_private_servers(tmp_path)


@pytest.fixture(scope="session")
def redis_url():
    with servers.start_server(servers.redis_binary()) as server:
        yield server.url


@pytest.fixture(scope="session")
def valkey_url():
    with servers.start_server(servers.valkey_binary()) as server:
        yield server.url


@pytest.fixture(scope="session")
def cluster_url():
    with servers.start_cluster() as cluster:
        yield cluster.url


@pytest.fixture(scope="session", params=KINDS)
def any_url(request):
    """Each of Redis, Valkey and a three-node cluster in turn."""
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture(scope="session")
def server_url(request):
    """The server for most tests, chosen by EBBTIDE_TEST_SERVER."""
    return request.getfixturevalue(f"{_default_kind()}_url")
