"""Turns an instance into the steps that save it."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ebbtide import _checks
from ebbtide.constants import MAX_RECORD_BYTES
from ebbtide.exceptions import (
    CrossPartitionError,
    InvalidValue,
    KeyMutationError,
    LimitExceeded,
    ModelException,
    quoted,
)
from ebbtide.models.field import field_names
from ebbtide.models.meta import checked_ttl
from ebbtide.store import cells, operations
from ebbtide.store.cells import Cell, unpack_row
from ebbtide.store.pipeline import AnyPipeline
from ebbtide.store.table import Step, Table, ignored

if TYPE_CHECKING:
    from ebbtide.models.base import Model

# No value has this cell, so a field whose stored value is unknown is always written.
_UNKNOWN = b"?"


def stored_cells(instance: "Model") -> dict[str, Any] | None:
    """The cells as the instance last saw them stored; None if it never has."""
    if isinstance(instance._stored, bytes):
        instance._stored = unpack_row(instance._stored)
    return instance._stored


def note_stored(instance: "Model", name: str, cell: Cell) -> Any:
    """Shows on the instance a cell that the server has changed. Returns the value."""
    value = vars(instance)[name] = cells.decode(cell)
    if (stored := stored_cells(instance)) is not None:
        stored[name] = cell
    return value


def note_unknown(instance: "Model", name: str) -> None:
    """Makes the next save write a field, whatever its value."""
    if (stored := stored_cells(instance)) is not None:
        stored[name] = _UNKNOWN


def _rename(table: Table, key: str, to: str) -> Step[None]:
    return Step(table, "write.rename", {"key": key, "to": to}, ignored)


class SavePlan:
    """One save. Fields and mixins add to `args`, and steps `before` and `after` it."""

    def __init__(
        self,
        instance: "Model",
        pipeline: AnyPipeline | None = None,
        skip_auto_now: bool = False,
        update_fields: Iterable[str] | None = None,
        migrate_key: bool = False,
        skip_write_filter: bool = False,
    ) -> None:
        self.instance = instance
        self.meta = meta = instance._meta
        self.values: dict[str, Any] = vars(instance)
        self.pipeline = pipeline
        self.skip_auto_now = skip_auto_now
        self.skip_write_filter = skip_write_filter
        # Whether a table with a cap evicts for it. An import must not.
        self.holds_cap = True
        self.stored = stored_cells(instance)
        self.selected = None if update_fields is None else self._known(update_fields)
        self.key, partition = meta.locate_instance(instance)
        self.table = instance._locate()[0] if instance._stored_key else meta.table(partition)
        self.before: list[Step[Any]] = []
        self.after: list[Step[Any]] = []
        self.changed: dict[str, Any] = {}
        self.initial: dict[str, Cell] = {}
        self.stamp: list[str] = []
        self.stamp_once: list[str] = []
        self.echo: list[str] = []
        self.args: operations.Save = {"most_bytes": MAX_RECORD_BYTES}
        if instance._stored_key not in (None, self.key):
            self._plan_move(migrate_key, partition == self.table.partition)

    def _known(self, update_fields: Iterable[str]) -> list[str]:
        names = list(field_names(update_fields, "update_fields"))
        for name in names:
            if name not in self.meta.fields:
                raise ModelException(
                    f"update_fields names {quoted(name)}, which {self.meta.name} lacks"
                )
        return names

    def _plan_move(self, allowed: bool, same_partition: bool) -> None:
        old = self.instance._stored_key
        if not allowed:
            raise KeyMutationError(
                f"a key field of {old} changed: pass migrate_key=True to move it"
            )
        if not same_partition:
            raise CrossPartitionError(f"{old} cannot move to another partition")
        self.before.append(_rename(self.table, str(old), self.key))
        if self.selected is not None:
            self.selected += self.meta.key_names

    def writes(self, name: str) -> bool:
        """Whether the save covers the field: all do, unless `update_fields` is given."""
        return self.selected is None or name in self.selected

    def put(self, name: str, cell: Cell | None) -> None:
        """Stores a cell, or with None drops it, unless it is what the instance loaded."""
        if not self.writes(name):
            if cell is not None:
                self.initial[name] = cell
        elif self.stored is None or self.selected is not None:
            self.changed[name] = False if cell is None else cell
        elif self.stored.get(name) == cell:
            return
        elif name not in self.stored and self.values[name] == self.meta.fields[name]._default():
            # The row is older than the field. A default must not undo another copy's edit.
            self.args.setdefault("fill", {})[name] = cell
        else:
            self.changed[name] = False if cell is None else cell

    def check(self) -> InvalidValue | ModelException | None:
        """Cleans and encodes each value. Returns what is wrong, for the caller to raise later.

        A limit raises at once, as nothing should scan a value that is past one.
        """
        instance, is_new = self.instance, self.stored is None
        try:
            for name, field in self.meta.stored_fields.items():
                if is_new or self.writes(name):
                    field._plan(self, getattr(instance, name))
            for name in self.meta.base_names:
                if self.writes(name) and isinstance(base := self.values.get(name), float):
                    _checks.finite(base, name)
            if self.values.get("_expire_at") is not None:
                raise ModelException("_expire_at is not offered: set _ttl, in seconds")
            if "_ttl" in self.values or instance._ttl:
                self.args["ttl"] = checked_ttl(instance._ttl, "_ttl") or False
        except LimitExceeded:
            raise
        except (InvalidValue, ModelException) as problem:
            return problem
        size = sum([len(cell) for cell in self.changed.values() if cell.__class__ is bytes])
        _checks.within(size, MAX_RECORD_BYTES, "a record")
        return None

    def steps(self) -> list[Step[Any]]:
        if self.stored is not None:
            self.args.setdefault("exists", True)
            # Until the reply comes, a second queued save cannot know what is stored.
            self.stored.update(dict.fromkeys(self.changed, _UNKNOWN))
        elif self.instance._only_if_new:
            self.args["exists"] = False
        save = operations.save(
            self.table,
            self.key,
            **self.args
            | {
                "set": self.changed,
                "initial": self.initial,
                "stamp": self.stamp,
                "stamp_once": self.stamp_once,
                "echo": self.echo,
            },
        )
        return [*self.before, save, *self.after]

    def finish(self, results: list[Any]) -> bool:
        """Takes the results of `steps`, and brings the instance up to date."""
        instance, own = self.instance, len(self.before)
        stored = stored_cells(instance)
        if stored is None:
            # If the record existed, the fields outside `update_fields` kept their stored values.
            unknown = () if self.selected is None else self.meta.stored_fields
            stored = dict.fromkeys(unknown, _UNKNOWN)
        stored.update({name: cell for name, cell in self.changed.items() if cell is not False})
        for name in [name for name, cell in self.changed.items() if cell is False]:
            stored.pop(name, None)
        instance._stored, instance._stored_key, instance._table = stored, self.key, self.table
        instance.was_saved = True
        echoed = results[own]
        for name in self.echo:
            if name in echoed:
                note_stored(instance, name, echoed[name])
            elif name in self.meta.stored_fields:
                self.values[name] = self.meta.fields[name].default
        instance._after_save(results[own + 1 :])
        return True
