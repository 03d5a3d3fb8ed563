"""Logs what became of each candidate, and turns an accepted one into exactly one journal entry."""

import logging
import uuid
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ebbtide import _checks
from ebbtide._checks import Time
from ebbtide.claims.entries import CANDIDATE_TAG, JournalEntry, checked_agent, entry_key
from ebbtide.constants import Defaults
from ebbtide.exceptions import (
    InvalidType,
    InvalidValue,
    JournalBlockedError,
    RecordChanged,
    StoreError,
)
from ebbtide.extraction._decisions import (
    DecisionRecord,
    Metrics,
    decision_step,
    hash_candidate_text,
    measure,
    row_for,
)
from ebbtide.extraction._references import Resolution
from ebbtide.extraction.candidates import Candidate, checked_candidate
from ebbtide.extraction.resolution_log import ResolutionLog, resolution_steps
from ebbtide.extraction.verdict import ReasonCode, Verdict
from ebbtide.store import operations, table
from ebbtide.store.cells import text_cell
from ebbtide.store.pipeline import Pipeline, enqueue, nothing
from ebbtide.store.store import get_redis
from ebbtide.store.table import Step, Table, several_writes

__all__ = [
    "AuditableExtractionConfig",
    "DecisionLog",
    "DecisionRecord",
    "Metrics",
]

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AuditableExtractionConfig:
    """How auditable extraction is done. `journal` is required: pass `ProvenanceJournal`.

    `client` is a language model, which stands in for each of the two providers and the `judge`
    that is not given. With a judge, claims are reconciled at once, and so become recallable.
    `embedder` helps to pick the classes that it is asked about.
    """

    verdict_provider: Any = None
    journal: Any = None
    resolution_provider: Any = None
    client: Any = None
    judge: Any = None
    embedder: Any = None


class DecisionLog:
    """What became of each candidate. The log is in the default store, beside the journal."""

    def __init__(self, redis_client: object = None) -> None:
        if redis_client is not None and redis_client is not get_redis():
            raise InvalidValue("the log must share the journal's store: use ebbtide.use_store")

    def write_pending(
        self, agent_id: str, candidate: Candidate, reason_code: str = ReasonCode.ACCEPTED
    ) -> bool:
        """Notes that assembly has begun. Returns False if the row is final."""
        agent, candidate = checked_agent(agent_id), checked_candidate(candidate)
        return decision_step(agent, candidate, "pending", reason_code, "", "").run()

    def write_terminal(
        self,
        agent_id: str,
        candidate: Candidate,
        state: str,
        reason_code: str,
        entry_id: str = "",
        detail_code: str = "",
    ) -> bool:
        """Notes a verdict. Returns False if the row is final: accepted, with its entry."""
        if state == Verdict.PENDING:
            raise InvalidValue("pending is not a terminal state: use write_pending")
        agent, candidate = checked_agent(agent_id), checked_candidate(candidate)
        return decision_step(agent, candidate, state, reason_code, entry_id, detail_code).run()

    def acquire_claim(self, agent_id: str, turn_id: str, candidate_id: str) -> str | None:
        """Reserves a candidate. Returns a token, or None while another runner holds it."""
        token, seconds = uuid.uuid4().hex, Defaults.M3_ASSEMBLY_CLAIM_TTL_MS / 1000
        row = row_for(checked_agent(agent_id), turn_id, candidate_id)
        return token if _lease(*row._locate(), token, seconds).run() else None

    def release_claim(self, agent_id: str, turn_id: str, candidate_id: str, token: str) -> bool:
        """Frees a candidate. Returns whether the token still held it."""
        row = row_for(checked_agent(agent_id), turn_id, candidate_id)
        return _release(*row._locate(), token).run()

    @several_writes()
    def assemble(
        self,
        agent_id: str,
        candidate: Candidate,
        journal: Any,
        speaker: str | None = None,
        topic_tags: Iterable[str] = (),
        resolution: Resolution | None = None,
        claim_type: str | None = None,
    ) -> str | None:
        """Journals a candidate once. Returns its entry's id; None if it failed or is held."""
        tags = _checks.listed(topic_tags or (), "topic_tags")
        ids = (
            checked_agent(agent_id),
            checked_candidate(candidate).turn_id,
            candidate.candidate_id,
        )
        if (token := self.acquire_claim(*ids)) is None:
            return None
        try:
            assembly = _Assembly(self, ids[0], candidate, resolution)
            values = {"speaker": speaker, "subjects": tags, "claim_type": claim_type}
            return assembly.run(journal, values)
        finally:
            self.release_claim(*ids, token)

    def get(self, agent_id: str, turn_id: str, candidate_id: str) -> DecisionRecord | None:
        """The candidate's row, if it has one."""
        return DecisionRecord.query.get(row_for(checked_agent(agent_id), turn_id, candidate_id))

    def list_for_agent(self, agent_id: str) -> list[DecisionRecord]:
        """All of the agent's rows."""
        return _rows(agent_id)

    def list_pending(self, agent_id: str, older_than: Time | None = None) -> list[DecisionRecord]:
        """The rows that a runner began and did not finish, oldest first. Rerun their turns."""
        cutoff = float("inf") if older_than is None else _checks.epoch(older_than, "older_than")
        return _rows(agent_id, state="pending", written_at__lt=cutoff, order_by="written_at")

    def turn_summary(self, agent_id: str, turn_id: str) -> dict[str, int]:
        """Counts the turn's terminal rows, under keys like `state:accept`, `reason:accepted`."""
        rows = [row for row in _rows(agent_id, turn_id=turn_id) if row.state != Verdict.PENDING]
        states = Counter(f"state:{row.state}" for row in rows)
        return dict(states + Counter(f"reason:{row.reason_code}" for row in rows))

    def compute_metrics(self, agent_id: str, gold_labels: Mapping[str, bool]) -> Metrics:
        """Scores the log. `gold_labels` says of candidate ids whether to accept each."""
        if not isinstance(gold_labels, Mapping):
            raise InvalidType("gold_labels must be a dict of candidate ids and bools")
        return measure(_rows(agent_id), gold_labels)


