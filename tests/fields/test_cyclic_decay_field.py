import math
import random

import pytest

import ebbtide
from ebbtide import (
    ConfidenceField,
    CyclicDecayField,
    DecayingSortedField,
    FloatField,
    KeyField,
    Model,
    ModelException,
    SupersessionProtocol,
    TemporalPeriod,
    ValidityField,
)
from ebbtide.models import ranking
from ebbtide.models.selection import Selection
from tests.reference import rhythm

DAY = TemporalPeriod.DAILY


def chore_model(**options):
    class Chore(Model):
        name = KeyField()
        base = FloatField(default=1.0)
        due = CyclicDecayField(base_score_field="base", **options)
        trust = ConfidenceField()
        validity = ValidityField()

    return Chore


Chore = chore_model(cycles=[(DAY, 2.0)], pressure_rate=0.1)


def scores(model, n=10):
    found = ranking.top_by_decay(Selection(model._meta, []), "due", n, (None, None), None)
    return [record[:2] for _, record in found]


def amplitudes(record):
    return [cycle[1] for cycle in record.strengthen_cycle("due", 1)]


def test_periods():
    names = ("DAILY", "WEEKLY", "MONTHLY", "QUARTERLY", "YEARLY")
    assert [getattr(TemporalPeriod, name) / 86_400 for name in names] == [1, 7, 30, 90, 365]


def test_the_worked_example(any_store, engine, clock):
    chore = Chore.create(name="a")
    clock.advance(days=10)
    assert scores(Chore)[0][1] == pytest.approx(3.794328, abs=1e-6)
    clock.advance(days=0.5)
    assert scores(Chore)[0][1] == pytest.approx(-0.159538, abs=1e-6)
    assert chore.strengthen_cycle("due") == [[DAY, 2.4, 0]]
    assert chore.weaken_cycle("due") == [[DAY, pytest.approx(1.92), 0]]


def test_amplitudes_are_clamped_and_a_faint_one_is_gone_for_good(store):
    chore = Chore.create(name="a")
    assert chore.strengthen_cycle("due", 1e308)[0][1] == 100
    assert chore.weaken_cycle("due", 0.00009)[0][1] == 0
    chore.save()
    assert chore.strengthen_cycle("due", 1e9)[0][1] == 0
    assert Chore.create(name="b").weaken_cycle("due", -1)[0][1] == 0


def test_what_was_learned_survives_saves_and_a_rename(store, clock):
    chore = Chore.create(name="a")
    chore.strengthen_cycle("due")
    clock.advance(days=10)
    Chore(name="a").save()
    chore.name = "b"
    chore.save(migrate_key=True)
    assert scores(Chore) == [("Chore:b", pytest.approx(0.01**-0.1 + 2.4 + 1.0))]
    chore.delete()
    assert amplitudes(Chore.create(name="b")) == [2.0]


def test_a_changed_declaration_takes_over_at_the_next_save(store):
    chore_model(cycles=[(DAY, 2.0), (60, 1.0)]).create(name="a").strengthen_cycle("due", 2)
    chore = chore_model(cycles=[(5, 7.0), (60, 1.0), (DAY, 3.0)]).query.get(name="a")
    assert amplitudes(chore) == [7, 2, 4]
    chore.strengthen_cycle("due", 2)
    chore.save()
    assert amplitudes(chore) == [14, 4, 3]


def test_cycles_of_one_period_learn_apart(store):
    chore = chore_model(cycles=[(DAY, 2.0), (DAY, 1.0, 600)]).create(name="a")
    assert chore.strengthen_cycle("due", 2) == [[DAY, 4, 0], [DAY, 2, 600]]


def test_resolving_starts_pressure_again(store, engine, clock):
    chore = Chore.create(name="a")
    clock.advance(days=10)
    assert chore.resolve_pressure("due") == clock.now
    assert scores(Chore)[0][1] == pytest.approx(2.794328, abs=1e-6)


def test_queued_calls_wait_for_execute(store, clock):
    chore, pipeline = Chore.create(name="a"), ebbtide.batch()
    assert chore.strengthen_cycle("due", pipeline=pipeline) is pipeline
    assert chore.resolve_pressure("due", pipeline=pipeline) is pipeline
    assert amplitudes(chore) == [2.0]
    assert pipeline.execute() == [[[DAY, 2.4, 0]], clock.now]


