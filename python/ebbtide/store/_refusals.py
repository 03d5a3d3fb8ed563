"""Turns the codes with which a script refuses into errors."""

from collections.abc import Callable
from typing import Any

from ebbtide import exceptions as errors
from ebbtide.constants import MAX_RECORD_BYTES

_REPLACE = "replace them with embed(replace=True) or `ebbtide embed --replace`"

_ERRORS: dict[bytes, Callable[[Any], errors.EbbtideError]] = {
    b"newer_format": lambda formats: errors.UnsupportedFormat(
        f"the data is stored in format {formats[0]}, and this version of ebbtide reads up to "
        f"format {formats[1]}: upgrade ebbtide"
    ),
    b"missing_key": lambda key: errors.CorruptData(
        f"the key {key.decode()} is gone, as when a full server evicts keys or someone deletes "
        "them. Set maxmemory-policy noeviction, and run `ebbtide doctor --repair`"
    ),
    b"evicting": lambda policy: errors.StoreError(
        f"the server has evicted keys (maxmemory-policy {policy.decode()}), so what looks empty "
        "may have been lost: set maxmemory-policy noeviction, and run `ebbtide doctor --repair`"
    ),
    b"unreadable": lambda name: errors.CorruptData(
        f"{name.decode(errors='replace')!r} cannot be read"
    ),
    b"missing_row": lambda key: errors.RecordDeleted(
        f"{key.decode()} is not stored: it was never saved, or it was deleted or has expired",
        key.decode(),
    ),
    b"missing_member": lambda key: errors.ValidityMemberAbsentError(
        f"{key.decode()} is not stored, so it cannot be closed or linked", key.decode()
    ),
    b"row_exists": lambda key: errors.AppendOnlyViolation(
        f"{key.decode()} is append-only, and is stored already"
    ),
    b"not_earlier": lambda ids: errors.InvalidValue(
        f"{ids[0].decode()} was not said before {ids[1].decode()}, so that cannot amend it"
    ),
    b"not_pending": lambda id: errors.NotFound(f"the event {id.decode()} is not pending"),
    b"unsaved": lambda key: errors.InvalidValue(f"{key.decode()} is not stored: save it first"),
    b"changed_meanwhile": lambda key: errors.RecordChanged(f"{key.decode()} has changed"),
    b"key_taken": lambda key: errors.ModelException(f"another record has the key {key.decode()}"),
    b"close_before_start": lambda detail: errors.ValidityCloseBeforeStartError(
        f"{detail[0].decode()} starts at {detail[1]}, so it cannot end at {detail[2]}"
    ),
    b"start_conflict": lambda detail: errors.ValidityValidFromConflictError(
        f"{detail[0].decode()} starts at {detail[1]}, and that cannot change to {detail[2]}"
    ),
    b"row_too_large": lambda size: errors.LimitExceeded(
        f"a record is over the limit of 1 MiB ({size:,} > {MAX_RECORD_BYTES:,} bytes)"
    ),
    b"out_of_range": lambda field: errors.InvalidValue(
        f"{field.decode()} would become too large to hold exactly"
    ),
    b"other_embedder": lambda names: errors.EmbedderMismatch(
        f"the stored vectors are from the embedder {names[0].decode()!r}, and cannot be mixed "
        f"with those of {names[1].decode()!r}: use the first, or {_REPLACE}"
    ),
    b"other_dimensions": lambda sizes: errors.EmbedderMismatch(
        f"the stored vectors have {sizes[0]} dimensions, and the embedder now gives {sizes[1]}: "
        f"{_REPLACE}"
    ),
    b"other_text": lambda id: errors.InvalidValue(
        f"{id.decode()} was logged with another text: give each turn an id of its own"
    ),
    b"too_many_indexes": lambda most: errors.LimitExceeded(
        f"a model has reached the limit of {most} rank indexes in one partition"
    ),
}


def error_for(code: bytes, detail: object) -> errors.EbbtideError:
    return _ERRORS[code](detail)
