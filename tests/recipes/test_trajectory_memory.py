import multiprocessing
from datetime import datetime

import pytest

import ebbtide
from ebbtide import (
    AutoKeyField,
    ConfidenceField,
    DecayingSortedField,
    Defaults,
    DictField,
    Field,
    KeyField,
    ListField,
    Model,
    QueryException,
    SortedField,
)
from ebbtide.recipes import TrajectoryMemory

DEPLOY = {"task": "deploy", "env": "prod"}


class Keyed(Model):
    id = AutoKeyField()
    partition = KeyField()
    task = KeyField()
    env = KeyField()


class Episode(Keyed):
    trajectory = ListField()
    outcome = DictField()
    recorded_at = SortedField()


class Pattern(Keyed):
    canonical_sequence = ListField()
    confidence = ConfidenceField()
    last_reinforced = DecayingSortedField(partition_by="partition")


def trajectories(episode=Episode, **options):
    return TrajectoryMemory(episode, Pattern, ["task", "env"], **options)


@pytest.fixture
def record(clock):
    def record(steps, outcome, fingerprint=DEPLOY, partition="a", episode=Episode):
        clock.advance(1)
        return trajectories(episode).record_episode(fingerprint, list(steps), outcome, partition)

    return record


def evidence(pattern):
    return ConfidenceField.get_confidence_data(pattern, "confidence")["evidence_count"]


def test_the_commonest_trajectory_wins_and_the_newest_breaks_a_tie(any_store, record, clock):
    memory = trajectories()
    record("ab", {"success": True})
    record("ab", {"success": True})
    assert memory.crystallize("a") == []
    newest = record("ac", {"success": False})
    clock.advance(60)
    [pattern] = memory.crystallize("a")
    assert (pattern.canonical_sequence, pattern.confidence) == (["a", "b"], pytest.approx(0.6))
    assert pattern.last_reinforced == newest.recorded_at == clock.now - 60
    assert memory.crystallize("a") == []

    record("ac", {"success": False})
    assert memory.crystallize("a") == [pattern]
    [pattern] = memory.recall(DEPLOY, "a")
    assert (pattern.canonical_sequence, pattern.confidence) == (["a", "c"], pytest.approx(0.5))


@pytest.mark.parametrize("kind", [dict, str])
@pytest.mark.parametrize(
    ("outcome", "signal"),
    [
        *[({"success": True}, 0.9), (True, 0.9), (False, 0.1), (0.25, 0.25), (7, 1.0)],
        *[({"success": -3}, 0.0), ({"success": "yes"}, 0.5), ({}, 0.5), (None, 0.5)],
    ],
)
def test_each_outcome_has_its_signal(store, record, kind, outcome, signal):
    episode = type("Episode", (Episode,), {"outcome": Field(type=kind)})
    record("a", outcome, episode=episode)
    [pattern] = trajectories(episode, cluster_threshold=1).crystallize("a")
    assert pattern.confidence == pytest.approx((0.5 + signal) / 2)


@pytest.mark.parametrize("kind", [float, int, datetime, str])
def test_an_episode_is_timed_whatever_its_field(store, record, clock, kind):
    episode = type("Episode", (Episode,), {"recorded_at": Field(type=kind)})
    memory = trajectories(episode)
    with Defaults.override(TRAJECTORY_CLUSTER_THRESHOLD=1):
        record("a", True, episode=episode)
        assert memory.crystallize("a")[0].last_reinforced == clock.now
        clock.advance(5)
        episode.create(**DEPLOY, partition="a")
        assert memory.crystallize("a")[0].last_reinforced == clock.now


def test_steps_may_be_dicts_in_any_order(store, record):
    for step in ({"tool": "ls", "args": [1]}, {"args": [1], "tool": "ls"}, {"tool": "rm"}):
        record([step], True)
    assert trajectories().crystallize("a")[0].canonical_sequence == [{"tool": "ls", "args": [1]}]


def test_a_pattern_made_by_hand_is_the_one_that_learns(store, record):
    own = Pattern.create(**DEPLOY, partition="a")
    for _ in range(3):
        record("a", True)
    assert trajectories().crystallize("a") == Pattern.query.all() == [own]


def test_a_long_history_signals_once_for_each_episode(store):
    queued = ebbtide.batch()
    for number in range(1201):
        Episode.create(queued, **DEPLOY, partition="a", recorded_at=number // 7)
    queued.execute()
    [pattern] = trajectories().crystallize("a")
    assert (evidence(pattern), pattern.last_reinforced) == (1201, 171)


def test_recall_filters_before_it_limits_and_keeps_to_its_partition(store, record):
    memory = trajectories(cluster_threshold=1)
    for number in range(7):
        record("a", 1 - number / 7, {"task": f"task {number}", "env": "prod"})
    record("b", True, {"task": "task 6", "env": "prod"}, partition="other")
    assert (len(memory.crystallize("a")), len(memory.crystallize("other"))) == (7, 1)

    def tasks(fingerprint, **options):
        return [int(pattern.task[-1]) for pattern in memory.recall(fingerprint, "a", **options)]

    assert tasks({"env": "prod"}) == [0, 1, 2, 3, 4]
    assert tasks({"task": "task 6"}) == [6]
    by_recency = {"last_reinforced": 1, "confidence": -9}
    assert tasks({"env": "prod"}, limit=1, score_weights=by_recency) == [6]
    assert tasks({}) == tasks({"env": "prod"}, limit=0) == []
    assert tasks({"env": "prod"}, score_weights={"confidence": 0}) == []


def test_bad_fingerprints_and_weights_are_refused(store):
    memory = trajectories()
    with pytest.raises(ValueError, match="lacks env"):
        memory.record_episode({"task": "deploy"}, [], True, "a")
    with pytest.raises(ValueError, match="finite"):
        memory.record_episode(DEPLOY, [], float("nan"), "a")
    with pytest.raises(ValueError, match="colour"):
        memory.recall({"colour": "red"}, "a")
    with pytest.raises(QueryException, match="luck"):
        trajectories(score_weights={"luck": 1})
    assert Episode.query.count() == 0


def test_one_error_lists_every_fault_of_the_models():
    with pytest.raises(TypeError) as raised:
        TrajectoryMemory(Keyed, Episode, ["task", "region"])
    for name in ("region", "trajectory", "outcome", "recorded_at", "confidence", "last_reinforced"):
        assert f"named {name}" in str(raised.value)


def _work(start):
    start.wait()
    for _ in range(15):
        trajectories().record_episode(DEPLOY, ["a"], True, "a")
        trajectories().crystallize("a")


def test_racing_processes_make_one_pattern_and_count_each_episode_once(any_store):
    with (
        ebbtide.Store(any_store.url, namespace=any_store.namespace) as on_server_time,
        ebbtide.use_store(on_server_time),
    ):
        context = multiprocessing.get_context("fork")
        start = context.Barrier(4)
        workers = [context.Process(target=_work, args=(start,)) for _ in range(4)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        assert [worker.exitcode for worker in workers] == [0] * 4
        [pattern] = Pattern.query.all()
        assert evidence(pattern) == 60


def test_touching_a_pattern_hides_no_episode_from_it(store, record, clock):
    for _ in range(3):
        record("ab", {"success": True})
    [pattern] = trajectories().crystallize("a")
    record("ab", {"success": True})
    clock.advance(60)
    pattern.touch("last_reinforced")
    [pattern] = trajectories().crystallize("a")
    assert evidence(pattern) == 4