def test_the_validity_gate_applies(store, engine, clock):
    old, new = Chore.create(name="old", base=9), Chore.create(name="new")
    clock.advance(10)
    SupersessionProtocol.invalidate(old)
    assert Chore.query.top_by_decay() == [new]
    assert Chore.query.top_by_decay(as_of=clock.now - 5) == [old, new]


@pytest.mark.parametrize(
    "options",
    [{"cycles": [cycle]} for cycle in [(1,), (1, 2, 3, 4), (0, 1), (-1, 1), (1, -1), 5, "ab"]]
    + [{"pressure_rate": -1}, {"cycles": 5}, {"cycle": []}],
)
def test_bad_declarations(options):
    with pytest.raises(ModelException):
        CyclicDecayField(**options)


@pytest.mark.parametrize("cycle", [(math.nan, 1), (1, math.inf), (1, 1, math.nan)])
def test_a_cycle_must_be_finite(cycle):
    with pytest.raises(ValueError, match="finite"):
        CyclicDecayField(cycles=[cycle])


@pytest.mark.parametrize("method", ["strengthen_cycle", "weaken_cycle", "resolve_pressure"])
def test_bad_calls(store, method):
    class Plain(Model):
        due = DecayingSortedField()

    with pytest.raises(AttributeError):
        getattr(Chore.create(name="a"), method)("nope")
    with pytest.raises(TypeError, match="not a CyclicDecayField"):
        getattr(Plain.create(), method)("due")
    with pytest.raises(TypeError, match="not stored"):
        getattr(Chore(name="unsaved"), method)("due")


def test_nothing_to_resolve_or_scale(store):
    chore = chore_model().create(name="a")
    assert chore.strengthen_cycle("due") == []
    with pytest.raises(TypeError, match="pressure_rate"):
        chore.resolve_pressure("due")
    with pytest.raises(ValueError, match="factor"):
        chore.strengthen_cycle("due", math.nan)


@pytest.mark.parametrize("seed", range(4))
def test_both_engines_equal_the_reference(store, clock, monkeypatch, seed):
    rng = random.Random(seed)
    cycles = [
        [rng.choice([3600, DAY, 7 * DAY]), rng.uniform(0, 3), rng.uniform(-DAY, DAY)]
        for _ in range(seed)
    ]
    pressure_rate, rate = rng.uniform(0, 0.2) * (seed != 1), rng.uniform(0.05, 1)
    model, records = chore_model(cycles=cycles, pressure_rate=pressure_rate, decay_rate=rate), {}
    for step in range(200):
        clock.advance(rng.expovariate(4 / DAY))
        record = model(name=f"r{rng.randrange(60)}", base=rng.uniform(-1, 4))
        state = records.get(record.pk)
        action = rng.randrange(5) if state else 0
        if action == 0:
            record.save()
            fresh = {"confidence": 0.5, "cycles": cycles, "resolved": clock.now}
            records.setdefault(record.pk, fresh).update(stamped=clock.now, base=record.base)
        elif action == 1:
            factor = rng.choice([0.004, 0.5, 1.2, 40])
            state["cycles"] = rhythm.scaled(state["cycles"], factor)
            assert record.strengthen_cycle("due", factor) == state["cycles"]
        elif action == 2 and pressure_rate:
            state["resolved"] = record.resolve_pressure("due")
        elif action == 3:
            state["confidence"] = ConfidenceField.update_confidence(record, "trust", rng.random())
        else:
            record.delete()
            del records[record.pk]
        if step % 20 == 19:
            plain = {
                key: rhythm.cyclic_score(clock.now, rate=rate, pressure_rate=pressure_rate, **one)
                for key, one in records.items()
            }
            best = sorted(plain, key=plain.get, reverse=True)[:12]
            for engine in ("server", "mirror"):
                monkeypatch.setenv("EBBTIDE_ENGINE", engine)
                assert scores(model, 12) == [
                    (key, pytest.approx(plain[key], rel=1e-12, abs=1e-12)) for key in best
                ]