def _rows(agent_id: str, **terms: object) -> list[DecisionRecord]:
    return DecisionRecord.query.filter(agent_id=checked_agent(agent_id), **terms).all()


def _lease(table: Table, key: str, token: str, seconds: float) -> Step[bool]:
    return Step(table, "write.lease", {"key": key, "token": token, "seconds": seconds})


def _release(table: Table, key: str, token: str) -> Step[bool]:
    return Step(table, "remove.lease", {"key": key, "token": token})


class _Assembly:
    """The entry, its resolution and the accept row commit together, and only from pending.

    So a candidate gets one entry even if a slow runner outlives its claim.
    """

    def __init__(
        self, log: DecisionLog, agent: str, candidate: Candidate, resolution: Resolution | None
    ) -> None:
        self._log, self._agent, self._candidate = log, agent, candidate
        self._resolution = resolution if Defaults.M4_RESOLUTION_ENABLED else None
        self._ids = (agent, candidate.turn_id, candidate.candidate_id)
        self._tag = CANDIDATE_TAG + candidate.candidate_id

    def run(self, journal: Any, values: dict[str, Any]) -> str | None:
        row = self._log.get(*self._ids)
        if row is not None and row.text_hash != hash_candidate_text(self._candidate.text):
            raise table.error_for(b"other_text", self._candidate.candidate_id.encode())
        if row is not None and (row._is_settled or self._adopt()):
            return self._recovered()
        if not self._log.write_pending(self._agent, self._candidate):
            return self._recovered()
        try:
            return self._append(journal, values)
        except RecordChanged:
            return self._recovered()
        except JournalBlockedError:
            self._end(Verdict.FIREWALL_DROP, ReasonCode.POST_ACCEPT_JOURNAL_BLOCK)
        except StoreError:
            # The row stays pending, which says that the turn must be run again.
            raise
        except Exception as error:  # noqa: BLE001 - a journal may be the user's code
            _log.warning("%s was not journalled", self._ids[2], exc_info=True)
            self._end(Verdict.REJECT, ReasonCode.ASSEMBLY_FAILED, detail=type(error).__name__)
        return None

    def _adopt(self) -> bool:
        """Settles the row by the entries that an earlier run left, if there are any."""
        terms = {"turn_id": self._ids[1], "subjects__contains": self._tag, "kind": "assert"}
        found = [one.entry_id for one in JournalEntry.query.filter(agent_id=self._agent, **terms)]
        if len(found) == 1:
            self._end(Verdict.ACCEPT, ReasonCode.ACCEPTED, found[0])
        elif found:
            self._end(Verdict.REJECT, ReasonCode.AMBIGUOUS_RECONCILIATION, detail=",".join(found))
        return bool(found)

    def _recovered(self) -> str | None:
        """The row's entry id. A missing resolution is written, if it is the entry's own."""
        row, resolution, log = self._log.get(*self._ids), self._resolution, ResolutionLog()
        if row is None or not row.entry_id:
            return None
        if resolution is not None and log.get(*self._ids) is None:
            entry = JournalEntry.query.get(entry_key(self._agent, row.entry_id))
            if entry is not None and entry._text == resolution.statement:
                log.write(*self._ids, resolution, row.entry_id)
        return str(row.entry_id)

    def _append(self, journal: Any, values: dict[str, Any]) -> str:
        candidate, resolution, pipeline = self._candidate, self._resolution, Pipeline()
        values |= {"statement": candidate.text, "subjects": [*values["subjects"], self._tag]}
        if resolution is not None:
            values |= {"statement": resolution.statement, "at": resolution.valid_from}
            values["subjects"].append(resolution.subject_tag)
            if (context := resolution.context) is not None:
                values["speaker"] = context.speaker or values["speaker"]
                values["captured_at"] = context.captured_at
        pending = operations.expect(*row_for(*self._ids)._locate(), "state", text_cell("pending"))
        enqueue([pending], nothing, pipeline)
        said = {"agent_id": self._agent, "turn_id": candidate.turn_id, "verbatim": candidate.text}
        entry_id = str(journal.append(**said, **values, pipeline=pipeline).entry.entry_id)
        steps: list[Step[Any]] = [
            decision_step(self._agent, candidate, "accept", "accepted", entry_id, "")
        ]
        steps += resolution_steps(*self._ids, resolution, entry_id) if resolution else []
        enqueue(steps, nothing, pipeline)
        pipeline.execute()
        return entry_id

    def _end(
        self, state: Verdict, reason: ReasonCode, entry_id: str = "", detail: str = ""
    ) -> None:
        self._log.write_terminal(self._agent, self._candidate, state, reason, entry_id, detail)
