"""Imports what Popoto's own command exports."""

import json
import os
import subprocess
import sys

import pytest

import ebbtide
from ebbtide import ConfidenceField, Memory, SupersessionProtocol, UnreadableFile, UnsupportedFormat
from ebbtide.health import diagnose
from ebbtide.memory.bank import bank_of
from ebbtide.recipes import DefaultMemory, MemoryLifecycle
from ebbtide.store.table import Step
from tests import servers
from tests.cli.test_commands import run
from tests.format.specimen import Letters
from tests.inspection import dump, holds
from tests.transfer import popoto_data
from tests.transfer.damage import SECRET, damaged
from tests.transfer.helpers import counted, load, text_of

Fact = popoto_data.declare(ebbtide)


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("popoto")
    with servers.start_server() as server:
        environment = os.environ | {"REDIS_URL": server.url}
        command = [sys.executable, "-m", popoto_data.__name__, folder]
        subprocess.run(command, env=environment, check=True)
    return {path.stem: path.read_text() for path in folder.iterdir()}


@pytest.fixture
def facts(exports, clock):
    lines = list(map(json.loads, exports["facts"].splitlines()))
    clock.now = max(line["values"]["relevance"] for line in lines[1:]) + 3600
    return lines


@pytest.fixture
def hook(exports, facts):
    return list(map(json.loads, exports["hook"].splitlines()))


def test_a_model_keeps_keys_values_ages_and_state(store, facts):
    report = load(Fact, facts)
    assert (report.stored, counted(report), report.notes) == (5, 5, [])
    theirs = {line["key"]: line for line in facts[1:]}
    assert {fact.pk: fact.relevance for fact in Fact.query.all()} == {
        key: line["values"]["relevance"] for key, line in theirs.items()
    }
    tea, cake, york, bath = (
        Fact.query.get(agent="ada", name=name) for name in ("a:b-c", "cake", "York", "Bath")
    )
    state = theirs[tea.pk]["state"]
    assert tea.to_dict(include=popoto_data.VALUES) == popoto_data.VALUES and tea.tags == ["drink"]
    assert ConfidenceField.get_confidence_data(tea, "confidence") == state["confidence"]
    assert tea.validity == state["validity"]["valid_from"] and tea.access_count == 1
    assert Fact.links.get_linked(Fact, cake.pk) == [(tea.pk, 0.4)]
    assert tea.strengthen_cycle("relevance", 1.0)[0][1] == 0.75
    entry = theirs[tea.pk]["model_state"]["PredictionLedgerMixin"]["entry"]
    assert Fact.get_prediction_data(tea) == entry
    assert Fact.resolve_prediction(cake, {"slices": 8}) == 0
    assert Fact.bloom.might_exist(Fact, "bakes")

    ranked = [fact.name for fact in Fact.query.filter(agent="ada").top_by_decay("relevance")]
    assert "York" not in ranked and ranked[-1] == "cake"
    assert SupersessionProtocol.superseded_by(york) == bath
    hull = Fact.create(agent="ada", name="Hull")
    assert SupersessionProtocol.supersede(hull, identity_key=("ada", "lives in")) == bath.pk
    assert diagnose(store).problems == []


def test_importing_twice_adds_nothing(store, facts, hook):
    for target, lines, count in (
        (Fact, facts, 5),
        (DefaultMemory, hook, 3),
        (Memory("api"), hook, 2),
    ):
        assert load(target, lines).stored == count
        before = dump(store)
        again = load(target, lines)
        assert (again.stored, again.duplicates) == (0, count) and dump(store) == before


@pytest.mark.parametrize(
    ("bank", "agent"), [("api", None), ("api-0123456789ab", None), ("mine", "api")]
)
def test_hook_data_fills_a_bank(store, hook, bank, agent):
    memory = Memory(bank)
    report = load(memory, hook, agent=agent)
    assert (report.stored, report.dropped) == (2, {"other_agent": 1}) and "'web'" in report.notes[0]
    old, new = memory
    [line] = [line for line in hook[1:] if line["values"]["content"] == old.text]
    assert (old.id, old.source_id) == (line["values"]["memory_id"], line["key"])
    assert (old.at.timestamp(), old.importance, old.confidence) == (1_600_000_000, 0.8, 0.7)
    assert memory.recall("which port is staging?")[0].id == new.id
    assert memory.remember(old.text).ids == [old.id] and not holds(store, "logo")
    names = Step(bank_of(memory).table, "read.export", {"wanted": []}).run()["items"][::2]
    assert (
        len([name for name in names if name.startswith(b"se")]) == 2
        and diagnose(store).problems == []
    )


