"""A model's export and import."""

from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

from ebbtide import _checks, _core
from ebbtide.constants import MAX_NAME_BYTES, MAX_RECORD_BYTES
from ebbtide.exceptions import InvalidValue
from ebbtide.fields.co_occurrence_field import CoOccurrenceField
from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.fields.cyclic_decay_field import CyclicDecayField
from ebbtide.fields.validity_field import ValidityField
from ebbtide.models.base import Model, checked_model
from ebbtide.models.meta import ModelMeta
from ebbtide.models.saving import SavePlan
from ebbtide.privacy.firewall import Firewall, Refusal
from ebbtide.privacy.never_record import NeverRecordMixin
from ebbtide.store import operations
from ebbtide.store.cells import (
    CREATED,
    DECLARED,
    IDENTITIES,
    NEXT,
    PREDICTED,
    PREVIOUS,
    Cell,
    decode,
    is_state,
)
from ebbtide.store.store import default_store, tables_of
from ebbtide.store.table import Table, several_writes
from ebbtide.transfer import exporting, loading, popoto, rows
from ebbtide.transfer.exporting import Progress
from ebbtide.transfer.files import File, Line, typed
from ebbtide.transfer.report import ExportReport, ImportReport
from ebbtide.transfer.rows import Row, moment
from ebbtide.transfer.target import Work, import_record, import_state

# The server's own cells may take a full record a little past the limit.
_MOST_ROW_BYTES = MAX_RECORD_BYTES + (64 << 10)


def export_model(
    model_class: type[Model], file: File, *, progress: Progress | None = None
) -> ExportReport:
    """Writes every partition of a model as JSON Lines. `file` is a path or an open file."""
    meta = checked_model(model_class)._meta
    tables = tables_of(default_store(), meta.schema)
    return exporting.export(
        file, {"model": meta.name}, ([table].copy for table in tables), progress
    )


@several_writes()
def load_model(
    model_class: type[Model], file: File, *, progress: Progress | None = None
) -> ImportReport:
    """Adds the records of an export, ours or Popoto's. A record that is stored already stays.

    A bad line does not raise: see the report's `ok` and `problems`.
    """
    target = ModelTarget(checked_model(model_class))
    report = loading.load(file, target, progress)
    report.notes += target.notes
    return report


