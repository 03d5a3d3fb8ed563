import os
import time
import uuid

import pytest

import ebbtide

pytest_plugins = ["tests.server_fixtures"]

DAY = 86_400.0


class Clock:
    """A time that moves only when a test moves it. It starts at a UTC midnight."""

    def __init__(self):
        self.now = 20_000 * DAY

    def __call__(self):
        return self.now

    def advance(self, seconds=0.0, *, days=0.0):
        self.now += seconds + days * DAY


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def machine(monkeypatch):
    """Moves the machine to a time zone. It starts in UTC."""

    def move_to(zone):
        monkeypatch.setenv("TZ", zone)
        time.tzset()

    move_to("UTC")
    yield move_to
    monkeypatch.undo()
    time.tzset()


def _store_in_use(url, clock):
    """A store in a namespace of its own, which models use for the length of the test."""
    with ebbtide.Store(url, namespace=f"test-{uuid.uuid4().hex}", clock=clock) as store:
        store.url = url
        ebbtide.set_default_store(store)
        yield store
        ebbtide.set_default_store(None)


@pytest.fixture
def store(server_url, clock):
    yield from _store_in_use(server_url, clock)


@pytest.fixture
def any_store(any_url, clock):
    """The same on each of Redis, Valkey and a cluster."""
    yield from _store_in_use(any_url, clock)


@pytest.fixture
def memory(store):
    return ebbtide.Memory("alice", store=store)


@pytest.fixture(params=["server", "mirror"])
def engine(request, monkeypatch):
    monkeypatch.setenv("EBBTIDE_ENGINE", request.param)
    return request.param


@pytest.fixture
def rounds():
    """The seeds of a property test. EBBTIDE_TEST_ROUNDS multiplies their number."""
    return lambda usual: range(usual * int(os.environ.get("EBBTIDE_TEST_ROUNDS", "1")))
