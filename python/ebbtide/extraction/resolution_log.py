"""Writes and reads the record of how a claim's references were resolved."""

import json
import logging
from dataclasses import asdict
from typing import Any

from ebbtide.claims.entries import ResolutionRecord, checked_agent
from ebbtide.claims.ledger import save_steps
from ebbtide.exceptions import InvalidValue, ModelException, StoreError
from ebbtide.extraction._references import Resolution
from ebbtide.llm import is_private
from ebbtide.store.table import Step, run_together

__all__ = ["ResolutionLog", "ResolutionRecord"]

_log = logging.getLogger(__name__)


class ResolutionLog:
    """How each candidate's references were resolved. No record expires."""

    def write(
        self,
        agent_id: str,
        turn_id: str,
        candidate_id: str,
        resolution: Resolution,
        entry_id: str = "",
    ) -> bool:
        """Stores a resolution, and returns whether it did. A failure is only logged."""
        steps = resolution_steps(agent_id, turn_id, candidate_id, resolution, entry_id)
        try:
            return bool(steps and run_together(steps))
        except (StoreError, InvalidValue) as error:
            _log.warning("the resolution of %s was not stored, because %s", candidate_id, error)
            return False

    def get(self, agent_id: str, turn_id: str, candidate_id: str) -> ResolutionRecord | None:
        """The candidate's record, if it has one."""
        ids = {
            "agent_id": checked_agent(agent_id),
            "turn_id": turn_id,
            "candidate_id": candidate_id,
        }
        return ResolutionRecord.query.get(None, None, **ids)


def resolution_steps(
    agent_id: str, turn_id: str, candidate_id: str, resolution: Resolution, entry_id: str
) -> list[Step[Any]]:
    """None if there is nothing to tell, or if the record holds a secret or cannot be stored."""
    if resolution.degraded and not resolution.references:
        return []
    context, references = resolution.context, [asdict(one) for one in resolution.references]
    names = {"agent_id": checked_agent(agent_id), "turn_id": turn_id, "candidate_id": candidate_id}
    said = {name: getattr(context, name, None) for name in ("speaker", "timezone", "captured_at")}
    texts = (resolution.statement, resolution.verbatim, references)
    if is_private(*texts, names=[*names.values(), *said.values()]):
        _log.warning("a resolution holds a secret, so it is not stored")
        return []
    try:
        scalars = ("statement", "verbatim", "valid_from", "degraded", "window_truncated")
        record = ResolutionRecord(
            **names,
            **said,
            **{name: getattr(resolution, name) for name in scalars},
            entry_id=entry_id,
            status=str(resolution.status),
            references_json=json.dumps(references, ensure_ascii=False, default=str),
        )
        return save_steps(record)
    except (InvalidValue, ModelException) as error:
        _log.warning("the resolution of %s cannot be stored, because %s", candidate_id, error)
        return []
