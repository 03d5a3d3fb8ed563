"""No script's work grows with the bank. Work is counted here: benches/script_times.py times it."""

import pytest

from ebbtide import Memory, Store
from ebbtide.health import diagnose
from tests import servers

LARGE = "." * 2**19


@pytest.fixture
def server():
    with servers.start_server() as server:
        yield server


@pytest.fixture
def store(server, clock):
    with Store(server.url, clock=clock) as store:
        yield store


def scripts_of(server, call):
    """The commands that each script of the call ran, as the server logs them."""
    with server.admin.monitor() as monitor:
        call()
        server.admin.echo("the end")
        scripts = []
        for seen in monitor.listen():
            if seen["command"] == "ECHO the end":
                return scripts
            if seen["client_type"] == "lua":
                scripts[-1].append(seen["command"])
            else:
                scripts.append([])


def test_eviction_does_not_walk_past_the_pins_each_time(server, store):
    memory = Memory("alice", store=store, max_records=1200)
    memory.remember_many({"text": f"pin {n}", "pinned": True, "at": 1e9} for n in range(1000))
    memory.remember_many(f"note {number}" for number in range(201))
    turns = [{"role": "user", "content": f"turn {number}"} for number in range(20)]
    assert sum(map(len, scripts_of(server, lambda: memory.ingest(turns)))) < 2000
    assert len(memory) == 1200 and sum(entry.pinned for entry in memory) == 1000


def test_the_values_of_one_key_on_one_date_cost_the_same_each(server, store):
    def commands(count):
        values = [{"text": f"value {n}", "key": "k", "at": "2020-01-01"} for n in range(count)]
        memory = Memory(f"bank{count}", store=store)
        return sum(map(len, scripts_of(server, lambda: memory.remember_many(values))))

    assert commands(400) < 5 * commands(100)


@pytest.mark.parametrize("call", ["forget_where", "expiry", "doctor", "eviction"])
def test_large_entries_are_handled_a_few_at_a_time(server, store, clock, call):
    memory = Memory("alice", store=store)
    memory.remember_many({"text": f"{n}{LARGE}", "tags": ["large"], "ttl": 60} for n in range(40))
    memory.entries()
    clock.advance(120 * (call == "expiry"))
    calls = {
        "forget_where": lambda: memory.forget_where(tags=["large"]),
        "expiry": lambda: len(memory),
        "doctor": lambda: diagnose(store),
        "eviction": lambda: Memory("alice", store=store, max_records=1).remember("Small."),
    }
    server.admin.config_resetstat()
    calls[call]()
    stats = server.admin.info("commandstats")
    assert sum(of["calls"] for name, of in stats.items() if "evalsha" in name) >= 10
    assert len(memory) == {"doctor": 40, "eviction": 1}.get(call, 0)
