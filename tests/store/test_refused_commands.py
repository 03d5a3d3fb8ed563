"""Servers that refuse what hosted ones do: TIME above all."""

import io
import time
import types
import uuid

import pytest

from ebbtide import Memory, Store
from ebbtide.health import diagnose
from ebbtide.memory.bank import bank_of
from ebbtide.store import _clock
from tests import servers
from tests.servers import Proxy, start_server

REFUSED = ["time", "info", "config", "client", "script", "cluster", "keys", "function", "hello"]


@pytest.fixture(scope="module")
def forbidding():
    with start_server(servers.valkey_binary()) as server:
        rights = ["~*", "+@all", *(f"-{command}" for command in REFUSED)]
        server.admin.execute_command("ACL", "SETUSER", "app", "on", ">pw", *rights)
        yield server.url.replace("//", "//app:pw@")


@pytest.fixture(scope="module")
def renaming():
    with start_server(rename_command="TIME HOUR") as server:
        yield server


@pytest.fixture(scope="module")
def lacking(renaming):
    return renaming.url


@pytest.fixture(scope="module")
def outside_scripts_only(renaming):
    with Proxy(renaming) as proxy:
        proxy.edit = lambda request: request.replace(b"$4\r\nTIME\r\n", b"$4\r\nHOUR\r\n")
        yield proxy.url


@pytest.fixture
def skew(monkeypatch):
    """Sets this machine's clock wrong, as the store sees it."""

    def by(seconds):
        wrong = types.SimpleNamespace(time=lambda: time.time() + seconds)
        monkeypatch.setattr(_clock, "time", wrong)

    return by


@pytest.fixture
def bank():
    return uuid.uuid4().hex


def texts(memory):
    return [hit.text for hit in memory.recall("deploys")]


@pytest.mark.parametrize("kind", ["forbidding", "lacking", "outside_scripts_only"])
def test_everything_works_with_no_setting(request, kind, bank):
    url, started = request.getfixturevalue(kind), time.time()
    writer, reader = (Memory(bank, store=Store(url, namespace=bank)) for _ in range(2))
    writer.remember("Deploys are on Tuesday.", key="day")
    assert texts(reader) == texts(reader) == ["Deploys are on Tuesday."]
    (id,) = writer.remember("Deploys are on Friday.", key="day").ids
    assert texts(reader) == texts(writer) == ["Deploys are on Friday."]
    assert started - 1 < writer.get(id).at.timestamp() <= time.time()
    # This store's first request is no script.
    table = bank_of(Memory(bank, store=Store(url, namespace=bank))).table
    assert started - 1 < table.last_written() <= time.time()
    writer.export(file := io.BytesIO())
    assert b"Friday" in file.getvalue() and b'"latest"' not in file.getvalue()
    assert diagnose(writer.store).ok
    assert writer.erase() == 2


def test_the_write_that_meets_the_refusal_applies_once(forbidding, bank):
    taught = Memory(bank, store=Store(forbidding))
    first, second = (taught.remember(text).ids[0] for text in ("I like tea.", "We ship daily."))
    taught.report(first, "acted")
    fresh = Memory(bank, store=Store(forbidding))
    fresh.report(second, "acted")
    assert fresh.get(first).confidence == fresh.get(second).confidence


def test_the_servers_clock_is_used_where_it_can_be_read(outside_scripts_only, bank, skew):
    skew(86_400)
    memory = Memory(bank, store=Store(outside_scripts_only))
    (id,) = memory.remember("I like tea.").ids
    assert abs(memory.get(id).at.timestamp() - time.time()) < 60


def test_a_slow_clock_sees_and_replaces_what_a_fast_one_wrote(lacking, bank, skew):
    memory = Memory(bank, store=Store(lacking))
    skew(30)
    memory.remember("Deploys are on Tuesday.", key="day")
    skew(0)
    assert texts(memory) == texts(memory) == ["Deploys are on Tuesday."]
    memory.remember("Deploys are on Friday.", key="day")
    assert texts(memory) == texts(memory) == ["Deploys are on Friday."]


def test_a_wrong_clock_does_not_move_the_others(lacking, bank, skew):
    memory = Memory(bank, store=Store(lacking))
    skew(86_400)
    memory.remember("I like tea.")
    skew(0)
    assert bank_of(memory).table.head()[0] <= time.time()
    (id,) = memory.remember("We ship daily.").ids
    assert memory.get(id).at.timestamp() <= time.time()
