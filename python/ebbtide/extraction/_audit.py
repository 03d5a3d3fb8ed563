"""Gathers all that is known of one claim, or of one turn, as plain data."""

import json
from collections.abc import Iterable
from typing import Any

from ebbtide import _checks
from ebbtide.claims import _annotations
from ebbtide.claims._classes import open_entries
from ebbtide.claims._entries import UNTIL, JournalEntry, checked_agent, entry_key
from ebbtide.claims._ledger import Ledger
from ebbtide.claims._members import Decision, Member, is_disputed, leaders
from ebbtide.claims._reconciler import is_claim
from ebbtide.claims._resolutions import ResolutionRecord
from ebbtide.claims._slots import known_type
from ebbtide.exceptions import InvalidValue, NotFound
from ebbtide.extraction._decisions import DecisionRecord, hash_candidate_text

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
        "valid_until": _checks.moment(entry._state(UNTIL)),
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
    key = _annotations.source_of(annotation)
    return (key and JournalEntry.query.get(key)) or annotation


def _closure(entry: JournalEntry) -> JournalEntry | None:
    key = entry._state("validity#next")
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
