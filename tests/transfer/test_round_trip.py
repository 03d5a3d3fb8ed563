import asyncio
import gzip
import io
import uuid

import pytest

import ebbtide
from ebbtide import AsyncMemory, Defaults, Memory, StoreError, _core
from ebbtide.health import diagnose
from ebbtide.memory.bank import bank_of
from ebbtide.recipes import PolicyEntry
from ebbtide.store.table import Schema, Step
from ebbtide.streams.consumer import Group
from tests.cli.test_commands import as_json, run
from tests.format.specimen import DAY, ODD_VALUES, Letters, Note, fill
from tests.inspection import dump, holds
from tests.transfer.helpers import exported, load, unordered


def elsewhere(store):
    return ebbtide.Store(store.url, namespace=f"test-{uuid.uuid4().hex}", clock=store._clock)


def unpacked(packed):
    """Lua orders a map's names by chance. Where vectors lie is no fact of a record."""
    value = _core.unpack(packed)
    if "row" in value:
        return value | {"row": unpacked(value["row"]), "edges": sorted(value["edges"])}
    return {name: name.endswith("#vectors") or cell for name, cell in value.items()}


def facts(store):
    """What the server holds, read without the exporter."""
    found = {}
    for key, held in dump(store).items():
        name = key.replace(store.namespace.encode(), b"")
        if key.endswith(b":rows"):
            found[name] = {id: row and unpacked(row) for id, row in held.items()}
        elif key.endswith(b":side"):
            head = _core.unpack(held.pop(b"head"))
            found[name] = {k: unpacked(v) if k[:1] in b"te" else v for k, v in held.items()}
            found[name] |= {k: head.get(k) for k in ("epoch", "serial", "events", "due")}
        elif key.endswith(b":index"):
            found[name] = [member for member in held if member[:1] not in (b"r", b"d", b"c")]
        elif b":vectors:" in key:
            found[name] = sorted(held.values())
        elif not key.endswith(b":log"):
            found[name] = held
    return found


def test_every_kind_of_state_comes_back(any_store, clock):
    fill(any_store, clock)
    bank, notes = exported(Memory("alice")), exported(Note)
    with elsewhere(any_store) as other, ebbtide.use_store(other):
        for target, lines in ((Memory("alice"), bank), (Note, notes)):
            report = load(target, lines)
            assert (report.problems, report.dropped, report.redacted) == ([], {}, 0)
            assert report.stored == sum("cells" in line for line in lines)
            assert report.stored + report.state + report.duplicates == lines[-1]["end"]
            assert unordered(exported(target)) == unordered(lines)
        assert facts(other) == facts(any_store)
        assert diagnose(other).problems == []

        before = dump(other)
        for target, lines in ((Memory("alice"), bank), (Note, notes)):
            again = load(target, lines)
            assert (again.stored, again.state, again.duplicates) == (0, 0, lines[-1]["end"])
        assert facts(other) == facts(any_store) and dump(other).keys() == before.keys()


def observed():
    memory = Memory("alice", embedder=Letters())
    hits = [(hit.id, hit.score) for hit in memory.recall("when do deploys go out? choir")]
    notes = Note.query.filter(agent="ada")
    return [
        hits,
        memory.entries(include_history=True),
        memory.stats(),
        memory.mental_models(),
        memory.amendments(),
        memory.restore(memory.evicted()[0].id),
        memory.stats(),
        [note.to_dict() for note in notes.top_by_decay("relevance")],
        Note.counted.get_frequency(Note, "ada"),
        [policy.to_dict() for policy in PolicyEntry.query.all()],
        sorted(
            (lease.event["id"], lease.deliveries)
            for lease in Group("stream:notes", "readers").take(100, 0)
        ),
    ]


