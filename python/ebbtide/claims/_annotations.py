"""The steps that add an annotation to the journal, and close its target."""

import json
import warnings
from functools import cache

from ebbtide.claims import _recallable
from ebbtide.claims._entries import JournalEntry
from ebbtide.constants import switch_is_on
from ebbtide.store._table import Step


def is_coupled() -> bool:
    """Whether a closing annotation closes its target."""
    if switch_is_on("JOURNAL_COUPLING_DISABLE"):
        _warn_uncoupled()
        return False
    return True


@cache
def _warn_uncoupled() -> None:
    message = (
        "EBBTIDE_JOURNAL_COUPLING_DISABLE is set, so superseded and retracted claims stay valid"
    )
    warnings.warn(message, stacklevel=2)


def still_stored(target: JournalEntry) -> Step:
    return target._step(
        "read.expect", {"exists": True, "field": "validity", "cell": target.validity}
    )


def closing(target: JournalEntry, annotation: JournalEntry, heir: JournalEntry) -> list[Step]:
    """Closes the target where the annotation starts. The first result says if this did it."""
    args = {"field": "validity", "at": annotation.validity, "successor": annotation.pk}
    heir_id = heir.entry_id if annotation.kind == "supersede" and heir._text else None
    return [
        target._step("write.close", args),
        _recallable.end(target, annotation.validity, heir_id),
    ]


def source_payload(source: JournalEntry) -> str:
    """Marks an annotation that reconciliation made from an entry, and that goes with it."""
    return json.dumps({"source": source.pk})


def source_of(annotation: JournalEntry) -> str | None:
    if not annotation.payload.startswith('{"source": "JournalEntry:'):
        return None
    return str(json.loads(annotation.payload)["source"])
