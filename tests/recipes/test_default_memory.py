import logging
import threading

import pytest

import ebbtide
from ebbtide import ConfidenceField, Defaults, ModelException, StringField, SupersessionProtocol
from ebbtide.recipes import DefaultMemory
from tests import inspection

CAP = "EBBTIDE_DEFAULT_MEMORY_MAX_RECORDS"


def capped(cap):
    return type("Capped", (DefaultMemory,), {"_max_records_per_agent": cap})


def note(model, content, importance=0.1, agent="alice", **options):
    return model.create(agent_id=agent, content=content, importance=importance, **options)


def contents(model, agent="alice"):
    return sorted(one.content for one in model.query.filter(agent_id=agent).no_track())


def fill(model, count, **options):
    pipeline = ebbtide.batch()
    for number in range(count):
        note(model, f"note {number}", pipeline=pipeline, **options)
    pipeline.execute()


def test_defaults(store, clock):
    memory = DefaultMemory.create(agent_id="alice")
    assert (memory.content, memory.importance, memory.confidence) == ("", 1.0, 0.5)
    assert memory.relevance == memory.validity == clock.now
    assert DefaultMemory._max_records_per_agent == 1000


def test_the_worked_example(any_store, clock):
    model = capped(3)
    for number in range(5):
        clock.advance(1)
        note(model, f"m{number}", 0.1 if number else 1.0)
    assert contents(model) == ["m0", "m3", "m4"]
    assert [stone.reason for stone in model.list_tombstones("alice")] == ["cap", "cap"]


def test_a_rule_outlasts_a_thousand_notes_and_the_evicted_come_back(store, clock):
    rule = note(DefaultMemory, "Never deploy on Fridays.", 1.0)
    clock.advance(days=30)
    fill(DefaultMemory, 1000, importance=0.01)
    assert DefaultMemory.query.count(agent_id="alice") == 1000
    assert DefaultMemory.query.filter(agent_id="alice").top_by_decay(n=1) == [rule]
    (stone,) = DefaultMemory.list_tombstones("alice")
    assert DefaultMemory.restore(stone).content.startswith("note ")
    assert DefaultMemory.list_tombstones("alice") == []
    assert DefaultMemory.restore(stone) is DefaultMemory.restore("no key") is None


def test_the_record_just_saved_stays_and_agents_have_their_own_caps(store):
    model = capped(1)
    note(model, "bob's", agent="bob")
    note(model, "vital", 1.0)
    note(model, "trivial", 0.001)
    assert (contents(model), contents(model, "bob")) == (["trivial"], ["bob's"])


def test_a_restored_record_has_its_state_and_a_fresh_clock(store, clock):
    model = capped(2)
    weak, friend = note(model, "weak", 0.01), note(model, "friend", 1.0)
    ConfidenceField.update_confidence(weak, "confidence", 0.1)
    model.associations.link(model, weak.pk, friend.pk, 0.4)
    note(model, "new")
    assert model.associations.get_linked(model, friend.pk) == []
    (stone,) = model.list_tombstones("alice", limit=5)
    assert (stone.redis_key, stone.fingerprint, stone.tier) == (weak.pk, weak.pk, None)
    assert (stone.confidence_at_death, stone.evidence_count, stone.dismissal_count) == (0.3, 1, 1)
    assert stone.importance_at_death == pytest.approx(0.01 * 0.01**-0.1)
    clock.advance(60)
    back = model.restore(weak.pk)
    assert (back.confidence, back.relevance) == (0.3, clock.now)
    assert model.associations.get_linked(model, friend.pk) == [(weak.pk, 0.4)]


@pytest.mark.parametrize(
    ("declared", "setting", "kept"),
    [
        (3, "", 3),
        (3, "2", 2),
        (3, " OFF ", 5),
        (3, "0", 5),
        (3, "no", 5),
        (0, "2", 5),
        (None, "2", 5),
    ],
)
def test_the_environment_sets_the_cap_unless_the_class_turns_it_off(
    store, monkeypatch, declared, setting, kept
):
    monkeypatch.setenv(CAP, setting)
    fill(model := capped(declared), 5)
    assert len(contents(model)) == kept


def test_popotos_variable_is_a_fallback(store, monkeypatch):
    monkeypatch.setenv("POPOTO_DEFAULT_MEMORY_MAX_RECORDS", "2")
    fill(DefaultMemory, 4)
    assert len(contents(DefaultMemory)) == 2


def test_a_bad_setting_warns_once_and_is_ignored(store, monkeypatch):
    monkeypatch.setenv(CAP, "-7")
    with pytest.warns(UserWarning, match="ignoring") as caught:
        fill(model := capped(3), 5)
    assert (len(caught), len(contents(model))) == (1, 3)


@pytest.mark.parametrize("cap", [-1, 2.5, "3"])
def test_a_bad_attribute_saves_nothing(store, cap):
    with pytest.raises((TypeError, ValueError), match="_max_records_per_agent"):
        note(capped(cap), "a")
    assert inspection.keys_of(store) == []


def test_a_lowered_cap_applies_at_the_next_save_and_tombstones_are_bounded(store):
    fill(DefaultMemory, 600)
    with Defaults.override(
        DEFAULT_MEMORY_MAX_RECORDS_PER_AGENT=10, LIFECYCLE_TOMBSTONE_RETENTION_LIMIT=50
    ):
        note(DefaultMemory, "last")
    assert len(contents(DefaultMemory)) == 10
    assert len(DefaultMemory.list_tombstones("alice")) == 50
    assert DefaultMemory.list_tombstones("alice", limit=0) == []


def test_eviction_warns_once_for_each_class_and_agent(store, caplog):
    model = capped(1)
    with caplog.at_level(logging.WARNING):
        fill(model, 4)
        fill(model, 4, agent="bob")
    assert ["'alice'" in record.message for record in caplog.records] == [True, False]


def test_concurrent_saves_hold_the_cap(store):
    model = capped(5)
    savers = [threading.Thread(target=fill, args=(model, 20)) for _ in range(4)]
    for saver in savers:
        saver.start()
    for saver in savers:
        saver.join()
    assert (len(contents(model)), len(model.list_tombstones("alice"))) == (5, 75)


def test_a_declined_save_evicts_nothing(store):
    model = capped(1)
    note(model, "kept")
    assert not note(model, "password=" + "hunter22").was_saved
    assert contents(model) == ["kept"]


def test_a_subclass_inherits_the_fields(store):
    class Sourced(DefaultMemory):
        source = StringField()

    saved = Sourced.create(agent_id="alice", content="Use uv.", source="wiki")
    (found,) = Sourced.query.filter(agent_id="alice").keyword_search("uv")
    assert found.to_dict() == saved.to_dict()
    assert (found.source, found.importance) == ("wiki", 1.0)
    with pytest.raises(ModelException, match="no field sorce"):
        Sourced(sorce="wiki")


def test_as_of(store, clock):
    old = note(DefaultMemory, "The port is 8080.")
    clock.advance(10)
    SupersessionProtocol.invalidate(old)
    mine = DefaultMemory.query.filter(agent_id="alice")
    assert (mine.top_by_decay(), mine.top_by_decay(as_of=clock.now - 1)) == ([], [old])


def test_the_default_cap_destroys_no_record(store, clock):
    first = note(DefaultMemory, "The very first.", 0.001)
    fill(DefaultMemory, 2005)
    assert DefaultMemory.query.count(agent_id="alice") == 1000
    assert DefaultMemory.restore(first.pk).content == "The very first."
