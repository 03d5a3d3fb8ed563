"""A mirror sees every acknowledged write, whatever happened to the server or the process."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import ebbtide
from ebbtide import Memory, Store, _core
from ebbtide.memory.bank import bank_of
from ebbtide.store.table import Step
from tests import servers
from tests.inspection import second_client


def texts(memory):
    return sorted(entry.text for entry in memory)


def notes(count, word="note"):
    return [f"{word} {number}" for number in range(count)]


@pytest.fixture
def syncs(monkeypatch):
    """The reply to each sync call."""
    replies, timed = [], Step.timed

    def spy(step):
        now, reply = timed(step)
        replies.extend([reply] if step.operation == "read.sync" else [])
        return now, reply

    monkeypatch.setattr(Step, "timed", spy)
    return replies


def test_a_warm_read_is_one_round_trip_with_only_the_changes(any_store, syncs):
    reader, writer = Memory("a"), Memory("a", store=second_client(any_store))
    writer.remember_many(notes(300))
    reader.recall("note")
    syncs.clear()
    reader.recall("note")
    writer.remember("zeppelin")
    assert [hit.text for hit in reader.recall("zeppelin")] == ["zeppelin"]
    (changed,) = syncs
    assert not changed.reset and b"note" not in changed.packed


def test_a_read_makes_one_round_trip_while_the_writers_stay_the_same(any_store, monkeypatch):
    reader, writer = Memory("a"), Memory("a", store=second_client(any_store))
    trips, deliver = [], any_store._transport._deliver

    def trips_of_a_read():
        trips.clear()
        assert len(reader.recall("note", 99)) == len(writer)
        return len(trips)

    writer.remember("note 0")
    trips_of_a_read()
    monkeypatch.setattr(any_store._transport, "_deliver", lambda *a: trips.append(a) or deliver(*a))
    counts = []
    for number, who in enumerate([None, reader, None, writer, writer, None, None], 1):
        if who:
            who.remember(f"note {number}")
        counts.append(trips_of_a_read())
    # Only the first change by another client comes as a surprise.
    assert counts == [1, 1, 1, 2, 1, 1, 1]


def test_a_write_brings_its_own_change_back_but_hides_no_other(any_store, syncs):
    mine, other = Memory("a"), Memory("a", store=second_client(any_store))
    first = mine.remember("first").ids[0]
    assert texts(mine) == ["first"]
    syncs.clear()
    mine.update(first, text="edited")
    assert texts(mine) == ["edited"]
    mine.forget(first)
    assert texts(mine) == [] == syncs
    other.remember("before")
    mine.remember("mine")
    assert texts(mine) == ["before", "mine"]
    mine.remember("more")
    other.remember("after")
    assert texts(mine) == ["after", "before", "mine", "more"]


def test_a_quiet_mirror_sees_a_deadline_pass(any_store, clock):
    memory = Memory("a")
    memory.remember("brief", ttl=10)
    assert texts(memory) == texts(memory) == ["brief"]
    clock.advance(10)
    assert texts(memory) == []


def test_a_trimmed_log_reloads_in_bounded_chunks(any_store, syncs):
    reader, writer = Memory("a"), Memory("a", store=second_client(any_store))
    gone = writer.remember("gone").ids[0]
    assert texts(reader) == ["gone"]
    writer.forget(gone)
    writer.remember_many(notes(4500))
    syncs.clear()
    assert texts(reader) == sorted(notes(4500))
    assert syncs[0].reset and len(syncs) >= 4


def test_large_rows_load_a_few_at_a_time(store, syncs):
    reader, writer = Memory("a"), Memory("a", store=second_client(store))
    writer.remember("first")
    assert len(texts(reader)) == 1
    writer.remember_many(f"{number} {'word ' * 200_000}" for number in range(8))
    assert len(texts(reader)) == 9
    assert max(len(step.packed) for step in syncs) < 4 << 20


def test_writes_between_the_chunks_of_a_load_are_seen(any_store, monkeypatch):
    writer = Memory("a", store=second_client(any_store))
    ids, timed, rounds = writer.remember_many(notes(3000)).ids, Step.timed, []

    def meddle(step):
        if step.operation == "read.sync" and step.args.get("scan"):
            rounds.append(None)
            for _ in range(20):
                writer.forget(ids.pop())
                writer.update(ids.pop(), text=f"edited {len(ids)}")
            writer.remember_many(notes(400, f"round{len(rounds)}"))
        return timed(step)

    with monkeypatch.context() as patch:
        patch.setattr(Step, "timed", meddle)
        loaded = texts(Memory("a"))
    assert len(rounds) > 1
    assert loaded == texts(writer)


def test_an_erasure_by_another_client_is_seen(any_store):
    reader, writer = Memory("a"), Memory("a", store=second_client(any_store))
    writer.remember("old")
    assert texts(reader) == ["old"]
    writer.erase()
    assert texts(reader) == []
    writer.remember("new")
    assert texts(reader) == ["new"]


def test_a_flush_and_a_restored_dump_are_seen():
    with servers.start_server(servers.redis_binary()) as server, Store(server.url) as store:
        reader, client = Memory("a", store=store), store._transport.client
        writer = Memory("a", store=Store(server.url))
        writer.remember("in the dump")
        dumps = {key: client.dump(key) for key in client.scan_iter()}
        writer.remember("after the dump")
        assert len(texts(reader)) == 2

        client.flushall(), client.script_flush()
        for key, value in dumps.items():
            client.restore(key, 0, value)
        writer.remember("another future")
        assert texts(reader) == ["another future", "in the dump"]

        client.flushall()
        assert texts(reader) == []


def test_a_restore_with_the_clock_behind_the_log_is_seen(store):
    reader, writer = Memory("a"), Memory("a", store=second_client(store))
    client, (_, side, _, log, _) = store._transport.client, bank_of(reader).table.keys.keys
    writer.remember("in the dump")
    # An id from the far future is what a clock that has stepped back leaves behind.
    cursor = client.xadd(log, {"r": ""}, id="9000000000000-0")
    head = _core.unpack(client.hget(side, "head"))
    client.hset(side, "head", _core.pack(head | {"cursor": cursor}))
    dumps = {key: client.dump(key) for key in bank_of(reader).table.keys.keys}
    writer.remember("one future")
    assert texts(reader) == ["in the dump", "one future"]
    for key, value in dumps.items():
        client.restore(key, 0, value, replace=True)
    writer.remember("another future")
    assert texts(reader) == ["another future", "in the dump"]


def test_a_log_that_is_ahead_of_its_head_starts_again(store):
    reader, writer = Memory("a"), Memory("a", store=second_client(store))
    writer.remember("before")
    assert texts(reader) == ["before"]
    store._transport.client.xadd(bank_of(reader).table.keys.keys[3], {"r": ""}, id="5000-0")
    writer.remember("after")
    assert texts(reader) == ["after", "before"]


def test_the_log_keeps_a_count_of_changes_however_they_are_batched(store):
    memory = Memory("a")
    memory.remember_many(notes(6000))
    entries = store._transport.client.xrange(bank_of(memory).table.keys.keys[3])
    counts = [int(id.partition(b"-")[0]) for id, _ in entries]
    assert 4096 - 32 <= counts[-1] - counts[0] < 4096 + 512
    assert len(entries) < 200


def test_mirrors_stay_within_their_budget(store, monkeypatch):
    monkeypatch.setenv("EBBTIDE_MIRROR_BYTES", "400000")
    small = second_client(store)
    banks = [Memory(str(number), store=small) for number in range(12)]
    for memory in banks:
        memory.remember_many(notes(200))
    for memory in banks:
        assert len(memory.recall("note")) == len(banks[0].recall("note")) == 10
        assert 0 < small._mirrors.size <= 400_000
    loaded = [small._mirrors.is_loaded(bank_of(memory).table) for memory in banks]
    assert loaded[0] and loaded[-1] and not loaded[1]


def test_a_bad_budget_is_named(monkeypatch):
    monkeypatch.setenv("EBBTIDE_MIRROR_BYTES", "lots")
    with pytest.raises(ebbtide.InvalidValue, match="EBBTIDE_MIRROR_BYTES"):
        Store("redis://127.0.0.1:1")


def test_threads_share_a_store_and_read_their_writes(any_store):
    memory = Memory("a")

    def work(number):
        text = f"worker{number}"
        memory.remember(text)
        return memory.recall(text)[0].text == text

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(200)))
    assert len(memory) == 200


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_works_while_another_thread_holds_the_mirror(any_store):
    memory = Memory("a")
    memory.remember("before")
    holding, done = threading.Event(), threading.Event()

    def hold():
        with any_store._mirrors.of(bank_of(memory).table):
            holding.set()
            done.wait()

    threading.Thread(target=hold).start()
    holding.wait()
    if (child := os.fork()) == 0:
        code = 1
        try:
            memory.remember("child")
            code = int(texts(memory) != ["before", "child"])
        finally:
            os._exit(code)
    done.set()
    assert os.waitpid(child, 0)[1] == 0
    assert texts(memory) == ["before", "child"]


def test_a_scan_that_passes_over_threads_finds_what_reading_every_row_does(memory):
    for number in range(30):
        thread = [None, "a/CLAUDE.md", "b/CLAUDE.md", "chat"][number % 4]
        said = {"role": "user", "content": f"turn {number}", "time": 1.7e9 + number}
        memory.ingest([said], thread=thread)
    memory.forget(memory.entries()[0])
    chat, files = {"in": ("thread", [b"schat"])}, {"endswith": ("thread", "/CLAUDE.md")}
    late, sizes = {"gt": ("at", 1.7e9 + 20)}, []
    conditions = [chat, {"in": ("thread", [b"n"])}, {"any": []}, {"any": [chat, late]}]
    with bank_of(memory).table.mirror() as mirror:
        for condition in (*conditions, {"any": [files, {"all": [chat, late]}]}):
            found = mirror.select({"scope": {"filter": condition}})
            assert found == mirror.select({"scope": {"filter": {"not": {"not": condition}}}})
            sizes.append(len(found))
    assert sizes == [7, 7, 0, 14, 17]
