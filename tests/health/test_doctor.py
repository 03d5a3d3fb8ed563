"""Each kind of index is damaged, found and mended."""

import io
import json
import threading

import pytest

from ebbtide import CorruptData, InvalidValue, Memory, Store, StoreUnavailable, _core
from ebbtide.health import diagnose
from ebbtide.memory.bank import bank_of
from ebbtide.transfer.files import unspell
from tests import servers
from tests.cli.test_commands import as_json, run
from tests.embedders import Words
from tests.format.specimen import Letters, Note, fill
from tests.inspection import dump, second_client

INDEXES = {
    b"r": "rank",
    b"d": "directory",
    b"c": "closed",
    b"x": "expiry",
    b"k": "slot",
    b"b": "edge",
    b"t": "tombstone",
    b"u": "burial",
    b"p": "proposal",
    b"g": "policy",
    b"v": "waiting",
    b"qp": "lease",
}


@pytest.fixture
def filled(store, clock):
    fill(store, clock)
    return store


def kinds(diagnosis):
    return {problem.kind for problem in diagnosis.problems}


def facts(store):
    """The directory is left out, since its ceilings may be looser than its members need."""
    state = dump(store, logs=False)
    for key, value in state.items():
        if key.endswith(b":index"):
            state[key] = [member for member in value if member[:1] != b"d"]
        if key.endswith(b":side"):
            del value[b"head"]
    return state


def members(store, prefix):
    indexes = [item for item in dump(store).items() if item[0].endswith(b":index")]
    found = [(key, member) for key, held in indexes for member in held if member.startswith(prefix)]
    assert found
    return found


def assert_found_and_mended(store, expected, before):
    damaged = dump(store)
    found = diagnose(store)
    assert not found.ok and expected in kinds(found)
    assert dump(store) == damaged

    assert diagnose(store, repair=True).ok
    assert diagnose(store).problems == []
    assert facts(store) == before


def test_a_sound_store_has_no_problems(any_store, clock):
    fill(any_store, clock)
    before = dump(any_store)
    found = diagnose(any_store)
    assert found.ok and found.problems == []
    assert found.records == sum(len(v) - 1 for k, v in before.items() if k.endswith(b":rows"))
    assert diagnose(any_store, repair=True).problems == []
    assert dump(any_store) == before


def test_every_index_has_a_test(filled):
    indexes = [held for key, held in dump(filled).items() if key.endswith(b":index")]
    prefixes = {member[: 2 if member[:1] == b"q" else 1] for held in indexes for member in held}
    # The never-record log, the names of streams and the ids that were counted are facts.
    assert prefixes == {*INDEXES, b"", b"n", b"qn", b"w"}


def test_lost_members(filled):
    before = facts(filled)
    for prefix, index in INDEXES.items():
        for key, member in members(filled, prefix):
            filled._transport.client.zrem(key, member)
        assert_found_and_mended(filled, f"missing_{index}", before)


def test_members_of_nothing(filled):
    before = facts(filled)
    for prefix, index in INDEXES.items():
        for key, member in members(filled, prefix):
            altered = member[:4] + bytes([member[4] ^ 1]) + member[5:]
            filled._transport.client.zadd(key, {member + b"?": 0, altered: 0, prefix: 0})
        assert_found_and_mended(filled, f"stray_{index}", before)


def test_a_directory_whose_ceilings_are_too_low(store, clock):
    memory, client = Memory("alice", store=store), store._transport.client
    memory.remember("First.")
    [(key, low)] = members(store, b"d")
    clock.advance(days=1)
    memory.remember("Second.")
    client.zrem(key, members(store, b"d")[0][1])
    client.zadd(key, {low: 0})
    assert_found_and_mended(store, "missing_directory", facts(store))


