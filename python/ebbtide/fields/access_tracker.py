"""Counts the reads of a record that turned out to matter."""

from collections.abc import Iterable
from typing import Any, ClassVar

from ebbtide import _checks
from ebbtide.models._mixin import ModelMixin
from ebbtide.models.base import Model
from ebbtide.store._pipeline import AnyPipeline, nothing, only, submit
from ebbtide.store._table import Step, Table

__all__ = ["AccessTrackerMixin"]

_KEYS_PER_STEP = 2000


class AccessTrackerMixin(ModelMixin):
    """Queries stage a read of each result. An outcome then confirms or discards those reads."""

    # Whether `get`, `filter` and rankings stage reads.
    _track_reads: ClassVar[bool] = True
    # How long after the latest one a record's staged reads lapse.
    _staged_ttl_seconds: ClassVar[float] = 86_400

    @classmethod
    def _staging_steps(cls, instances: Iterable[Model]) -> list[Step]:
        """One step for each table."""
        keys: dict[Table, list[str]] = {}
        for table, key in (instance._locate() for instance in instances):
            keys.setdefault(table, []).append(key)
        ttl = _checks.finite(cls._staged_ttl_seconds, "_staged_ttl_seconds")
        return [
            Step(table, "write.stage_reads", {"keys": own[at : at + _KEYS_PER_STEP], "ttl": ttl})
            for table, own in keys.items()
            for at in range(0, len(own), _KEYS_PER_STEP)
        ]

    @classmethod
    def _stage_reads(cls, instances: Iterable[Model], pipeline: AnyPipeline | None = None) -> None:
        for step in cls._staging_steps(instances):
            submit([step], nothing, pipeline)

    def on_read(self, pipeline: AnyPipeline | None = None) -> AnyPipeline | None:
        """Stages one read. Returns the pipeline, if one is given."""
        self._stage_reads([self], pipeline)
        return pipeline

    def confirm_access(self, pipeline: AnyPipeline | None = None) -> Any:
        """Counts the staged reads as accesses. Returns how many there were, or the pipeline."""
        return self._write("write.settle_reads", {"confirm": True}, only, pipeline)

    def discard_staged_access(self, pipeline: AnyPipeline | None = None) -> Any:
        """Drops the staged reads. Returns the pipeline, if one is given."""
        return self._write("write.settle_reads", {"optional": True}, nothing, pipeline)

    @property
    def access_count(self) -> int:
        """The confirmed reads, as stored now."""
        return int(self._current_cells().get("#accesses", 0))

    @property
    def last_accessed(self) -> float | None:
        """The time of the latest confirmed read."""
        accessed = self._current_cells().get("#accessed")
        return None if accessed is None else float(accessed)
