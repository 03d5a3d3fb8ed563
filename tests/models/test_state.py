"""All of a record's state moves with its key, and goes with the record."""

import pytest

from ebbtide import (
    AccessTrackerMixin,
    BM25Field,
    ConfidenceField,
    CoOccurrenceField,
    CyclicDecayField,
    KeyField,
    Model,
    ObservationProtocol,
    PredictionLedgerMixin,
    RecallProposal,
    StringField,
    SupersessionProtocol,
    TagField,
    ValidityField,
    WriteFilterMixin,
)
from tests.inspection import holds

History = SupersessionProtocol


class Fact(WriteFilterMixin, AccessTrackerMixin, PredictionLedgerMixin, Model):
    agent = KeyField(default="ann")
    name = KeyField()
    text = StringField(default="")
    tags = TagField()
    fresh = CyclicDecayField(cycles=[(86400, 2.0)], pressure_rate=0.1, partition_by="agent")
    trust = ConfidenceField()
    valid = ValidityField()
    words = BM25Field(source="text")
    near = CoOccurrenceField()
    cites = CoOccurrenceField(symmetric=False)

    def compute_filter_score(self):
        return 0.9


@pytest.fixture
def subject(any_store):
    """A record with state of every kind. It replaced two records, and holds an identity."""
    first, second, friend = (Fact.create(name=name) for name in ("first", "second", "friend"))
    fact = Fact.create(name="subject", text="walrus", tags=["tusk"], _ttl=100)
    History.supersede(first, identity_key=("user", "plan"))
    History.supersede(fact, identity_key=("user", "plan"))
    History.invalidate(second, superseded_by=fact)
    Fact.near.link(Fact, fact.pk, friend.pk, 0.8)
    Fact.cites.link(Fact, friend.pk, fact.pk, 0.6)
    Fact.record_prediction(fact, {"x": 1})
    fact.on_read()
    ObservationProtocol.on_context_used([fact], {fact.pk: "acted"})
    ObservationProtocol.on_surfaced([fact])
    fact.on_read()
    return fact


def test_migrate_key_moves_all_state(any_store, clock, subject):
    subject.name = "moved"
    subject.save(migrate_key=True)
    assert not holds(any_store, "subject", logs=False)

    first, second, friend, fact = (
        Fact.query.filter(name=name).no_track().first()
        for name in ("first", "second", "friend", "moved")
    )
    assert (fact.trust, fact.access_count, fact.confirm_access()) == (pytest.approx(0.7), 1, 1)
    assert fact.strengthen_cycle("fresh", 1.0)[0][1] == pytest.approx(2.4)
    assert Fact.get_highest_errors(Fact) == [(fact.pk, 0.1)]
    assert RecallProposal.get_pending(Fact) == [(fact.pk, clock.now)]
    assert Fact.near.get_linked(Fact, fact.pk) == [(friend.pk, 0.8)]
    assert Fact.near.get_linked(Fact, friend.pk) == [(fact.pk, 0.8)]
    assert Fact.cites.get_linked(Fact, friend.pk) == [(fact.pk, 0.6)]
    assert History.superseded_by(first) == History.superseded_by(second) == fact
    assert Fact.query.keyword_search("walrus") == [fact]
    assert fact in Fact.query.composite_score({"priority": 1})
    assert History.supersede(friend, identity_key=("user", "plan")) == fact.pk
    clock.advance(100)
    assert Fact.query.get(fact.pk) is None


@pytest.mark.parametrize("ending", ["delete", "expiry"])
def test_nothing_of_a_record_is_left(any_store, clock, subject, ending):
    if ending == "delete":
        subject.delete()
    else:
        clock.advance(100)
    assert Fact.query.count() == 3
    for text in ("subject", "walrus", "tusk"):
        assert not holds(any_store, text, logs=False)

    again = Fact.create(name="subject")
    assert (again.trust, again.access_count, again.confirm_access()) == (0.5, 0, 0)
    assert (History.chain(again), Fact.get_prediction_data(again)) == ([again], None)
    assert History.superseded_by(Fact(name="first")) is None
    assert History.supersede(Fact(name="friend"), identity_key=("user", "plan")) is None


def test_one_of_several_replaced_records_can_move_and_go(any_store, subject):
    first = Fact.query.get(name="first")
    first.name = "earliest"
    first.save(migrate_key=True)
    assert not holds(any_store, "first", logs=False)
    first.delete()
    assert not holds(any_store, "earliest", logs=False)
    assert History.supersedes(subject).name == "second"


def test_deleting_a_key_that_was_only_linked_removes_its_edges(store):
    ghost, friend = Fact(name="ghost"), Fact.create(name="friend")
    Fact.near.link(Fact, ghost.pk, friend.pk)
    assert ghost.delete() is False
    assert Fact.near.get_linked(Fact, friend.pk) == []
