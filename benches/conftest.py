"""What the races share: one server for both libraries, and the table of figures at the end."""

import importlib
import os

import pytest

import ebbtide
from tests import servers

_FIGURES = pytest.StashKey[list[str]]()


@pytest.fixture(scope="session")
def server():
    with servers.start_server() as started, pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("EBBTIDE_")]:
            if name != "EBBTIDE_BENCH_SET":
                patch.delenv(name)
        # Users' processes start from compiled modules.
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        # Popoto binds its server when it is imported, in child processes too.
        patch.setenv("REDIS_URL", started.url)
        yield started


@pytest.fixture(scope="module")
def store(server):
    """The default store, on a server that each file finds empty."""
    server.admin.flushall()
    with ebbtide.Store(server.url) as opened, ebbtide.use_store(opened):
        yield opened


@pytest.fixture(scope="module")
def popoto(server, store):
    rival = importlib.import_module("popoto")
    importlib.import_module("popoto.recipes")
    assert rival.get_redis().info()["process_id"] == server.admin.info()["process_id"]
    return rival


@pytest.fixture
def median_of(benchmark):
    """Times a call with pytest-benchmark, and returns its median in seconds."""

    def median(call, rounds=200, setup=None):
        benchmark.pedantic(call, setup=setup, rounds=rounds)
        return benchmark.stats["median"]

    return median


@pytest.fixture
def report(request):
    """Adds a line to the figures."""
    return request.config.stash.setdefault(_FIGURES, []).append


@pytest.fixture
def race(report):
    """Reports two times in seconds, and fails if ours is not `target` times faster."""

    def judge(name, ours, theirs, target, rival="Popoto"):
        report(
            f"{name}: {rival} {theirs * 1e3:,.3f} ms, ebbtide {ours * 1e3:,.3f} ms, "
            f"{theirs / ours:,.1f} times faster (target {target:,.4g})"
        )
        assert theirs / ours >= target

    return judge


def pytest_terminal_summary(terminalreporter, config):
    if figures := config.stash.get(_FIGURES, None):
        terminalreporter.section("figures")
        terminalreporter.line("\n".join(figures))
