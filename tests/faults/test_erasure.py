"""After `erase`, no key holds a bank's text, and on the private server no file does."""

import asyncio
import itertools
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

import ebbtide
from ebbtide import Memory, Store
from ebbtide.memory.bank import bank_of
from ebbtide.recipes import DefaultMemory
from ebbtide.store._transport.delivery import Transport
from ebbtide.store.server import process
from tests import servers
from tests.format import specimen
from tests.inspection import holds, keys_of
from tests.servers import wait_until

# In the bank's name and in everything that it is given.
MARK = "zanzibar"
BANK = f"{MARK}-bank"


def fill(store):
    """Leaves text in every kind of state: current, past, evicted, edited, forgotten, linked."""
    memory = Memory(BANK, store=store, max_records=4)
    for number in range(8):
        memory.remember(f"{MARK} fact {number}", tags=[MARK], metadata={MARK: MARK})
    for day in ("monday", "friday"):
        (keyed,) = memory.remember(f"{MARK} on {day}", key=f"{MARK}-day").ids
    memory.update(keyed, text=f"{MARK} on sunday")
    memory.report(keyed, "acted")
    memory.ingest([{"role": "user", "name": MARK, "content": f"{MARK} said"}], thread=MARK)
    memory.forget(memory.remember(f"{MARK} regretted").ids[0])
    with ebbtide.use_store(store):
        record = DefaultMemory.create(agent_id=BANK, content=f"{MARK} in a model")
        DefaultMemory.associations.link(DefaultMemory, record.pk, MARK)
    assert memory.evicted() and memory.recall(MARK)
    return memory


def files_with(home, text):
    found = []
    for path in filter(Path.is_file, home.rglob("*")):
        # A rewrite may rename or remove a file meanwhile.
        with suppress(FileNotFoundError):
            found += [path.name] * (text.encode() in path.read_bytes())
    return found


@pytest.fixture(params=[servers.redis_binary, servers.valkey_binary], ids=["redis", "valkey"])
def private(request, private_home, monkeypatch):
    monkeypatch.setenv("EBBTIDE_SERVER_BINARY", str(request.param()))
    with Store() as store:
        Memory("bystander", store=store).remember("unrelated and kept")
        yield store


def start_slow_rewrite(store):
    """Forks a rewrite, which so holds the text, and takes about half a second."""
    client = store._transport.client
    client.config_set("rdb-key-save-delay", 500_000 // client.dbsize())
    client.bgrewriteaof()
    client.config_set("rdb-key-save-delay", 0)
    return client


def assert_only_the_bystander_is_left(home, store):
    assert files_with(home, MARK) == []
    process.stop()
    assert files_with(home, MARK) == []
    assert [entry.text for entry in Memory("bystander", store=store)] == ["unrelated and kept"]
    assert store.banks() == ["bystander"]


def test_no_key_holds_the_text(store):
    memory = fill(store)
    assert holds(store, MARK)
    memory.erase()
    assert keys_of(store) == []


def test_every_kind_of_state_goes_with_its_bank(any_store, clock):
    specimen.fill(any_store, clock)
    for bank in ("alice", "ada"):
        Memory(bank, store=any_store).erase()
    for text in ("alice", "ada", "Ada", "Deploys", "choir"):
        assert not holds(any_store, text)
    assert holds(any_store, "Bo drinks")
    Memory("bo:b", store=any_store).erase()
    assert keys_of(any_store) == []


def test_an_erasure_cut_short_after_any_call_is_finished_by_the_next(store, monkeypatch):
    deliver = Transport._deliver

    def fail_after(count):
        calls = itertools.count(1)

        def delivered(*args):
            reply = deliver(*args)
            if next(calls) == count:
                raise ebbtide.WriteUncertain("the reply was lost")
            return reply

        return delivered

    memory = Memory(BANK, store=store)
    for count in itertools.count(1):
        memory.remember(MARK)
        specimen.Note.create(agent=BANK, name=MARK, text=f"{MARK} is in a public stream")
        with monkeypatch.context() as patch, suppress(ebbtide.WriteUncertain):
            patch.setattr(Transport, "_deliver", fail_after(count))
            memory.erase()
            break
        memory.erase()
        assert keys_of(store) == [], count
    assert count > 10


def test_a_bank_that_the_registry_has_lost_is_erased(store):
    memory = Memory(BANK, store=store)
    memory.remember(MARK)
    store._transport.client.delete(f"{store.namespace}:registry")
    assert memory.erase() == 1
    assert keys_of(store) == []


def test_no_file_holds_the_text(private, private_home):
    memory = fill(private)
    assert files_with(private_home, MARK)
    memory.erase()
    assert_only_the_bystander_is_left(private_home, private)


def test_nor_when_the_private_server_is_reached_by_its_url(private, private_home):
    fill(Store(f"unix://{process.status().socket}")).erase()
    assert_only_the_bystander_is_left(private_home, private)


def test_a_rewrite_that_began_before_the_erasure_does_not_count(private, private_home):
    memory = fill(private)
    client = start_slow_rewrite(private)
    assert client.info("persistence")["aof_rewrite_in_progress"]
    memory.erase()
    assert client.info("persistence")["aof_rewrites"] == 2
    assert_only_the_bystander_is_left(private_home, private)


def test_erasures_may_race_each_other(private, private_home):
    def write_and_erase(number):
        memory = Memory(f"{BANK}{number}", store=private)
        memory.remember(f"{MARK} number {number}.")
        memory.erase()
        return files_with(private_home, f"{MARK} number {number}.")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(write_and_erase, range(12))) == [[]] * 12
    assert_only_the_bystander_is_left(private_home, private)


