"""Turns repeated episodes into patterns: the steps that a kind of task usually takes."""

import hashlib
import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from datetime import UTC, date, datetime
from decimal import Decimal
from numbers import Real
from typing import Any

from ebbtide import _checks, _core
from ebbtide.constants import Defaults
from ebbtide.exceptions import InvalidType, InvalidValue, RecordChanged
from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.fields.decaying_sorted_field import DecayingSortedField
from ebbtide.models import ranking, reading
from ebbtide.models.base import Model, checked_model
from ebbtide.models.field import Field, field_names
from ebbtide.models.plain_fields import AutoKeyField, KeyField, ListField
from ebbtide.models.saving import SavePlan, note_stored, stored_cells
from ebbtide.store import operations
from ebbtide.store.cells import COUNTED, COUNTED_SERIAL, CREATED, SERIAL, SIGNAL
from ebbtide.store.pipeline import submit
from ebbtide.store.table import run_together, several_writes

__all__ = ["TrajectoryMemory"]

DEFAULT_RECALL_LIMIT = 5

_SUCCESS_SIGNAL, _FAILURE_SIGNAL, _NEUTRAL_SIGNAL = 0.9, 0.1, 0.5
# Bounds the time for which one script holds the server.
_SIGNALS_PER_CALL = 500

# The text of each fingerprint field's value.
_Fingerprint = tuple[str | None, ...]