def test_a_lost_index_is_rebuilt_and_ranks_as_before(store, clock, monkeypatch):
    monkeypatch.setenv("EBBTIDE_ENGINE", "server")
    for number in range(300):
        clock.advance(60)
        Note.create(agent="ada", name=f"n{number}", text="x", importance=0.3 + number % 7 / 10)
    query = Note.query.filter(agent="ada")
    best = [note.name for note in query.top_by_decay("relevance", n=20)]
    before, index = facts(store), Note._meta.table(("ada",)).keys.keys[2]
    store._transport.client.delete(index)
    assert diagnose(store, repair=True).ok
    before[index].remove(b"qnstream:notes")  # The next event enters it again.
    assert facts(store) == before
    assert [note.name for note in query.top_by_decay("relevance", n=20)] == best


@pytest.mark.parametrize("kind", ["log", "events", "side"])
def test_a_lost_key(store, kind):
    memory = Memory("alice", store=store)
    memory.remember_many(["Tea at four.", {"text": "Lunch at one.", "ttl": 60}])
    store._transport.client.delete(bank_of(memory).table.keys.keys[0][:-4] + kind.encode())
    assert "missing_key" in kinds(diagnose(store))
    assert diagnose(store, repair=True).ok
    memory.remember("Dinner at eight.")
    assert len(memory) == 3 and [entry.text[0] for entry in memory] == ["T", "L", "D"]
    assert diagnose(store).problems == []


def change_head(store, table, **changes):
    client, side = store._transport.client, table.keys.keys[1]
    client.hset(side, "head", _core.pack(_core.unpack(client.hget(side, "head")) | changes))


@pytest.mark.parametrize(
    "change", [{"serial": 0}, {"due": None}, {"graphs": []}, {"newest": 0}], ids=str
)
def test_a_stale_head(filled, change):
    before = facts(filled)
    change_head(filled, Note._meta.table(("ada",)), **change)
    assert_found_and_mended(filled, "stale_head", before)


def test_state_of_a_record_that_is_gone(filled):
    before, side = facts(filled), Note._meta.table(("ada",)).keys.keys[1]
    filled._transport.client.hset(side, mapping={b"ivalidity\0x": b"gone", b"sgone": bytes(24)})
    assert kinds(diagnose(filled)) == {"stray_identity", "stray_reads"}
    assert_found_and_mended(filled, "stray_identity", before)


def test_lost_vectors_are_embedded_again_and_stray_ones_are_reported(store):
    memory, client = Memory("alice", store=store, embedder=Letters()), store._transport.client
    memory.remember_many(["Tea at four.", "Lunch at one."])
    [segment] = [key for key in dump(store) if b":vectors:" in key]
    client.delete(segment)
    assert kinds(diagnose(store)) == {"missing_key", "missing_vectors", "stale_head"}
    assert diagnose(store, repair=True).ok and diagnose(store).problems == []
    assert memory.embed() == 2

    client.hset(segment, b"\0\1" + b"\xff" * 6, bytes(8))
    assert kinds(diagnose(store, repair=True)) == {"stale_head", "stray_vectors"}
    assert kinds(diagnose(store)) == {"stray_vectors"}
    memory.embed(replace=True)
    assert diagnose(store).problems == []


def test_a_lost_registry(any_store, clock):
    fill(any_store, clock)
    before = facts(any_store)
    for name in ("registry", "streams"):
        any_store._transport.client.delete(f"{any_store.namespace}:{name}")
    assert_found_and_mended(any_store, "unregistered", before)


def test_a_registry_entry_without_data_is_only_a_warning(store):
    store._registry.enter("ebbtide.Entry", ("ghost",))
    found = diagnose(store)
    assert found.ok and "ghost" in found.warnings[-1]
    diagnose(store, repair=True)
    assert store.banks() == []