def test_a_rewrite_that_a_crash_cut_short_leaves_no_copy(private, private_home):
    memory = fill(private)
    pid = process.status().pid

    def has_a_copy():
        return any(name.startswith("temp-") for name in files_with(private_home, MARK))

    start_slow_rewrite(private)
    # A child whose server is dead gives up at once, but one whose server is frozen goes on.
    os.kill(pid, signal.SIGSTOP)
    try:
        wait_until(has_a_copy, "the rewrite to copy the text")
    finally:
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not process.status().running, "the rewriting child to end")
    assert has_a_copy()
    memory.erase()
    assert_only_the_bystander_is_left(private_home, private)


def test_a_failed_rewrite_is_an_error_and_erasing_again_finishes(private, private_home):
    memory = fill(private)
    # The server cannot rename a finished rewrite onto a folder.
    obstacle = private_home / "server/appendonlydir/appendonly.aof.2.base.aof"
    obstacle.mkdir()
    with pytest.raises(ebbtide.StoreError, match=r"(?s)could not rewrite.*erase again"):
        memory.erase()
    assert files_with(private_home, MARK)
    obstacle.rmdir()
    assert memory.erase() == 0
    assert_only_the_bystander_is_left(private_home, private)


def test_forgotten_text_stays_in_the_files_until_the_next_rewrite(private, private_home):
    memory = Memory("bystander", store=private)
    memory.forget(memory.remember(MARK).ids[0])
    assert not holds(private, MARK)
    assert files_with(private_home, MARK)
    Memory("unused", store=private).erase()
    assert_only_the_bystander_is_left(private_home, private)


DAMAGE = {
    "no head": lambda client, keys, id: client.delete(keys[1]),
    "unreadable head": lambda client, keys, id: client.hset(keys[1], "head", "junk"),
    "unreadable expired row": lambda client, keys, id: client.hset(keys[0], id, b"\xc1"),
    "side of another type": lambda client, keys, id: client.set(keys[1], MARK),
    "index of another type": lambda client, keys, id: client.set(keys[2], MARK),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_bank_is_erased(store, clock, damage):
    memory, other = (Memory(name, embedder=specimen.Letters()) for name in (BANK, "other"))
    other.remember("kept")
    before = keys_of(store)
    [id] = memory.remember(MARK, ttl=60).ids
    specimen.Note.create(agent=BANK, name=MARK, text=f"{MARK} is in a public stream")
    DAMAGE[damage](store._transport.client, bank_of(memory).table.keys.keys, id)
    clock.advance(61)
    assert memory.erase() == 1
    assert keys_of(store) == before and not holds(store, MARK)


def test_damage_does_not_let_a_newer_format_be_erased(store):
    memory, client = Memory(BANK), store._transport.client
    memory.remember(MARK)
    specimen.Note.create(agent=BANK, name=MARK)
    client.hset(specimen.Note._meta.table((BANK,)).keys.keys[1], "head", "junk")
    client.hset(bank_of(memory).table.keys.keys[1], "head", ebbtide._core.pack({"format": 2}))
    before = keys_of(store)
    with pytest.raises(ebbtide.UnsupportedFormat):
        memory.erase()
    assert keys_of(store) == before


def stop_the_server():
    subprocess.run([sys.executable, "-m", "ebbtide", "server", "stop"], check=True)


def rewrites(store):
    return store._transport.client.info("persistence")["aof_rewrites"]


@pytest.mark.parametrize("call", ["forget", "forget_where", "update", "pop_item", "clear_session"])
def test_deleted_text_soon_leaves_the_files(private, private_home, call):
    memory = Memory("alice", store=private)
    if call in ("pop_item", "clear_session"):
        from ebbtide.integrations.openai_agents import EbbtideSession

        session = EbbtideSession("s", memory)
        asyncio.run(session.add_items([{"type": "function_call_output", "output": MARK}]))
        delete = lambda: asyncio.run(getattr(session, call)())  # noqa: E731
    else:
        (id,) = memory.remember(f"{MARK} regretted", tags=["old"]).ids
        delete = {
            "forget": lambda: memory.forget(id),
            "forget_where": lambda: memory.forget_where(tags=["old"]),
            "update": lambda: memory.update(id, text="Reworded."),
        }[call]
    assert files_with(private_home, MARK)
    delete()
    wait_until(lambda: not files_with(private_home, MARK), "the text to leave the files", 15)
    assert files_with(private_home, "unrelated and kept")


def test_a_run_of_calls_shares_its_rewrites(private, private_home):
    memory, before = Memory("alice", store=private), rewrites(private)
    for id in memory.remember_many(f"{MARK} {number}" for number in range(100)).ids:
        memory.forget(id)
    wait_until(lambda: not files_with(private_home, MARK), "the text to leave the files", 15)
    assert rewrites(private) - before <= 3


def test_a_stop_leaves_no_text_that_a_killed_process_forgot_or_that_expired(private, private_home):
    Memory("unused", store=private).remember(f"{MARK} for a moment", ttl=0.01)
    program = (
        "import os, ebbtide; memory = ebbtide.Memory('alice');"
        f"memory.forget(memory.remember('{MARK} regretted').ids[0]); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
    stop_the_server()
    assert files_with(private_home, MARK) == [] != files_with(private_home, "unrelated and kept")


def test_text_that_is_forgotten_as_python_exits_leaves_the_files(private, private_home):
    program = (
        "import atexit, ebbtide; memory = ebbtide.Memory('alice');"
        f"atexit.register(memory.forget, memory.remember('{MARK} regretted').ids[0])"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
    assert files_with(private_home, MARK) == []
