"""A deploy agent logs what it tried. What keeps working becomes a policy."""

from ebbtide import AutoKeyField, EventStreamMixin, KeyField, Model, StreamConsumer, StringField
from ebbtide.recipes.policy_cache import (
    PolicyEntry,
    compute_fingerprint,
    crystallization_handler,
    update_q_value,
)


class Attempt(EventStreamMixin, Model):
    attempt_id = AutoKeyField()
    agent_id = KeyField()
    state_fingerprint = StringField()
    action_type = StringField()
    outcome = StringField()

    _stream_name = "attempts"
    _stream_metadata_fields = ("agent_id", "state_fingerprint", "action_type", "outcome")

    class Meta:
        partition_by = "agent_id"


state = compute_fingerprint({"task": "deploy", "env": "prod"})
situation = {"agent_id": "example-deployer", "state_fingerprint": state}

for round_number in range(8):
    Attempt.create(**situation, action_type="canary", outcome="success")
    outcome = "success" if round_number % 2 else "failure"
    Attempt.create(**situation, action_type="all_at_once", outcome=outcome)

consumer = StreamConsumer(
    "stream:attempts", "policies", "worker-1", crystallization_handler, block_ms=0
)
while handled := consumer.process_batch_sync():
    print(f"counted {handled} attempts")

for policy in PolicyEntry.query.filter(**situation).top_by_decay():
    print(f"policy: {policy.action_type}, value {policy.q_value:.3f}")
    update_q_value(policy, reward=1.0)
    print(f"after one more reward: {policy.q_value:.3f}")