class ModelTarget:
    def __init__(self, model: type[Model]) -> None:
        self._model, self._meta = model, model._meta
        self._screens = False
        self.notes: dict[str, None] = {}
        # Keys that may still wait in a batch, where the server cannot tell of them.
        self._planned: deque[str] = deque(maxlen=loading.BATCH_LINES)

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

    def settings(self, table: Table, given: object) -> None:
        """A model has none."""

    def admit(self, table: Table, key: str, row: Row) -> int:
        rows.check(row, _MOST_ROW_BYTES)
        values = _field_values(self._meta, row)
        # A row may be older than a key field, whose default then stands in.
        defaults = {name: self._meta.fields[name].default for name in self._meta.key_names}
        located, partition = self._meta.locate(defaults | values)
        is_whole = defaults.keys() <= values.keys()
        if partition != table.partition or (is_whole and located != key):
            raise InvalidValue(f"the values of {key} give another key or partition: {located}")
        for name, cell in row.items() if self._screens else ():
            if not is_state(name) or name == PREDICTED:
                self.screen(decode(cell), is_key=name in self._meta.key_names)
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
        meta, values = self._meta, popoto.part(line, "values")
        # Popoto gives None for a field that has no value of its own.
        values = {k: v for k, v in values.items() if v is not None or k in meta.stored_fields}
        plan = SavePlan(self._model(**values), skip_auto_now=True, skip_write_filter=True)
        if plan.key != line.get("key"):
            raise InvalidValue(f"the values give the key {plan.key}, and the line has another")
        if problem := plan.check():
            raise problem
        row = self._planned_cells(plan) | _popoto_state(meta, line)
        self._cut_far_links(plan.table, row)
        self.admit(plan.table, plan.key, row)
        stamps = [CREATED, *plan.stamp, *plan.stamp_once]
        record = import_record(plan.table, plan.key, row, stamp=stamps, ttl=plan.args.get("ttl"))
        links = list(_popoto_edges(meta, line))
        if plan.key in self._planned or operations.known(plan.table, [plan.key]).run()[0]:
            return Work([record], is_record=True)
        # This adds what fields derive from a save, such as sketches and vectors.
        plan.holds_cap = False
        plan.instance._admit(plan)
        row |= {name: cell for name, cell in plan.changed.items() if is_state(name) and cell}
        steps = [record, *plan.after]
        for field, weights in links:
            near = {node: w for node, w in weights.items() if self._keeps_link(plan.table, node)}
            steps.append(import_state(plan.table, "edges", plan.key, near, field=field))
        held = row.get(IDENTITIES)
        for name in _core.unpack(held) if isinstance(held, bytes) else ():
            steps.append(import_state(plan.table, "field", name, plan.key))
        self._planned.append(plan.key)
        return Work(steps, is_record=True)

    def _planned_cells(self, plan: SavePlan) -> Row:
        declared = plan.args.get("declared", {})
        row = plan.initial | plan.changed | plan.args.get("starts", {}) | declared
        row |= {name + DECLARED: value for name, value in declared.items()}
        if self._meta.clock in row:
            row[CREATED] = row[self._meta.clock]
        return {name: cell for name, cell in row.items() if cell is not False}

    def _keeps_link(self, table: Table, key: str) -> bool:
        if not (is_near := self._is_near(table, key)):
            self.notes["links between two partitions were left out, since none can span them"] = (
                None
            )
        return is_near

    def _cut_far_links(self, table: Table, row: Row) -> None:
        for name, cell in list(row.items()):
            is_link = name.endswith((NEXT, PREVIOUS)) and isinstance(cell, bytes)
            if is_link and not self._keeps_link(table, rows.raw(cell, name).decode()):
                del row[name]


def _field_values(meta: ModelMeta, row: Mapping[str, Cell]) -> dict[str, Any]:
    """What the model's own fields demand. Returns their values."""
    values = {}
    for name, field in meta.stored_fields.items():
        if (cell := row.get(name)) is None:
            continue
        if field in meta.decay_fields or isinstance(field, ValidityField):
            moment(cell, name)
        elif isinstance(field, ConfidenceField):
            _checks.fraction(cell, name)
        value = decode(cell)
        values[name] = None if value is None else field._clean(value)
    return values


def _popoto_state(meta: ModelMeta, line: Line) -> Row:
    """The state of a record, for the fields that the model has."""
    model_state = popoto.part(line, "model_state")
    row = popoto.accesses(model_state) | popoto.prediction(model_state)
    for name, state in popoto.part(line, "state").items():
        field = meta.fields.get(name)
        if isinstance(field, ConfidenceField):
            row |= popoto.confidence(name, state)
        elif isinstance(field, ValidityField):
            row |= popoto.validity(name, state)
        elif isinstance(field, CyclicDecayField):
            row |= _rhythm(field, state)
    return row


def _rhythm(field: CyclicDecayField, state: object) -> Row:
    found, row = typed(state, dict, f"the state of {field.name}"), Row()
    waves = list(field._waves)
    for cycle in typed(found.get("cycles") or [], list, "cycles"):
        period, amplitude = [*typed(cycle, list, "a cycle"), None, None][:2]
        if wave := next((wave for wave in waves if wave["period"] == period), None):
            waves.remove(wave)
            row[wave["cell"]] = _checks.finite(amplitude, "an amplitude")
    resolved = typed(found.get("pressure") or {}, dict, "pressure").get("last_resolved")
    return row | ({} if resolved is None else {field._resolved_cell: moment(resolved, "pressure")})


def _popoto_edges(meta: ModelMeta, line: Line) -> Iterator[tuple[str, dict[str, float]]]:
    for name, state in popoto.part(line, "state").items():
        if isinstance(meta.fields.get(name), CoOccurrenceField):
            yield name, popoto.weights(state)
