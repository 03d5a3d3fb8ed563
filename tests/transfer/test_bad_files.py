import codecs
import io
import json
import re
import uuid

import pytest

import ebbtide
from ebbtide import InvalidType, InvalidValue, Memory, UnreadableFile, UnsupportedFormat, _core
from ebbtide.health import diagnose
from ebbtide.store import cells
from ebbtide.streams.consumer import Group
from ebbtide.transfer.files import spell
from tests.format.specimen import Letters, Note, fill
from tests.inspection import dump, holds, keys_of
from tests.transfer.damage import SECRET, damaged
from tests.transfer.helpers import counted, exported, load, signed, text_of, unordered


@pytest.fixture
def lines(store):
    """A header, a table, two records and an end, of a bank that is gone."""
    memory = Memory("alice")
    memory.remember_many(["Thé at four.", {"text": "Lunch at one.", "key": "lunch"}])
    found = exported(memory)
    memory.erase()
    return found


SAVED = {
    "windows": lambda text: text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "blank lines": lambda text: "\n" + text.replace("\n", " \n\t\n"),
    "no last line end": str.rstrip,
    "capitals": lambda text: text.replace('"table"', '"Table"').replace('"cells"', '"CELLS"'),
    "joined": lambda text: f"{text}\ufeff{text}",
    "float counts": lambda text: re.sub(r": (\d+)(?=[,}])", r": \1.0", text),
}


@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them(memory, lines, way):
    assert memory.load(io.BytesIO(SAVED[way](text_of(lines)).encode())).ok
    assert unordered(exported(memory)) == unordered(lines)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\n", "the file is empty"),
        (b'\n{"role": "user"}', "line 2: not the header"),
        (b'{\n "ebbtide_export": 1}', "one whole object"),
        (b'{"ebbtide_export": 1, "model": "Note"}', "export of the model 'Note'"),
        (codecs.BOM_UTF16_LE + "{}".encode("utf-16-le"), "save the file as UTF-8"),
        ("{}".encode("utf-16-be"), "save the file as UTF-8"),
    ],
)
def test_a_file_that_is_no_export_is_refused(memory, content, cause):
    with pytest.raises(UnreadableFile, match=cause):
        memory.load(io.BytesIO(content))
    assert keys_of(memory.store) == []


def test_bad_arguments(memory, lines, tmp_path):
    with pytest.raises(UnreadableFile, match=r"absent\.jsonl: No such file"):
        memory.load(tmp_path / "absent.jsonl")
    with pytest.raises(InvalidValue, match="cannot write"):
        memory.export(tmp_path / "absent" / "bank.jsonl")
    for call in (memory.load, memory.export):
        with pytest.raises(InvalidType):
            call(3)
    with pytest.raises(UnsupportedFormat, match="ebbtide_export 2"):
        load(memory, [lines[0] | {"ebbtide_export": 2}])
    with pytest.raises(UnreadableFile, match="export of a bank"):
        load(Note, lines)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"text": None}, "lacks text"),
        ({"text": 3}, "text must be a string"),
        ({"at": "yesterday"}, "at must be a number"),
        ({"at": 1e15}, "outside the years"),
        ({"importance": {"float": "nan"}}, "must be finite"),
        ({"confidence": 7}, "from 0 to 1"),
        ({"#serial": 2**60}, "whole number"),
        ({"metadata.a": {"cell": "j" + "[" * 65 + "]" * 65}}, "limit of 64 levels"),
        ({"key": "k" * 513}, "limit of 512 bytes"),
        ({"#identities": spell(_core.pack({"head": True}))}, "other than an identity"),
    ],
)
def test_a_bad_line_is_named_and_the_rest_is_stored(memory, lines, cells, cause):
    lines[2]["cells"] |= cells
    report = load(memory, ["", *lines])
    [problem] = report.problems
    assert (problem.line, report.stored, report.failed, len(memory)) == (4, 1, 1, 1)
    assert cause in problem.cause


def test_missing_lines_are_noticed(memory, lines):
    assert "cut short" in load(memory, lines[:-1]).problems[0].cause
    assert "1 of the export's 2" in load(memory, lines[:2] + lines[3:]).problems[0].cause


def test_records_of_a_broken_table_go_to_no_other(store):
    for agent in ("ada", "bo"):
        Note.create(agent=agent, name="x", text=f"Of {agent}.")
    lines = [line for line in exported(Note) if line.get("partition") != ["bo"]]
    Memory("ada").erase(), Memory("bo").erase()
    assert "begins table 2" in load(Note, lines).problems[0].cause
    moved = [signed(line | {"table": 1}) for line in lines if line.get("table") == 2]
    assert "another partition" in load(Note, lines[:2] + moved).problems[0].cause
    assert not holds(store, "Of bo.") and not holds(store, "Note:bo")


def event(**cells):
    fields = [b"#stream", b"s", b"#n", b"1", b"#cells", _core.pack(cells)]
    return {"event": "5-0", "fields": list(map(spell, fields))}


@pytest.mark.parametrize(
    "crafted",
    [
        {"state": "head", "value": "x"},
        {"state": "tx", "value": "x"},
        {"state": "drops", "value": "x"},
        {"state": "kbits:f#0", "value": "x", "shape": [1, 7, 64]},
        {"member": "nx"},
        {"event": f"{2**64 - 1}-{2**64 - 1}", "fields": ["a", "b"]},
        event(agent_id="sbob"),
        {"model": "x:y"},
        {"edges": "a", "field": "f", "to": {"b": "heavy"}},
    ],
    ids=lambda line: json.dumps(line)[:30],
)
def test_crafted_state_is_refused(memory, lines, crafted):
    report = load(memory, [*lines[:-1], signed({"table": 1, **crafted}), lines[-1]])
    assert [problem.line for problem in report.problems] == [5]
    assert unordered(exported(memory)) == unordered(lines)


