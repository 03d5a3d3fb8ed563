from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

import ebbtide
from ebbtide import Defaults, InvalidValue, KeyField, Model, StringField, TDValueField
from tests.inspection import keys_of


class Move(Model):
    name = KeyField()
    note = StringField()
    value = TDValueField(default=Decimal("0.5"))


def update(move, reward=1.0, **options):
    return TDValueField.td_update(move, "value", reward=reward, **options)


def stored():
    return Move.query.get(name="a").value


def test_an_update_returns_the_error_and_shows_on_the_instance(any_store):
    move = Move.create(name="a")
    assert update(move, max_future_q=0.8) == pytest.approx(1.26)
    assert move.value == stored() == Decimal("0.626")


def test_the_rates_follow_defaults_at_call_time(store):
    move = Move.create(name="a")
    with Defaults.override(TD_ALPHA=1.0, TD_GAMMA=0.5):
        update(move, max_future_q=2)
    assert move.value == 2


def test_a_save_writes_the_value_only_if_it_was_assigned(store):
    move = Move.create(name="a")
    stale = Move.query.get(name="a")
    update(move)
    stale.note = "edited"
    stale.save()
    move.save()
    assert stored() == Decimal("0.55")
    stale.value = Decimal("0.5")
    stale.save()
    assert stored() == Decimal("0.5")
    update(move)
    stale.save()
    assert stored() == Decimal("0.55")


def test_a_null_value_counts_as_zero(store):
    assert update(Move.create(name="a", value=None)) == 1.0


def test_a_queued_update_waits_for_execute(store):
    move, queued = Move.create(name="a"), ebbtide.batch()
    assert update(move, pipeline=queued) is None
    assert stored() == Decimal("0.5")
    assert queued.execute() == [0.5]
    assert move.value == Decimal("0.55")


def test_racing_updates_all_count(any_store):
    Move.create(name="a")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: update(Move(name="a"), alpha=0.01), range(200)))
    assert float(stored()) == pytest.approx(1 - 0.5 * 0.99**200, rel=1e-12)


def test_an_unsaved_record_is_refused_and_leaves_nothing(store):
    with pytest.raises(ValueError, match="save it first"):
        update(Move(name="a"))
    assert keys_of(store) == []


@pytest.mark.parametrize(
    "options",
    [
        {"reward": float("nan")},
        {"max_future_q": float("inf")},
        {"alpha": 1.5},
        {"gamma": -0.1},
        {"reward": 1.7e308, "max_future_q": 1.7e308},
        {"reward": 1.7e308, "max_future_q": 1.7e308, "alpha": 0},
    ],
)
def test_a_bad_number_changes_nothing(store, options):
    move = Move.create(name="a")
    with pytest.raises(InvalidValue):
        update(move, **options)
    assert stored() == Decimal("0.5")