def test_what_cannot_be_rebuilt_is_reported_and_kept(store):
    client = store._transport.client
    torn, newer, odd = (Memory(name, store=store) for name in ("torn", "newer", "odd"))
    ids = [memory.remember("Tea at four.").ids[0] for memory in (torn, newer, odd)]
    client.hset(bank_of(torn).table.keys.keys[0], ids[0], b"\x85\xa1")
    change_head(store, bank_of(newer).table, format=2)
    client.set(bank_of(odd).table.keys.keys[2], "not an index")

    found = diagnose(store, repair=True)
    left = {(p.partition[0], p.kind) for p in found.problems if not p.repaired}
    assert left == {
        ("torn", "unreadable_row"),
        ("newer", "newer_format"),
        ("odd", "unreadable_table"),
    }
    assert not found.ok and client.hget(bank_of(torn).table.keys.keys[0], ids[0]) == b"\x85\xa1"
    assert kinds(diagnose(store, bank="newer")) == {"newer_format"}


def test_live_writers_cause_no_alarm(store):
    memory = Memory("alice", store=second_client(store), max_records=300)
    memory.remember_many([f"Fact {number}." for number in range(300)])

    def write():
        for number in range(150):
            id = memory.remember(f"Value {number}.", key=f"k{number % 60}", ttl=99).ids[0]
            memory.report(id, "acted") if number % 3 else memory.forget(id)

    writer = threading.Thread(target=write)
    writer.start()
    found = [diagnose(store)]
    while writer.is_alive():
        found.append(diagnose(store, repair=len(found) % 2 == 1))
    assert [diagnosis.problems for diagnosis in found] == [[]] * len(found)


def test_settings_are_judged_even_where_commands_are_refused():
    with servers.start_server() as server, Store(server.url) as store:
        client = store._transport.client
        Memory("alice", store=store).remember("Tea at four.")
        client.config_set("maxmemory-policy", "allkeys-lru")
        found = diagnose(store)
        assert found.servers[0].persistence == "none"
        assert "appendonly yes" in found.warnings[0] and "noeviction" in found.warnings[1]

        client.execute_command("ACL", "SETUSER", "default", "-config")
        assert diagnose(store).warnings == found.warnings

        client.execute_command("ACL", "SETUSER", "default", "-info", "-scan")
        blind = diagnose(store)
        assert blind.ok and blind.records == 1 and len(blind.warnings) == 3

        server.stop()
        with pytest.raises(StoreUnavailable):
            diagnose(store)


def test_the_command(private_home):
    with Store() as store:
        Memory("alice", store=store).remember("Tea at four.")
        store._transport.client.zrem(*members(store, b"r")[0])
    damaged = run("doctor")
    assert damaged.returncode == 1 and "problem: bank 'alice': 1 missing_rank" in damaged.stdout
    mended = as_json("doctor", "--repair")
    assert mended["ok"] and mended["records"] == 1 and mended["warnings"] == []
    assert mended["servers"][0]["persistence"] == "append-only file, fsync always"


@pytest.mark.parametrize("cells", [{"text": b"s\xff"}, {"metadata.a": b"j{"}, {"key": b"?"}])
def test_a_value_that_cannot_be_read(memory, cells):
    [id] = memory.remember("Tea at four.").ids
    client, rows = memory.store._transport.client, bank_of(memory).table.keys.keys[0]
    client.hset(rows, id, _core.pack(_core.unpack(client.hget(rows, id)) | cells))
    [problem] = diagnose(memory.store).problems
    assert (problem.kind, problem.examples) == ("unreadable_row", [id])


DAMAGE = {
    "torn": lambda row: row[:-3],
    "no map": lambda row: b"\x07",
    "not msgpack": lambda row: b"\xc1",
    "bad value": lambda row: _core.pack(_core.unpack(row) | {"metadata.a": b"j{"}),
}


