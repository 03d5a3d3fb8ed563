import asyncio
import runpy
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import pytest

from ebbtide import Defaults, InvalidType, InvalidValue, LimitExceeded, StreamConsumer, streams
from ebbtide.memory import Memory
from ebbtide.recipes import PolicyEntry, policy_cache, update_q_value
from ebbtide.recipes.policy_cache import (
    crystallization_handler,
    initialize_q_value,
    wilson_ci_lower,
)
from tests.inspection import dump, keys_of

SUCCESS = {"state_fingerprint": "f", "action_type": "retry", "outcome": "success"}


def send(ids, **fields):
    entries = [(id if isinstance(id, str) else f"{id}-0", SUCCESS | fields) for id in ids]
    asyncio.run(crystallization_handler(entries))


def policies():
    return sorted((one.agent_id, one.action_type) for one in PolicyEntry.query.all())


def counted(total):
    """Whether the only policy was made from that many successes."""
    [policy] = PolicyEntry.query.all()
    return float(policy.q_value) == pytest.approx(wilson_ci_lower(total, total), rel=1e-12)


def test_the_sixth_success_makes_a_policy_from_the_first_event(any_store):
    send(range(5), state_features='{"env": "prod"}', action_spec="{not json")
    assert policies() == []
    send([5], state_features='{"env": "later"}', action_spec="[1]")
    [policy] = PolicyEntry.query.filter(agent_id="default").top_by_decay()
    assert (policy.state_features, policy.action_spec) == ({"env": "prod"}, {})
    assert round(policy.q_value, 4) == Decimal("0.6097")
    assert PolicyEntry.bloom.might_exist(PolicyEntry, "f")
    [(_, event)] = streams.read("stream:policy_mutations:default")
    assert (event["op"], event["pk"]) == ("create", policy.pk)


def test_failures_count_against_an_action(store):
    send([0], outcome="failure")
    send(range(1, 10))
    assert policies() == []
    send([10])
    assert policies() == [("default", "retry")]


def test_agents_and_actions_are_counted_apart(any_store):
    send(range(3), agent_id="a")
    send(range(3, 6), agent_id="b")
    assert policies() == []
    for agent, action in [("a", "retry"), ("a", "skip"), ("b", "retry"), ("a", "retry")]:
        send(range(10, 16), agent_id=agent, action_type=action)
    assert policies() == [("a", "retry"), ("a", "skip"), ("b", "retry")]


def test_events_without_a_state_or_an_action_are_skipped(store):
    send(range(9), action_type="")
    asyncio.run(crystallization_handler([("1-0", {"outcome": "success"})] * 9))
    assert keys_of(store) == []


@pytest.mark.parametrize("form", ["{}-0", "1700000000000-{}-ab12", "event {}", "1-0-source{}"])
def test_an_id_counts_once_in_any_order(store, form):
    for numbers in ([4, 2, 2], [0, 3, 4], [1, 0, 2]):
        send(map(form.format, numbers))
    assert policies() == []
    send([form.format(5)])
    assert counted(6)


def test_memory_is_bounded_and_a_replay_still_counts_nothing(store):
    total = 2 * policy_cache.WINDOW + 500
    with Defaults.override(MIN_EVENTS_FOR_CRYSTALLIZATION=total + 1):
        for _ in range(2):
            for start in range(0, total, 500):
                send(range(start, start + 500))
        assert policies() == []
        send([total])
    assert counted(total + 1)
    index = dump(store)[PolicyEntry.query.all()[0]._table.keys.keys[2]]
    assert sum(member.startswith(b"w") for member in index) == policy_cache.WINDOW


def test_a_policy_made_by_hand_is_the_one_policy_until_it_moves_or_goes(store):
    policy = PolicyEntry.create(agent_id="default", state_fingerprint="f", action_type="retry")
    send(range(6))
    assert PolicyEntry.query.all() == [policy]
    policy.action_type = "wait"
    policy.save(migrate_key=True)
    send([6])
    assert policies() == [("default", "wait")]
    send(range(7, 13))
    assert policies() == [("default", "retry"), ("default", "wait")]
    for one in PolicyEntry.query.all():
        one.delete()
    send([12, 13])
    assert policies() == []
    send(range(14, 19))
    assert counted(6)


def test_racing_consumers_make_one_policy_for_each_triple(any_store):
    for number in range(120):
        agent = f"agent {number % 4}"
        streams.publish("stream:tries", SUCCESS | {"agent_id": agent}, partition=number % 3)

    def consume(member):
        # Two groups, so that every event also arrives twice.
        group = f"group {member % 2}"
        reader = StreamConsumer("stream:tries", group, "c", crystallization_handler, 4, block_ms=0)
        return sum(iter(reader.process_batch_sync, 0))

    with Defaults.override(MIN_EVENTS_FOR_CRYSTALLIZATION=30), ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(consume, range(4))) == 240
    assert policies() == [(f"agent {number}", "retry") for number in range(4)]
    bounds = [float(policy.q_value) for policy in PolicyEntry.query.all()]
    assert bounds == pytest.approx([wilson_ci_lower(30, 30)] * 4)


def test_erasure_takes_the_counts_too(store):
    send(range(5), agent_id="alice")
    Memory("alice", store=store).erase()
    assert keys_of(store) == []


@pytest.mark.parametrize(
    ("bad", "error"),
    [
        (("9-0", SUCCESS | {"action_type": "x" * 600}), LimitExceeded),
        (("9-0", SUCCESS | {"agent_id": "b", "action_spec": f'"{"x" * 600_000}"'}), LimitExceeded),
        (("9-0", SUCCESS | {"agent_id": "None"}), InvalidValue),
        ("no pair", InvalidType),
    ],
)
def test_a_batch_with_a_bad_event_counts_nothing(store, bad, error):
    with pytest.raises(error):
        asyncio.run(crystallization_handler([("1-0", SUCCESS), bad]))
    assert keys_of(store) == []


def test_a_td_update_moves_the_value_and_the_ranking(any_store):
    learner, rival = (PolicyEntry(agent_id="a", action_type=name) for name in "xy")
    initialize_q_value(learner, 0.5)
    initialize_q_value(rival, 0.6)
    assert update_q_value(learner, reward=1, max_future_q=0.8) == pytest.approx(1.26)
    learner.save()
    ranked = PolicyEntry.query.filter(agent_id="a").top_by_decay()
    assert [policy.q_value for policy in ranked] == [Decimal("0.626"), Decimal("0.6")]
    with pytest.raises(ValueError, match="not stored"):
        update_q_value(PolicyEntry(agent_id="a"), reward=1)


def test_the_example_learns_the_action_that_works(any_store, capsys):
    runpy.run_path(Path(__file__).parents[2] / "examples" / "policy_from_stream.py")
    assert capsys.readouterr().out.splitlines() == [
        "counted 16 attempts",
        "policy: canary, value 0.676",
        "after one more reward: 0.708",
    ]
