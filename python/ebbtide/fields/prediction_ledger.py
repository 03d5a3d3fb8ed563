"""Notes what a record predicted, and learns from how wrong that was."""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

from ebbtide import _checks
from ebbtide.constants import MAX_RECORD_BYTES, Defaults, FromDefaults
from ebbtide.exceptions import InvalidType, InvalidValue, quoted
from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.models import reading
from ebbtide.models.base import Model, checked_instance, checked_model
from ebbtide.models.mixin import ModelMixin
from ebbtide.models.saving import note_stored
from ebbtide.privacy.never_record import NeverRecordMixin
from ebbtide.store import cells, operations
from ebbtide.store.cells import (
    ERROR,
    PREDICTED,
    PREDICTED_AT,
    RESOLUTION,
    RESOLVED_AT,
    Cells,
    error_in,
)
from ebbtide.store.pipeline import AnyPipeline, nothing, submit
from ebbtide.store.table import Step

__all__ = ["PredictionLedgerMixin"]


class _ErrorsFromDefaults:
    def __get__(self, instance: object, owner: type) -> dict[str, float]:
        return {
            "acted": Defaults.PL_AUTO_RESOLVE_ACTED,
            "dismissed": Defaults.PL_AUTO_RESOLVE_DISMISSED,
            "contradicted": Defaults.PL_AUTO_RESOLVE_CONTRADICTED,
            "used": Defaults.PL_AUTO_RESOLVE_USED,
        }


