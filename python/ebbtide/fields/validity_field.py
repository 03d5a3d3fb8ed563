"""The interval of time in which a record is true."""

from datetime import date
from typing import Any

from ebbtide import _checks
from ebbtide.exceptions import (
    ValidityCloseBeforeStartError,
    ValidityError,
    ValidityMemberAbsentError,
    ValidityValidFromConflictError,
)
from ebbtide.models.field import Field
from ebbtide.models.saving import SavePlan

__all__ = [
    "ValidityCloseBeforeStartError",
    "ValidityError",
    "ValidityField",
    "ValidityMemberAbsentError",
    "ValidityValidFromConflictError",
]


class ValidityField(Field):
    """A record is valid from this value, or its first save, until it is closed.

    Rankings leave out records that are not valid. Plain queries do not, unless they filter by
    `name__as_of=time` or `name__current=True`. SupersessionProtocol closes records.
    """

    _lookups = frozenset({"as_of", "current"})
    _is_plain_number = False
    _gates_rankings = True

    def __init__(self, **options: Any) -> None:
        super().__init__(**{**options, "type": float})

    def _clean(self, value: Any) -> float:
        return _checks.epoch(value if isinstance(value, date) else self._convert(value), self.name)

    def _plan(self, plan: SavePlan, value: Any) -> None:
        if value is None:
            plan.stamp_once.append(self.name)
        elif not plan.writes(self.name):
            plan.initial[self.name] = self._clean(value)
        elif plan.stored is None or plan.stored.get(self.name) != value:
            plan.args.setdefault("starts", {})[self.name] = self._clean(value)
        plan.echo.append(self.name)
