import pytest

import ebbtide
from ebbtide import (
    ConfidenceField,
    CoOccurrenceField,
    DecayingSortedField,
    EventStreamMixin,
    FloatField,
    IntField,
    KeyField,
    ListField,
    Model,
    ModelException,
    NeverRecordMixin,
    ObservationProtocol,
    PredictionLedgerMixin,
    StringField,
    streams,
)
from ebbtide.memory import Memory
from ebbtide.recipes import DefaultMemory
from tests.inspection import dump, holds, keys_of


class Task(EventStreamMixin, PredictionLedgerMixin, NeverRecordMixin, Model):
    agent = KeyField()
    name = KeyField()
    source = StringField()
    tries = IntField(default=0)
    labels = ListField()
    confidence = ConfidenceField()
    relevance = DecayingSortedField(partition_by="agent")
    links = CoOccurrenceField()

    _stream_name = "tasks"
    _stream_metadata_fields = ("source", "tries", "labels")


def events(stream="stream:tasks"):
    return [fields for _, fields in streams.read(stream)]


def ops(stream="stream:tasks"):
    return [event["op"] for event in events(stream)]


def test_each_kind_of_change_adds_its_event(any_store, clock):
    task = Task.create(agent="a", name="x", labels=["urgent"])
    task.source, task.tries = "mail", 2
    task.save(update_fields=["source", "tries"])
    ConfidenceField.update_confidence(task, "confidence", 0.9)
    Task.links.strengthen(Task, task.pk, "other")
    Task.record_prediction(task, {"x": 10})
    Task.resolve_prediction(task, {"x": 8})
    task.delete()

    first = {"model": "Task", "pk": "Task:a:x", "ts": str(clock.now), "changed_fields": ""}
    first |= {"source": "", "tries": "0", "labels": "['urgent']"}
    later = first | {"source": "mail", "tries": "2"}
    assert events() == [
        first | {"op": "create"},
        later | {"op": "update", "changed_fields": "source,tries"},
        later
        | {"op": "confidence_update", "field": "confidence"}
        | {"signal": "0.9", "new_confidence": "0.7"},
        later | {"op": "strengthen", "source_pk": task.pk, "target_pk": "other", "delta": "0.05"},
        later
        | {"op": "prediction_resolved", "prediction_error": "0.2", "resolution_mode": "explicit"},
        later | {"op": "delete"},
    ]


def test_an_outcome_tells_of_each_signal_and_the_prediction(store):
    task = Task.create(agent="a", name="x")
    Task.record_prediction(task, {"x": 1})
    ObservationProtocol.on_context_used([task], {task.pk: "contradicted"})
    assert ops() == ["create", "confidence_update", "confidence_update", "prediction_resolved"]


def test_what_changes_nothing_or_only_bookkeeping_adds_no_event(store):
    task, gone = Task.create(agent="a", name="x"), Task(agent="a", name="never saved")
    task.touch("relevance")
    Task.links.link(Task, task.pk, "other")
    Task.auto_resolve(task, "acted")
    gone.delete()
    ObservationProtocol.on_context_used([gone], {gone.pk: "acted"})
    assert ops() == ["create"]


def test_a_refused_pipeline_leaves_no_event(any_store):
    Task.create(agent="a", name="x")
    before, queued = dump(any_store), ebbtide.batch()
    Task.create(queued, agent="a", name="y")
    ConfidenceField.update_confidence(Task(agent="a", name="absent"), "confidence", 1, queued)
    assert dump(any_store) == before
    with pytest.raises(ebbtide.RecordDeleted):
        queued.execute()
    assert dump(any_store) == before


def test_an_event_holds_only_what_was_stored(store):
    task = Task.create(agent="a", name="x", source="mail")
    task.source = "off the record: the merger"
    assert task.save() is False
    task.publish_event("noted", {"text": "off the record: the merger"})
    task.delete()
    assert [(event["op"], event["source"]) for event in events()] == [
        ("create", "mail"),
        ("delete", "mail"),
    ]
    assert not holds(store, "merger")


