"""A bank and models whose state comes of later changes: edits, moves, imports and failures."""

import io
from contextlib import suppress
from decimal import Decimal

import ebbtide
from ebbtide import Archive, CodingMemory, ContextAssembler, Memory, StreamConsumer, streams
from ebbtide.health import diagnose
from ebbtide.recipes import MemoryLifecycle, TrajectoryMemory
from tests.format.specimen import DAY, Letters

BANK = "dave"
SESSION = [
    {"role": "user", "content": "We decided that invoices round down to whole cents."},
    {"role": "assistant", "content": "Understood."},
]


class Task(ebbtide.AccessTrackerMixin, ebbtide.EventStreamMixin, ebbtide.Model):
    agent_id = ebbtide.KeyField()
    name = ebbtide.KeyField()
    tries = ebbtide.IntField(default=0)
    worth = ebbtide.TDValueField(default=Decimal(0))
    relevance = ebbtide.DecayingSortedField(partition_by="agent_id")
    confidence = ebbtide.ConfidenceField()
    validity = ebbtide.ValidityField()
    text = ebbtide.StringField(default="A chore.")
    words = ebbtide.BM25Field(source="text")
    links = ebbtide.CoOccurrenceField()

    _stream_name = "tasks"


# A later version of the model, which needs a rank index of its own in the same table.
LaterTask = type(
    "Task",
    (Task,),
    {"relevance": ebbtide.DecayingSortedField(base_score_field="tries", partition_by="agent_id")},
)


class Kind(ebbtide.Model):
    partition = ebbtide.KeyField()
    job = ebbtide.KeyField()

    class Meta:
        partition_by = "partition"


class Episode(Kind):
    id = ebbtide.AutoKeyField()
    trajectory = ebbtide.ListField()
    outcome = ebbtide.StringField()
    recorded_at = ebbtide.FloatField()


class Pattern(Kind):
    confidence = ebbtide.ConfidenceField()
    last_reinforced = ebbtide.DecayingSortedField(partition_by="partition")
    canonical_sequence = ebbtide.ListField()


def _coding():
    return CodingMemory(bank=BANK, user_bank=BANK)


def _lifecycle(**callbacks):
    return MemoryLifecycle(Task, "relevance", None, **callbacks)


def _trajectories():
    return TrajectoryMemory(Episode, Pattern, ["job"], cluster_threshold=2)


def _task(name):
    return Task.query.filter(agent_id=BANK, name=name).no_track().first()


def _compacted(thread):
    messages = [{"role": "user", "content": f"Check that port {n} is free."} for n in range(12)]
    options = {"memory": Memory(BANK), "thread": thread, "interval": 50}
    return ebbtide.compact(messages, "lcm-subagent", **options).report


def _consumer(handler):
    options = {"block_ms": 0, "max_retries": 0, "claim_timeout_ms": 0}
    return StreamConsumer("stream:jobs", "workers", "one", handler, **options)


def fill(clock):
    _fill_bank(clock)
    _fill_tasks(clock)
    for _ in range(2):
        clock.advance(1)
        _trajectories().record_episode({"job": "deploy"}, ["test", "ship"], {"success": True}, BANK)
    _trajectories().crystallize(BANK)

    streams.publish("stream:jobs", {"job": "poison"}, partition=BANK)
    with suppress(ZeroDivisionError):
        _consumer(lambda _: 1 / 0).process_batch_sync()
    clock.advance(1)
    _consumer(list).process_batch_sync()
    ebbtide.get_redis().xadd(streams.inbox_key("stream:mail"), {"from": "another client"})
    assert diagnose(repair=True).problems == []


