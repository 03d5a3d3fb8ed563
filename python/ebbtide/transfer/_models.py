"""A model's export and import."""

from collections import deque
from collections.abc import Mapping
from typing import Any

from ebbtide import _checks, _core
from ebbtide.constants import MAX_NAME_BYTES, MAX_RECORD_BYTES
from ebbtide.exceptions import InvalidValue
from ebbtide.models import _cells
from ebbtide.models._saving import SavePlan
from ebbtide.models.base import Model, checked_model
from ebbtide.privacy._firewall import Firewall, Refusal
from ebbtide.privacy.never_record import NeverRecordMixin
from ebbtide.store._default import default_store
from ebbtide.store._parts import in_parts
from ebbtide.store._table import Step, Table
from ebbtide.transfer import _exporting, _loading, _popoto, _rows
from ebbtide.transfer._exporting import Progress
from ebbtide.transfer._files import File, Line
from ebbtide.transfer._report import ExportReport, ImportReport
from ebbtide.transfer._rows import Row
from ebbtide.transfer._spelling import is_state, typed
from ebbtide.transfer._target import Work

# The server's own cells may take a full record a little past the limit.
_MOST_ROW_BYTES = MAX_RECORD_BYTES + (64 << 10)


def export_model(
    model_class: type[Model], file: File, *, progress: Progress | None = None
) -> ExportReport:
    """Writes every partition of a model as JSON Lines. `file` is a path or an open file."""
    meta = checked_model(model_class)._meta
    tables = default_store()._tables(meta.schema)
    return _exporting.export(
        file, {"model": meta.name}, ([table].copy for table in tables), progress
    )


@in_parts()
def load_model(
    model_class: type[Model], file: File, *, progress: Progress | None = None
) -> ImportReport:
    """Adds the records of an export, ours or Popoto's. A record that is stored already stays.

    A bad line does not raise: see the report's `ok` and `problems`.
    """
    target = ModelTarget(checked_model(model_class))
    report = _loading.load(file, target, progress)
    report.notes += target.notes
    return report


class ModelTarget:
    def __init__(self, model: type[Model]) -> None:
        self._model, self._meta = model, model._meta
        self._screens = False
        self.notes: dict[str, None] = {}
        # Keys that may still wait in a batch, where the server cannot tell of them.
        self._planned: deque[str] = deque(maxlen=_loading.BATCH_LINES)

    def accept(self, header: Line, *, is_restore: bool) -> None:
        self._require_own(header)
        self._screens = issubclass(self._model, NeverRecordMixin) and not is_restore

    def _require_own(self, header: Line) -> None:
        if "bank" in header:
            raise InvalidValue("this is the export of a bank, not of a model")
        if header.get("model") != self._meta.name:
            found = f"{header.get('model')!r:.60}"
            raise InvalidValue(f"this is the export of the model {found}, not {self._meta.name!r}")

    def table(self, line: Line) -> Table:
        self._require_own(line)
        parts = typed(line.get("partition"), list, "partition")
        partition = [
            p if p is None else _checks.text(p, "partition", MAX_NAME_BYTES) for p in parts
        ]
        self.screen(partition)
        return self._meta.table(tuple(partition))

    def admit(self, table: Table, key: str, row: Row) -> int:
        _rows.check(row, _MOST_ROW_BYTES)
        values = _rows.check_fields(self._meta, row)
        # A row may be older than a key field, whose default then stands in.
        defaults = {name: self._meta.fields[name].default for name in self._meta.key_names}
        located, partition = self._meta.locate(defaults | values)
        is_whole = defaults.keys() <= values.keys()
        if partition != table.partition or (is_whole and located != key):
            raise InvalidValue(f"the values of {key} give another key or partition: {located}")
        for name, cell in row.items() if self._screens else ():
            if not is_state(name) or name == "#predicted":
                self.screen(_cells.decode(cell), is_key=name in self._meta.key_names)
        return 0

    def screen(self, value: object, *, is_key: bool = True) -> None:
        text = value.decode(errors="replace") if isinstance(value, bytes) else value
        if self._screens and (verdict := Firewall().verdict(text, is_key=is_key)):
            raise Refusal(str(verdict.reason))

    def _is_near(self, table: Table, key: str) -> bool:
        return not self._meta.partition_by or self._meta.partition_of(key) in (
            None,
            table.partition,
        )

    def check_node(self, table: Table, key: str) -> None:
        if not self._is_near(table, key):
            raise InvalidValue(f"{key} belongs to another partition")

    def check_event(self, table: Table, cells: Mapping[str, Any]) -> None:
        if isinstance(key := cells.get("pk"), str):
            self.check_node(table, key)

    def from_popoto(self, header: Line, line: Line) -> Work:
        meta, values = self._meta, _popoto.part(line, "values")
        # Popoto gives None for a field that has no value of its own.
        values = {k: v for k, v in values.items() if v is not None or k in meta.stored_fields}
        plan = SavePlan(self._model(**values), skip_auto_now=True, skip_write_filter=True)
        if plan.key != line.get("key"):
            raise InvalidValue(f"the values give the key {plan.key}, and the line has another")
        if problem := plan.check():
            raise problem
        row = self._planned_cells(plan) | _popoto.state_cells(meta, line)
        self._cut_far_links(plan.table, row)
        self.admit(plan.table, plan.key, row)
        stamps = ["#created", *plan.stamp, *plan.stamp_once]
        args = {"key": plan.key, "cells": row, "stamp": stamps, "ttl": plan.args.get("ttl")}
        steps = [Step(plan.table, "write.import_record", args)]
        links = list(_popoto.edges(meta, line))
        if plan.key in self._planned or plan.table.call("read.known", {"keys": [plan.key]})[0]:
            return Work(steps)
        # This adds what fields derive from a save, such as sketches and vectors.
        plan.instance._admit(plan)
        row |= {name: cell for name, cell in plan.changed.items() if is_state(name) and cell}
        steps += [step for step in plan.after if step.operation != "write.evict"]
        for field, weights in links:
            near = {node: w for node, w in weights.items() if self._keeps_link(plan.table, node)}
            steps.append(_popoto.edge_step(plan.table, field, plan.key, near))
        held = row.get("#identities")
        for name in _core.unpack(held) if isinstance(held, bytes) else ():
            identity = {"kind": "field", "name": name, "value": plan.key}
            steps.append(Step(plan.table, "write.import_state", identity))
        self._planned.append(plan.key)
        return Work(steps)

    def _planned_cells(self, plan: SavePlan) -> Row:
        declared = plan.args.get("declared", {})
        row = plan.initial | plan.changed | plan.args.get("starts", {}) | declared
        row |= {f"{name}#declared": value for name, value in declared.items()}
        if self._meta.clock in row:
            row["#created"] = row[self._meta.clock]
        return {name: cell for name, cell in row.items() if cell is not False}

    def _keeps_link(self, table: Table, key: str) -> bool:
        if not (is_near := self._is_near(table, key)):
            self.notes["links between two partitions were left out, since none can span them"] = (
                None
            )
        return is_near

    def _cut_far_links(self, table: Table, row: Row) -> None:
        for name, cell in list(row.items()):
            is_link = name.endswith(("#next", "#previous")) and isinstance(cell, bytes)
            if is_link and not self._keeps_link(table, _rows.raw(cell, name).decode()):
                del row[name]
