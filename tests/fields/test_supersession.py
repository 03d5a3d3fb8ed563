"""Validity intervals, the gate, and the protocol that closes records."""

from datetime import UTC, datetime

import pytest

import ebbtide
from ebbtide import (
    BM25Field,
    CrossPartitionError,
    DecayingSortedField,
    Defaults,
    FloatField,
    KeyField,
    Model,
    NeverRecordMixin,
    StringField,
    SupersedeDeclinedError,
    SupersessionProtocol as History,
    ValidityCloseBeforeStartError,
    ValidityError,
    ValidityField,
    ValidityMemberAbsentError,
    ValidityValidFromConflictError,
    WriteFilterMixin,
)
from ebbtide.fields import supersession

pytestmark = pytest.mark.usefixtures("store")

PLAN = ("user", "plan")


class Fact(NeverRecordMixin, WriteFilterMixin, Model):
    agent = KeyField(default="ann")
    id = KeyField()
    text = StringField(default="plan")
    weight = FloatField(default=1.0)
    fresh = DecayingSortedField(base_score_field="weight", partition_by="agent")
    valid = ValidityField()
    words = BM25Field(source="text")

    def compute_filter_score(self):
        return self.weight


def ids(records):
    return "".join(record.id for record in records)


def as_of(time):
    return ids(Fact.query.filter(valid__as_of=time))


def current():
    return ids(Fact.query.filter(valid__current=True))


@pytest.fixture
def replaced(clock):
    """`a` from 100, replaced by `b` at 200. It is now 300."""
    clock.now = 100
    a = Fact.create(id="a", weight=9)
    assert History.supersede(a, identity_key=PLAN) is None
    clock.now = 200
    b = Fact.create(id="b")
    assert History.supersede(b, identity_key=History.identity_key(*PLAN)) == a.pk
    clock.now = 300
    return a, b


def test_an_identity_ignores_case_and_spacing():
    assert History.identity_key(" User ", "Plan") == "d939b2d157d90b4b"
    assert History.identity_key("a \t b", "ß") == History.identity_key("A B", "SS")
    assert History.identity_key("a b", "c") != History.identity_key("a", "b c")
    for parts in ((" ", "plan"), ("user", ""), ("us\0er", "plan")):
        with pytest.raises(ValueError, match="blank or hold NUL"):
            History.identity_key(*parts)


def test_an_interval_holds_its_start_and_not_its_end(replaced):
    assert [as_of(time) for time in (99, 100, 150, 200)] == ["", "a", "a", "b"]
    assert as_of(datetime.fromtimestamp(150, UTC)) == ids(Fact.query.filter(valid__current=False))
    assert (current(), ids(Fact.query.all())) == ("b", "ab")


@pytest.mark.parametrize(
    "terms",
    [*({"valid__as_of": v} for v in ("150", True, None, float("nan"))), {"valid__current": 1}],
)
def test_a_filter_of_another_type_is_refused(terms):
    with pytest.raises(ValueError, match="valid__"):
        Fact.query.filter(**terms)


def test_every_ranking_is_gated_before_its_limit(replaced, engine):
    Fact.create(id="future", weight=99, valid=400)
    query = Fact.query.filter(agent="ann")
    listed = [(fact.pk, 1) for fact in query.order_by("-weight")]
    rankings = [
        lambda: query.top_by_decay(n=2),
        lambda: query.composite_score({"fresh": 1}, limit=2),
        lambda: query.keyword_search("plan", limit=2),
        lambda: query.fuse(limit=2, listed=listed),
    ]
    assert [ids(rank()) for rank in rankings] == ["b"] * 4
    assert (
        ids(query.top_by_decay(as_of=150) + query.composite_score({"fresh": 1}, as_of=150)) == "aa"
    )
    with Defaults.override(VALIDITY_GATING_ENABLED=False):
        assert [len(rank()) for rank in rankings] == [2] * 4


def test_a_save_neither_reopens_a_record_nor_moves_its_start(replaced):
    a, _ = replaced
    assert a.save() and Fact(id="a").save() and Fact(id="a", valid=100).save()
    a.valid, a.text = 101, "edited"
    with pytest.raises(ValidityValidFromConflictError):
        a.save()
    assert (current(), as_of(100), Fact.query.get(id="a").text) == ("b", "a", "plan")


def test_a_copy_does_not_send_a_start_that_it_did_not_change(replaced):
    a, _ = replaced
    Fact(id="a").delete()
    Fact.create(id="a")
    assert (a.save(), a.valid) == (True, 300)


