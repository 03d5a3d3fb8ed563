"""Lets a type checker see that a mixin is only ever part of a model."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ebbtide.models.base import Model

    ModelMixin = Model
else:
    # At run time a mixin is no model, so it may come before or after `Model` among the bases.
    class ModelMixin:
        pass
