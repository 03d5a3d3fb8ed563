import math

import pytest

import ebbtide
from ebbtide import Defaults, FloatField, KeyField, Model, WriteFilterMixin


class Tip(WriteFilterMixin, Model):
    name = KeyField()
    worth = FloatField()

    def compute_filter_score(self):
        return self.worth


def priority():
    return [tip.name for tip in Tip.query.composite_score({"priority": 1})]


def test_the_worked_example(any_store):
    worths = {"low": 0.09, "kept": 0.1, "high": 0.7, "top": 0.9}
    assert [Tip(name=n, worth=w).save() for n, w in worths.items()] == [False, True, True, True]
    assert Tip.query.count() == 3
    assert priority() == ["top", "high"]


def test_updates_are_filtered_and_can_lose_priority(store):
    tip = Tip.create(name="a", worth=0.9)
    tip.worth = 0.0
    assert (tip.save(), tip.was_saved) == (False, False)
    assert (Tip.query.get(name="a").worth, priority()) == (0.9, ["a"])
    tip.worth = 0.5
    assert (tip.save(update_fields=["worth"]), priority()) == (True, [])


def test_the_filter_can_be_skipped(store):
    assert Tip(name="low", worth=0).save(skip_write_filter=True)
    assert Tip(name="high", worth=1).save(skip_write_filter=True)
    assert (Tip.query.count(), priority()) == (2, [])


@pytest.mark.parametrize(
    ("score", "saved"), [(None, False), ("x", False), ([1], False), ("1", True)]
)
def test_a_non_number_counts_as_zero(store, score, saved):
    class Odd(Model, WriteFilterMixin):
        def compute_filter_score(self):
            return score

    assert Odd().save() is saved


def test_a_score_must_be_defined_and_finite(store):
    class Bare(WriteFilterMixin, Model):
        pass

    with pytest.raises(NotImplementedError, match="Bare must define"):
        Bare().save()
    with pytest.raises(ValueError, match="finite"):
        Tip(name="a", worth=math.inf).save()


def test_thresholds_follow_defaults_unless_the_class_sets_them(store):
    class Strict(Tip):
        _wf_min_threshold = 0.6

    with Defaults.override(WF_MIN_THRESHOLD=0.3, WF_PRIORITY_THRESHOLD=0.4):
        assert not Tip(name="a", worth=0.2).save()
        assert Tip(name="b", worth=0.5).save()
        assert not Strict(name="c", worth=0.5).save()
    assert priority() == ["b"]


def test_a_declined_save_queues_nothing(store):
    pipeline = ebbtide.batch()
    assert Tip(name="a", worth=0).save(pipeline=pipeline) is pipeline
    assert pipeline.execute() == []
