"""The record of what to do in a state."""

import hashlib
from decimal import Decimal
from typing import Any

from ebbtide import _core
from ebbtide.fields.access_tracker import AccessTrackerMixin
from ebbtide.fields.co_occurrence_field import CoOccurrenceField
from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.fields.decaying_sorted_field import DecayingSortedField
from ebbtide.fields.event_stream import EventStreamMixin
from ebbtide.fields.existence_filter import ExistenceFilter
from ebbtide.fields.prediction_ledger import PredictionLedgerMixin
from ebbtide.fields.td_value_field import TDValueField
from ebbtide.models._field import Field
from ebbtide.models._saving import SavePlan
from ebbtide.models._shortcuts import AutoKeyField, KeyField
from ebbtide.models.base import Model


class _JsonField(Field):
    """Keeps a value of any storable type as it is."""

    def _convert(self, value: Any) -> Any:
        return value


class PolicyEntry(EventStreamMixin, AccessTrackerMixin, PredictionLedgerMixin, Model):
    """An action for a state, with the value that an agent expects of it."""

    entry_id = AutoKeyField()
    agent_id = KeyField()
    state_fingerprint = KeyField()
    state_features = _JsonField()
    action_type = KeyField()
    action_spec = _JsonField()
    q_value = TDValueField(default=Decimal(0))
    expected_value = DecayingSortedField(base_score_field="q_value", partition_by="agent_id")
    confidence = ConfidenceField()
    related_policies = CoOccurrenceField(symmetric=True, max_edges=100)
    bloom = ExistenceFilter(fingerprint_fn=lambda entry: entry.state_fingerprint)

    _stream_name = "policy_mutations"
    _stream_partition_field = "agent_id"

    def _group(self) -> bytes:
        """Shared by the entries for one state and action, so that a script can find them."""
        names = ("agent_id", "state_fingerprint", "action_type")
        parts = [self._meta.part(name, getattr(self, name)) for name in names]
        return hashlib.blake2b(_core.pack(parts), digest_size=16).digest()

    def _admit(self, plan: SavePlan, ignore_errors: bool = False) -> bool:
        plan.changed["#group"] = self._group()
        return super()._admit(plan, ignore_errors)
