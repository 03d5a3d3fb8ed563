import pytest

import ebbtide
from ebbtide import AppendOnlyViolation, Defaults, JournalBlockedError
from ebbtide.claims import ledger
from ebbtide.recipes import JournalEntry, ProvenanceJournal as Journal
from ebbtide.streams import events
from tests import inspection
from tests.claims.helpers import claim, entries
from tests.privacy.made_up import Secrets

pytestmark = pytest.mark.usefixtures("store")


def valid_kinds(at):
    return [entry.kind for entry in entries(validity__as_of=at)]


def test_an_entry_is_confirmed_superseded_and_retracted(any_store):
    first = claim("prefers tea", at=100)
    assert Journal.confirm(first, agent_id="a", at=150).target_closed is False
    second = Journal.supersede(first.pk, agent_id="a", statement="prefers coffee", at=200)
    assert (second.target_closed, second.coupling_enabled) == (True, True)
    assert Journal.retract(first, agent_id="a", at=300).target_closed is False
    assert valid_kinds(120) == ["assert"]
    assert valid_kinds(200) == ["confirm", "supersede"]
    assert [one.kind for one in Journal.annotations_for(first)] == [
        "confirm",
        "supersede",
        "retract",
    ]
    assert Journal.chain(second.entry) == Journal.chain(first.pk) == [first, second.entry]


def test_both_times_default_to_the_stores(clock):
    entry = claim("prefers tea")
    assert entry.captured_at == entry.validity == clock.now
    assert (entry.stated, entry.kind, entry.target) == (True, "assert", None)


def test_an_annotation_of_a_future_entry_starts_with_it(clock):
    entry = claim("lives in Lisbon", at=clock.now + 500)
    result = Journal.retract(entry, agent_id="a")
    assert result.target_closed and result.entry.validity == clock.now + 500


def test_it_is_append_only():
    entry = claim("prefers tea")
    for change in (entry.save, entry.delete):
        with pytest.raises(AppendOnlyViolation):
            change()
    assert JournalEntry.hard_delete(entry) and not JournalEntry.hard_delete(entry)


def test_entries_are_streamed_without_their_text():
    entry = claim("prefers tea")
    Journal.retract(entry, agent_id="a")
    seen = [fields for _, fields in events.read("stream:journal")]
    shown = [(one["agent_id"], one["kind"], one["target"]) for one in seen]
    assert shown == [("a", "assert", ""), ("a", "retract", entry.pk)]
    assert "tea" not in str(seen)


@pytest.mark.parametrize(
    "change",
    [
        {"agent_id": ""},
        {"agent_id": None},
        {"agent_id": "b"},
        {"kind": "guess"},
        {"kind": "assert"},
        {"kind": "assert", "target": None, "statement": " "},
        {"at": float("nan")},
        {"at": 99},
        {"captured_at": float("inf")},
        {"target": None},
        {"target": "JournalEntry:a:absent"},
        {"target": "nonsense"},
        {"statement": "x" * (2 << 20)},
    ],
    ids=lambda change: str(change)[:40],
)
def test_bad_values_write_nothing(store, change):
    good = {"agent_id": "a", "kind": "confirm", "target": claim("x", at=100), "statement": "y"}
    before = inspection.dump(store)
    with pytest.raises(ValueError):
        Journal.append(**good | change)
    assert inspection.dump(store) == before
    assert Journal.append(**good).entry.was_saved


def test_a_direct_save_is_checked_too():
    with pytest.raises(ValueError, match="needs a target"):
        JournalEntry(agent_id="a", kind="retract").save()


def test_one_string_is_not_a_list_of_subjects():
    with pytest.raises(TypeError, match="list"):
        Journal.append(agent_id="a", statement="x", subjects="bob")


@pytest.mark.parametrize(
    "name", ["statement", "verbatim", "payload", "speaker", "turn_id", "agent_id", "subjects"]
)
def test_a_secret_is_blocked_unless_the_firewall_is_off(store, name):
    secret = Secrets(1).github()
    values = {"agent_id": "a", "statement": "x", name: [secret] if name == "subjects" else secret}
    with pytest.raises(JournalBlockedError) as caught:
        Journal.append(**values)
    assert caught.value.verdict and secret not in str(caught.value)
    assert inspection.keys_of(store) == []
    with Defaults.override(NEVER_RECORD_ENABLED=False):
        assert Journal.append(**values).entry.was_saved


def test_a_pipeline_applies_the_entry_and_the_closure_together():
    first, pipeline = claim("x"), ebbtide.batch()
    claim("y", pipeline=pipeline)
    result = Journal.retract(first, agent_id="a", pipeline=pipeline)
    assert (result.target_closed, result.pipeline, len(entries())) == (None, pipeline, 1)
    assert pipeline.execute()[result.close_index] is True
    assert [one.statement for one in entries(validity__current=True, kind="assert")] == ["y"]


def test_nothing_applies_if_the_target_goes_before_the_pipeline_runs():
    first, pipeline = claim("x"), ebbtide.batch()
    Journal.supersede(first, agent_id="a", statement="y", pipeline=pipeline)
    JournalEntry.hard_delete(first)
    with pytest.raises(ValueError):
        pipeline.execute()
    assert entries() == []


def test_a_pipeline_must_be_transactional(redis_url):
    with ebbtide.Store(redis_url) as plain, pytest.raises(ValueError, match="transactional"):
        claim("x", pipeline=plain._transport.client.pipeline(transaction=False))


def test_the_switch_appends_without_closing_and_warns_once(monkeypatch, recwarn, clock):
    first = claim("x")
    monkeypatch.setenv("EBBTIDE_JOURNAL_COUPLING_DISABLE", "1")
    ledger._warn_uncoupled.cache_clear()
    results = [Journal.retract(first, agent_id="a") for _ in range(2)]
    assert {(one.target_closed, one.coupling_enabled) for one in results} == {(False, False)}
    assert valid_kinds(clock.now) == ["assert", "retract", "retract"]
    assert len([one for one in recwarn if "COUPLING" in str(one.message)]) == 1


def test_kinds_can_be_registered(monkeypatch):
    monkeypatch.setattr(JournalEntry, "_kinds", dict(JournalEntry._kinds))
    for _ in range(2):
        JournalEntry.register_kind("expire", closing=True)
    JournalEntry.register_kind("remark", targetless=True)
    remark = Journal.append(agent_id="a", kind="remark").entry
    assert Journal.append(agent_id="a", kind="expire", target=remark).target_closed
    both = {"closing": True, "targetless": True}
    for name, flags in [(" ", {}), ("confirm", {}), ("odd", both), ("expire", {})]:
        with pytest.raises(ValueError):
            JournalEntry.register_kind(name, **flags)
