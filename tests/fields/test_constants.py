"""A constant acts on models that were declared before it was set; a field's argument does not."""

from unittest import mock

import pytest

from ebbtide import (
    ConfidenceField,
    CoOccurrenceField,
    CyclicDecayField,
    DecayingSortedField,
    Defaults,
    EbbtideError,
    ExistenceFilter,
    KeyField,
    Model,
    ObservationProtocol,
    PredictionLedgerMixin,
    WriteFilterMixin,
)
from ebbtide.fields import observation
from ebbtide.recipes import MemoryLifecycle, context_assembler, policy_cache


class Note(WriteFilterMixin, PredictionLedgerMixin, Model):
    name = KeyField()
    due = CyclicDecayField(cycles=[(86_400, 2.0)], pressure_rate=0.1)
    trust = ConfidenceField()
    links = CoOccurrenceField()
    seen = ExistenceFilter()

    def compute_filter_score(self):
        return 0.8


def after(outcome, read, predicts=False):
    def measure(name):
        note = Note.create(name=name)
        if predicts:
            Note.record_prediction(note, {"x": 1})
        ObservationProtocol.on_context_used([note], {note.pk: outcome})
        return read(note)

    return measure


def trust(note):
    return ConfidenceField.get_confidence(note, "trust")


def amplitude(note):
    return note.strengthen_cycle("due", 1)[0][1]


def error(note):
    return Note.get_prediction_data(note)["prediction_error"]


def score_once_buried(name):
    MemoryLifecycle(Note, "due", tier_field=None).tombstone(Note.create(name=name))
    return Note.create(name=name)._write_filter_score


def new_edge(name):
    return Note.links.link(Note, name, f"{name}2")


def strongest_edge(name):
    return Note.links.strengthen(Note, name, f"{name}2", delta=5)


def one_hop(name):
    Note.links.link(Note, name, f"{name}2", 0.8)
    return Note.links.propagate(Note, [name])[f"{name}2"]


