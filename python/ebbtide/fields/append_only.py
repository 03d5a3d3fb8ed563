"""Records that are written once."""

from ebbtide.exceptions import AppendOnlyViolation
from ebbtide.models.base import Model, checked_instance
from ebbtide.models.mixin import ModelMixin
from ebbtide.models.saving import SavePlan

__all__ = ["AppendOnlyMixin"]


class AppendOnlyMixin(ModelMixin):
    """Saving a record again, changing its key or deleting it raises AppendOnlyViolation."""

    def _plan_append_only(self, plan: SavePlan) -> None:
        if plan.stored is not None:
            raise AppendOnlyViolation(f"{self._stored_key} is append-only, and is stored already")
        plan.args["exists"] = False

    @classmethod
    def hard_delete(cls, instance: Model) -> bool:
        """Erases a record after all. Returns whether it existed."""
        return bool(checked_instance(instance)._delete(None))