def _fill_bank(clock):
    memory, coding = Memory(BANK), _coding()
    memory.update(memory.remember("Lunch is at one.").ids[0], text="Lunch is at noon.")
    memory.evict(memory.remember("The lift is out of order.").ids[0])
    rule, later = memory.remember_many(["Backups run daily.", "Logs are kept for a week."]).ids
    memory.amend(later, rule, reason="a slip")
    memory.unamend(later)
    for text in ("Use npm.", "Actually, use yarn instead of npm.") * 2:
        clock.advance(60)
        memory.remember(text)
    coding.retain(SESSION, thread="monday")
    assert coding.context("How do invoices round?", thread="tuesday")
    assert _compacted("run").archive_id

    other, file = Memory("erin", embedder=Letters()), io.BytesIO()
    other.remember("Erin has the spare key.", key="spare-key")
    other.forget(other.remember("Erin's mistake.").ids[0])
    other.export(file)
    other.erase()
    assert memory.load(io.BytesIO(file.getvalue())).ok


def _fill_tasks(clock):
    tasks = [Task.create(agent_id=BANK, name=name) for name in ("a", "b", "c", "d", "draft")]
    first, second, *replaced, draft = tasks
    first.atomic_increment("tries", 2)
    ebbtide.TDValueField.td_update(first, "worth", reward=1)
    first.publish_event("started", {"by": "Dave"})
    Task.links.link(Task, first.pk, draft.pk, 0.8)
    Task.links.weaken_all(Task, first.pk)
    draft.name = "final"
    draft.save(migrate_key=True)
    assert LaterTask.query.filter(agent_id=BANK).no_track().top_by_decay()
    ContextAssembler(Task, {"relevance": 1}, 1).assemble({"topic": "chore"}, BANK)
    clock.advance(days=1)
    for task in replaced:
        ebbtide.SupersessionProtocol.invalidate(task, superseded_by=second)
    _lifecycle().restore(_lifecycle().tombstone(first))
    keep = {"should_forget": lambda *_: False}
    _lifecycle(should_promote=lambda task, _: task.name == "b" and "semantic", **keep).tick()


def observe():
    memory, archive = Memory(BANK, cues=None), Archive(Memory(BANK), thread="run")
    (found,) = archive.grep("port 7 ")
    return {
        "texts": sorted(entry.text for entry in memory.entries(include_history=True)),
        "amendments": sorted(f"{one.kind}: {one.reason}" for one in memory.amendments()),
        "imported": memory.current("spare-key").text,
        "archived": [found.message, len(archive.expand(found.archive_id))],
        "tasks": {
            task.name: repr(
                [task.tries, task.worth, task.confidence, _lifecycle().assess(task).tier]
            )
            for task in Task.query.filter().no_track()
        },
        "links": repr(Task.links.get_linked(Task, _task("final").pk)),
        "chain": [task.name for task in ebbtide.SupersessionProtocol.chain(_task("c"))],
        "events": [fields["op"] for _, fields in streams.read("stream:tasks")],
        "dead letters": [fields["job"] for _, fields in streams.read("dead:stream:jobs")],
        "patterns": [[one.canonical_sequence, one.confidence] for one in Pattern.query.all()],
    }


def go_on(clock):
    """Writes on top of each kind, and finds that the stored state counts."""
    coding = _coding()
    assert (
        coding.retain([*SESSION, {"role": "user", "content": "Ship."}], thread="monday").stored == 1
    )
    assert SESSION[0]["content"] not in coding.context("invoices", thread="tuesday").text
    assert SESSION[0]["content"] in coding.context("invoices", thread="friday").text
    size = len(coding.project)
    assert _compacted("run").archive_id and len(coding.project) == size

    assert _task("a").atomic_increment("tries", 1) == 3
    assert LaterTask.query.filter(agent_id=BANK).no_track().top_by_decay()[0].name == "a"
    assert _trajectories().crystallize(BANK) == []
    clock.advance(DAY)
    _trajectories().record_episode({"job": "deploy"}, ["ship"], False, BANK)
    assert len(_trajectories().crystallize(BANK)) == 1

    handled = []
    streams.publish("stream:jobs", {"job": "sound"}, partition=BANK)
    _consumer(handled.extend).process_batch_sync()
    assert [fields["job"] for _, fields in handled] == ["sound"]
