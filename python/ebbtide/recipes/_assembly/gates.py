"""What may hold back the candidates of an assembly: their confidence, and the caller's gate."""

import logging
from collections.abc import Callable, Mapping
from typing import Any

from ebbtide import _checks, _core
from ebbtide.exceptions import QueryException, quoted
from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.models._options import Options
from ebbtide.models._selection import Selection, all_of
from ebbtide.models.base import Model
from ebbtide.recipes._assembly.paths import Candidate
from ebbtide.store import _engines

_log = logging.getLogger(__name__)


class ConfidenceGate:
    """Trips when the best pulled record is trusted less than the threshold."""

    def __init__(self, meta: Options, threshold: float, mode: str) -> None:
        if mode not in ("refuse", "flag"):
            raise QueryException(
                f'confidence_gate_mode must be "refuse" or "flag", not {quoted(mode)}'
            )
        if not (fields := meta.fields_of(ConfidenceField)):
            raise QueryException(f"a confidence gate needs a ConfidenceField on {meta.name}")
        self._trust, self._mode = fields[0], mode
        self._threshold = _checks.finite(threshold, "confidence_gate_threshold")

    def report(self, pulled: list[Candidate]) -> dict[str, Any]:
        score = None
        if pulled:
            score = self._trust._data(_core.unpack(pulled[0].found[3]))["confidence"]
        report = {
            "applied": bool(pulled),
            "gate_score": score,
            "threshold": self._threshold,
            "mode": self._mode,
            "gated": score is not None and score < self._threshold,
        }
        return report | ({"refused_keys": [one.key for one in pulled]} if report["gated"] else {})

    def refuses(self, report: Mapping[str, Any]) -> bool:
        """Whether the pulled records must not be shown."""
        return bool(report["gated"]) and self._mode == "refuse"


def is_allowed(gate: Callable[[Any], object], record: Model) -> bool:
    try:
        return bool(gate(record))
    except Exception:  # noqa: BLE001 - a gate that fails must not let a record through
        _log.warning("record_gate failed on %s, so the record is denied", record, exc_info=True)
        return False


def count_invalid(selection: Selection, scope: Mapping[str, Any]) -> int:
    """How many of the selection's records the validity gate holds back."""
    if not scope["gates"]:
        return 0
    invalid = {"not": {"all": [{"valid": (gate, scope["as_of"])} for gate in scope["gates"]]}}
    query = {"scope": {"filter": all_of([part for part in (scope["filter"], invalid) if part])}}
    return sum(_engines.ask_mirror(table, "count", query) for table in selection.tables())
