"""The rows of the decision log, how well they agree with labels, and the audit of a claim."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ebbtide import _checks
from ebbtide.claims.classes import Decision, Member, is_disputed, leaders, open_entries
from ebbtide.claims.entries import (
    ENDS,
    SUCCESSOR,
    JournalEntry,
    ResolutionRecord,
    checked_agent,
    entry_key,
    known_type,
)
from ebbtide.claims.ledger import Ledger, source_of
from ebbtide.claims.reconciler import is_claim
from ebbtide.exceptions import InvalidValue, NotFound, quoted
from ebbtide.extraction.candidates import Candidate
from ebbtide.extraction.verdict import ReasonCode, Verdict
from ebbtide.llm import is_private
from ebbtide.models.base import Model
from ebbtide.models.plain_fields import IndexedField, IntField, KeyField, SortedField, StringField
from ebbtide.store.table import REFUSALS, Step

_RETRIED = (ReasonCode.LLM_UNAVAILABLE, ReasonCode.ASSEMBLY_FAILED)


REFUSALS[b"other_text"] = lambda id: InvalidValue(
    f"{id.decode()} was logged with another text: give each turn an id of its own"
)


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
) -> Step[bool]:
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
    table, key = row._locate()
    return Step(table, "write.decide", {"key": key, "cells": cells})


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


Report = dict[str, Any]


def audit_claim(agent_id: str, id: str) -> Report:
    """A claim's source, verdict, resolutions, confirmations and rivals. `id` may be its key."""
    agent = checked_agent(agent_id)
    is_key = isinstance(id, str) and JournalEntry._meta.partition_of(id)
    ledger = Ledger(agent)
    found = ledger.find([id if is_key else entry_key(agent, _checks.name(id, "an id"))])
    if not found:
        raise NotFound(f"the journal of {agent!r} has no entry {id!r}")
    claim, entry = found[0], found[0].entry
    if entry.target and not is_claim(entry):
        raise InvalidValue(f"{id!r} is a {entry.kind}, not a claim: audit {entry.target}")
    own = {"agent_id": agent, "entry_id": entry.entry_id}
    decision = DecisionRecord.query.filter(**own).first()
    resolution = ResolutionRecord.query.filter(**own).first()
    members = ledger.members_of(claim.class_id) if claim.class_id else []
    same = [one for one in members if one.restates == claim.restates]
    closure = _closure(entry)
    return {
        **_entry(entry),
        "verbatim": entry.verbatim,
        "subjects": entry._topics,
        "claim_type": known_type(entry.claim_type),
        "status": _status(ledger, claim),
        "uncertain": is_disputed(members),
        "class_id": claim.class_id or None,
        "valid_from": _checks.moment(entry.validity),
        "valid_until": _checks.moment(entry._state(ENDS)),
        "closed_by": closure and {"kind": closure.kind, **_entry(_source(closure))},
        "decision": decision and _decision(decision),
        "references": json.loads(resolution.references_json) if resolution else [],
        "confirmations": [
            _entry(_source(one)) for one in open_entries(agent, kind="confirm", target=claim.key)
        ],
        "restatements": [_entry(one.entry) for one in same if one is not claim],
        "rivals": _rivals(ledger, claim, [one for one in members if one not in same]),
    }


def audit_turn(agent_id: str, turn_id: str, texts: Iterable[str] = ()) -> list[Report]:
    """What became of each span of a turn, in order.

    The log holds no text. A span's `text` comes from its entry, or from the one of `texts` that
    has the logged hash at that place. Otherwise it is None.
    """
    agent, known = checked_agent(agent_id), [texts] if isinstance(texts, str) else list(texts or ())
    rows = DecisionRecord.query.filter(agent_id=agent, turn_id=_checks.name(turn_id, "a turn id"))
    if not rows:
        raise NotFound(f"the decision log of {agent!r} has no turn {turn_id!r}")
    for row in rows:
        if row.entry_id and (entry := JournalEntry.query.get(entry_key(agent, row.entry_id))):
            known.append(" " * row.span_start + entry.verbatim)
    report = []
    for row in sorted(rows, key=lambda row: (row.span_start, -row.span_end)):
        spans = (text[row.span_start : row.span_end] for text in known)
        text = next((span for span in spans if hash_candidate_text(span) == row.text_hash), None)
        report.append({**_decision(row), "text": None if row.state == "firewall_drop" else text})
    return report


def _entry(entry: JournalEntry) -> Report:
    said = {name: getattr(entry, name) for name in ("speaker", "stated", "turn_id")}
    when = _checks.moment(entry.captured_at)
    return {"id": entry.entry_id, "statement": entry._text, **said, "captured_at": when}


def _decision(row: DecisionRecord) -> Report:
    return row.to_dict(exclude=("agent_id",)) | {"written_at": _checks.moment(row.written_at)}


def _source(annotation: JournalEntry) -> JournalEntry:
    """The claim that reconciliation made an annotation from, else the annotation."""
    key = source_of(annotation)
    return (key and JournalEntry.query.get(key)) or annotation


def _closure(entry: JournalEntry) -> JournalEntry | None:
    key = entry._state(SUCCESSOR)
    return JournalEntry.query.get(key) if key else None


def _status(ledger: Ledger, member: Member) -> str:
    if member.until is not None:
        kind = getattr(_closure(member.entry), "kind", "")
        return {"supersede": "superseded", "retract": "retracted"}.get(kind, "closed")
    if not member.class_id:
        return "not reconciled"
    return "current" if member in leaders(ledger.members_of(member.class_id)) else "restatement"


def _rivals(ledger: Ledger, claim: Member, classmates: list[Member]) -> list[Report]:
    """Those in its class, and those that it could not be told from, each with any basis."""
    bases: dict[str, str] = {}
    for annotation in open_entries(ledger.agent_id, kind__in=["merge", "disjoin"]):
        decision = Decision.of(annotation)
        if decision and decision.other and not decision.class_b:
            sides = {annotation.target, decision.other}
            if claim.key in sides:
                bases[(sides - {claim.key}).pop()] = decision.rationale.rpartition(":")[2]
    return [
        {**_entry(one.entry), "status": _status(ledger, one), "basis": bases.get(one.key)}
        for one in dict.fromkeys([*classmates, *ledger.find(bases)])
    ]
