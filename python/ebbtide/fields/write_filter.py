"""Declines records that are not worth keeping, and marks those that matter most."""

import hashlib
from typing import Any, ClassVar

from ebbtide import _checks
from ebbtide.constants import Defaults, FromDefaults, switch_is_on
from ebbtide.exceptions import MissingMethod
from ebbtide.fields.existence_filter import ExistenceFilter
from ebbtide.models.base import Model
from ebbtide.models.mixin import ModelMixin
from ebbtide.models.saving import SavePlan
from ebbtide.store.cells import PRIORITY
from ebbtide.store.table import Step, Table

__all__ = ["WriteFilterMixin"]


def fingerprint_of(instance: Model) -> str | None:
    """What the model's ExistenceFilter knows the record by; None if it has no such filter."""
    filters = instance._meta.fields_of(ExistenceFilter)
    return filters[0]._fingerprint(instance) if filters else None


def burial_digest(instance: Model) -> bytes | None:
    """What burials of this record are counted under; None if they are not counted."""
    if switch_is_on("TOMBSTONE_PRIOR_DISABLE") or (text := fingerprint_of(instance)) is None:
        return None
    folded = text.strip().casefold().encode(errors="replace")
    return hashlib.blake2b(folded, digest_size=16).digest() if folded else None


class WriteFilterMixin(ModelMixin):
    """Scores each save with `compute_filter_score`, which the model defines.

    A score below `_wf_min_threshold` declines the save. One of `_wf_priority_threshold` or more
    enters the "priority" index. Each time that the lifecycle has buried the record's fingerprint
    lowers the score first.
    """

    _wf_min_threshold: ClassVar[Any] = FromDefaults("WF_MIN_THRESHOLD")
    _wf_priority_threshold: ClassVar[Any] = FromDefaults("WF_PRIORITY_THRESHOLD")
    # The score of the latest save that was filtered, after the burial penalty.
    _write_filter_score: float | None = None

    def compute_filter_score(self) -> float:
        """How much the record is worth keeping, usually from 0 to 1."""
        raise MissingMethod(f"{type(self).__name__} must define compute_filter_score()")

    def _screen_score(self, plan: SavePlan) -> bool:
        if plan.skip_write_filter:
            return False
        score = _checks.finite(_as_number(self.compute_filter_score()), "the filter score")
        least = _checks.finite(self._wf_min_threshold, "_wf_min_threshold")
        if score >= least and (digest := burial_digest(self)):
            burials = _burials(plan.table, digest).run()
            score *= max(Defaults.TOMBSTONE_PRIOR_FLOOR, Defaults.TOMBSTONE_PRIOR_DECAY**burials)
        self._write_filter_score = score
        return score < least

    def _plan_priority(self, plan: SavePlan) -> None:
        if not plan.skip_write_filter and (score := self._write_filter_score) is not None:
            least = _checks.finite(self._wf_priority_threshold, "_wf_priority_threshold")
            plan.changed[PRIORITY] = score if score >= least else False


def _burials(table: Table, digest: bytes) -> Step[int]:
    return Step(table, "read.burials", {"digest": digest})


def _as_number(score: Any) -> float:
    try:
        return float(score)
    except (TypeError, ValueError):
        return 0.0