class TrajectoryMemory:
    """Records episodes, and keeps one pattern for each fingerprint that has enough of them."""

    def __init__(
        self,
        episode_model: type[Model],
        pattern_model: type[Model],
        fingerprint_fields: Iterable[str],
        cluster_threshold: int | None = None,
        score_weights: Mapping[str, float] | None = None,
        partition_field: str = "partition",
        confidence_field: str = "confidence",
        recency_field: str = "last_reinforced",
        trajectory_field: str = "trajectory",
        outcome_field: str = "outcome",
        canonical_sequence_field: str = "canonical_sequence",
        episode_recency_field: str = "recorded_at",
    ) -> None:
        self.episode_model = checked_model(episode_model)
        self.pattern_model = checked_model(pattern_model)
        self.fingerprint_fields = field_names(fingerprint_fields, "fingerprint_fields")
        if not self.fingerprint_fields:
            raise InvalidValue("fingerprint_fields must name at least one field")
        if cluster_threshold is not None:
            _checks.whole(cluster_threshold, "cluster_threshold", minimum=1)
        self.cluster_threshold = cluster_threshold
        default_weights = {confidence_field: 0.6, recency_field: 0.4}
        self.score_weights = default_weights if score_weights is None else score_weights
        self.partition_field = partition_field
        self.confidence_field = confidence_field
        self.recency_field = recency_field
        self.trajectory_field = trajectory_field
        self.outcome_field = outcome_field
        self.canonical_sequence_field = canonical_sequence_field
        self.episode_recency_field = episode_recency_field
        if faults := self._faults():
            raise InvalidType("; ".join(faults))
        self._positive(self.score_weights)

    def _faults(self) -> list[str]:
        episode, pattern = self.episode_model._meta, self.pattern_model._meta
        keys = (self.partition_field, *self.fingerprint_fields)
        needs: list[tuple[Any, str, type[Field]]] = [
            *[(meta, name, KeyField) for meta in (episode, pattern) for name in keys],
            (episode, self.trajectory_field, ListField),
            (episode, self.outcome_field, Field),
            (episode, self.episode_recency_field, Field),
            (pattern, self.confidence_field, ConfidenceField),
            (pattern, self.recency_field, DecayingSortedField),
            (pattern, self.canonical_sequence_field, ListField),
        ]
        faults = [
            f"{meta.name} needs a {kind.__name__} named {name}"
            for meta, name, kind in needs
            if not isinstance(meta.stored_fields.get(str(name)), kind)
        ]
        clock = episode.stored_fields.get(str(self.episode_recency_field))
        if clock and clock.type not in (float, int, Decimal, datetime, str):
            faults.append(f"{episode.name}.{clock.name} must hold epoch seconds or a datetime")
        return faults

    def record_episode(
        self,
        fingerprint: Mapping[str, object],
        trajectory: Iterable[object],
        outcome: object,
        partition: object,
    ) -> Model:
        """Saves what was done for a task and how it went, stamped with the store's time."""
        if missing := [name for name in self.fingerprint_fields if name not in _map(fingerprint)]:
            raise InvalidValue(f"the fingerprint lacks {', '.join(missing)}")
        fields, signal = self.episode_model._meta.fields, _signal(outcome)
        if fields[self.outcome_field].type is dict and isinstance(outcome, Real | Decimal):
            outcome = {"success": outcome}
        values = {name: fingerprint[name] for name in self.fingerprint_fields}
        values[self.partition_field] = partition
        values |= {self.trajectory_field: trajectory, self.outcome_field: outcome}
        episode = self.episode_model(**values)
        plan, clock = SavePlan(episode), fields[self.episode_recency_field]
        now = plan.table.head()[0]
        setattr(
            episode, clock.name, datetime.fromtimestamp(now, UTC) if clock.type is datetime else now
        )
        if clock.type is float:
            # Stamped by the save itself, so that it cannot arrive behind one that was counted.
            plan.stamp.append(clock.name)
            plan.echo.append(clock.name)
        if _signal(getattr(episode, self.outcome_field)) != signal:
            # The field's type has changed the outcome, as text would a dict.
            plan.changed[SIGNAL] = signal
        if episode._admit(plan):
            submit(plan.steps(), plan.finish, None)
        return episode

    @several_writes()
    def crystallize(self, partition: object) -> list[Model]:
        """Brings a partition's patterns up to date. Returns those created or changed.

        Each episode after the last one counted signals once, however many processes call this.
        """
        groups = self._by_fingerprint(self.episode_model, partition)
        patterns = self._by_fingerprint(self.pattern_model, partition)
        least = self.cluster_threshold or Defaults.TRAJECTORY_CLUSTER_THRESHOLD
        changed = [
            self._learn(sorted(episodes, key=self._place), patterns.get(fingerprint, [None])[0])
            for fingerprint, episodes in groups.items()
            if len(episodes) >= least
        ]
        return [pattern for pattern in changed if pattern is not None]

    def recall(
        self,
        fingerprint: Mapping[str, object],
        partition: object,
        limit: int | None = None,
        score_weights: Mapping[str, float] | None = None,
    ) -> list[Model]:
        """The best patterns that match some or all of the fingerprint fields."""
        if unknown := [
            str(name) for name in _map(fingerprint) if name not in self.fingerprint_fields
        ]:
            raise InvalidValue(f"not a fingerprint field: {', '.join(unknown)}")
        weights = self._positive(self.score_weights if score_weights is None else score_weights)
        if not (fingerprint and weights):
            return []
        terms: dict[str, Any] = {**fingerprint, self.partition_field: partition}
        most = DEFAULT_RECALL_LIMIT if limit is None else limit
        return self.pattern_model.query.filter(**terms).composite_score(weights, most)

    def _positive(self, weights: Mapping[str, float]) -> dict[str, float]:
        """The weights that count, once all have been checked."""
        if weights != {}:
            ranking.weighted_indexes(self.pattern_model, weights)
        return {name: weight for name, weight in weights.items() if weight > 0}

    def _fingerprint(self, record: Model) -> _Fingerprint:
        part = self.pattern_model._meta.part
        return tuple(part(name, getattr(record, name)) for name in self.fingerprint_fields)

    def _by_fingerprint(
        self, model: type[Model], partition: object
    ) -> dict[_Fingerprint, list[Any]]:
        groups: dict[_Fingerprint, list[Any]] = {}
        for record in model.query.all(**{self.partition_field: partition}):
            groups.setdefault(self._fingerprint(record), []).append(record)
        return groups

    def _time(self, episode: Model) -> float:
        """An episode that was saved without a time has that of its arrival."""
        value = getattr(episode, self.episode_recency_field)
        if value is None:
            return float(_cell(episode, CREATED))
        return _checks.epoch(
            value if isinstance(value, date) else float(value), "an episode's time"
        )

    def _learn(self, episodes: list[Model], pattern: Model | None) -> Model | None:
        """Sends the pattern the episodes that it lacks. Returns it if that changed it."""
        places, changed = list(map(self._place, episodes)), None
        canonical = self._canonical(episodes)
        while True:
            start = bisect_right(places, self._counted(pattern))
            if not (new := episodes[start : start + _SIGNALS_PER_CALL]):
                return changed and pattern
            pattern = pattern or self._new_pattern(episodes[0])
            setattr(pattern, self.canonical_sequence_field, canonical)
            setattr(pattern, self.recency_field, max(self._time(new[-1]), self._recency(pattern)))
            try:
                if not self._reinforce(pattern, new):
                    return None
                changed = pattern
            except RecordChanged:
                pass
            pattern = self._reloaded(pattern)

    def _place(self, episode: Model) -> tuple[float, float]:
        return self._time(episode), _cell(episode, SERIAL)

    def _counted(self, pattern: Model | None) -> tuple[float, float]:
        """The place of its last episode. A save or a touch moves only its recency."""
        if pattern is None or (time := _cell(pattern, COUNTED)) is None:
            return self._recency(pattern), math.inf
        return time, _cell(pattern, COUNTED_SERIAL)

    def _recency(self, pattern: Model | None) -> float:
        is_stored = pattern is not None and pattern._stored is not None
        recency = getattr(pattern, self.recency_field) if is_stored else None
        return -math.inf if recency is None else float(recency)

    def _reloaded(self, pattern: Model) -> Model | None:
        table, key = pattern._locate()
        return next(iter(reading.load(type(pattern), reading.fetch(table, [key]))), None)

    def _canonical(self, episodes: list[Model]) -> list[object]:
        """The most common trajectory; of several, the one taken last."""
        taken = [getattr(episode, self.trajectory_field) or [] for episode in reversed(episodes)]
        shapes = [_shape(steps) for steps in taken]
        return list(taken[shapes.index(Counter(shapes).most_common(1)[0][0])])

    def _new_pattern(self, episode: Model) -> Model:
        """Its key follows from the fingerprint, so that racing processes make one pattern."""
        names = (self.partition_field, *self.fingerprint_fields)
        digest = hashlib.blake2b(_core.pack(self._fingerprint(episode)), digest_size=16).hexdigest()
        automatic = {
            field.name: digest for field in self.pattern_model._meta.fields_of(AutoKeyField)
        }
        return self.pattern_model(**automatic | {name: getattr(episode, name) for name in names})

    def _reinforce(self, pattern: Model, episodes: list[Model]) -> bool:
        """Saves the pattern and its signals, unless another process has changed it meanwhile."""
        is_stored = pattern._stored is not None
        selected = (self.canonical_sequence_field, self.recency_field) if is_stored else None
        plan = SavePlan(pattern, skip_auto_now=True, update_fields=selected)
        for name in (self.recency_field, COUNTED_SERIAL):
            seen = _cell(pattern, name)
            plan.before.append(operations.expect(*pattern._locate(), name, seen, exists=is_stored))
        plan.changed[COUNTED], plan.changed[COUNTED_SERIAL] = self._place(episodes[-1])
        if not pattern._admit(plan):
            return False
        belief = pattern._meta.field(self.confidence_field, ConfidenceField)
        for episode in episodes:
            signal = _cell(episode, SIGNAL)
            if signal is None:
                signal = _signal(getattr(episode, self.outcome_field))
            plan.after.append(operations.signal(*pattern._locate(), belief._signal(signal)))
        results = run_together(plan.steps())
        plan.finish(results)
        note_stored(pattern, belief.name, results[-1])
        return True


def _map(fingerprint: object) -> Mapping[str, object]:
    if not isinstance(fingerprint, Mapping):
        raise InvalidType(f"a fingerprint must be a dict, not {type(fingerprint).__name__}")
    return fingerprint


def _cell(record: Model, name: str) -> Any:
    return (stored_cells(record) or {}).get(name)


def _shape(value: object) -> Hashable:
    """Equal for equal trajectories, whose steps may be dicts with their keys in any order."""
    if isinstance(value, dict):
        return frozenset((name, _shape(item)) for name, item in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(_shape, value))
    return frozenset(value) if isinstance(value, set) else value


def _signal(outcome: object) -> float:
    success = outcome.get("success") if isinstance(outcome, Mapping) else outcome
    if isinstance(success, bool):
        return _SUCCESS_SIGNAL if success else _FAILURE_SIGNAL
    if isinstance(success, Real | Decimal):
        return min(max(_checks.finite(success, "an outcome"), 0.0), 1.0)
    return _NEUTRAL_SIGNAL
