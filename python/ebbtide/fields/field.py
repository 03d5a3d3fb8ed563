"""The base of all fields, at the path where Popoto has it."""

from ebbtide.models.field import Field

__all__ = ["Field"]
