"""Queued writes: our own pipelines, and those of redis-py."""

import pytest
import redis

import ebbtide
from ebbtide import (
    AccessTrackerMixin,
    ConfidenceField,
    CoOccurrenceField,
    DecayingSortedField,
    IntField,
    KeyField,
    LimitExceeded,
    Model,
    RecordDeleted,
    SupersessionProtocol,
    ValidityField,
)
from ebbtide.store import pipeline as pipelines
from tests.inspection import dump, keys_of


class Note(AccessTrackerMixin, Model):
    agent = KeyField(default="ann")
    id = KeyField()
    uses = IntField(default=0)
    fresh = DecayingSortedField(partition_by="agent")
    trust = ConfidenceField()
    valid = ValidityField()
    near = CoOccurrenceField()


class Profile(Model):
    agent = KeyField()
    visits = IntField(default=0)

    class Meta:
        partition_by = "agent"


@pytest.fixture(params=["batch", "redis-py"])
def pipeline(request, any_store):
    return ebbtide.batch() if request.param == "batch" else ebbtide.get_redis().pipeline()


def test_nothing_is_written_before_execute_and_results_come_in_order(any_store, clock, pipeline):
    note, other = Note(id="a"), Note(agent="bob", id="b")
    returned = [
        note.save(pipeline=pipeline),
        other.save(pipeline=pipeline),
        Profile.create(pipeline=pipeline, agent="ann"),
        note.atomic_increment("uses", 2, pipeline=pipeline),
        note.touch("fresh", pipeline=pipeline),
        note.on_read(pipeline=pipeline),
        note.confirm_access(pipeline=pipeline),
        other.delete(pipeline=pipeline),
    ]
    assert all(value is pipeline for value in returned)
    assert ConfidenceField.update_confidence(note, "trust", 1.0, pipeline=pipeline) is None
    assert Note.near.strengthen(Note, note.pk, "x", 0.5, pipeline=pipeline) is None
    assert (keys_of(any_store), note.was_saved) == ([], False)

    assert pipeline.execute() == [True, True, True, 2, clock.now, None, 1, True, 0.75, 0.5]
    assert (note.was_saved, note.uses, note.trust) == (True, 2, 0.75)
    assert (Note.query.all(), pipeline.execute()) == ([note], [])


def test_a_failing_step_undoes_its_whole_partition(any_store, clock, pipeline):
    kept, doomed, moved = (Note.create(id=name) for name in ("kept", "doomed", "moved"))
    profile = Profile.create(agent="ann")
    Note.near.link(Note, kept.pk, doomed.pk)
    SupersessionProtocol.supersede(kept, identity_key="plan")
    kept.on_read()
    before = dump(any_store)

    clock.advance(days=1)
    profile.visits, moved.id = 5, "elsewhere"
    profile.save(pipeline=pipeline)
    moved.save(pipeline=pipeline, migrate_key=True)
    new = Note(id="new", _ttl=60)
    SupersessionProtocol.save_and_supersede(new, identity_key="plan", pipeline=pipeline)
    ConfidenceField.update_confidence(kept, "trust", 0.9, pipeline=pipeline)
    kept.confirm_access(pipeline=pipeline)
    doomed.delete(pipeline=pipeline)
    doomed.touch("fresh", pipeline=pipeline)
    with pytest.raises(RecordDeleted):
        pipeline.execute()

    assert dump(any_store) == before
    assert (new.was_saved, kept.trust, pipeline.execute()) == (False, 0.5, [])
    profile.save()
    assert Profile.query.get(agent="ann").visits == 5


def test_partitions_before_a_failure_stay_and_the_error_says_so(store):
    pipeline = ebbtide.batch()
    for agent in ("ann", "bob", "cy"):
        Note.create(pipeline=pipeline, agent=agent, id="n")
    Note(agent="bob", id="absent").touch("fresh", pipeline=pipeline)
    with pytest.raises(RecordDeleted) as caught:
        pipeline.execute()
    assert caught.value.__notes__ == ["1 of the pipeline's 3 partitions applied"]
    assert [note.agent for note in Note.query.all()] == ["ann"]


def test_each_queued_save_holds_the_values_of_its_moment(store):
    note, pipeline = Note.create(id="a"), ebbtide.batch()
    for uses in (1, 0):
        note.uses = uses
        note.save(pipeline=pipeline)
    note.uses = 7
    pipeline.execute()
    assert Note.query.get(id="a").uses == 0
    note.save()
    assert Note.query.get(id="a").uses == 7


def test_leaving_a_block_drops_what_was_not_executed(pipeline):
    with pipeline:
        Note.create(pipeline=pipeline, id="a")
    assert (pipeline.execute(), Note.query.count()) == ([], 0)


def test_a_redis_py_pipeline_keeps_its_own_commands_in_place(any_store):
    counter = f"{any_store.namespace}:counter"
    pipeline = ebbtide.get_redis().pipeline()
    old = Note.create(id="old")
    pipeline.incrby(counter, 5)
    result = SupersessionProtocol.save_and_invalidate(Note(id="new"), closes=old, pipeline=pipeline)
    pipeline.incrby(counter, 5)
    assert pipeline.execute() == [5, old.pk, 10]
    assert (result.close_index, result.closed_key, result.pipeline) == (1, None, pipeline)


def test_a_failed_watch_stops_our_writes_too(store, redis_url):
    with redis.Redis.from_url(redis_url) as client, client.pipeline() as pipeline:
        watched = f"{store.namespace}:watched"
        pipeline.watch(watched)
        pipeline.multi()
        Note.create(pipeline=pipeline, id="a")
        client.set(watched, "changed")
        with pytest.raises(redis.WatchError):
            pipeline.execute()
    assert Note.query.count() == 0


def test_a_pipeline_past_its_limit_writes_nothing(store, monkeypatch):
    monkeypatch.setattr(pipelines, "MAX_PIPELINE_STEPS", 2)
    pipeline = ebbtide.batch()
    for agent, name in (("bob", 1), ("ann", 1), ("ann", 2), ("ann", 3)):
        Note.create(pipeline=pipeline, agent=agent, id=name)
    with pytest.raises(LimitExceeded, match="limit of 2"):
        pipeline.execute()
    assert keys_of(store) == []


def test_what_is_no_pipeline_is_refused(store):
    with pytest.raises(TypeError, match="batch"):
        Note(id="a").save(True)
    assert keys_of(store) == []
