import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import ebbtide
from ebbtide import EventStreamMixin, KeyField, Model, StreamConsumer, _core, streams
from ebbtide.memory import Memory
from tests import servers
from tests.inspection import holds, keys_of

JOBS = "stream:jobs"
CLAIM_TIMEOUT = 180


class Build(EventStreamMixin, Model):
    agent = KeyField()
    name = KeyField()
    _stream_name = "jobs"

    class Meta:
        partition_by = "agent"


class Deploy(Build):
    pass


class Handler:
    """Records its batches, and fails on any that holds a poisoned event."""

    def __init__(self):
        self.batches, self.handled = [], []

    async def __call__(self, entries):
        self.batches.append([fields.get("n") for _, fields in entries])
        if any(fields.get("n") == "poison" for _, fields in entries):
            raise RuntimeError("poisoned")
        self.handled += entries


def consumer(handler, group="g", stream=JOBS, **options):
    return StreamConsumer(stream, group, "c", handler, **{"block_ms": 0} | options)


def drain(reader):
    return sum(iter(reader.process_batch_sync, 0))


def publish(*numbers, **options):
    for number in numbers:
        streams.publish(JOBS, {"n": number}, **options)


def test_a_group_gets_each_event_of_every_model_and_partition_once(any_store):
    handler = Handler()
    reader = consumer(handler, batch_size=7)
    keys = [model.create(agent=n, name="x").pk for n in range(10) for model in (Build, Deploy)]
    assert drain(reader) == 20
    keys.append(Build.create(agent="newcomer", name="x").pk)
    assert drain(reader) == 1
    assert sorted(fields["pk"] for _, fields in handler.handled) == sorted(keys)
    assert len({id for id, _ in handler.handled}) == 21
    assert max(map(len, handler.batches)) == 7
    assert drain(consumer(Handler())) == 0
    assert drain(consumer(Handler(), group="another")) == 21


def test_a_partition_keeps_its_order_and_starves_no_other(store):
    publish(*range(20), partition="a")
    publish("other", partition="b")
    handler = Handler()
    drain(consumer(handler, batch_size=5))
    assert handler.batches[1][0] == "other"
    assert [n for batch in handler.batches for n in batch if n != "other"] == [*map(str, range(20))]


def test_a_consumer_passes_over_the_other_streams_of_a_table(store):
    queued = ebbtide.batch()
    for _ in range(2500):
        streams.publish(f"{JOBS}:busy", {}, pipeline=queued)
    queued.execute()
    streams.publish(f"{JOBS}:quiet", {})
    assert consumer(Handler(), stream=f"{JOBS}:quiet").process_batch_sync() == 1


def test_an_idle_poll_waits_then_returns_zero_and_writes_nothing(any_store):
    started = time.monotonic()
    assert consumer(Handler(), block_ms=30).process_batch_sync() == 0
    assert time.monotonic() - started >= 0.03
    assert keys_of(any_store) == []


def test_a_waiting_consumer_sees_a_new_stream_from_any_event_loop(store):
    reader = consumer(Handler(), block_ms=30_000)

    async def wait_for(partition):
        waiting = asyncio.create_task(reader.process_batch())
        await asyncio.sleep(0.02)
        publish(1, partition=partition)
        return await waiting

    assert [asyncio.run(wait_for(partition)) for partition in "ab"] == [1, 1]


def test_a_bad_event_is_retried_alone_and_then_becomes_a_dead_letter(any_store, clock):
    publish(1, "poison", 2, partition="alice")
    handler, sent = Handler(), clock.now
    reader = consumer(handler, max_retries=2)
    for _ in range(3):
        with pytest.raises(RuntimeError, match="poisoned"):
            reader.process_batch_sync()
        clock.advance(CLAIM_TIMEOUT - 1)
        assert reader.process_batch_sync() == 0
        clock.advance(1)
    assert reader.process_batch_sync() == 0
    assert sorted(handler.batches) == [["1"], ["1", "poison", "2"], ["2"], ["poison"], ["poison"]]

    [(_, letter)] = streams.read(f"dead:{JOBS}")
    assert letter == {
        "n": "poison",
        "ts": str(sent),
        "original_stream": JOBS,
        "original_group": "g",
        "original_id": streams.read(JOBS)[1][0],
        "failure_count": "3",
        "last_error": "not acknowledged after 2 retries",
        "dead_letter_ts": str(clock.now),
    }
    clock.advance(CLAIM_TIMEOUT)
    assert reader.process_batch_sync() == 0
    assert drain(consumer(print, stream=f"dead:{JOBS}")) == 1
    Memory("alice", store=any_store).erase()
    assert keys_of(any_store) == []


