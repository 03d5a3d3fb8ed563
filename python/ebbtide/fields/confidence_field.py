"""A belief from 0 to 1 that evidence moves."""

from collections.abc import Iterable
from typing import Any

from ebbtide import _checks
from ebbtide.constants import Defaults
from ebbtide.exceptions import InvalidType, ModelException, UnknownField, quoted
from ebbtide.models.base import Model, checked_instance
from ebbtide.models.field import Field, field_names
from ebbtide.models.meta import ModelMeta
from ebbtide.models.saving import SavePlan, note_stored
from ebbtide.store import operations
from ebbtide.store.cells import AGAINST, FOR
from ebbtide.store.pipeline import AnyPipeline, submit

__all__ = ["ConfidenceField"]


class ConfidenceField(Field):
    """Starts at `initial_confidence`, or at the value given to the constructor.

    It is the running mean of the signals until `evidence_cap` of them have come. From then on each
    new signal has a fixed weight, so old evidence fades. Saves never change it.
    """

    _lookups = frozenset()
    _is_plain_number = False

    def __init__(
        self,
        initial_confidence: float | None = None,
        evidence_cap: int | None = None,
        partition_by: str | Iterable[str] = (),
        **options: Any,
    ) -> None:
        initial = Defaults.INITIAL_CONFIDENCE if initial_confidence is None else initial_confidence
        cap = Defaults.CONFIDENCE_EVIDENCE_CAP if evidence_cap is None else evidence_cap
        if not isinstance(initial, int | float) or not 0 <= initial <= 1:
            raise ModelException(f"initial_confidence must be from 0 to 1, not {quoted(initial)}")
        if isinstance(cap, bool) or not isinstance(cap, int) or cap < 1:
            raise ModelException(
                f"evidence_cap must be a whole number of 1 or more, not {quoted(cap)}"
            )
        super().__init__(**{**options, "type": float, "null": False, "default": float(initial)})
        self.initial_confidence = float(initial)
        self.evidence_cap = cap
        self.partition_by = field_names(partition_by, "partition_by")

    def _clean(self, value: Any) -> float:
        return _checks.fraction(self._convert(value), self.name)

    def _plan(self, plan: SavePlan, value: Any) -> None:
        if plan.stored is None and value not in (None, self.initial_confidence):
            plan.initial[self.name] = self._clean(value)
        plan.echo.append(self.name)

    def _index(self, meta: ModelMeta) -> dict[str, Any]:
        return {"cell": (self.name, self.initial_confidence)}

    def _signal(self, signal: float) -> operations.Signal:
        return {
            "field": self.name,
            "signal": _checks.fraction(signal, "signal"),
            "initial": self.initial_confidence,
            "cap": self.evidence_cap,
        }

    def _data(self, cells: dict[str, Any]) -> dict[str, Any]:
        pro, contra = cells.get(self.name + FOR, 0), cells.get(self.name + AGAINST, 0)
        return {
            "confidence": float(cells.get(self.name, self.initial_confidence)),
            "evidence_count": pro + contra,
            "corroborations": pro,
            "contradictions": contra,
        }

    @staticmethod
    def update_confidence(
        model_instance: Model, field_name: str, signal: float, pipeline: AnyPipeline | None = None
    ) -> float | None:
        """Applies a signal from 0 to 1, atomically. Returns the new confidence; None if queued."""
        evidence = _field(model_instance, field_name)._signal(signal)
        confidence: float | None = submit(
            [operations.signal(*model_instance._locate(), evidence)],
            lambda results: note_stored(model_instance, field_name, results[0]),
            pipeline,
        )
        return confidence

    @staticmethod
    def get_confidence(model_instance: Model, field_name: str) -> float:
        """The confidence that is stored now."""
        return float(ConfidenceField.get_confidence_data(model_instance, field_name)["confidence"])

    @staticmethod
    def get_confidence_data(model_instance: Model, field_name: str) -> dict[str, Any]:
        """`confidence`, `evidence_count`, `corroborations` and `contradictions`."""
        return _field(model_instance, field_name)._data(model_instance._current_cells())


def _field(instance: Model, name: str) -> ConfidenceField:
    try:
        return checked_instance(instance)._meta.field(name, ConfidenceField)
    except UnknownField as error:
        raise InvalidType(str(error)) from None
