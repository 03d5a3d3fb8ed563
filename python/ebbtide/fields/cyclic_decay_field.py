"""A decaying score with a rhythm, and an urgency that grows until it is resolved."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from ebbtide import _checks
from ebbtide.constants import TemporalPeriod
from ebbtide.exceptions import InvalidType, ModelException, quoted
from ebbtide.fields.decaying_sorted_field import DecayingSortedField
from ebbtide.models.base import Model
from ebbtide.models.meta import ModelMeta
from ebbtide.models.saving import SavePlan
from ebbtide.store import operations
from ebbtide.store.cells import RESOLVED, amplitude_of
from ebbtide.store.engines import Decay
from ebbtide.store.pipeline import AnyPipeline
from ebbtide.store.table import Step, Table

__all__ = ["CyclicDecayField", "TemporalPeriod"]

# A shorter period would overflow the cosine's argument long before it meant anything.
_SHORTEST_PERIOD = 1e-6


def _checked_cycle(cycle: Any) -> tuple[float, float, float]:
    if not isinstance(cycle, tuple | list) or len(cycle) not in (2, 3):
        raise ModelException(
            f"a cycle is (period, amplitude) or (period, amplitude, phase), not {quoted(cycle)}"
        )
    period = _checks.finite(cycle[0], "a cycle's period")
    amplitude = _checks.finite(cycle[1], "a cycle's amplitude")
    if period < _SHORTEST_PERIOD:
        raise ModelException(f"a cycle's period must be a microsecond or more, not {period}")
    if amplitude < 0:
        raise ModelException(f"a cycle's amplitude must not be negative, and is {amplitude}")
    return period, amplitude, _checks.epoch(cycle[2], "a cycle's phase") if cycle[2:] else 0.0


class CyclicDecayField(DecayingSortedField):
    """Adds to the decayed score a cosine for each cycle, and `pressure_rate` for each day.

    A cycle is `(period, amplitude)` or `(period, amplitude, phase)`, in seconds; it peaks at its
    phase. Each record learns its own amplitudes, and keeps them until the declared one changes.
    Pressure counts from the first save, or from `resolve_pressure`.
    """

    def __init__(
        self,
        decay_rate: float | None = None,
        base_score_field: str | None = None,
        partition_by: str | Iterable[str] = (),
        confidence_modulation_field: str | Literal[False] | None = None,
        *,
        cycles: Iterable[Sequence[float]] | None = None,
        pressure_rate: float = 0.0,
        **options: Any,
    ) -> None:
        super().__init__(
            decay_rate, base_score_field, partition_by, confidence_modulation_field, **options
        )
        if not isinstance(cycles, Iterable | None):
            raise ModelException(f"cycles must be a list of cycles, not {quoted(cycles)}")
        self.cycles = [_checked_cycle(cycle) for cycle in cycles or ()]
        self.pressure_rate = _checks.finite(pressure_rate, "pressure_rate")
        if self.pressure_rate < 0:
            raise ModelException(f"pressure_rate must not be negative, and is {pressure_rate}")

    def __set_name__(self, owner: type, name: str) -> None:
        super().__set_name__(owner, name)
        self._resolved_cell = name + RESOLVED
        # Cells are named by period, so adding or reordering cycles keeps what the others learned.
        seen: Counter[float] = Counter()
        self._waves: list[dict[str, Any]] = []
        for period, amplitude, phase in self.cycles:
            cell = amplitude_of(name, period, seen[period])
            seen[period] += 1
            self._waves.append(
                {"cell": cell, "amplitude": amplitude, "period": period, "phase": phase}
            )

    def _plan(self, plan: SavePlan, value: Any) -> None:
        super()._plan(plan, value)
        declared = plan.args.setdefault("declared", {})
        declared.update({wave["cell"]: wave["amplitude"] for wave in self._waves})
        if self.pressure_rate:
            plan.stamp_once.append(self._resolved_cell)

    def _ranking(
        self, meta: ModelMeta, rate: float | None = None, base: str | None = None
    ) -> Decay:
        ranking = super()._ranking(meta, rate, base)
        ranking["cycles"] = self._waves
        if self.pressure_rate:
            ranking["pressure"] = {"cell": self._resolved_cell, "rate": self.pressure_rate}
        return ranking

    def _scaling(
        self, table: Table, key: str, factor: float, *, optional: bool = False
    ) -> Step[list[float]]:
        """Multiplies a record's amplitudes. Its result is the new ones."""
        args = {"key": key, "cycles": self._waves, "factor": _checks.finite(factor, "factor")}
        return Step(
            table, "write.scale_cycles", {**args, "optional": optional}, lambda new: new or []
        )

    def _scale(self, instance: Model, factor: float, pipeline: AnyPipeline | None) -> Any:
        def finish(results: list[Any]) -> list[list[float]]:
            learned = zip(self.cycles, results[0], strict=True)
            return [[period, float(now), phase] for (period, _, phase), now in learned]

        return instance._write(self._scaling(*instance._locate(), factor), finish, pipeline)

    def _resolve(self, instance: Model, pipeline: AnyPipeline | None) -> Any:
        if not self.pressure_rate:
            raise InvalidType(f"{self.name} has no pressure to resolve: its pressure_rate is 0")
        cell = self._resolved_cell
        step = operations.save(*instance._locate(), exists=True, stamp=[cell], echo=[cell])
        return instance._write(step, lambda got: float(got[0][cell]), pipeline)
