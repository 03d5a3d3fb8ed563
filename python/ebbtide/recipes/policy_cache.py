"""Learns which action works in which state, from a stream of outcomes."""

import hashlib
import json
import math
import re
import struct
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from decimal import Decimal
from numbers import Real
from typing import TYPE_CHECKING, Any, cast, overload

from ebbtide import _checks, _core
from ebbtide._interruptions import in_thread
from ebbtide.constants import MAX_RECORD_BYTES, Defaults, TemporalPeriod, module_aliases
from ebbtide.exceptions import InvalidType, InvalidValue, quoted
from ebbtide.fields.access_tracker import AccessTrackerMixin
from ebbtide.fields.co_occurrence_field import CoOccurrenceField
from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.fields.decaying_sorted_field import DecayingSortedField
from ebbtide.fields.event_stream import EventStreamMixin
from ebbtide.fields.existence_filter import ExistenceFilter
from ebbtide.fields.prediction_ledger import PredictionLedgerMixin
from ebbtide.fields.td_value_field import TDValueField
from ebbtide.models.base import Model, checked_instance
from ebbtide.models.db_key import key_text
from ebbtide.models.field import Field, field_names
from ebbtide.models.plain_fields import AutoKeyField, KeyField
from ebbtide.models.saving import SavePlan
from ebbtide.store.cells import GROUP
from ebbtide.store.pipeline import Pipeline, enqueue, nothing
from ebbtide.store.store import default_store, fixed_time_of
from ebbtide.store.table import Step, several_writes

if TYPE_CHECKING:
    import numpy
    from numpy.typing import ArrayLike, NDArray

__all__ = [
    "PolicyEntry",
    "chi_squared_uniform",
    "compute_fingerprint",
    "crystallization_handler",
    "initialize_q_value",
    "temporal_discovery_handler",
    "update_q_value",
    "wilson_ci_lower",
]


class _JsonField(Field):
    """Keeps a value of any storable type as it is."""

    def _convert(self, value: Any) -> Any:
        return value


class PolicyEntry(EventStreamMixin, AccessTrackerMixin, PredictionLedgerMixin, Model):
    """An action for a state, with the value that an agent expects of it."""

    entry_id = AutoKeyField()
    agent_id = KeyField()
    state_fingerprint = KeyField()
    state_features = _JsonField()
    action_type = KeyField()
    action_spec = _JsonField()
    q_value = TDValueField(default=Decimal(0))
    expected_value = DecayingSortedField(base_score_field="q_value", partition_by="agent_id")
    confidence = ConfidenceField()
    related_policies = CoOccurrenceField(symmetric=True, max_edges=100)
    bloom = ExistenceFilter(fingerprint_fn=lambda entry: entry.state_fingerprint)

    _stream_name = "policy_mutations"
    _stream_partition_field = "agent_id"

    def _group(self) -> bytes:
        """Shared by the entries for one state and action, so that a script can find them."""
        names = ("agent_id", "state_fingerprint", "action_type")
        parts = [self._meta.part(name, getattr(self, name)) for name in names]
        return hashlib.blake2b(_core.pack(parts), digest_size=16).digest()

    def _admit(self, plan: SavePlan, ignore_errors: bool = False) -> bool:
        plan.changed[GROUP] = self._group()
        return super()._admit(plan, ignore_errors)


_Event = tuple[str, Mapping[str, Any]]

# 95% confidence.
Z = 1.96
# How many of a source's ids are remembered for one state and action.
WINDOW = 1000

_STREAM_ID = re.compile(r"([0-9]{1,19})-([0-9]{1,19})(-.*)?")
_DETAILS = ("state_features", "action_spec")


def checked_entries(entries: Iterable[_Event]) -> list[_Event]:
    try:
        return [(key_text(id), dict(fields)) for id, fields in entries]
    except (TypeError, ValueError):
        raise InvalidType("entries must be a list of (id, fields) pairs") from None


@several_writes()
def crystallize(entries: Iterable[_Event]) -> None:
    """One step for each agent, state and action. An event that lacks the last two is skipped."""
    groups: dict[tuple[str, ...], list[_Event]] = {}
    for id, fields in checked_entries(entries):
        state, action = fields.get("state_fingerprint"), fields.get("action_type")
        if state not in (None, "") and action not in (None, ""):
            agent = "default" if fields.get("agent_id") in (None, "") else fields["agent_id"]
            groups.setdefault(tuple(map(key_text, (agent, state, action))), []).append((id, fields))
    pipeline = Pipeline()
    for triple, events in groups.items():
        enqueue([_counting(triple, events)], nothing, pipeline)
    pipeline.execute()


def _counting(triple: tuple[str, ...], events: list[_Event]) -> Step[bool]:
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


def _by_source(events: list[_Event]) -> list[tuple[bytes, bool, list[tuple[bytes, bool]]]]:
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


__getattr__ = module_aliases(
    __name__,
    "MIN_EVENTS_FOR_CRYSTALLIZATION",
    "WILSON_CI_THRESHOLD",
    "TD_ALPHA",
    "TD_GAMMA",
    "CHI_SQUARED_P_THRESHOLD",
    "INITIAL_CYCLE_AMPLITUDE",
)

_HOUR, _DAYS_PER_WEEK = 3600, 7
# The epoch began on a Thursday, and Monday is 0.
_EPOCH_WEEKDAY = 3