def test_closing_twice_changes_nothing(replaced):
    a, b = replaced
    assert History.invalidate(a, at=120, superseded_by=Fact.create(id="c")) is None
    assert History.supersede(b, identity_key=PLAN) is None
    assert (as_of(150), History.superseded_by(a)) == ("a", b)
    assert (History.invalidate(b), current()) == (b.pk, "c")


def test_links_can_be_walked_from_any_record(replaced, monkeypatch):
    monkeypatch.setattr(supersession, "_CHAIN_PAGE", 2)
    a, b = replaced
    c, d = (History.save_and_supersede(Fact(id=name), identity_key=PLAN).instance for name in "cd")
    assert [ids(History.chain(fact)) for fact in (a, b, c, d)] == ["abcd"] * 4
    assert (History.supersedes(a), History.supersedes(b), History.superseded_by(d)) == (
        None,
        a,
        None,
    )
    History.invalidate(d, superseded_by=a)
    assert sorted(ids(History.chain(b))) == list("abcd")
    c.delete()
    assert (ids(History.chain(b)), History.chain(c)) == ("dab", [])


def test_a_new_record_starts_where_the_old_one_ends(replaced):
    result = History.save_and_supersede(Fact(id="c"), identity_key=PLAN, at=250)
    assert (result.closed_key, result.pipeline, result.close_index) == (replaced[1].pk, None, None)
    History.save_and_invalidate(Fact(id="d", valid=290), closes=result.instance, at=280)
    assert [as_of(time) for time in (249, 250, 285, 290)] == ["b", "c", "", "d"]


def test_a_queued_close_reports_no_key_until_it_runs(replaced):
    pipeline = ebbtide.batch()
    assert History.invalidate(replaced[0], pipeline=pipeline) is None
    result = History.save_and_supersede(Fact(id="c"), identity_key=PLAN, pipeline=pipeline)
    assert (result.closed_key, current()) == (None, "b")
    assert pipeline.execute()[result.close_index] == replaced[1].pk


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda b: History.invalidate(b, at=199), ValidityCloseBeforeStartError),
        (lambda b: History.invalidate(b, at=float("nan")), ValueError),
        (lambda b: History.invalidate(Fact(id="x")), ValidityMemberAbsentError),
        (lambda b: History.invalidate(b, superseded_by=Fact(id="x")), ValidityMemberAbsentError),
        (lambda b: History.invalidate(b, superseded_by=b), ValidityError),
        (lambda b: History.invalidate(b, field_name="text"), TypeError),
        (lambda b: History.supersede(Fact(id="x"), identity_key=PLAN), ValidityMemberAbsentError),
        (
            lambda b: History.save_and_supersede(Fact(id="x"), identity_key=PLAN, at=150),
            ValidityCloseBeforeStartError,
        ),
        (
            lambda b: History.save_and_invalidate(Fact(id="x"), closes=Fact(id="y")),
            ValidityMemberAbsentError,
        ),
        (
            lambda b: History.save_and_invalidate(Fact(agent="bob", id="x"), closes=b),
            CrossPartitionError,
        ),
    ],
)
def test_a_failed_close_changes_nothing(replaced, call, error):
    with pytest.raises(error):
        call(replaced[1])
    assert (ids(Fact.query.all()), current()) == ("ab", "b")
    assert History.supersede(Fact.create(id="c"), identity_key=PLAN) == replaced[1].pk


@pytest.mark.parametrize(
    ("values", "reason"), [({"text": "off the record"}, "off_the_record"), ({"weight": 0}, None)]
)
def test_a_declined_successor_closes_nothing(replaced, values, reason):
    with pytest.raises(SupersedeDeclinedError) as caught:
        History.save_and_supersede(Fact(id="x", **values), identity_key=PLAN)
    assert getattr(caught.value.verdict, "reason", None) == reason
    assert current() == "b"


def test_an_identity_belongs_to_its_partition(replaced):
    result = History.save_and_supersede(Fact(agent="bob", id="z"), identity_key=PLAN)
    assert (result.closed_key, current()) == (None, "bz")


def test_each_validity_field_has_its_own_interval(engine):
    class Twice(Fact):
        known = ValidityField()

    fact = Twice.create(id="a")
    History.invalidate(fact, field_name="known")
    assert Twice.query.filter(valid__current=True, known__current=False) == [fact]
    assert Twice.query.filter(agent="ann").top_by_decay() == []


def test_a_model_without_the_field_is_refused():
    with pytest.raises(ValidityError, match="no ValidityField"):
        History.invalidate(type("Plain", (Model,), {}).create())
