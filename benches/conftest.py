"""What the races share: one server for both libraries, and the table of figures at the end."""

import importlib
import itertools
import math
import os
import statistics

import pytest

import ebbtide
from benches.timing import seconds
from tests import servers

_TURNS = 10
_FIGURES = pytest.StashKey[list[str]]()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with servers.start_server() as started, pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("EBBTIDE_")]:
            if name != "EBBTIDE_BENCH_SET":
                patch.delenv(name)
        patch.setenv("EBBTIDE_HOME", str(tmp_path_factory.mktemp("home")))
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
def medians(benchmark):
    """Returns the median seconds of our call and of a rival's. `setup` runs before each of ours.

    They take turns, since a shared machine's speed changes from second to second.
    """

    def in_turns(ours, theirs, rounds=200, their_rounds=200, setup=lambda: None):
        turns, their_times, calls = min(rounds, their_rounds, _TURNS), [], itertools.count()

        def before_ours():
            if next(calls) % math.ceil(rounds / turns) == 0:
                their_times.extend(seconds(theirs) for _ in range(their_rounds // turns))
            setup()

        benchmark.pedantic(ours, setup=before_ours, rounds=rounds)
        return benchmark.stats["median"], statistics.median(their_times)

    return in_turns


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