def compute_fingerprint(
    features: Mapping[str, object],
    include_fields: Iterable[str] | None = None,
    include_timestamp: bool = False,
) -> str:
    """16 hex digits that stand for a state. With `include_timestamp`, for this hour only."""
    if not isinstance(features, Mapping):
        raise InvalidType(f"features must be a dict, not {type(features).__name__}")
    names = features if include_fields is None else field_names(include_fields, "include_fields")
    if missing := [name for name in names if name not in features]:
        raise InvalidValue(f"include_fields names {quoted(missing[0])}, which the features lack")
    chosen = {name: features[name] for name in names}
    if include_timestamp:
        now = time.time() if (fixed := fixed_time_of(default_store())) is None else fixed
        chosen["__hour_bucket__"] = int(now // _HOUR)
    try:
        text = json.dumps(chosen, sort_keys=True, default=str)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidType(f"features cannot be written as JSON: {error}") from None
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@overload
def wilson_ci_lower(successes: float, total: float, z: float = Z) -> float: ...
@overload
def wilson_ci_lower(
    successes: "ArrayLike", total: "ArrayLike", z: float = Z
) -> "NDArray[numpy.float64]": ...
def wilson_ci_lower(successes: Any, total: Any, z: float = Z) -> Any:
    """The lower end of Wilson's interval for a rate of success; 0 with no trials.

    Two numbers give a float. Arrays or lists are broadcast together, and give an array.
    """
    z = _checks.not_negative(z, "z")
    _checks.finite(z * z, "the square of z")
    if isinstance(successes, Real | Decimal) and isinstance(total, Real | Decimal):
        counts = _checks.finite(successes, "successes"), _checks.finite(total, "total")
        return _core.wilson_lower(*counts, z)
    import numpy as np

    try:
        won, tried = np.broadcast_arrays(successes, total)
        flat = [
            part.astype(float, casting="same_kind", copy=False).ravel() for part in (won, tried)
        ]
    except (TypeError, ValueError) as error:
        raise InvalidValue(f"successes and total must be numbers of one shape: {error}") from None
    return _core.wilson_lower_each(flat[0], flat[1], z).reshape(won.shape)


def chi_squared_uniform(observed: Iterable[float], expected_per_bucket: float) -> float:
    """Pearson's statistic against equal buckets; 0 if none is expected."""
    expected = _checks.finite(expected_per_bucket, "expected_per_bucket")
    counts = _checks.listed(observed, "observed")
    gaps = [_checks.finite(count, "an observed count") - expected for count in counts]
    return sum(gap * gap / expected for gap in gaps) if expected > 0 else 0.0


def initialize_q_value(instance: Model, initial_q: float = 0.0) -> None:
    """Sets a policy's `q_value`, and saves it."""
    field = checked_instance(instance)._meta.field("q_value", TDValueField)
    field.__set__(instance, field._clean(initial_q))
    instance.save()


def update_q_value(
    instance: Model,
    reward: float,
    max_future_q: float | Decimal = 0.0,
    alpha: float | None = None,
    gamma: float | None = None,
) -> float:
    """One atomic TD step on a saved policy's `q_value`. Returns the TD error."""
    error = TDValueField.td_update(
        instance, "q_value", reward=reward, max_future_q=max_future_q, alpha=alpha, gamma=gamma
    )
    return cast(float, error)


async def crystallization_handler(entries: Iterable[_Event]) -> None:
    """Counts a batch of outcomes, and creates a PolicyEntry for each action that has proved itself.

    Counts last from batch to batch. An id that comes again is not counted again.
    """
    await in_thread(crystallize, entries)


async def temporal_discovery_handler(entries: Iterable[_Event]) -> list[tuple[int, float, int]]:
    """A weekly `(period, amplitude, phase)` if the batch's `ts` values favour one UTC weekday."""
    days = [day for _, fields in checked_entries(entries) if (day := _day(fields)) is not None]
    if len(days) < _DAYS_PER_WEEK:
        return []
    by_weekday = Counter(map(_weekday, days))
    counts = [by_weekday[weekday] for weekday in range(_DAYS_PER_WEEK)]
    peak = counts.index(max(counts))
    statistic = chi_squared_uniform(counts, len(days) / _DAYS_PER_WEEK)
    # One busy day is a burst, and no cycle.
    recurs = len({day for day in days if _weekday(day) == peak}) > 1
    if not (recurs and _chance_of_exceeding(statistic) < Defaults.CHI_SQUARED_P_THRESHOLD):
        return []
    day = TemporalPeriod.DAILY
    noon = (peak - _EPOCH_WEEKDAY) % _DAYS_PER_WEEK * day + day // 2
    return [(TemporalPeriod.WEEKLY, Defaults.INITIAL_CYCLE_AMPLITUDE, noon)]


def _day(fields: Mapping[str, Any]) -> int | None:
    """The days from the epoch to an event; None if it has no valid time."""
    try:
        return int(_checks.epoch(float(fields["ts"]), "ts") // TemporalPeriod.DAILY)
    except (KeyError, TypeError, ValueError, OverflowError):
        return None


def _weekday(day: int) -> int:
    return (day + _EPOCH_WEEKDAY) % _DAYS_PER_WEEK


def _chance_of_exceeding(statistic: float) -> float:
    """The upper tail of chi-squared with 6 degrees of freedom, which has a closed form."""
    half = statistic / 2
    return math.exp(-half) * (1 + half + half * half / 2)
