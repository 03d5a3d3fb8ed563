"""A memory model that works as it is, and can be subclassed."""

import logging
from functools import lru_cache
from typing import Any, ClassVar, Self

from ebbtide import _checks
from ebbtide.constants import FromDefaults, is_changed, record_cap_setting
from ebbtide.fields.access_tracker import AccessTrackerMixin
from ebbtide.fields.bm25_field import BM25Field
from ebbtide.fields.co_occurrence_field import CoOccurrenceField
from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.fields.decaying_sorted_field import DecayingSortedField
from ebbtide.fields.validity_field import ValidityField
from ebbtide.models.base import Model
from ebbtide.models.meta import ModelMeta
from ebbtide.models.plain_fields import AutoKeyField, FloatField, KeyField, StringField
from ebbtide.models.saving import SavePlan
from ebbtide.privacy.never_record import NeverRecordMixin
from ebbtide.recipes import _tombstones
from ebbtide.recipes._tombstones import Tombstone
from ebbtide.store.keys import Partition
from ebbtide.store.tombstones import Cap, Eviction, evict, retention

__all__ = ["DefaultMemory"]

_log = logging.getLogger(__name__)


class DefaultMemory(NeverRecordMixin, AccessTrackerMixin, Model):
    """One agent's memory of one thing.

    An agent keeps at most `_max_records_per_agent` records, or the number in
    EBBTIDE_DEFAULT_MEMORY_MAX_RECORDS. A save past that turns the lowest decayed score into a
    tombstone. A falsy attribute turns this off, whatever the environment says.
    """

    memory_id = AutoKeyField()
    agent_id = KeyField()
    content = StringField(default="")
    importance = FloatField(default=1.0)
    relevance = DecayingSortedField(base_score_field="importance", partition_by="agent_id")
    confidence = ConfidenceField()
    validity = ValidityField()
    content_bm25 = BM25Field(source="content")
    associations = CoOccurrenceField()

    _max_records_per_agent: ClassVar[Any] = FromDefaults("DEFAULT_MEMORY_MAX_RECORDS_PER_AGENT")

    def _plan_cap(self, plan: SavePlan) -> None:
        declared = self._max_records_per_agent
        setting = record_cap_setting() if declared else 0
        if plan.holds_cap and (cap := declared if setting is None else setting):
            cap = _checks.whole(cap, "_max_records_per_agent", minimum=1)
            is_chosen = setting is not None or self._declares_cap()
            decay = plan.meta.decay_fields[0]._ranking(plan.meta)
            plan.after.append(evict(plan.table, Cap(cap, decay, retention(is_chosen)), plan.key))

    def _declares_cap(self) -> bool:
        owners = (self, *type(self).__mro__)
        declarations = (vars(owner).get("_max_records_per_agent") for owner in owners)
        is_ours = isinstance(next(filter(None, declarations)), FromDefaults)
        return not is_ours or is_changed("DEFAULT_MEMORY_MAX_RECORDS_PER_AGENT")

    def _after_save(self, results: list[Any]) -> None:
        for result in results:
            if isinstance(result, Eviction) and result.finish():
                _warn_of_eviction(self._meta, self._locate()[0].partition)

    @classmethod
    def list_tombstones(cls, agent_id: str | None, limit: int | None = None) -> list[Tombstone]:
        """An agent's evicted records, newest first."""
        table = cls._meta.table(cls._meta.named_partition(agent_id))
        return _tombstones.read_tombstones(cls, [table], limit)

    @classmethod
    def restore(cls, redis_key: str | Tombstone) -> Self | None:
        """Brings an evicted record back. The next save holds the agent to its cap again."""
        return _tombstones.restore(cls, redis_key)


@lru_cache(maxsize=100_000)
def _warn_of_eviction(meta: ModelMeta, agent: Partition) -> None:
    _log.warning(
        "%s has reached its cap for agent %r, so its lowest scores now become tombstones; raise "
        "_max_records_per_agent or EBBTIDE_DEFAULT_MEMORY_MAX_RECORDS to keep more",
        meta.name,
        agent[0] if len(agent) == 1 else agent,
    )
