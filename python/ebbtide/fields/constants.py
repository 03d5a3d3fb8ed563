"""The constants, at the path where Popoto has them."""

from ebbtide.constants import Defaults, TemporalPeriod

__all__ = ["Defaults", "TemporalPeriod"]
