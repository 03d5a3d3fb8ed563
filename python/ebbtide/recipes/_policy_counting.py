"""Counts a batch of events on the server, which crystallizes the policies that they justify."""

import hashlib
import json
import re
import struct
from collections.abc import Iterable, Mapping
from typing import Any

from ebbtide import _checks
from ebbtide.constants import MAX_RECORD_BYTES, Defaults
from ebbtide.exceptions import InvalidType
from ebbtide.models._saving import SavePlan
from ebbtide.models.db_key import key_text
from ebbtide.recipes._policy_entry import PolicyEntry
from ebbtide.store._parts import in_parts
from ebbtide.store._pipeline import Pipeline, enqueue, nothing
from ebbtide.store._table import Step

Entry = tuple[str, Mapping[str, Any]]

# 95% confidence.
Z = 1.96
# How many of a source's ids are remembered for one state and action.
WINDOW = 1000

_STREAM_ID = re.compile(r"([0-9]{1,19})-([0-9]{1,19})(-.*)?")
_DETAILS = ("state_features", "action_spec")


def checked_entries(entries: Iterable[Entry]) -> list[Entry]:
    try:
        return [(key_text(id), dict(fields)) for id, fields in entries]
    except (TypeError, ValueError):
        raise InvalidType("entries must be a list of (id, fields) pairs") from None


@in_parts()
def crystallize(entries: Iterable[Entry]) -> None:
    """One step for each agent, state and action. An event that lacks the last two is skipped."""
    groups: dict[tuple[str, ...], list[Entry]] = {}
    for id, fields in checked_entries(entries):
        state, action = fields.get("state_fingerprint"), fields.get("action_type")
        if state not in (None, "") and action not in (None, ""):
            agent = "default" if fields.get("agent_id") in (None, "") else fields["agent_id"]
            groups.setdefault(tuple(map(key_text, (agent, state, action))), []).append((id, fields))
    pipeline = Pipeline()
    for triple, events in groups.items():
        enqueue([_step(triple, events)], nothing, pipeline)
    pipeline.execute()


def _step(triple: tuple[str, ...], events: list[Entry]) -> Step:
    agent, state, action = triple
    details = {name: _parsed(events[0][1].get(name, "")) for name in _DETAILS}
    policy = PolicyEntry(agent_id=agent, state_fingerprint=state, action_type=action, **details)
    plan = SavePlan(policy)
    policy._admit(plan)
    save, sketch = plan.steps()
    first = {name: plan.changed[name] for name in _DETAILS}
    # Refused now: the tally would keep them, and no later event could make a policy.
    size = sum(len(cell) for cell in first.values() if isinstance(cell, bytes))
    _checks.within(size, MAX_RECORD_BYTES // 2, "state_features with action_spec")
    args = {
        "group": policy._group(),
        "sources": _by_source(events),
        "window": WINDOW,
        "first": first,
        "least_events": Defaults.MIN_EVENTS_FOR_CRYSTALLIZATION,
        "threshold": Defaults.WILSON_CI_THRESHOLD,
        "z": Z,
        "field": "q_value",
        "save": save.args,
        "sketch": sketch.args,
    }
    return Step(plan.table, "write.crystallize", args)


def _parsed(value: object) -> object:
    """Bad JSON becomes an empty dict."""
    if not isinstance(value, str | bytes):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        return {}


def _by_source(events: list[Entry]) -> list[tuple[bytes, bool, list[tuple[bytes, bool]]]]:
    """A stream's id has a source and a position in it. Any other id has no order."""
    sources: dict[tuple[bytes, bool], list[tuple[bytes, bool]]] = {}
    for id, fields in events:
        if found := _STREAM_ID.fullmatch(id):
            source = (_digest(found[3] or "-", 8), True)
            position = struct.pack(">QQ", int(found[1]), int(found[2]))
        else:
            source, position = (bytes(8), False), _digest(id, 16)
        sources.setdefault(source, []).append((position, fields.get("outcome") == "success"))
    return [(*source, outcomes) for source, outcomes in sources.items()]


def _digest(text: str, size: int) -> bytes:
    return hashlib.blake2b(_checks.name(text, "an event's id").encode(), digest_size=size).digest()