def test_dead_letters_can_be_capped(store):
    publish(*["poison"] * 250)
    options = {"batch_size": 250, "max_retries": 0, "claim_timeout_ms": 0}
    reader = consumer(Handler(), dead_letter_max_length=5, **options)
    with pytest.raises(RuntimeError):
        reader.process_batch_sync()
    assert reader.process_batch_sync() == 0
    assert 5 <= len(streams.read(f"dead:{JOBS}")) <= 105


def test_what_a_dead_consumer_held_outlives_trimming(store, clock, caplog):
    publish("first", max_length=1)
    with pytest.raises(ZeroDivisionError):
        consumer(lambda entries: 1 / 0).process_batch_sync()
    publish(*range(150), max_length=1)
    clock.advance(CLAIM_TIMEOUT)
    handler = Handler()
    trimmed = 151 - drain(consumer(handler))
    assert handler.batches[0] == ["first"]
    assert f"{trimmed} events of" in caplog.text
    assert trimmed > 0


def test_acknowledging_after_an_erasure_brings_nothing_back(store):
    publish(1, partition="alice")
    assert consumer(lambda entries: Memory("alice", store=store).erase()).process_batch_sync() == 1
    assert not holds(store, "alice")
    publish(2, partition="alice")
    assert drain(consumer(Handler())) == 1


def test_a_partition_that_fails_holds_up_no_other(store, caplog):
    broken, _ = (Build.create(agent=agent, name="x") for agent in "ab")
    ebbtide.get_redis().hset(broken._table.keys.keys[1], "head", _core.pack({"format": 99}))
    reader = consumer(Handler())
    assert reader.process_batch_sync() == 1
    assert "cannot be read" in caplog.text
    with pytest.raises(ebbtide.UnsupportedFormat):
        reader.process_batch_sync()


def test_a_stop_before_run_is_not_missed(store):
    handler = Handler()
    publish(1)
    reader = consumer(handler)
    reader.stop()
    reader.run_sync()
    assert handler.batches == []


def test_racing_members_share_the_events_of_racing_writers(any_store):
    handler = Handler()

    def write(writer):
        for number in range(40):
            Build.create(agent=number % 8, name=f"{writer} {number}")
            if number % 10 == 0:
                drain(consumer(handler, batch_size=3))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    drain(consumer(handler))
    assert len(handler.handled) == len({fields["pk"] for _, fields in handler.handled}) == 160


def test_run_outlasts_a_failing_handler_and_stops_from_another_thread(store, caplog):
    handler = Handler()
    reader = consumer(handler, batch_size=1, block_ms=60_000)
    publish("poison", 1)
    thread = threading.Thread(target=reader.run_sync, daemon=True)
    thread.start()
    servers.wait_until(lambda: handler.handled, "the good event")
    reader.stop()
    thread.join(30)
    assert not thread.is_alive()
    assert "poisoned" in caplog.text


def test_no_event_is_lost_while_its_slot_moves():
    handler = Handler()
    with (
        servers.start_cluster() as cluster,
        ebbtide.Store(cluster.url) as store,
        ebbtide.use_store(store),
    ):
        reader, first = consumer(handler), Build.create(agent="a", name=0)
        migration = cluster.begin_migration(first._table.keys.keys[0])
        for number, advance in enumerate([lambda: None, migration.move, migration.finish], 1):
            advance()
            Build.create(agent="a", name=number)
            drain(reader)
    assert [fields["pk"] for _, fields in handler.handled] == [f"Build:a:{n}" for n in range(4)]


@pytest.mark.parametrize(
    "option",
    [
        {"batch_size": 0},
        {"block_ms": -1},
        {"max_retries": 1.5},
        {"claim_timeout_ms": float("nan")},
        {"dead_letter_max_length": 0},
        {"handler": None},
    ],
)
def test_bad_options_are_refused(option):
    with pytest.raises(ebbtide.EbbtideError, match=next(iter(option))):
        consumer(**{"handler": print} | option)


def test_a_group_that_falls_behind_the_default_length_loses_no_event(store):
    reader = consumer(Handler(), batch_size=1000)
    publish("first")
    assert drain(reader) == 1
    for _ in range(11):
        with ebbtide.batch() as queued:
            publish(*range(1000), pipeline=queued)
            queued.execute()
    assert drain(reader) == 11_000
