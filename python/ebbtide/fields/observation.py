"""Records that were surfaced unasked, and wait for an outcome."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from ebbtide import _checks
from ebbtide._outcomes import checked_outcome, confidence_signal, renews_decay
from ebbtide.constants import Defaults, module_aliases
from ebbtide.exceptions import InvalidType
from ebbtide.fields.access_tracker import AccessTrackerMixin, end_staging
from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.fields.cyclic_decay_field import CyclicDecayField
from ebbtide.fields.prediction_ledger import PredictionLedgerMixin
from ebbtide.fields.supersession import successor_key
from ebbtide.models.base import Model, checked_instance, checked_model
from ebbtide.models.db_key import key_text
from ebbtide.models.meta import ModelMeta
from ebbtide.models.saving import note_stored
from ebbtide.store import operations
from ebbtide.store.cells import Cells
from ebbtide.store.keys import partition_label
from ebbtide.store.pipeline import AnyPipeline, Finish, Pipeline, enqueue, nothing, submit
from ebbtide.store.table import Step, Table, as_is, ignored

__all__ = ["ObservationProtocol", "RecallProposal"]


_KEYS_PER_SCRIPT = 500


def proposing_steps(instances: Iterable[Model], partition: object) -> list[Step[Any]]:
    label = _label(partition)
    records = map(checked_instance, _checks.listed(instances, "instances"))
    return [_propose(*record._locate(), label) for record in records]


def _propose(table: Table, key: str, label: str) -> Step[None]:
    return Step(table, "write.propose", {"key": key, "label": label}, ignored)


def _clear_proposal(
    table: Table, key: str, label: str | None = None, ttl: float | None = None
) -> Step[bool]:
    """Clears a label's proposal if it is `ttl` seconds old, or with no label all of a record's."""
    return Step(table, "remove.proposal", {"key": key, "label": label, "ttl": ttl})


def _proposals(
    table: Table, label: str, after: bytes | None
) -> Step[tuple[list[tuple[str, float]], bytes | None]]:
    """Its result is a chunk of keys with their times, and where to go on if there are more."""

    def read(chunk: dict[str, Any]) -> tuple[list[tuple[str, float]], bytes | None]:
        return [(key.decode(), float(at)) for key, at in chunk["found"]], chunk.get("position")

    return Step(table, "read.proposals", {"label": label, "after": after}, read)


class RecallProposal:
    """The pending proposals of a model. `partition` says whose they are; None is "default"."""

    # The age in seconds at which `expire_stale` removes a proposal.
    DEFAULT_TTL: float = 3600

    @classmethod
    def get_pending(
        cls, model_class: type[Model], partition: object = None
    ) -> list[tuple[str, float]]:
        """The key of each proposed record and when it was last surfaced, oldest first."""
        label, tables = _label(partition), checked_model(model_class)._meta.tables()
        found = sorted((at, key) for table in tables for key, at, _ in _pending(table, label))
        return [(key, at) for at, key in found]

    @classmethod
    def resolve(
        cls,
        instance: Model,
        outcome: str,
        partition: object = None,
        pipeline: AnyPipeline | None = None,
    ) -> int | None:
        """Clears one proposal, with no other effect. Returns 1 if it was pending, else 0.

        With a pipeline, `execute()` gives that number.
        """
        checked_outcome(outcome)
        step = _clear_proposal(*checked_instance(instance)._locate(), _label(partition))
        cleared: int | None = submit([step], sum, pipeline)
        return cleared

    @classmethod
    def expire_stale(
        cls,
        model_class: type[Model],
        partition: object = None,
        ttl: float | None = None,
        pipeline: AnyPipeline | None = None,
    ) -> list[str]:
        """Removes the proposals that are at least `ttl` seconds old, and returns their keys."""
        age = _checks.not_negative(cls.DEFAULT_TTL if ttl is None else ttl, "ttl")
        label, expired = _label(partition), []
        for table in checked_model(model_class)._meta.tables():
            stale = [(at, key) for key, at, now in _pending(table, label) if at <= now - age]
            for start in range(0, len(stale), _KEYS_PER_SCRIPT):
                chunk = stale[start : start + _KEYS_PER_SCRIPT]
                steps = [_clear_proposal(table, key, label, age) for _, key in chunk]
                # The script spares a record that has been surfaced again since it was listed.
                cleared = submit(steps, list, pipeline) or [True] * len(chunk)
                expired += [one for one, went in zip(chunk, cleared, strict=True) if went]
        return [key for _, key in sorted(expired)]


def _label(partition: object) -> str:
    name = "default" if partition in (None, "") else _checks.name(str(partition), "partition")
    return partition_label((name,))


def _pending(table: Table, label: str) -> Iterator[tuple[str, float, float]]:
    """Each proposal's key and time, and the time at which it was read."""
    position = None
    while True:
        now, (chunk, position) = _proposals(table, label, position).timed()
        yield from ((key, at, now) for key, at in chunk)
        if not position:
            return


__getattr__ = module_aliases(
    __name__,
    "ACTED_CONFIDENCE_SIGNAL",
    "CONTRADICTED_CONFIDENCE_SIGNAL",
    "ACTED_CYCLE_STRENGTHEN_FACTOR",
    "DISMISSED_CYCLE_WEAKEN_FACTOR",
    "CONTRADICTED_CYCLE_WEAKEN_FACTOR",
    "AUTO_DISCHARGE_CONFIDENCE_THRESHOLD",
    "CONFIDENCE_EPSILON",
)