@pytest.mark.parametrize(
    ("name", "value", "measure", "usual", "changed"),
    [
        ("ACTED_CONFIDENCE_SIGNAL", 1.0, after("acted", trust), 0.7, 0.75),
        ("CONTRADICTED_CONFIDENCE_SIGNAL", 0.3, after("contradicted", trust), 0.3, 0.4),
        ("ACTED_CYCLE_STRENGTHEN_FACTOR", 2, after("acted", amplitude), 2.4, 4),
        ("DISMISSED_CYCLE_WEAKEN_FACTOR", 0.3, after("dismissed", amplitude), 1.6, 0.6),
        ("CONTRADICTED_CYCLE_WEAKEN_FACTOR", 0.7, after("contradicted", amplitude), 1, 1.4),
        ("PL_AUTO_RESOLVE_ACTED", 0.2, after("acted", error, True), 0.1, 0.2),
        ("PL_AUTO_RESOLVE_USED", 0.2, after("used", error, True), 0.3, 0.2),
        ("PL_AUTO_RESOLVE_DISMISSED", 0.2, after("dismissed", error, True), 0.5, 0.2),
        ("PL_AUTO_RESOLVE_CONTRADICTED", 0.2, after("contradicted", error, True), 0.9, 0.2),
        ("PL_CONFIDENCE_ERROR_THRESHOLD", 0.4, after("dismissed", trust, True), 0.5, 0.35),
        ("PL_CONFIDENCE_LOW_SIGNAL", 0, after("contradicted", trust, True), 0.8 / 3, 0.2),
        ("TOMBSTONE_PRIOR_DECAY", 0.25, score_once_buried, 0.4, 0.2),
        ("TOMBSTONE_PRIOR_FLOOR", 0.75, score_once_buried, 0.4, 0.6),
        ("CO_OCCURRENCE_INITIAL_WEIGHT", 0.3, new_edge, 0.1, 0.3),
        ("CO_OCCURRENCE_WEIGHT_CAP", 0.5, strongest_edge, 1, 0.5),
        ("CO_OCCURRENCE_DECAY_PER_HOP", 0.25, one_hop, 0.4, 0.2),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_a_constant_is_read_at_each_call(store, name, value, measure, usual, changed):
    before = measure("before")
    with Defaults.override(**{name: value}):
        inside = measure("inside")
    assert (before, inside, measure("after")) == pytest.approx((usual, changed, usual))


@pytest.mark.parametrize(
    ("values", "discharges"),
    [
        ({}, False),
        ({"AUTO_DISCHARGE_CONFIDENCE_THRESHOLD": 0.35}, True),
        ({"AUTO_DISCHARGE_CONFIDENCE_THRESHOLD": 0.35, "CONFIDENCE_EPSILON": 0.1}, False),
    ],
)
def test_the_discharge_threshold_and_its_margin(store, clock, values, discharges):
    note = Note.create(name="a")
    clock.advance(60)
    with Defaults.override(**values):
        ObservationProtocol.on_context_used([note], {note.pk: "contradicted"})
    assert (note._current_cells()["due#resolved"] == clock.now) is discharges


@pytest.mark.parametrize(
    ("name", "value", "kind", "argument", "usual"),
    [
        ("DECAY_RATE", 0.5, DecayingSortedField, "decay_rate", 0.1),
        ("INITIAL_CONFIDENCE", 0.8, ConfidenceField, "initial_confidence", 0.5),
        ("CONFIDENCE_EVIDENCE_CAP", 5, ConfidenceField, "evidence_cap", 20),
        ("CO_OCCURRENCE_DECAY_FACTOR", 0.5, CoOccurrenceField, "decay_factor", 0.95),
    ],
)
def test_a_fields_argument_is_fixed_when_it_is_declared(name, value, kind, argument, usual):
    earlier = kind()
    with Defaults.override(**{name: value}):
        later = kind()
        assert getattr(earlier, argument) == usual
    assert getattr(later, argument) == value


def test_overrides_nest_and_end_with_an_error():
    with Defaults.override(TD_ALPHA=0.2):
        with pytest.raises(KeyError), Defaults.override(TD_ALPHA=0.3):
            raise KeyError
        assert Defaults.TD_ALPHA == 0.2
    assert Defaults.TD_ALPHA == 0.1


@pytest.mark.parametrize("bad", [{"TD_GAMA": 0.5}, {"TD_GAMMA": float("nan")}, {"TD_GAMMA": "1"}])
def test_a_bad_override_sets_nothing(bad):
    with pytest.raises(EbbtideError, match="TD_GAM"), Defaults.override(TD_ALPHA=0.2, **bad):
        pass
    assert (Defaults.TD_ALPHA, Defaults.TD_GAMMA) == (0.1, 0.95)


@pytest.mark.parametrize(
    ("module", "name"),
    [
        (observation, "ACTED_CONFIDENCE_SIGNAL"),
        (policy_cache, "WILSON_CI_THRESHOLD"),
        (context_assembler, "COMPETITIVE_SUPPRESSION_SIGNAL"),
    ],
)
def test_a_modules_constant_is_the_same_setting(module, name):
    def both():
        return {getattr(module, name), getattr(Defaults, name)}

    (usual,) = both()
    for change in (Defaults.override(**{name: 0.45}), mock.patch.object(module, name, 0.45)):
        with change:
            assert both() == {0.45}
        assert both() == {usual}
    assert not hasattr(module, "DECAY_RATE")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("owner", [Defaults, observation])
def test_a_strengthen_factor_under_one_warns(owner, monkeypatch):
    monkeypatch.setattr(owner, "ACTED_CYCLE_STRENGTHEN_FACTOR", 1.0)
    with pytest.warns(UserWarning, match="weakens"):
        owner.ACTED_CYCLE_STRENGTHEN_FACTOR = 0.9
    assert Defaults.ACTED_CYCLE_STRENGTHEN_FACTOR == 0.9
