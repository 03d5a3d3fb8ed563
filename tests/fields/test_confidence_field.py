from concurrent.futures import ThreadPoolExecutor

import pytest

from ebbtide import ConfidenceField, KeyField, Model, ModelException, StringField

pytestmark = pytest.mark.usefixtures("store")

update, data = ConfidenceField.update_confidence, ConfidenceField.get_confidence_data


class Claim(Model):
    id = KeyField(default="c")
    text = StringField()
    trust = ConfidenceField()
    quick = ConfidenceField(initial_confidence=0.0, evidence_cap=1)


def test_confidence_is_the_running_mean_of_the_signals():
    claim = Claim.create()
    values = [update(claim, "trust", signal) for signal in (0.9, 0.9, 0.1)]
    assert values == pytest.approx([0.7, 0.766667, 0.6], abs=1e-6)
    assert data(claim, "trust") == {
        "confidence": values[-1],
        "evidence_count": 3,
        "corroborations": 2,
        "contradictions": 1,
    }
    assert claim.trust == Claim.query.get(id="c").trust == values[-1]
    assert ConfidenceField.get_confidence(claim, "quick") == 0.0


def test_past_the_cap_each_signal_weighs_the_same():
    claim = Claim.create()
    assert [update(claim, "trust", 0.9) for _ in range(30)][-1] == pytest.approx(0.888306, abs=1e-6)
    assert [update(claim, "quick", signal) for signal in (1, 1, 0.5)] == [0.5, 0.75, 0.625]
    assert data(claim, "quick")["corroborations"] == 3


def test_a_constructor_value_is_the_starting_confidence():
    assert update(Claim.create(trust=0.8), "trust", 0.2) == pytest.approx(0.5)


@pytest.mark.parametrize("signals", [0, 1])
def test_a_save_never_changes_it_and_shows_what_is_stored(signals):
    stale = Claim.create()
    for _ in range(signals):
        update(Claim.query.get(id="c"), "trust", 0.9)
    before = data(stale, "trust")
    stale.trust = 0.01
    for claim in (stale, Claim(trust=0.99)):
        claim.save()
        assert (data(claim, "trust"), claim.trust) == (before, before["confidence"])


def test_signals_from_threads_all_count():
    claim = Claim.create()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: update(Claim(), "trust", n % 2), range(200)))
    assert data(claim, "trust")["corroborations"] == data(claim, "trust")["contradictions"] == 100


@pytest.mark.parametrize(
    ("record", "name", "signal", "error"),
    [
        ("c", "trust", 1.01, ValueError),
        ("c", "trust", -0.01, ValueError),
        ("c", "trust", float("nan"), ValueError),
        ("c", "trust", None, TypeError),
        ("c", "text", 0.5, TypeError),
        ("c", "nothing", 0.5, TypeError),
        ("unsaved", "trust", 0.5, TypeError),
    ],
)
def test_a_bad_signal_is_refused(record, name, signal, error):
    claim = Claim.create()
    with pytest.raises(error):
        update(Claim(id=record), name, signal)
    assert (data(claim, "trust")["evidence_count"], Claim.query.count()) == (0, 1)


@pytest.mark.parametrize(
    "options",
    [
        *({"initial_confidence": value} for value in (-0.1, 1.1, float("nan"), "0.5")),
        *({"evidence_cap": value} for value in (0, 2.0, True)),
    ],
)
def test_a_bad_declaration_is_refused(options):
    with pytest.raises(ModelException):
        ConfidenceField(**options)
