"""Partitions, namespaces, the format version and the clock, on Redis, Valkey and a cluster."""

import subprocess
import sys
import time
from datetime import UTC, datetime

import pytest
from redis.crc import key_slot

import ebbtide
from ebbtide import Memory, Store, _core
from ebbtide.memory.bank import bank_of
from tests.inspection import dump, holds, keys_of, second_client


class Fact(ebbtide.Model):
    agent = ebbtide.KeyField()
    name = ebbtide.KeyField()
    links = ebbtide.CoOccurrenceField()

    class Meta:
        partition_by = "agent"


AWKWARD_NAMES = ["a", "a:b", "*", "{a}", "None", "A", "a ", "%", "%25", "}{", "{}", "a\0", "é/\n"]


def test_awkward_bank_names_are_separate_banks(any_store):
    for name in AWKWARD_NAMES:
        Memory(name).remember(f"salary note {name!r}")
    assert any_store.banks() == sorted(AWKWARD_NAMES)
    for name in AWKWARD_NAMES:
        assert [hit.text for hit in Memory(name).recall("salary")] == [f"salary note {name!r}"]
    assert Memory("*").erase() == 1
    assert len(any_store.banks()) == len(AWKWARD_NAMES) - 1


def test_an_agents_models_share_a_slot_and_agents_spread(any_store):
    Memory("{alice}").remember("one")
    Fact.create(agent="{alice}", name="two")
    assert len({key_slot(key) for key in keys_of(any_store) if b"alice" in key}) == 1
    assert len({bank_of(Memory(f"{{x}}{number}")).table.keys.slot for number in range(20)}) > 15


def test_a_table_has_the_same_keys_however_full_it_is(any_store):
    memory = Memory("alice")
    first = memory.remember("one", key="k", ttl=50, tags=["t"]).ids[0]
    keys = keys_of(any_store)
    assert set(bank_of(memory).table.keys.keys) < set(keys)
    memory.remember_many(f"note {number}" for number in range(50))
    assert keys_of(any_store) == keys
    memory.forget(first)
    memory.forget_where(since=0)
    assert keys_of(any_store) == keys


def test_reading_creates_nothing(any_store):
    memory = Memory("alice")
    assert (memory.recall("x"), len(memory), memory.forget("x"), memory.erase()) == (
        [],
        0,
        False,
        0,
    )
    assert (Fact.query.all(), Fact(agent="a", name="b").delete()) == ([], False)
    assert keys_of(any_store) == []


def test_one_pipeline_changes_several_models_or_none(any_store):
    class Other(Fact):
        pass

    def pipeline_with(last):
        pipeline = ebbtide.batch()
        Fact.create(pipeline, agent="a", name="one")
        Other.create(pipeline, agent="a", name="two")
        last(pipeline)
        return pipeline

    Fact.create(agent="a", name="zero"), Other.create(agent="a", name="zero")
    gone = Fact.create(agent="a", name="gone")
    gone.delete()
    before = dump(any_store)
    with pytest.raises(ebbtide.RecordDeleted):
        pipeline_with(gone.save).execute()
    assert dump(any_store) == before
    assert pipeline_with(lambda _: None).execute() == [True, True]
    assert (Fact.query.count(), Other.query.count()) == (2, 2)


def test_erasing_a_partition_leaves_nothing_of_it(any_store):
    Memory("bob").remember("Bob's salary is 20")
    Fact.create(agent="bob", name="x")
    before = dump(any_store)
    alice = Memory("alice", max_records=1)
    alice.remember_many(["Alice's salary is 10", "evicts it", "off the record: a raise"])
    Fact.links.link(Fact, Fact.create(agent="alice", name="x").pk, "payroll")
    alice.recall("salary")

    assert alice.erase() == 1

    assert dump(any_store) == before
    assert not holds(any_store, "alice")
    assert alice.recall("evicts") == []
    assert alice.remember("anew").stored == len(alice) == 1


def test_namespaces_do_not_meet(any_store):
    with Store(any_store.url, namespace=any_store.namespace + ":inner") as inner:
        Memory("alice").remember("outer note")
        Memory("alice", store=inner).remember("inner note")
        assert Memory("alice").erase() == 1
        assert [entry.text for entry in Memory("alice", store=inner)] == ["inner note"]


@pytest.mark.parametrize("namespace", ["", "a{b}", "a b", "*", 3])
def test_a_bad_namespace_is_refused(namespace):
    with pytest.raises(ebbtide.EbbtideError, match="namespace"):
        Store("redis://127.0.0.1:1", namespace=namespace)


def test_a_newer_format_is_refused_by_name(any_store):
    memory = Memory("alice")
    memory.remember("kept")
    # A loaded mirror asks without a script, and must refuse too.
    assert memory.recall("kept")
    client, side = any_store._transport.client, bank_of(memory).table.keys.keys[1]
    head = _core.unpack(client.hget(side, "head"))
    client.hset(side, "head", _core.pack(head | {"format": 7}))
    before = dump(any_store)
    for call in (lambda: memory.recall("kept"), lambda: memory.remember("new"), memory.erase):
        with pytest.raises(ebbtide.UnsupportedFormat, match=r"format 7.*format 1"):
            call()
    assert dump(any_store) == before


def test_a_damaged_row_is_an_error_not_a_crash(store):
    memory = Memory("alice")
    id = memory.remember("kept").ids[0]
    store._transport.client.hset(bank_of(memory).table.keys.keys[0], id, b"\xdf\xff\xff\xff\xff")
    for call in (lambda: memory.get(id), lambda: memory.recall("kept")):
        with pytest.raises(ebbtide.CorruptData):
            call()


def test_the_registry_is_read_in_pages(store):
    for number in range(2100):
        store._registry.enter("Fact", (str(number),))
    store._registry.enter("Fact2", ("7",))
    assert sorted(int(part) for (part,) in store._registry.partitions("Fact")) == list(range(2100))
    assert store._registry.models_in(("7",)) == ["Fact", "Fact2"]


def test_the_default_clock_is_the_servers(store, monkeypatch):
    started = time.time()
    monkeypatch.setattr(time, "time", lambda: 0.0)
    memory = Memory("alice", store=Store(store.url, namespace=store.namespace))
    assert memory.get(memory.remember("now").ids[0]).at.timestamp() >= started


@pytest.mark.parametrize("clock", [1e9, "2001-09-09T01:46:40", lambda: 10**9])
def test_a_clock_may_be_a_time_or_a_function(store, clock):
    memory = Memory("alice", store=Store(store.url, namespace=store.namespace, clock=clock))
    assert memory.get(memory.remember("then").ids[0]).at == datetime.fromtimestamp(1e9, UTC)


def test_the_url_is_read_on_first_use(store, monkeypatch):
    ebbtide.set_default_store(None)
    monkeypatch.setenv("REDIS_URL", "redis://127.0.0.1:1")
    monkeypatch.setenv("EBBTIDE_URL", store.url)
    monkeypatch.setenv("EBBTIDE_NAMESPACE", store.namespace)
    Memory("alice").remember("here")
    assert second_client(store).banks() == ["alice"]


def test_importing_opens_nothing_and_loads_nothing_heavy():
    program = (
        "import sys\n"
        "sys.addaudithook(lambda event, _: event == 'socket.connect' and sys.exit('connected'))\n"
        "import ebbtide, ebbtide.recipes\n"
        "heavy = {'numpy', 'click', 'rattler', 'onnxruntime', 'openai'} & set(sys.modules)\n"
        "sys.exit(str(heavy) if heavy else 0)"
    )
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
