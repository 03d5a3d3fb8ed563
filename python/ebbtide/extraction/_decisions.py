"""The rows of the decision log, and how well they agree with labels."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from ebbtide.exceptions import InvalidValue, quoted
from ebbtide.extraction.candidates import Candidate
from ebbtide.extraction.verdict import ReasonCode, Verdict
from ebbtide.llm._calls import is_private
from ebbtide.models._shortcuts import IndexedField, IntField, KeyField, SortedField, StringField
from ebbtide.models.base import Model
from ebbtide.store._table import Step

_RETRIED = (ReasonCode.LLM_UNAVAILABLE, ReasonCode.ASSEMBLY_FAILED)


class DecisionRecord(Model):
    """What became of one candidate. It holds none of the text, and never expires."""

    agent_id = KeyField()
    turn_id = KeyField()
    candidate_id = KeyField()
    state = IndexedField()
    reason_code = IndexedField()
    generator_rule = IndexedField()
    span_start = IntField()
    span_end = IntField()
    text_hash = StringField()
    entry_id = IndexedField(default="")
    detail_code = StringField(default="")
    written_at = SortedField(auto_now=True)

    class Meta:
        partition_by = "agent_id"

    @property
    def _is_settled(self) -> bool:
        """Whether a rerun leaves the row alone."""
        return self.state != Verdict.PENDING and self.reason_code not in _RETRIED


def hash_candidate_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def row_for(agent_id: str, turn_id: str, candidate_id: str) -> DecisionRecord:
    """The row's key alone. Ids are stored in keys, so they must hold no secret."""
    if is_private(names=(agent_id, turn_id, candidate_id)):
        raise InvalidValue("the id of an agent or a turn must not hold a secret")
    return DecisionRecord(agent_id=agent_id, turn_id=turn_id, candidate_id=candidate_id)


def decision_step(
    agent_id: str, candidate: Candidate, state: str, reason: str, entry_id: str, detail: str
) -> Step:
    if state not in list(Verdict) or reason not in list(ReasonCode):
        raise InvalidValue(
            f"{quoted(state)} and {quoted(reason)} are not a Verdict and a ReasonCode"
        )
    if is_private(names=(entry_id, detail)):
        raise InvalidValue("entry_id and detail_code must not hold a secret")
    row = row_for(agent_id, candidate.turn_id, candidate.candidate_id)
    row.state, row.reason_code, row.generator_rule = state, reason, candidate.generator_rule
    row.span_start, row.span_end = candidate.start, candidate.end
    row.text_hash = hash_candidate_text(candidate.text)
    row.entry_id, row.detail_code = entry_id or "", detail or ""
    fields = row._meta.stored_fields
    cells = {name: fields[name]._operand(value) for name, value in row.to_dict().items()}
    return row._step("write.decide", {"cells": cells})


@dataclass(frozen=True)
class Metrics:
    """Scores of the labelled rows, where accept is positive. The counts cover all rows."""

    precision: float
    recall: float
    f1: float
    true_positives: int
    false_positives: int
    false_negatives: int
    per_reason_code: dict[str, int]
    per_generator_rule: dict[str, dict[str, int]]


def measure(rows: list[DecisionRecord], labels: Mapping[str, bool]) -> Metrics:
    pairs = Counter(
        (row.state == Verdict.ACCEPT, bool(labels[row.candidate_id]))
        for row in rows
        if row.candidate_id in labels
    )
    hits, extra, missed = pairs[True, True], pairs[True, False], pairs[False, True]
    rules: dict[str, dict[str, int]] = {}
    for (rule, state), count in Counter((row.generator_rule, row.state) for row in rows).items():
        rules.setdefault(rule, {})[state] = count
    return Metrics(
        hits / (hits + extra or 1),
        hits / (hits + missed or 1),
        2 * hits / (2 * hits + extra + missed or 1),
        hits,
        extra,
        missed,
        dict(Counter(row.reason_code for row in rows)),
        rules,
    )