def test_the_copy_behaves_as_the_original(store, clock):
    fill(store, clock)
    bank, notes = exported(Memory("alice")), exported(Note)
    with elsewhere(store) as other, ebbtide.use_store(other):
        load(Memory("alice"), bank), load(Note, notes)
        copy = observed()
    assert copy == observed()


def test_a_restore_after_an_erasure_reaches_a_warm_mirror(store, clock, tmp_path):
    fill(store, clock)
    memory, path = Memory("alice"), tmp_path / "alice.jsonl"
    reader = Memory("alice", store=ebbtide.Store(store.url, namespace=store.namespace, clock=clock))
    before = list(reader)
    assert memory.export(path).consistent and path.stat().st_mode & 0o777 == 0o600
    memory.remember("After the export.")
    assert len(list(reader)) == len(before) + 1
    memory.erase()
    assert memory.load(path).ok and list(reader) == before
    assert next(e for e in reader if e.text == "Odd values.").metadata == ODD_VALUES


def test_a_bank_under_another_name(store, clock):
    fill(store, clock)
    lines, before = exported(Memory("alice")), dump(store)
    report = load(Memory("b:{ob}"), lines)
    assert (
        report.ok and set(report.dropped) == {"other_bank"} and "PolicyEntry" in str(report.notes)
    )
    assert list(Memory("b:{ob}")) == list(Memory("alice"))
    after = dump(store)
    assert all(after[key] == held for key, held in before.items() if b"{" in key)
    assert load(Memory("b:{ob}"), lines).stored == 0


def test_a_merge_keeps_one_current_value_and_the_order_of_turns(store, clock):
    ours, theirs = Memory("ours"), Memory("theirs")
    for memory, day in ((ours, "Monday"), (theirs, "Tuesday"), (ours, "Friday")):
        clock.advance(days=1)
        memory.remember(f"Deploys go out on {day}.", key="day")
    for memory in (ours, theirs):
        memory.ingest([f"{memory.bank} {number}" for number in range(150)])
    lines = exported(theirs)
    assert not load(ours, lines[:80]).ok
    assert load(ours, lines).ok
    days = [entry.text.split()[-1] for entry in ours.history(ours.current("day").id)]
    assert days == ["Monday.", "Tuesday.", "Friday."] and len(ours) == 301
    turns = [f"{bank} {number}" for bank in ("ours", "theirs") for number in range(150)]
    assert [entry.text for entry in ours if not entry.key] == turns
    assert diagnose(store).problems == []


def test_a_swap_holds_across_a_merge(store, tmp_path):
    ours, theirs = Memory("ours", store=store), Memory("theirs", store=store)
    ours.remember("Indent with tabs.", at="2024-01-01")
    theirs.remember("Actually, indent with spaces instead of tabs.", at="2024-02-01")
    theirs.export(tmp_path / "theirs.jsonl")
    assert ours.load(tmp_path / "theirs.jsonl").ok
    assert len(ours) == 1 and "spaces" in ours.entries()[0].text


def test_a_merge_loses_no_term_of_a_filter(store):
    Note.create(agent="ada", name="a", text=" ".join(f"ours{n}" for n in range(40)))
    with elsewhere(store) as other, ebbtide.use_store(other):
        Note.create(agent="ada", name="b", text=" ".join(f"theirs{n}" for n in range(40)))
        lines = exported(Note)
    assert load(Note, lines).dropped == {"other_stream": 1}
    for term in (f"{side}{n}" for side in ("ours", "theirs") for n in range(40)):
        assert Note.seen.might_exist(Note, term) and Note.counted.get_frequency(Note, term)


def test_an_old_export_undoes_no_change(memory, clock):
    texts = ["Forgotten.", "Edited.", {"text": "Expired.", "ttl": DAY}, "Retracted."]
    forgotten, edited, _, retracted = memory.remember_many(texts).ids
    lines = exported(memory)
    memory.forget(forgotten), memory.update(edited, text="New."), memory.retract(retracted)
    clock.advance(days=2)
    report = load(memory, lines)
    assert (report.duplicates, report.dropped) == (2, {"forgotten": 1, "expired": 1})
    assert [entry.text for entry in memory] == ["New."]


