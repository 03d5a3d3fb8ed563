"""Reads the records of a Popoto export: their values, and their state as cells and edges."""

from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from ebbtide import _checks, _core
from ebbtide.exceptions import InvalidValue
from ebbtide.store import cells
from ebbtide.store.cells import (
    ACCESSED,
    ACCESSES,
    AGAINST,
    CREATED,
    ERROR,
    FOR,
    IDENTITIES,
    NEXT,
    PREDICTED,
    PREDICTED_AT,
    PREVIOUS,
    RESOLUTION,
    RESOLVED_AT,
    UNTIL,
    error_in,
)
from ebbtide.transfer.files import Line, count, from_base64, typed
from ebbtide.transfer.rows import Row, checked_key, moment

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
    return {name: value, name + FOR: pro, name + AGAINST: contra} if pro + contra else {}


def validity(name: str, state: object) -> Row:
    found, row = typed(state, dict, f"the state of {name}"), Row()
    ends = found.get("invalid_at") not in (None, "+inf", "inf", float("inf"))
    for cell, key in ((name, "valid_from"), (CREATED, "ingested_at")):
        if found.get(key) is not None:
            row[cell] = moment(found[key], key)
    if ends:
        row[name + UNTIL] = moment(found["invalid_at"], "invalid_at")
    for cell, key in ((NEXT, "chain_fwd"), (PREVIOUS, "chain_rev")):
        if found.get(key):
            row[name + cell] = checked_key(found[key], key).encode()
    held = typed(found.get("open_pointers") or [], list, "open_pointers")
    if identities := {f"i{name}\0{_checks.name(one, 'an identity')}": True for one in held}:
        row[IDENTITIES] = _core.pack(identities)
    return row


def accesses(model_state: Line) -> Row:
    found = typed(model_state.get("AccessTrackerMixin", {}), dict, "AccessTrackerMixin")
    if not found.get("access_count"):
        return {}
    last = found.get("last_accessed")
    row: Row = {ACCESSES: count(found["access_count"], "access_count")}
    return row | ({} if last is None else {ACCESSED: moment(last, "last_accessed")})


def prediction(model_state: Line) -> Row:
    ledger = typed(model_state.get("PredictionLedgerMixin", {}), dict, "PredictionLedgerMixin")
    if not (entry := typed(ledger.get("entry") or {}, dict, "a prediction")):
        return {}
    row: Row = {
        PREDICTED: cells.encode(typed(entry.get("predicted"), dict, "predicted"), "predicted"),
        PREDICTED_AT: moment(entry.get("recorded_at"), "recorded_at"),
    }
    if entry.get("resolved"):
        error, at = _checks.finite(entry.get("prediction_error"), "error"), entry.get("resolved_at")
        name = _checks.name(ledger.get("partition", "default"), "a ledger's partition")
        row[RESOLUTION] = cells.encode(_checks.name(entry.get("resolution_mode"), "mode"), "mode")
        row[RESOLVED_AT] = moment(float(at) if isinstance(at, str) else at, "resolved_at")
        row[ERROR] = row[error_in(name)] = error
    return row


def weights(state: object) -> dict[str, float]:
    edges = typed(typed(state, dict, "the state of edges").get("edges") or {}, dict, "edges")
    return {checked_key(k, "a node"): _checks.not_negative(w, "a weight") for k, w in edges.items()}