class ObservationProtocol:
    """The calls around one use of recalled records."""

    @staticmethod
    def on_read(instance: Model, pipeline: AnyPipeline | None = None) -> None:
        """Stages a read, if the model tracks accesses."""
        if isinstance(checked_instance(instance), AccessTrackerMixin):
            instance._stage_reads([instance], pipeline)  # type: ignore[attr-defined]

    @staticmethod
    def on_surfaced(
        instances: Iterable[Model],
        reason: str = "proactive",
        partition: object = None,
        pipeline: AnyPipeline | None = None,
    ) -> None:
        """Notes that records were shown unasked. Each is a pending proposal until its outcome."""
        _apply([([step], nothing) for step in proposing_steps(instances, partition)], pipeline)

    @staticmethod
    def on_context_used(
        instances: Iterable[Model],
        outcome_map: Mapping[str, str],
        pipeline: AnyPipeline | None = None,
    ) -> None:
        """Applies each record's outcome, atomically within a partition.

        `outcome_map` maps keys to outcomes. A record that is not in it was `deferred`. Records
        that are not stored are skipped.
        """
        if not isinstance(outcome_map, Mapping):
            raise InvalidType(f"outcome_map must be a dict, not {type(outcome_map).__name__}")
        outcomes = {key_text(key): checked_outcome(value) for key, value in outcome_map.items()}
        writes: list[tuple[list[Step[Any]], Finish]] = []
        for record in map(checked_instance, _checks.listed(instances, "instances")):
            effects = list(_effects(record, outcomes.get(record.pk, "deferred")))
            writes.append(([effect.step for effect in effects], partial(_show, record, effects)))
        _apply(writes, pipeline)


class _Effect(NamedTuple):
    """`changed` gives the cells of the record that the step's result tells of."""

    step: Step[Any]
    changed: Callable[[Any], Cells | None] = lambda _: None


def _effects(record: Model, outcome: str) -> Iterator[_Effect]:
    """What an outcome does to a record. Each step passes over one that is not stored."""
    meta, (table, key) = record._meta, record._locate()
    if renews_decay(outcome) and (clocks := record._clocks()):
        stamp = clocks + _pressures(meta)
        yield _Effect(operations.save(table, key, optional=True, stamp=stamp, echo=clocks), as_is)
    if isinstance(record, AccessTrackerMixin):
        yield _Effect(end_staging(table, key, confirm=outcome in ("acted", "used"), optional=True))
    factor = {
        "acted": Defaults.ACTED_CYCLE_STRENGTHEN_FACTOR,
        "dismissed": Defaults.DISMISSED_CYCLE_WEAKEN_FACTOR,
        "contradicted": Defaults.CONTRADICTED_CYCLE_WEAKEN_FACTOR,
    }.get(outcome)
    for cyclic in meta.fields_of(CyclicDecayField):
        if factor is not None and cyclic.cycles:
            yield _Effect(cyclic._scaling(table, key, factor, optional=True))
    if (signal := confidence_signal(outcome)) is not None:
        for belief in meta.fields_of(ConfidenceField):
            step = operations.signal(table, key, belief._signal(signal), optional=True)
            yield _Effect(step, partial(_as_cell, belief.name))
    if isinstance(record, PredictionLedgerMixin):
        error = record._pl_auto_resolve_errors.get(outcome)
        if error is not None:
            yield _Effect(record._resolution(error, "observed", optional=True), as_is)
    if outcome == "contradicted":
        yield from map(_Effect, _refutation(record, table, key))
    yield _Effect(_clear_proposal(table, key))


def _as_cell(field: str, confidence: float | None) -> Cells | None:
    return None if confidence is None else {field: confidence}


def _refutation(record: Model, table: Table, key: str) -> Iterator[Step[Any]]:
    """What only `contradicted` does, once its signals have been counted."""
    meta = record._meta
    beliefs = {field.name: field.initial_confidence for field in meta.fields_of(ConfidenceField)}
    if beliefs and (pressures := _pressures(meta)):
        yield _discharge(table, key, beliefs, pressures)
    successor = getattr(record, "_superseded_by", None)
    if successor is not None and meta.gates:
        heir = successor_key(record, successor)
        for gate in meta.gates:
            yield operations.close(table, key, gate, successor=heir, optional=True)


def _discharge(
    table: Table, key: str, beliefs: dict[str, float], pressures: list[str]
) -> Step[None]:
    below = Defaults.AUTO_DISCHARGE_CONFIDENCE_THRESHOLD - Defaults.CONFIDENCE_EPSILON
    args = {"key": key, "confidences": beliefs, "below": below, "stamp": pressures}
    return Step(table, "write.discharge", args, ignored)


def _pressures(meta: ModelMeta) -> list[str]:
    return [one._resolved_cell for one in meta.fields_of(CyclicDecayField) if one.pressure_rate]


def _apply(writes: list[tuple[list[Step[Any]], Finish]], pipeline: AnyPipeline | None) -> None:
    own = Pipeline()
    for steps, finish in writes:
        enqueue(steps, finish, own if pipeline is None else pipeline)
    own.execute()


def _show(instance: Model, effects: list[_Effect], results: list[Any]) -> None:
    """Brings the instance's timestamps and confidences up to date."""
    for effect, result in zip(effects, results, strict=True):
        for name, cell in (effect.changed(result) or {}).items():
            note_stored(instance, name, cell)