def test_a_moved_record_names_its_old_key(store):
    task = Task.create(agent="a", name="x")
    task.name = "y"
    task.save(migrate_key=True)
    assert (events()[-1]["pk"], events()[-1]["previous_pk"]) == ("Task:a:y", "Task:a:x")


def test_a_record_publishes_events_of_its_own(store):
    Task.create(agent="a", name="x").publish_event("reviewed", {"score": 4, "by": ["kim"]})
    assert events()[-1].items() >= {"op": "reviewed", "score": "4", "by": '["kim"]'}.items()
    with pytest.raises(ebbtide.RecordDeleted):
        Task(agent="a", name="absent").publish_event("reviewed")


def test_the_partition_field_splits_the_public_name(any_store):
    class Post(EventStreamMixin, Model):
        topic = StringField()
        _stream_partition_field = "topic"

    queued = ebbtide.batch()
    for topic in ("news", "a b:{c}*", "news", None):
        Post.create(queued, topic=topic)
    queued.execute()
    assert ops("stream:mutations:news") == ["create"] * 2
    assert ops("stream:mutations:a b:{c}*") == ["create"]
    assert ops("stream:mutations") == ["create"]


def test_expiry_is_a_delete_once_the_table_is_next_used(store, clock):
    class Lease(EventStreamMixin, Model):
        topic = StringField()
        _stream_partition_field = "topic"

    Lease.create(topic="x", _ttl=10)
    clock.advance(11)
    assert ops("stream:mutations:x") == ["create"]
    assert Lease.query.count() == 0
    assert events("stream:mutations:x")[-1].items() >= {"op": "delete", "cause": "expired"}.items()


def test_records_from_before_the_mixin_are_covered(store, clock):
    def declare(*mixins):
        return type("Lease", (*mixins, Model), {"name": KeyField()})

    declare().create(name="x", _ttl=10)
    clock.advance(11)
    assert declare(EventStreamMixin).query.all() == []
    assert ops("stream:mutations") == ["delete"]


def test_eviction_and_restoring_are_told_with_their_cause(store):
    class Capped(EventStreamMixin, DefaultMemory):
        _max_records_per_agent = 1

    weak = Capped.create(agent_id="a", importance=0.1)
    Capped.create(agent_id="a")
    Capped.restore(weak.pk)
    told = [(event["op"], event["pk"], event.get("cause")) for event in events("stream:mutations")]
    assert told[2:] == [("delete", weak.pk, "cap"), ("create", weak.pk, "restored")]


def test_erasure_leaves_no_event_and_no_name(any_store):
    class Own(Task):
        _stream_partition_field = "agent"

    Own.create(agent="alice", name="x")
    Own.create(agent="bob", name="x")
    Memory("alice", store=any_store).erase()
    assert not holds(any_store, "alice")
    assert ops("stream:tasks:bob") == ["create"]
    Memory("bob", store=any_store).erase()
    assert keys_of(any_store) == []
    Own.create(agent="alice", name="x")
    assert ops("stream:tasks:alice") == ["create"]


def test_the_length_is_capped_in_each_partition(any_store):
    class Short(Task):
        _stream_max_length = 10

    queued = ebbtide.batch()
    Short.create(agent="quiet", name=0)
    for number in range(400):
        Short.create(queued, agent="busy", name=number)
    queued.execute()
    assert 10 <= len(streams.read("stream:tasks", partition="busy")) <= 110
    assert len(streams.read("stream:tasks", partition="quiet")) == 1


@pytest.mark.parametrize(
    "setting",
    [
        {"_stream_partition_field": "missing"},
        {"_stream_partition_field": "weight"},
        {"_stream_metadata_fields": ("missing",)},
        {"_stream_max_length": 0},
        {"_stream_name": ""},
    ],
)
def test_bad_settings_are_refused_when_the_class_is_defined(setting):
    with pytest.raises((ModelException, ValueError), match=next(iter(setting))):
        type("Bad", (EventStreamMixin, Model), {"weight": FloatField(), **setting})
