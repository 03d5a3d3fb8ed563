import math

import pytest

import ebbtide
from ebbtide import (
    ConfidenceField,
    Defaults,
    KeyField,
    Model,
    NeverRecordMixin,
    PredictionLedgerMixin as Ledger,
)
from tests import inspection


class Guess(Ledger, NeverRecordMixin, Model):
    name = KeyField()
    trust = ConfidenceField()


def predicting(name="a", model=Guess, **predicted):
    guess = model.create(name=name)
    Ledger.record_prediction(guess, predicted or {"x": 10})
    return guess


@pytest.mark.parametrize(
    ("predicted", "actual", "error"),
    [
        ({"x": 10, "s": "a"}, {"x": 8, "s": "b"}, 0.6),
        ({}, {}, 0),
        ({"x": 0.2}, {"x": 0.5}, 0.3),
        ({"x": 1e308}, {"x": -1e308}, 2),
        ({"x": [1], "y": None}, {"x": [1], "z": None}, 2 / 3),
        ({"x": 1}, {"x": "1"}, 1),
    ],
)
def test_errors(predicted, actual, error):
    assert Ledger.compute_prediction_error(predicted, actual) == pytest.approx(error)


def test_a_prediction_resolves_once(any_store, clock):
    guess, start = predicting(x=10, s="a"), clock.now
    assert Ledger.get_prediction_data(guess)["resolved"] is False
    clock.advance(2.5)
    assert Ledger.resolve_prediction(guess, {"x": 8, "s": "b"}) == 0.6
    assert Ledger.resolve_prediction(guess, {"x": 1}) is Ledger.auto_resolve(guess, "used") is None
    assert Ledger.get_prediction_data(guess) == {
        "predicted": {"x": 10, "s": "a"},
        "resolved": True,
        "resolution_mode": "explicit",
        "prediction_error": 0.6,
        "recorded_at": start,
        "resolved_at": str(clock.now),
    }
    assert guess.trust == 0.5


def test_a_new_prediction_replaces_the_last(store):
    guess = predicting()
    assert Ledger.auto_resolve(guess, "dismissed") == 0.5
    assert Ledger.get_prediction_data(guess)["resolution_mode"] == "observed"
    Ledger.record_prediction(guess, {"y": (1, 2)})
    guess.save()
    data = Ledger.get_prediction_data(guess)
    assert data["predicted"] == {"y": (1, 2)}
    assert data["prediction_error"] is data["resolved_at"] is data["resolution_mode"] is None
    assert Ledger.resolve_prediction(guess, {"y": (1, 2)}) == 0


@pytest.mark.parametrize(("actual", "trust"), [(3, 0.5), (2, 0.35)])
def test_only_an_error_above_the_threshold_lowers_confidence(store, actual, trust):
    Ledger.resolve_prediction(guess := predicting(), {"x": actual})
    assert guess.trust == ConfidenceField.get_confidence(guess, "trust") == pytest.approx(trust)


def test_constants_are_read_at_call_time(store):
    with Defaults.override(PL_AUTO_RESOLVE_USED=0.8, PL_CONFIDENCE_LOW_SIGNAL=0):
        assert Ledger.auto_resolve(guess := predicting(), "used") == 0.8
    assert guess.trust == 0.25


def test_highest_errors(store):
    guesses = [predicting(name) for name in "abcd"]
    guesses[3]._pl_partition = "other"
    for guess, actual in zip(guesses, (8, 0, 10, 5), strict=True):
        Ledger.resolve_prediction(guess, {"x": actual})
    assert Ledger.get_highest_errors(Guess) == [("Guess:b", 1), ("Guess:a", 0.2), ("Guess:c", 0)]
    assert Ledger.get_highest_errors(Guess, "other") == [("Guess:d", 0.5)]
    guesses[1].delete()
    assert Ledger.get_highest_errors(Guess, limit=1) == [("Guess:a", 0.2)]
    assert Ledger.get_highest_errors(Guess, limit=0) == []


def test_a_prediction_replaced_midway_is_the_one_that_resolves(store):
    class Raced(Guess):
        def compute_prediction_error(self, predicted, actual):
            if predicted == {"x": 10}:
                Ledger.record_prediction(self, {"x": 4})
            return Ledger.compute_prediction_error(predicted, actual)

    assert Ledger.resolve_prediction(predicting(model=Raced), {"x": 2}) == 0.5


def test_queued_calls_wait_for_execute(store):
    guess, pipeline = predicting(), ebbtide.batch()
    Ledger.resolve_prediction(guess, {"x": 8}, pipeline=pipeline)
    Ledger.record_prediction(guess, {"x": 1}, pipeline=pipeline)
    Ledger.auto_resolve(guess, "acted", pipeline=pipeline)
    assert Ledger.get_prediction_data(guess)["resolved"] is False
    assert pipeline.execute() == [0.2, None, 0.1]


def test_a_secret_is_not_recorded(store):
    guess = predicting(login="password=" + "hunter22")
    assert guess._never_record_verdict.reason == "credential_assignment"
    assert Ledger.get_prediction_data(guess) is None
    assert not inspection.holds(store, "hunter22")


def test_bad_calls(store):
    guess, unsaved = predicting(), Guess(name="unsaved")
    for call in (Ledger.record_prediction, Ledger.resolve_prediction):
        for bad in (None, {"x": math.nan}):
            with pytest.raises(ValueError):
                call(guess, bad)
        with pytest.raises(TypeError, match="dict"):
            call(guess, [1])
        with pytest.raises(TypeError, match="not stored"):
            call(unsaved, {})
    with pytest.raises(ValueError, match="deferred"):
        Ledger.auto_resolve(guess, "deferred")
    assert Ledger.auto_resolve(unsaved, "acted") is Ledger.get_prediction_data(unsaved) is None
    assert Ledger.resolve_prediction(Guess.create(name="silent"), {}) is None
