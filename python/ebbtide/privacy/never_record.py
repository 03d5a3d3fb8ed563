"""Declines to save a record that holds a secret or an off-the-record marker."""

from collections import Counter
from typing import Any

from ebbtide import _checks
from ebbtide.models.meta import ModelMeta
from ebbtide.models.mixin import ModelMixin
from ebbtide.models.saving import SavePlan
from ebbtide.privacy.drop_log import drops, note_drop
from ebbtide.privacy.firewall import Firewall
from ebbtide.privacy.scanner import NeverRecordVerdict, scan_never_record
from ebbtide.store.pipeline import AnyPipeline, nothing, submit
from ebbtide.store.table import Table

__all__ = ["NeverRecordMixin", "NeverRecordVerdict", "scan_never_record"]


def log_drop(
    meta: ModelMeta, table: Table, verdict: NeverRecordVerdict, pipeline: AnyPipeline | None
) -> None:
    # A partition's name is part of its keys, so a secret one cannot hold the log.
    if Firewall().verdict(table.partition, is_key=True):
        table = meta.table(())
    submit([note_drop(table, verdict.reason, verdict.detector)], nothing, pipeline)


class NeverRecordMixin(ModelMixin):
    """Scans every string of a record before it leaves the process. A hit declines the save."""

    # The verdict that declined the last save, if one did.
    _never_record_verdict: NeverRecordVerdict | None = None

    def _screen_secrets(self, plan: SavePlan) -> bool:
        self._never_record_verdict = verdict = self._first_secret(plan)
        if verdict is None:
            return False
        log_drop(self._meta, plan.table, verdict, plan.pipeline)
        return True

    def _drops(self, value: object, pipeline: AnyPipeline | None) -> bool:
        """Screens a value that is stored with the record, but is not one of its fields."""
        self._never_record_verdict = verdict = Firewall().verdict(value)
        if verdict:
            log_drop(self._meta, self._locate()[0], verdict, pipeline)
        return bool(verdict)

    def _first_secret(self, plan: SavePlan) -> NeverRecordVerdict | None:
        firewall = Firewall()
        for name, field in self._meta.stored_fields.items():
            if plan.stored is not None and not plan.writes(name):
                continue
            value = plan.values.get(name)
            if isinstance(value, bytes):
                value = value.decode(errors="replace")
            if verdict := firewall.verdict(value, is_key=field._is_key):
                return verdict
        return None

    @classmethod
    def never_record_counts(cls) -> dict[str, int]:
        """How many saves each reason has declined, in all partitions."""
        counts: Counter[str] = Counter()
        for table in cls._meta.tables():
            counts.update(drops(table).run().counts)
        return dict(counts)

    @classmethod
    def never_record_log(cls, limit: int = 100) -> list[dict[str, Any]]:
        """The `id`, `reason`, `detector` and time `at` of the latest drops, newest first."""
        most = _checks.whole(limit, "limit", minimum=0)
        log = [entry for table in cls._meta.tables() for entry in drops(table, most).run().latest]
        return sorted(log, key=lambda entry: -entry["at"])[:limit]