class PredictionLedgerMixin(ModelMixin):
    """A record holds one prediction, which resolves once. A large error lowers its confidence."""

    # The ledger that `get_highest_errors` finds the record in.
    _pl_partition: Any = "default"
    _pl_confidence_error_threshold: ClassVar[Any] = FromDefaults("PL_CONFIDENCE_ERROR_THRESHOLD")
    _pl_confidence_low_signal: ClassVar[Any] = FromDefaults("PL_CONFIDENCE_LOW_SIGNAL")
    _pl_auto_resolve_errors: ClassVar[Any] = _ErrorsFromDefaults()

    @staticmethod
    def compute_prediction_error(predicted: Mapping[Any, Any], actual: Mapping[Any, Any]) -> float:
        """The mean error over all keys: relative for numbers, else 0 or 1. A model may override."""
        predicted, actual = _checked(predicted, "predicted"), _checked(actual, "actual")
        shared = [key for key in predicted if key in actual]
        count = len(predicted) + len(actual) - len(shared)
        total = sum(_difference(predicted[key], actual[key]) for key in shared)
        return (total + (count - len(shared))) / count if count else 0.0

    @classmethod
    def record_prediction(
        cls, instance: Model, predicted: Mapping[Any, Any], pipeline: AnyPipeline | None = None
    ) -> None:
        """Opens a prediction on a saved record, in place of any earlier one."""
        record, values = _ledgered(instance), dict(_checked(predicted, "predicted"))
        cell = cells.encode(values, "predicted")
        if isinstance(record, NeverRecordMixin) and record._drops(values, pipeline):
            return
        step = operations.save(
            *record._locate(),
            exists=True,
            set={PREDICTED: cell, **dict.fromkeys(_RESOLUTION, False)},
            stamp=[PREDICTED_AT],
            most_bytes=MAX_RECORD_BYTES,
        )
        record._write(step, nothing, pipeline)

    @classmethod
    def resolve_prediction(
        cls, instance: Model, actual: Mapping[Any, Any], pipeline: AnyPipeline | None = None
    ) -> float | None:
        """Closes the open prediction against what happened. Returns the error; None if none is.

        With a pipeline it resolves the prediction that is open now, and `execute()` gives the
        error.
        """
        record = _ledgered(instance)
        _checked(actual, "actual")
        while True:
            stored = record._current_cells(required=True)
            if PREDICTED not in stored or RESOLUTION in stored:
                return None
            error = record.compute_prediction_error(cells.decode(stored[PREDICTED]), actual)
            step = record._resolution(error, "explicit", predicted=stored[PREDICTED])
            applied = record._resolve(step, error, pipeline)
            # Otherwise another client replaced or closed the prediction after it was read.
            if applied is not None or pipeline is not None:
                return applied

    @classmethod
    def auto_resolve(
        cls, instance: Model, outcome: str, pipeline: AnyPipeline | None = None
    ) -> float | None:
        """Closes the open prediction with the error that stands for an outcome."""
        record = _ledgered(instance)
        errors = record._pl_auto_resolve_errors
        if not isinstance(outcome, str) or outcome not in errors:
            raise InvalidValue(
                f"a prediction resolves as {', '.join(errors)}, not {quoted(outcome)}"
            )
        step = record._resolution(errors[outcome], "observed", optional=True)
        return record._resolve(step, errors[outcome], pipeline)

    @classmethod
    def get_prediction_data(cls, instance: Model) -> dict[str, Any] | None:
        """The record's latest prediction and how it resolved; None if it has made none."""
        stored = _ledgered(instance)._current_cells()
        if PREDICTED not in stored:
            return None
        mode, error, at = (cells.decode(stored.get(name, cells.NULL)) for name in _RESOLUTION)
        return {
            "predicted": cells.decode(stored[PREDICTED]),
            "resolved": mode is not None,
            "resolution_mode": mode,
            "prediction_error": error,
            "recorded_at": float(stored[PREDICTED_AT]),
            "resolved_at": None if at is None else repr(at),
        }

    @classmethod
    def get_highest_errors(
        cls, model_class: type[Model], partition: str = "default", limit: int = 10
    ) -> list[tuple[str, float]]:
        """The key and the latest error of the records in a ledger, worst first."""
        meta = checked_model(model_class)._meta
        index = {"cell": (_ledger_cell(partition), None)}
        query = {"scope": {"clock": meta.clock}, "indexes": [(1.0, index)]}
        if _checks.whole(limit, "limit") <= 0:
            return []
        return [
            (found.key, found.score)
            for _, found in reading.ranked(meta.tables(), "rank", query, limit)
        ]

    def _resolution(
        self, error: float, mode: str, *, predicted: bytes | None = None, optional: bool = False
    ) -> Step[Cells | None]:
        """Its result has the confidences that it lowered, or is None if no prediction was open."""
        error = _checks.finite(error, "a prediction error")
        threshold = _checks.finite(self._pl_confidence_error_threshold, "the error threshold")
        lowered = self._meta.fields_of(ConfidenceField) if error > threshold else []
        table, key = self._locate()
        args = {
            "key": key,
            "optional": optional,
            "predicted": predicted,
            "error": error,
            "mode": cells.encode(mode, "mode"),
            "ledger": _ledger_cell(self._pl_partition),
            "signals": [field._signal(self._pl_confidence_low_signal) for field in lowered],
        }
        return Step(
            table, "write.resolve_prediction", args, lambda got: None if got is False else dict(got)
        )

    def _resolve(
        self, step: Step[Cells | None], error: float, pipeline: AnyPipeline | None
    ) -> float | None:
        applied: float | None = submit([step], partial(_resolved, self, float(error)), pipeline)
        return applied


_RESOLUTION = (RESOLUTION, ERROR, RESOLVED_AT)


def _resolved(instance: Model, error: float, results: list[Any]) -> float | None:
    if results[0] is None:
        return None
    for name, confidence in results[0].items():
        note_stored(instance, name, confidence)
    return error


def _ledger_cell(partition: object) -> str:
    return error_in(_checks.name(str(partition), "a ledger's partition"))


def _ledgered(instance: object) -> PredictionLedgerMixin:
    record = checked_instance(instance)
    if not isinstance(record, PredictionLedgerMixin):
        raise InvalidType(f"{record._meta.name} does not have PredictionLedgerMixin")
    return record


def _checked(values: object, what: str) -> Mapping[Any, Any]:
    if values is None:
        raise InvalidValue(f"{what} must be a dict, not None")
    if not isinstance(values, Mapping):
        raise InvalidType(f"{what} must be a dict, not {type(values).__name__}")
    for value in values.values():
        if isinstance(value, int | float):
            _checks.finite(value, f"a number in {what}")
    return values


def _difference(predicted: object, actual: object) -> float:
    if isinstance(predicted, int | float) and isinstance(actual, int | float):
        # Halved, so that the gap between two huge numbers cannot overflow.
        return abs(predicted / 2 - actual / 2) / (max(abs(predicted), abs(actual), 1) / 2)
    return 0.0 if predicted == actual else 1.0