def test_a_file_cannot_write_a_derived_member_or_pass_a_changed_line(memory, lines):
    changed = signed({"table": 1, "state": "z", "value": "a"}) | {"value": "b"}
    report = load(memory, [*lines[:-1], signed({"table": 1, "member": "rx"}), changed, lines[-1]])
    assert report.dropped == {"derived": 1} and "checksum" in report.problems[0].cause


def test_a_file_cannot_reach_another_bank(memory, lines):
    Memory("bob").remember("Bob's own.")
    before = dump(memory.store)
    table = signed(lines[1] | {"partition": ["bob"]})
    others = [signed(lines[1] | {"table": 2, "model": "Note", "partition": ["bob"]})]
    others += [signed(lines[2] | {"table": 2, "record": "Note:bob:x"})]
    report = load(memory, [lines[0], table, *lines[2:-1], *others, lines[-1]])
    assert report.stored == 2 and "another bank" in report.problems[0].cause
    assert {key: held for key, held in dump(memory.store).items() if b":bob}" in key} == {
        key: held for key, held in before.items() if b":bob}" in key
    }


@pytest.mark.parametrize(
    "cells",
    [
        {"text": f"The token is {SECRET} today."},
        {"speaker": SECRET},
        {"tags": ["a", SECRET]},
        {"metadata.note": {"cell": "j" + json.dumps({"deep": [SECRET]})}},
        {"unheard_of": SECRET},
        {"key": SECRET},
        {f"metadata.{SECRET}": 1.0},
        {"x#y": SECRET},
        {f"x#{SECRET}": 1.0},
    ],
    ids=range(9),
)
def test_secrets_do_not_get_in(memory, lines, cells):
    lines[2]["cells"] |= cells
    stone = {"tombstone": "t", "at": 0, "serial": 9, "reason": "r", "links": []}
    more = [{"table": 1, "cells": lines[2]["cells"], **stone}, lines[3] | {"record": SECRET}]
    more += [signed({"table": 1, **line}) for line in ({"state": "z", "value": SECRET},)]
    more += [signed({"table": 1, **event(note="s" + SECRET)})]
    report = load(memory, [*lines[:-1], *more, lines[-1]])
    assert not holds(memory.store, SECRET)
    assert report.redacted + report.failed + sum(report.dropped.values()) == 5


def test_what_a_bank_would_drop_is_dropped(store, lines):
    lines[2]["cells"]["text"] = "Off the record: it slips."
    lines[3]["cells"]["text"] = f"Use {SECRET}"
    report = load(Memory("alice", secrets="drop"), lines)
    assert (report.stored, len(report.dropped), report.failed) == (0, 2, 0)


def use_everything():
    memory = Memory("alice", embedder=Letters(), max_records=5)
    try:
        memory.recall("deploys")
    except ebbtide.EmbedderMismatch:
        # A forged name of an embedder is as good as a true one.
        memory.embed(replace=True)
    memory.recall("deploys choir"), memory.stats(), memory.remember("New.", key="deploy-day")
    memory.mental_models(), memory.retain(["Go on."], thread="work")
    memory.amendments(), memory.remember("Actually, use poetry instead of pip.")
    for entry in memory.entries(include_history=True):
        memory.history(entry.id), memory.report(entry.id, "acted")
    for entry in memory.evicted()[:3]:
        memory.restore(entry.id)
    exported(memory), memory.forget_where(since=0)

    Note.create(agent="ada", name="new", text="Ada drinks tea.")
    Note.query.filter(agent="ada").top_by_decay("relevance"), Note.never_record_log()
    Note.counted.get_frequency(Note, "ada"), Note.never_record_counts(), exported(Note)
    group = Group("stream:notes", "readers")
    group.acknowledge(group.take(100, 0))
    for note in Note.query.all():
        note.confirm_access(), Note.get_prediction_data(note), note.delete()


def test_no_damage_leaves_a_store_that_cannot_be_used(store, clock, rounds):
    fill(store, clock)
    bank, notes = exported(Memory("alice")), exported(Note)
    for seed in rounds(12):
        namespace = f"test-{uuid.uuid4().hex}"
        with ebbtide.Store(store.url, namespace=namespace, clock=clock) as s, ebbtide.use_store(s):
            print("seed", seed)
            report = load(Memory("alice"), damaged(bank, seed))
            assert counted(report) >= bank[-1]["end"] and report.failed
            assert all(b":alice}" in key or b"{" not in key for key in keys_of(s))
            assert counted(load(Note, damaged(notes, seed))) >= notes[-1]["end"]
            assert diagnose(s).problems == []
            use_everything()
            assert diagnose(s).problems == []


@pytest.mark.parametrize("odd", [0.5, {"cell": "n"}, "x"], ids=["number", "null", "text"])
def test_state_of_any_type_is_refused_or_harmless(store, clock, odd):
    fill(store, clock)
    bank = exported(Memory("alice"))
    names = [name for name in vars(cells).values() if isinstance(name, str) and name[:1] == "#"]
    for name in names:
        damage = {name + "0" * name.endswith(":"): odd}
        changed = [
            signed(line | {"cells": line["cells"] | damage}) if "record" in line else line
            for line in bank
        ]
        namespace = f"test-{uuid.uuid4().hex}"
        with ebbtide.Store(store.url, namespace=namespace, clock=clock) as s, ebbtide.use_store(s):
            print(name)
            assert counted(load(Memory("alice"), changed)) >= bank[-1]["end"]
            use_everything()
