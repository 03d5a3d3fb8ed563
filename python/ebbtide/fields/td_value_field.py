"""A value that is learnt from rewards."""

from decimal import Decimal
from typing import Any, NamedTuple

from ebbtide import _checks
from ebbtide.constants import Defaults
from ebbtide.exceptions import InvalidValue
from ebbtide.models.base import Model, checked_instance
from ebbtide.models.plain_fields import DecimalField
from ebbtide.models.saving import note_stored, note_unknown
from ebbtide.store.pipeline import AnyPipeline, submit
from ebbtide.store.table import REFUSALS, Step, Table

__all__ = ["TDValueField"]


REFUSALS[b"unsaved"] = lambda key: InvalidValue(f"{key.decode()} is not stored: save it first")


class _Update(NamedTuple):
    error: float
    cell: bytes


class TDValueField(DecimalField):
    """A Decimal that `td_update` changes on the server. A save writes it only once assigned."""

    def __set__(self, instance: Any, value: Any) -> None:
        vars(instance)[self.name] = value
        # Even the value that was loaded must be written: an update may have moved it since.
        note_unknown(instance, self.name)

    def _clean(self, value: Any) -> Any:
        number = super()._clean(value)
        _checks.finite(number, self.name)
        return number

    @staticmethod
    def td_update(
        model_instance: Model,
        field_name: str,
        *,
        reward: float,
        max_future_q: float | Decimal = 0.0,
        alpha: float | None = None,
        gamma: float | None = None,
        pipeline: AnyPipeline | None = None,
    ) -> float | None:
        """Adds `alpha * (reward + gamma * max_future_q - value)`, atomically.

        Returns the error, which is the part in brackets; None if queued.
        """
        field = checked_instance(model_instance)._meta.field(field_name, TDValueField)
        discount = _checks.fraction(Defaults.TD_GAMMA if gamma is None else gamma, "gamma")
        future = _checks.finite(max_future_q, "max_future_q")
        target = _checks.finite(reward, "reward") + discount * future
        share = _checks.fraction(Defaults.TD_ALPHA if alpha is None else alpha, "alpha")

        def finish(results: list[_Update]) -> float:
            note_stored(model_instance, field_name, results[0].cell)
            return results[0].error

        step = field._update(*model_instance._locate(), target, share)
        error: float | None = submit([step], finish, pipeline)
        return error

    def _update(self, table: Table, key: str, target: float, alpha: float) -> Step[_Update]:
        args = {"key": key, "field": self.name, "initial": float(self._default() or 0)}
        args |= {"target": target, "alpha": alpha}
        return Step(
            table, "write.td_update", args, lambda got: _Update(float(got["error"]), got["cell"])
        )
