import pytest

import ebbtide
from ebbtide import DecayingSortedField, KeyField, Model, ObservationProtocol, RecallProposal
from tests import inspection


class Hint(Model):
    agent = KeyField(default="alice")
    name = KeyField()
    fresh = DecayingSortedField(partition_by="agent")


def surfaced(name, partition=None, **fields):
    hint = Hint.create(name=name, **fields)
    ObservationProtocol.on_surfaced([hint], partition=partition)
    return hint


def pending(partition=None):
    return [key for key, _ in RecallProposal.get_pending(Hint, partition)]


def test_pending_proposals_come_oldest_first_from_every_agent(any_store, clock):
    start, first = clock.now, surfaced("z")
    clock.advance(1.5)
    second = surfaced("a", agent="bob")
    assert RecallProposal.get_pending(Hint, "default") == [
        (first.pk, start),
        (second.pk, start + 1.5),
    ]
    clock.advance(1)
    ObservationProtocol.on_surfaced([first])
    assert pending() == [second.pk, first.pk]


def test_partitions_stay_apart(store):
    hints = {name: surfaced(str(n), name) for n, name in enumerate(["a", "a\0b", "a:b", "ab"])}
    assert {name: pending(name) for name in hints} == {n: [h.pk] for n, h in hints.items()}
    assert pending() == []


def test_resolve_clears_one_and_an_outcome_clears_all(store):
    hint = surfaced("a")
    for partition in "xy":
        ObservationProtocol.on_surfaced([hint], partition=partition)
    assert [RecallProposal.resolve(hint, "used", "x") for _ in range(2)] == [1, 0]
    assert (pending(), pending("x"), pending("y")) == ([hint.pk], [], [hint.pk])
    ObservationProtocol.on_context_used([hint], {})
    assert pending() == pending("y") == []
    with pytest.raises(ValueError, match="outcome"):
        RecallProposal.resolve(hint, "liked")


def test_stale_proposals_expire(store, clock):
    old = surfaced("old")
    clock.advance(1)
    new = surfaced("new")
    clock.advance(3599)
    assert RecallProposal.expire_stale(Hint) == [old.pk]
    assert pending() == [new.pk]
    assert RecallProposal.expire_stale(Hint, ttl=0) == [new.pk]


def test_a_queued_expiry_spares_what_is_surfaced_again(store, clock):
    hint, pipeline = surfaced("a"), ebbtide.batch()
    clock.advance(3600)
    assert RecallProposal.expire_stale(Hint, pipeline=pipeline) == pending() == [hint.pk]
    ObservationProtocol.on_surfaced([hint])
    pipeline.execute()
    assert pending() == [hint.pk]


def test_proposals_follow_their_record(store, clock):
    hint = surfaced("a", "waiting")
    surfaced("brief", "waiting", _ttl=5)
    hint.name = "b"
    hint.save(migrate_key=True)
    clock.advance(5)
    assert pending("waiting") == ["Hint:alice:b"]
    hint.delete()
    assert not inspection.holds(store, "waiting")


def test_more_proposals_than_one_script_reads(store):
    hints, pipeline = [Hint(name=f"n{n:04}") for n in range(1100)], ebbtide.batch()
    for hint in hints:
        hint.save(pipeline=pipeline)
    ObservationProtocol.on_surfaced(hints, pipeline=pipeline)
    pipeline.execute()
    assert pending() == RecallProposal.expire_stale(Hint, ttl=0) == [hint.pk for hint in hints]
    assert pending() == []
