"""What a model's fields mean to a lifecycle, in the shape of lua/lib/lifecycle.lua."""

from typing import Any

from ebbtide.constants import Defaults
from ebbtide.exceptions import ModelException, quoted
from ebbtide.fields.append_only import AppendOnlyMixin
from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.fields.decaying_sorted_field import DecayingSortedField
from ebbtide.models import _cells
from ebbtide.models._field import Field, one_field_name
from ebbtide.models._options import Options
from ebbtide.models._shortcuts import SortedField
from ebbtide.models.base import Model

Rules = dict[str, Any]

EPISODIC, SEMANTIC = "episodic", "semantic"
# Where the tier is kept for a model that has no field for it.
TIER_CELL = "#tier"

_NO_CONFIDENCE = {"field": "", "initial": 0.5}


def check_model(model: type[Model], importance_field: str, tier_field: str | None) -> None:
    meta = model._meta
    if issubclass(model, AppendOnlyMixin):
        raise ModelException(f"{meta.name} is append-only, so its records cannot be moved")
    one_field_name(importance_field, "importance_field")
    one_field_name("" if tier_field is None else tier_field, "tier_field")
    if importance_field not in meta.fields:
        raise ModelException(f"{meta.name} has no field {quoted(importance_field)}")
    if not isinstance(meta.fields[importance_field], SortedField):
        raise ModelException(f"importance_field needs a sorted field, unlike {importance_field}")
    if tier_field is None:
        return
    if tier_field not in meta.stored_fields:
        raise ModelException(
            f"{meta.name} has no field {quoted(tier_field)}: add one, or pass tier_field=None"
        )
    if meta.fields[tier_field].type is not str:
        raise ModelException(f"tier_field needs a field of text, unlike {tier_field}")
    if tier_field in meta.partition_by:
        raise ModelException(
            f"a record cannot change partition, so leave {tier_field} out of Meta.partition_by"
        )


def model_rules(meta: Options, importance_field: str, mode: str, tier_field: str | None) -> Rules:
    """All the rules but the thresholds."""
    field = meta.fields[importance_field]
    default = meta.fields[tier_field]._default() if tier_field else None
    trust = meta.first(ConfidenceField)
    return {
        "tier": {"cell": tier_field or TIER_CELL, "default": _cells.encode(default, "a tier")},
        "created": [name for name in ("created_at", "created") if name in meta.stored_fields],
        "importance": _importance(meta, field, mode),
        "trust": _confidence(trust) or _NO_CONFIDENCE,
        "belief": _confidence(_modulator(meta, field)),
    }


def _importance(meta: Options, field: Field, mode: str) -> Rules:
    if mode == "recency" or not isinstance(field, DecayingSortedField):
        return {"cell": field.name, "recency": mode == "recency"}
    # Cycles are left out: a weekly memory is not forgotten for being at its trough.
    return {"decay": field._ranking(meta) | {"cycles": []}}


def _modulator(meta: Options, field: Field) -> Field | None:
    """The confidence field that bends the field's decay, while modulation is on."""
    if field.name not in meta.rank_columns or not Defaults.DECAY_CONFIDENCE_MODULATION_ENABLED:
        return None
    return meta.fields.get(meta.rank_columns[field.name][2])


def _confidence(field: Field | None) -> Rules | None:
    return None if field is None else {"field": field.name, "initial": field.default}