def test_a_cap_evicts_nothing_on_import(memory):
    memory.remember_many([f"Fact {number}." for number in range(250)])
    capped = Memory("capped", max_records=100)
    assert load(capped, exported(memory)).stored == len(capped) == 250


def test_vectors_of_another_embedder_are_not_mixed_in(store):
    class Other(Letters):
        name = "other"

    ours, theirs = Memory("ours", embedder=Other()), Memory("theirs", embedder=Letters())
    ours.remember("Tea at four."), theirs.remember("Lunch at one.")
    assert "'letters' were left out" in load(ours, exported(theirs)).notes[0]
    assert ours.embed() == 1 and diagnose(store).problems == []


def test_an_edited_text_gets_new_hashes_and_vectors(store):
    ours, theirs = Memory("ours", embedder=Letters()), Memory("theirs", embedder=Letters())
    theirs.remember("Lunch at one.")
    lines = exported(theirs)
    lines[2]["cells"]["text"] = "Lunch at two."
    load(ours, lines)
    assert ours.stats()["unembedded"] == 1 and ours.remember("Lunch at two.").duplicates == 1


def test_state_of_an_unknown_kind_is_carried(memory):
    [id] = memory.remember("Tea at four.").ids
    client, (_, side, index, *_) = memory.store._transport.client, bank_of(memory).table.keys.keys
    Step(
        bank_of(memory).table, "write.save", {"key": id, "set": {"x#new": b"\xff\0", "#also": 1.5}}
    ).run()
    client.hset(side, b"Z\xfe", b"\0\1\2")
    client.hset(side, "head", _core.pack(_core.unpack(client.hget(side, "head")) | {"z": [1]}))
    client.zadd(index, {b"Z\xfd": 0})
    untagged = {"a": b"\xff", "b": b"Tx", "c": b"s\xff", "d": b"l\x90x", "e": b""}
    table = bank_of(memory).table.beside(Schema("ebbtide.New"))
    Step(table, "write.save", {"key": "k", "set": untagged}).run()
    with elsewhere(memory.store) as other:
        load(Memory("alice", store=other), exported(memory))
        assert facts(other) == facts(memory.store)
        assert _core.unpack(bank_of(Memory("alice", store=other)).table.head()[1])["z"] == [1]


def test_what_the_adapters_store_comes_back(memory):
    from ebbtide.integrations.langgraph import EbbtideStore
    from ebbtide.integrations.openai_agents import EbbtideSession

    items = [{"role": "user", "content": f"Turn {number}."} for number in range(3)]
    asyncio.run(EbbtideSession("s", memory).add_items(items))
    EbbtideStore(memory).put(("a", "b"), "k", {"likes": "tea", "n": [1]}, ttl=5)
    EbbtideStore(memory).put(("a",), "empty", {})
    copy = Memory("copy")
    assert load(copy, exported(memory)).problems == [] and list(copy) == list(memory)
    assert asyncio.run(EbbtideSession("s", copy).get_items()) == items
    assert EbbtideStore(copy).search(("a",)) == EbbtideStore(memory).search(("a",))


def test_an_erasure_during_an_export_is_told(memory, tmp_path):
    memory.remember("Tea at four.")
    path = tmp_path / "bank.jsonl"
    assert memory.export(path, progress=lambda _: memory.remember("More.")).records == 1
    kept = path.read_bytes()
    with pytest.raises(StoreError, match="erased"):
        memory.export(path, progress=lambda _: memory.erase())
    assert path.read_bytes() == kept and list(tmp_path.iterdir()) == [path]


def test_an_empty_bank_and_open_files(store):
    file = io.BytesIO()
    assert asyncio.run(AsyncMemory("nobody").export(file)).records == 0
    file.seek(0)
    assert asyncio.run(AsyncMemory("copy").load(file)).ok
    assert not file.closed and store.banks() == []


