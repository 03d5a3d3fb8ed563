"""A timestamp whose record's score fades with age."""

import warnings
from collections.abc import Iterable
from typing import Any, Literal

from ebbtide import _checks
from ebbtide.constants import MAX_DECAY_RATE, Defaults
from ebbtide.exceptions import EbbtideError, ModelException, QueryException
from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.models.field import one_field_name
from ebbtide.models.meta import ModelMeta
from ebbtide.models.plain_fields import SortedField
from ebbtide.store.engines import Decay, decay_curve

__all__ = ["DecayingSortedField"]


def _checked_rate(rate: object, error: type[EbbtideError]) -> float:
    number = _checks.finite(rate, "decay_rate")
    if not 0 < number <= MAX_DECAY_RATE:
        raise error(f"decay_rate must be above 0 and at most {MAX_DECAY_RATE}, not {rate}")
    return number


class DecayingSortedField(SortedField):
    """Ranks by `base * days ** -decay_rate`. Each full save sets the timestamp to now.

    `base_score_field` names the base, which is otherwise 1. The model's ConfidenceField, if it has
    just one, slows the decay of trusted records and hastens that of doubted ones.
    `confidence_modulation_field` picks among several, or with False turns that off.
    """

    _is_plain_number = False

    def __init__(
        self,
        decay_rate: float | None = None,
        base_score_field: str | None = None,
        partition_by: str | Iterable[str] = (),
        confidence_modulation_field: str | Literal[False] | None = None,
        **options: Any,
    ) -> None:
        if options.pop("type", float) is not float:
            raise ModelException(f"{type(self).__name__} always has the type float")
        super().__init__(float, partition_by, options.pop("auto_now", True), True, **options)
        rate = Defaults.DECAY_RATE if decay_rate is None else decay_rate
        self.decay_rate = _checked_rate(rate, ModelException)
        one_field_name(base_score_field or "", "base_score_field")
        one_field_name(confidence_modulation_field or "", "confidence_modulation_field")
        self.base_score_field = base_score_field
        self.confidence_modulation_field = confidence_modulation_field

    def _clean(self, value: Any) -> float:
        return _checks.epoch(super()._clean(value), self.name)

    def _check(self, meta: ModelMeta) -> None:
        super()._check(meta)
        chosen = self.confidence_modulation_field
        if chosen and not isinstance(meta.fields.get(chosen), ConfidenceField):
            raise ModelException(f"{self.name} is modulated by {chosen}, no ConfidenceField")

    def _modulators(self, meta: ModelMeta) -> list[ConfidenceField]:
        chosen = self.confidence_modulation_field
        return [field for field in meta.fields_of(ConfidenceField) if chosen in (None, field.name)]

    def _rank_columns(self, meta: ModelMeta) -> tuple[str, ...]:
        """The cells that rank a row, as lua/lib/engine/decay.lua takes them."""
        modulators = self._modulators(meta)
        confidence = modulators[0].name if len(modulators) == 1 else ""
        return (self.name, self.base_score_field or "", confidence, *meta.gates)

    def _ranking(
        self, meta: ModelMeta, rate: float | None = None, base: str | None = None
    ) -> Decay:
        """The field as both engines take it, with a query's own rate or base."""
        columns = meta.rank_columns[self.name]
        modulator: Any = meta.fields.get(columns[2])
        is_on = Defaults.DECAY_CONFIDENCE_MODULATION_ENABLED
        if is_on and modulator is None and len(self._modulators(meta)) > 1:
            warnings.warn(
                f"{meta.name} has several confidence fields, so none modulates {self.name}: "
                "set confidence_modulation_field",
                stacklevel=2,
            )
        chosen = self.decay_rate if rate is None else _checked_rate(rate, QueryException)
        curve = decay_curve(chosen, modulator.initial_confidence if modulator else 0.0)
        if base is not None:
            columns = (self.name, _checks.written(base, "base_score_field"), *columns[2:])
        return {"columns": columns, "curve": curve}

    def _index(self, meta: ModelMeta) -> dict[str, Any]:
        return {"decay": self._ranking(meta)}
