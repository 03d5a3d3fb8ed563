import multiprocessing

import pytest

import ebbtide
from ebbtide import (
    AccessTrackerMixin,
    ConfidenceField,
    CyclicDecayField,
    Defaults,
    KeyField,
    Model,
    ObservationProtocol,
    PredictionLedgerMixin,
    RecallProposal,
    SupersessionProtocol,
    ValidityField,
)
from tests import inspection

DAY = 86_400


class Note(AccessTrackerMixin, PredictionLedgerMixin, Model):
    agent = KeyField(default="alice")
    name = KeyField()
    due = CyclicDecayField(cycles=[(DAY, 2.0)], pressure_rate=0.1, partition_by="agent")
    trust = ConfidenceField()
    validity = ValidityField()


def report(record, outcome, **options):
    ObservationProtocol.on_context_used([record], {record.pk: outcome}, **options)


def was_resolved(record, clock):
    return record._current_cells()["due#resolved"] == clock.now


@pytest.mark.parametrize(
    ("outcome", "renewed", "accesses", "amplitude", "trust", "error"),
    [
        ("acted", True, 1, 2.4, 0.7, 0.1),
        ("used", False, 1, 2.0, 0.5, 0.3),
        ("dismissed", False, 0, 1.6, 0.5, 0.5),
        ("deferred", False, 0, 2.0, 0.5, None),
        ("contradicted", False, 0, 1.0, 0.266667, 0.9),
    ],
)
def test_the_outcome_table(any_store, clock, outcome, renewed, accesses, amplitude, trust, error):
    note = Note.create(name="a")
    Note.record_prediction(note, {"x": 1})
    ObservationProtocol.on_read(note)
    ObservationProtocol.on_surfaced([note])
    clock.advance(60)
    report(note, outcome)
    assert (note.access_count, note.confirm_access()) == (accesses, 0)
    for copy in (note, Note.query.get(agent="alice", name="a")):
        assert (copy.due == clock.now) is renewed
        assert copy.trust == pytest.approx(trust, abs=1e-6)
    assert was_resolved(note, clock) is renewed
    assert note.strengthen_cycle("due", 1)[0][1] == pytest.approx(amplitude)
    assert Note.get_prediction_data(note)["prediction_error"] == error
    assert RecallProposal.get_pending(Note) == []


def test_contradiction_without_a_prediction(store):
    report(note := Note.create(name="a"), "contradicted")
    assert note.trust == pytest.approx(0.3)


def test_a_record_outside_the_map_was_deferred(store):
    note = Note.create(name="a")
    note.on_read()
    ObservationProtocol.on_context_used([note], {})
    assert (note.confirm_access(), note.trust) == (0, 0.5)


@pytest.mark.parametrize(("signal", "resolves"), [(0.1, False), (0.0999, True)])
def test_pressure_discharges_once_a_record_is_disbelieved(store, clock, signal, resolves):
    note = Note.create(name="a", trust=0.1)
    clock.advance(60)
    with Defaults.override(CONTRADICTED_CONFIDENCE_SIGNAL=signal):
        report(note, "contradicted")
    assert was_resolved(note, clock) is resolves


def test_contradiction_links_a_saved_successor(store):
    old, new = Note.create(name="old"), Note(name="new")
    old._superseded_by = new
    report(old, "contradicted")
    assert SupersessionProtocol.superseded_by(old) is None
    new.save()
    report(old, "contradicted")
    assert SupersessionProtocol.superseded_by(old) == new


def test_a_bad_outcome_writes_nothing(store):
    notes = [Note.create(name=name) for name in "ab"]
    before = inspection.dump(store)
    with pytest.raises(ValueError, match="an outcome is one of"):
        ObservationProtocol.on_context_used(notes, {notes[0].pk: "acted", notes[1].pk: "liked"})
    with pytest.raises(TypeError, match="outcome_map"):
        ObservationProtocol.on_context_used(notes, "acted")
    assert inspection.dump(store) == before


def test_an_effect_that_fails_takes_back_the_others(store, clock):
    note = Note.create(name="a", validity=clock.now + DAY)
    note._superseded_by = Note.create(name="b")
    Note.record_prediction(note, {"x": 1})
    note.on_read()
    ObservationProtocol.on_surfaced([note])
    before = inspection.dump(store)
    with pytest.raises(ebbtide.ValidityCloseBeforeStartError):
        report(note, "contradicted")
    assert inspection.dump(store) == before


@pytest.mark.parametrize("outcome", ["acted", "contradicted"])
def test_unsaved_records_are_skipped(store, outcome):
    report(Note(name="a"), outcome)
    ObservationProtocol.on_surfaced([Note(name="a")])
    assert inspection.keys_of(store) == []


def test_queued_outcomes_wait_for_execute(store):
    note, pipeline = Note.create(name="a"), ebbtide.batch()
    report(note, "acted", pipeline=pipeline)
    assert ConfidenceField.get_confidence(note, "trust") == 0.5
    pipeline.execute()
    assert note.trust == 0.7


def _send_outcomes(start):
    start.wait()
    for number in range(250):
        report(Note(name="a"), "contradicted" if number % 5 == 0 else "acted")


def test_four_processes_lose_no_outcome(any_store):
    note, context = Note.create(name="a"), multiprocessing.get_context("fork")
    start = context.Barrier(4)
    senders = [context.Process(target=_send_outcomes, args=(start,)) for _ in range(4)]
    for sender in senders:
        sender.start()
    for sender in senders:
        sender.join()
    assert [sender.exitcode for sender in senders] == [0] * 4
    data = ConfidenceField.get_confidence_data(note, "trust")
    assert (data["evidence_count"], data["contradictions"]) == (1000, 200)