@pytest.mark.parametrize("embedder", [None, Words()], ids=["plain", "vectors"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_an_unreadable_row_is_named_and_set_aside(store, tmp_path, damage, embedder):
    writer = Memory("alice", store=store, embedder=embedder)
    bad, good = writer.remember_many(["Tea at four.", "Tea at five."]).ids
    client, rows = store._transport.client, bank_of(writer).table.keys.keys[0]
    client.hset(rows, bad, damaged := DAMAGE[damage](client.hget(rows, bad)))
    memory, aside = Memory("alice", store=second_client(store)), tmp_path / "aside.jsonl"
    calls = [lambda: memory.recall("tea"), lambda: memory.export(io.BytesIO())]
    for call in calls[:1] if damage == "bad value" else calls:
        with pytest.raises(CorruptData, match="ebbtide doctor --set-aside") as raised:
            call()
        assert bad in str(raised.value) or damage == "bad value"

    with pytest.raises(InvalidValue, match="cannot write"):
        diagnose(store, set_aside=tmp_path / "no folder" / "aside.jsonl")
    assert client.hget(rows, bad) == damaged

    found = diagnose(store, set_aside=aside)
    assert {p.kind for p in found.problems if not p.repaired} <= {"stray_vectors"}
    kept = json.loads(aside.read_text())
    assert (kept["field"], unspell(kept["value"], "")) == (bad, damaged)
    assert aside.stat().st_mode & 0o077 == 0
    assert [hit.id for hit in memory.recall("tea")] == [good]
    assert memory.export(io.BytesIO()).records == 1
    assert memory.remember("Tea at four.").stored == 1
    with pytest.raises(InvalidValue, match="exists"):
        diagnose(store, set_aside=aside)


def test_a_torn_row_is_set_aside_past_its_deadline_and_a_backup_brings_it_back(
    memory, clock, tmp_path
):
    ids = [memory.remember(f"Tea at {hour}.", ttl=ttl).ids[0] for hour, ttl in ((4, 9), (5, 999))]
    memory.export(tmp_path / "backup")
    for id in ids:
        memory.store._transport.client.hset(bank_of(memory).table.keys.keys[0], id, b"\x85\xa1")
    clock.advance(10)
    with pytest.raises(CorruptData, match="--set-aside"):
        memory.remember("Tea at six.")
    assert diagnose(memory.store, set_aside=tmp_path / "aside").ok
    assert memory.load(tmp_path / "backup").ok
    assert [entry.text for entry in memory] == ["Tea at 5."]


@pytest.mark.parametrize("field", [b"tgone", b"elinks\0node"])
def test_unreadable_state_is_set_aside(memory, tmp_path, field):
    memory.remember("Tea at four.")
    memory.store._transport.client.hset(bank_of(memory).table.keys.keys[1], field, b"\x85\xa1")
    with pytest.raises(CorruptData, match="--set-aside"):
        memory.export(io.BytesIO())
    assert diagnose(memory.store, set_aside=tmp_path / "aside").ok
    assert memory.export(io.BytesIO()).records == 1


@pytest.mark.parametrize("place", [3, 4], ids=["log", "events"])
def test_a_stream_of_another_type(memory, place):
    memory.remember("Tea at four.")
    memory.store._transport.client.set(bank_of(memory).table.keys.keys[place], "not a stream")
    assert kinds(diagnose(memory.store)) == {"unreadable_table"}


def test_a_repair_reaches_a_warm_mirror(memory):
    gone, kept = memory.remember_many(["Tea at four.", "Tea at five."]).ids
    reader = Memory("alice", store=second_client(memory.store))
    assert len(reader.recall("tea")) == 2
    memory.store._transport.client.hdel(bank_of(memory).table.keys.keys[0], gone)
    assert diagnose(memory.store, repair=True).ok
    assert [hit.id for hit in reader.recall("tea")] == [kept]


def test_vectors_that_lost_their_head_do_not_outlive_the_bank(store):
    memory = Memory("alice", embedder=Letters())
    memory.remember("Tea at four.")
    store._transport.client.delete(bank_of(memory).table.keys.keys[1])
    assert diagnose(store, repair=True).ok
    assert memory.erase() == 1 and dump(store) == {}


def test_a_bank_that_is_not_there_is_named(store):
    assert "no bank 'alcie'" in diagnose(store, bank="alcie").warnings[-1]
