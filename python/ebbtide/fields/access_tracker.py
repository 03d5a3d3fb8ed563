"""Counts the reads of a record that turned out to matter."""

from collections.abc import Iterable
from typing import Any, ClassVar

from ebbtide import _checks
from ebbtide.models.base import Model
from ebbtide.models.mixin import ModelMixin
from ebbtide.store.cells import ACCESSED, ACCESSES
from ebbtide.store.pipeline import AnyPipeline, nothing, only, submit
from ebbtide.store.table import Step, Table, ignored

__all__ = ["AccessTrackerMixin"]

_KEYS_PER_STEP = 2000


class AccessTrackerMixin(ModelMixin):
    """Queries stage a read of each result. An outcome then confirms or discards those reads."""

    # Whether `get`, `filter` and rankings stage reads.
    _track_reads: ClassVar[bool] = True
    # How long after the latest one a record's staged reads lapse.
    _staged_ttl_seconds: ClassVar[float] = 86_400

    @classmethod
    def _staging_steps(cls, instances: Iterable[Model]) -> list[Step[Any]]:
        """One step for each table."""
        keys: dict[Table, list[str]] = {}
        for table, key in (instance._locate() for instance in instances):
            keys.setdefault(table, []).append(key)
        ttl = _checks.finite(cls._staged_ttl_seconds, "_staged_ttl_seconds")
        return [
            _stage(table, own[at : at + _KEYS_PER_STEP], ttl)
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
        return self._write(end_staging(*self._locate(), confirm=True), only, pipeline)

    def discard_staged_access(self, pipeline: AnyPipeline | None = None) -> Any:
        """Drops the staged reads. Returns the pipeline, if one is given."""
        return self._write(end_staging(*self._locate(), optional=True), nothing, pipeline)

    @property
    def access_count(self) -> int:
        """The confirmed reads, as stored now."""
        return int(self._current_cells().get(ACCESSES, 0))

    @property
    def last_accessed(self) -> float | None:
        """The time of the latest confirmed read."""
        accessed = self._current_cells().get(ACCESSED)
        return None if accessed is None else float(accessed)


def _stage(table: Table, keys: list[str], ttl: float) -> Step[None]:
    return Step(table, "write.stage_reads", {"keys": keys, "ttl": ttl}, ignored)


def end_staging(
    table: Table, key: str, *, confirm: bool = False, optional: bool = False
) -> Step[int]:
    """Confirms or discards a record's staged reads. Its result is how many there were."""
    return Step(table, "write.end_staging", {"key": key, "confirm": confirm, "optional": optional})