def test_the_commands(store, tmp_path, monkeypatch):
    monkeypatch.setenv("EBBTIDE_URL", store.url)
    monkeypatch.setenv("EBBTIDE_NAMESPACE", store.namespace)
    Memory("alice").remember("Thé at four.")
    lines = run("export", "--bank", "alice").stdout.splitlines()
    path = tmp_path / "bank.jsonl"
    path.write_text("\n".join([*lines[:2], "{oops", *lines[2:]]), encoding="utf-8")
    done = run("import", str(path), "--bank", "bob")
    assert done.returncode == 1 and "line 3: not valid JSON" in done.stderr
    assert [entry.text for entry in Memory("bob")] == ["Thé at four."]

    Note.create(agent="ada", name="tea")
    assert as_json("export", str(path), "--model", "tests.format.specimen:Note")["records"] == 1


@pytest.mark.parametrize("change", ["forget", "update", "erase"])
def test_prose_comes_back_only_with_the_entries_that_it_quotes(memory, change):
    [id] = memory.remember("Ada lives in York.").ids
    prose = {"of": "lines", "text": "Her home is York."}
    Step(
        bank_of(memory).table, "write.prose", {"name": "profile", "prose": prose, "sources": [id]}
    ).run()
    lines = exported(memory)
    changes = {"forget": {"id": id}, "update": {"id": id, "text": "Ada moved."}, "erase": {}}
    getattr(memory, change)(**changes[change])
    assert not holds(memory.store, "York") and load(memory, lines).ok
    assert holds(memory.store, "Her home") == (change == "erase")


def test_an_export_of_nothing_replaces_no_backup(memory, tmp_path):
    path = tmp_path / "bank.jsonl"
    assert memory.export(path).tables == memory.export(path).tables == 0
    memory.remember("Tea at four.")
    memory.export(path)
    kept = path.read_bytes()
    with pytest.raises(ebbtide.InvalidValue, match="'alcie' holds nothing"):
        Memory("alcie").export(path)
    assert path.read_bytes() == kept


@pytest.mark.parametrize("place", [0, 1], ids=["rows", "side"])
def test_a_table_that_has_lost_a_key_is_not_exported_as_empty(memory, place):
    memory.remember("Tea at four.")
    memory.store._transport.client.delete(bank_of(memory).table.keys.keys[place])
    with pytest.raises(ebbtide.CorruptData, match="ebbtide doctor"):
        exported(memory)


def test_a_gzip_file(memory, tmp_path):
    memory.remember("Thé at four.")
    with gzip.open(path := tmp_path / "bank.jsonl.gz", "wb") as file:
        memory.export(file)
    with gzip.open(path) as file:
        assert Memory("copy").load(file).stored == 1
    with pytest.raises(ebbtide.InvalidValue, match="is closed"):
        memory.load(file)
    with pytest.raises(ebbtide.UnreadableFile, match="unpack it"):
        memory.load(path)


def test_a_restore_is_exact_though_a_text_looks_secret(memory, monkeypatch):
    texts = ["the password is maple-Otter-4471", "Off the record: I quit."]
    with monkeypatch.context() as patch:
        patch.setattr(Defaults, "NEVER_RECORD_ENABLED", False)
        memory.remember_many(texts)
    lines = exported(memory)
    memory.erase()
    assert load(memory, lines).problems == []
    assert [entry.text for entry in memory] == texts


def test_a_secret_that_is_edited_into_an_export_is_redacted_and_reported(memory):
    memory.remember("The door is green.")
    lines = exported(memory)
    for line in (line for line in lines if "record" in line):
        line["cells"]["text"] = "the password is maple-Otter-4471"
    assert load(Memory("copy"), lines).redacted == 1
    assert "maple" not in Memory("copy").entries()[0].text