def test_a_cap_evicts_nothing_and_new_fields_are_derived(store, hook):
    body = {"_max_records_per_agent": 1, "meaning": ebbtide.EmbeddingField("content", Letters())}
    model = type("DefaultMemory", (DefaultMemory,), body)
    assert load(model, hook).stored == model.query.count() == 3
    assert ebbtide.EmbeddingField.embed(model) == 0


def test_a_models_time_to_live_starts_afresh(store, hook, clock):
    model = type("DefaultMemory", (DefaultMemory,), {"Meta": type("Meta", (), {"ttl": 60})})
    assert load(model, hook).stored == model.query.count() == 3
    clock.advance(61)
    assert model.query.count() == 0


def test_secrets_stay_out(store, hook):
    for line in hook[1:]:
        line["values"]["content"] += f" The token is {SECRET}"
    assert load(Memory("api"), hook).redacted == 2
    assert sum(load(DefaultMemory, hook).dropped.values()) == 3
    assert not holds(store, SECRET)


def test_a_link_to_another_agent_is_left_out(store, facts):
    for line in facts[1:]:
        line["state"]["links"] = {"edges": {"Fact:eve:x": 0.5}}
        line["state"]["validity"]["chain_fwd"] = "Fact:eve:x"
    report = load(Fact, facts)
    assert report.stored == 5 and "two partitions" in report.notes[0] and not holds(store, ":eve:")


def test_what_does_not_fit_is_named(store, facts, hook):
    with pytest.raises(UnsupportedFormat, match="popoto_export 2"):
        load(Fact, [facts[0] | {"popoto_export": 2}])
    for target, lines in ((Fact, hook), (Memory("api"), facts)):
        with pytest.raises(UnreadableFile, match="line 1: this is the export of the model"):
            load(target, lines)
    facts[2]["values"]["colour"] = "red"
    report = load(Fact, facts[:-1])
    assert [(bad.line, bad.cause) for bad in report.problems] == [
        (3, "Fact has no field colour"),
        (6, "1 of the export's 5 lines are missing"),
    ]


def test_damage_never_gets_in(store, facts, hook, rounds):
    for seed in rounds(20):
        for target, lines in ((Fact, facts), (Memory("api"), hook)):
            assert counted(load(target, damaged(lines, seed))) >= len(lines) - 1
        assert diagnose(store).problems == [], seed
        Fact.query.all(), Fact.query.filter(agent="ada").top_by_decay("relevance")
        Memory("api").recall("deploys"), list(Memory("api"))
        for bank in ("ada", "bo", "api"):
            Memory(bank).erase()


def test_the_command_fails_only_if_no_memory_is_of_the_banks_agent(store, hook):
    def status(bank):
        place = {"EBBTIDE_URL": store.url, "EBBTIDE_NAMESPACE": store.namespace}
        return run("import", "-", "--bank", bank, stdin=text_of(hook), **place).returncode

    memory = Memory("api")
    load(memory, hook)
    for entry in list(memory):
        memory.forget(entry.id)
    assert (status("api"), status("nobody")) == (0, 1)


def test_a_repeated_or_buried_record_is_counted_once_in_a_sketch(store, hook):
    class Counted(DefaultMemory):
        counted = ebbtide.FrequencySketch(fingerprint_fn=lambda _: "term")

    header = hook[0] | {"model": "Counted", "matched_count": 1}
    line = json.loads(json.dumps(hook[1]).replace("DefaultMemory", "Counted"))
    assert load(Counted, [header, line, line]).duplicates == 1
    MemoryLifecycle(Counted, "relevance", None).tombstone(Counted.query.all()[0])
    assert load(Counted, [header, line]).duplicates == 1
    assert Counted.counted.get_frequency(Counted, "term") == 1
