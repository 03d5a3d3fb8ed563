"""A new process starts from a snapshot, which gives the same answers and outlasts no text."""

import io
import logging
import random
import shutil

import pytest

from ebbtide import InvalidValue, Memory, Store, _core
from ebbtide.memory.bank import bank_of
from ebbtide.store import mirror, snapshots
from ebbtide.store.table import Step
from tests import servers
from tests.inspection import second_client

SAID = [
    "I live in Leeds",
    "just moved to Porto",
    "I am allergic to shellfish",
    "Always indent with tabs.",
    "Actually, indent with spaces instead of tabs.",
    "my therapist is Dr Okafor",
]
QUESTIONS = ["where do I live?", "book me a restaurant", "how do we indent?", "therapist", "parcel"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("EBBTIDE_HOME", str(tmp_path))
    monkeypatch.setattr(mirror, "LARGE_BANK", 20)
    return tmp_path / "snapshots"


@pytest.fixture
def loads(monkeypatch):
    """A mark for each time that a table was read from its start."""
    marks, timed = [], Step.timed

    def spy(step):
        now, reply = timed(step)
        marks.extend([step] if step.operation == "read.sync" and reply and reply.reset else [])
        return now, reply

    monkeypatch.setattr(Step, "timed", spy)
    return marks


def filled(memory):
    for number, text in enumerate(SAID):
        memory.ingest([{"role": "user", "content": text, "time": 1.7e9 + number * 9e4}])
    memory.remember_many(f"parcel {number} went to depot {number % 7}" for number in range(210))
    return memory


@pytest.fixture
def bank(memory):
    """It has a snapshot."""
    filled(memory).recall("parcel")
    return memory


def anew(memory):
    return Memory(memory.bank, store=second_client(memory.store))


def answers(memory):
    hits = [[(h.id, h.amended_by, dict(h.why)) for h in memory.recall(q)] for q in QUESTIONS]
    contexts = [memory.context(q).text for q in QUESTIONS]
    return hits, contexts, memory.profile().text, list(memory), memory.amendments()


def key_of(memory):
    return _core.unpack(bank_of(memory).table.head()[1]).get("snapshot_key")


def test_a_new_store_loads_no_row_and_answers_alike(any_store, loads, folder):
    expected = answers(filled(Memory("a")))
    (file,) = folder.iterdir()
    loads.clear()
    written = file.read_bytes()
    assert answers(anew(Memory("a"))) == expected
    assert not loads and file.read_bytes() == written
    assert b"parcel" not in written and b"Okafor" not in written
    assert file.stat().st_mode & 0o777 == 0o600


def test_it_follows_later_changes_as_a_full_load_would(bank, loads, monkeypatch, rounds):
    for seed in rounds(3):
        draw = random.Random(seed)
        ids = [entry.id for entry in bank]
        bank.remember(draw.choice(["I live in Berlin now", "use tabs instead of spaces"]))
        bank.retract(draw.choice(ids))
        bank.report(draw.sample(ids, 3), "acted")
        loads.clear()
        restored = anew(bank)
        restored.recall("parcel")
        assert not loads
        # What it restored must also be sound to take things out of.
        restored.forget(draw.sample(ids, 20))
        with monkeypatch.context() as patch:
            patch.setenv("EBBTIDE_SNAPSHOT_BYTES", "0")
            assert answers(restored) == answers(anew(bank))
        anew(bank).recall("parcel")


def expire(memory, id):
    memory.update(id, ttl=5)
    memory.store._clock.advance(6)
    len(memory)


LOSSES = {
    "forget": lambda memory, id: memory.forget(id),
    "forget_where": lambda memory, _: memory.forget_where(role="user"),
    "edit": lambda memory, id: memory.update(id, text="nothing to see"),
    "evict": lambda memory, id: memory.evict(id),
    "expiry": expire,
    "erase": lambda memory, _: memory.erase(),
}


@pytest.mark.parametrize("lose", LOSSES.values(), ids=LOSSES)
def test_the_key_goes_with_the_text_whichever_machine_deletes(bank, lose, folder, monkeypatch):
    id, key, (file,) = bank.recall("therapist")[0].id, key_of(bank), folder.iterdir()
    with monkeypatch.context() as patch:
        patch.setenv("EBBTIDE_HOME", str(folder.parent / "another machine"))
        lose(anew(bank), id)
    assert key not in (bank_of(bank).table.head()[1] or b"")
    assert not any("Okafor" in entry.text for entry in anew(bank))
    assert not file.exists() or not _core.Mirror.restored(file, key, file.name)


@pytest.mark.parametrize("metadata", [{"phone": "555 0100"}, {"room #": "12"}, {"lat": 53.8}])
def test_lost_metadata_counts_as_text_and_an_outcome_does_not(bank, metadata):
    id = bank.remember("a note", metadata=metadata).ids[0]
    bank.report(id, "acted")
    bank.remember("a note")
    assert key_of(bank)
    bank.update(id, metadata=None)
    assert not key_of(bank)


def test_text_that_goes_during_a_load_is_in_no_snapshot(memory, folder, monkeypatch):
    id, fetch = filled(memory).remember("Okafor again").ids[0], snapshots.Snapshot.fetch_key
    late = lambda snapshot: anew(memory).forget(id) and fetch(snapshot)  # noqa: E731
    monkeypatch.setattr(snapshots.Snapshot, "fetch_key", late)
    memory.recall("parcel")
    (file,) = folder.iterdir()
    copy, _ = _core.Mirror.restored(file, key_of(memory), file.name)
    assert copy.rows() and not copy.select({"keys": [id]}, 0.0)


def test_a_backup_that_brings_the_key_back_does_not_keep_later_text(bank, folder):
    client, keys = bank.store._transport.client, bank_of(bank).table.keys.keys
    backup = {key: client.dump(key) for key in keys}
    id = bank.remember_many(["said after the backup", *map(str, range(250))]).ids[0]
    anew(bank).recall("parcel")
    for key, value in backup.items():
        client.restore(key, 0, value, replace=True)
    bank.remember_many(f"another future {number}" for number in range(300))
    assert anew(bank).recall("future")
    (file,) = folder.iterdir()
    assert not _core.Mirror.restored(file, key_of(bank), file.name)[0].select({"keys": [id]}, 0.0)


def test_erasing_deletes_the_file_and_an_export_has_no_key(bank, folder):
    bank.export(exported := io.BytesIO())
    assert b"snapshot" not in exported.getvalue()
    bank.erase()
    assert not list(folder.iterdir())


@pytest.mark.parametrize(
    "damage", [lambda b: b[:100], lambda b: b"", lambda b: b"x" + b[1:-1] + b"x"]
)
def test_a_damaged_file_is_replaced(bank, folder, damage, loads):
    (file,) = folder.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    for expected_loads in (1, 0):
        loads.clear()
        assert answers(anew(bank)) == answers(bank)
        assert len(loads) == expected_loads


def test_another_banks_file_is_not_taken(bank, folder):
    other = Memory("other")
    other.remember("only this")
    shutil.copy(next(folder.iterdir()), folder / snapshots.label_of(bank_of(other).table))
    assert [entry.text for entry in anew(other)] == ["only this"]


def test_one_that_is_far_behind_is_written_again(bank, folder):
    before = (file := next(folder.iterdir())).stat().st_size
    bank.remember_many(f"crate {number}" for number in range(250))
    assert anew(bank).recall("crate")
    assert file.stat().st_size > before


def test_a_machine_with_no_file_takes_the_key_without_a_write(bank, folder, monkeypatch):
    shutil.rmtree(folder)
    monkeypatch.setattr(snapshots, "_key", lambda _: pytest.fail("it wrote"))
    assert anew(bank).recall("parcel") and any(folder.iterdir())


def test_a_small_bank_has_none(memory, folder):
    memory.remember("a note")
    assert memory.recall("note") and not folder.exists() and not key_of(memory)


def test_the_folder_keeps_to_its_budget(bank, folder, monkeypatch):
    (first,) = folder.iterdir()
    monkeypatch.setenv("EBBTIDE_SNAPSHOT_BYTES", str(int(2.5 * first.stat().st_size)))
    for name in "abc":
        filled(Memory(name)).recall("parcel")
    assert len(list(folder.iterdir())) == 2 and not first.exists()
    monkeypatch.setenv("EBBTIDE_SNAPSHOT_BYTES", "1 GB")
    with pytest.raises(InvalidValue, match="EBBTIDE_SNAPSHOT_BYTES"):
        anew(bank).recall("parcel")


def test_a_folder_that_cannot_be_written_only_costs_time(memory, folder, caplog):
    folder.write_text("in the way")
    with caplog.at_level(logging.INFO):
        assert filled(memory).recall("parcel")
    assert "snapshot was not written" in caplog.text


def test_a_user_who_may_only_read_does_without(folder):
    with servers.start_server() as server, Store(server.url) as store:
        filled(Memory("a", store=store))
        server.admin.execute_command("ACL", "SETUSER", "r", "on", ">pw", "~*", "+@all", "-@write")
        with Store(server.url.replace("://", "://r:pw@")) as reading:
            assert Memory("a", store=reading).recall("parcel")
    assert not folder.exists()
