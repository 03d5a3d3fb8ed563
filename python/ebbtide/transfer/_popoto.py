"""Reads the records of a Popoto export: their values, and their state as cells and edges."""

from collections.abc import Callable, Iterator
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from ebbtide import _checks, _core
from ebbtide.exceptions import InvalidValue
from ebbtide.fields.co_occurrence_field import CoOccurrenceField
from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.fields.cyclic_decay_field import CyclicDecayField
from ebbtide.fields.validity_field import ValidityField
from ebbtide.models import _cells
from ebbtide.models._options import Options
from ebbtide.store._table import Step, Table
from ebbtide.transfer._files import Line
from ebbtide.transfer._rows import Row, checked_key, moment
from ebbtide.transfer._spelling import count, from_base64, typed

_REVIVERS: dict[str, Callable[[Any], object]] = {
    "__Decimal__": Decimal,
    "__bytes__": lambda text: from_base64(text, "a bytes value"),
    "__date__": date.fromisoformat,
    "__datetime__": datetime.fromisoformat,
    "__time__": time.fromisoformat,
    "__tuple__": tuple,
    "__set__": set,
    "__dictpairs__": dict,
}


def _revived(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_revived, value))
    if not isinstance(value, dict):
        return value
    marks = [name for name in value if name.startswith("__") and value[name] is True]
    if not (len(value) == 2 and marks and "as_encodable" in value):
        return {name: _revived(item) for name, item in value.items()}
    try:
        return _REVIVERS[marks[0]](_revived(value["as_encodable"]))
    except (LookupError, TypeError, ValueError, ArithmeticError):
        raise InvalidValue(f"a value marked {marks[0]} cannot be read") from None


def part(line: Line, name: str) -> Line:
    """The `values`, `state` or `model_state` of a record."""
    found = line.get(name) if name == "values" else line.get(name) or {}
    return {key: _revived(value) for key, value in typed(found, dict, name).items()}


def confidence(name: str, state: object) -> Row:
    found = typed(state, dict, f"the state of {name}")
    pro, contra = (count(found.get(key, 0), key) for key in ("corroborations", "contradictions"))
    value = _checks.fraction(found.get("confidence"), name)
    # Without evidence a record has no cell, and ranks as untouched.
    return {name: value, f"{name}#for": pro, f"{name}#against": contra} if pro + contra else {}


def _validity(name: str, state: object) -> Row:
    found, row = typed(state, dict, f"the state of {name}"), Row()
    ends = found.get("invalid_at") not in (None, "+inf", "inf", float("inf"))
    for cell, key in ((name, "valid_from"), ("#created", "ingested_at")):
        if found.get(key) is not None:
            row[cell] = moment(found[key], key)
    if ends:
        row[f"{name}#until"] = moment(found["invalid_at"], "invalid_at")
    for cell, key in (("next", "chain_fwd"), ("previous", "chain_rev")):
        if found.get(key):
            row[f"{name}#{cell}"] = checked_key(found[key], key).encode()
    held = typed(found.get("open_pointers") or [], list, "open_pointers")
    if identities := {f"i{name}\0{_checks.name(one, 'an identity')}": True for one in held}:
        row["#identities"] = _core.pack(identities)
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


def accesses(model_state: Line) -> Row:
    found = typed(model_state.get("AccessTrackerMixin", {}), dict, "AccessTrackerMixin")
    if not found.get("access_count"):
        return {}
    last = found.get("last_accessed")
    row: Row = {"#accesses": count(found["access_count"], "access_count")}
    return row | ({} if last is None else {"#accessed": moment(last, "last_accessed")})


def _prediction(model_state: Line) -> Row:
    ledger = typed(model_state.get("PredictionLedgerMixin", {}), dict, "PredictionLedgerMixin")
    if not (entry := typed(ledger.get("entry") or {}, dict, "a prediction")):
        return {}
    row: Row = {
        "#predicted": _cells.encode(typed(entry.get("predicted"), dict, "predicted"), "predicted"),
        "#predicted_at": moment(entry.get("recorded_at"), "recorded_at"),
    }
    if entry.get("resolved"):
        error, at = _checks.finite(entry.get("prediction_error"), "error"), entry.get("resolved_at")
        name = _checks.name(ledger.get("partition", "default"), "a ledger's partition")
        row["#resolution"] = _cells.encode(
            _checks.name(entry.get("resolution_mode"), "mode"), "mode"
        )
        row["#resolved_at"] = moment(float(at) if isinstance(at, str) else at, "resolved_at")
        row["#error"] = row[f"#error:{name}"] = error
    return row


def state_cells(meta: Options, line: Line) -> Row:
    """The state of a record, for the fields that the model has."""
    model_state = part(line, "model_state")
    row = accesses(model_state) | _prediction(model_state)
    for name, state in part(line, "state").items():
        field = meta.fields.get(name)
        if isinstance(field, ConfidenceField):
            row |= confidence(name, state)
        elif isinstance(field, ValidityField):
            row |= _validity(name, state)
        elif isinstance(field, CyclicDecayField):
            row |= _rhythm(field, state)
    return row


def weights(state: object) -> dict[str, float]:
    edges = typed(typed(state, dict, "the state of edges").get("edges") or {}, dict, "edges")
    return {checked_key(k, "a node"): _checks.not_negative(w, "a weight") for k, w in edges.items()}


def edges(meta: Options, line: Line) -> Iterator[tuple[str, dict[str, float]]]:
    for name, state in part(line, "state").items():
        if isinstance(meta.fields.get(name), CoOccurrenceField):
            yield name, weights(state)


def edge_step(table: Table, field: str, node: str, to: dict[str, float]) -> Step:
    args = {"kind": "edges", "field": field, "name": node, "value": to}
    return Step(table, "write.import_state", args)
