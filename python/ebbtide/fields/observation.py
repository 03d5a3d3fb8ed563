"""Tells records what came of showing them to an agent."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from ebbtide import _checks
from ebbtide.constants import Defaults, module_aliases
from ebbtide.exceptions import InvalidType
from ebbtide.fields._recall_proposal import RecallProposal, checked_outcome, proposing_steps
from ebbtide.fields.access_tracker import AccessTrackerMixin
from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.fields.cyclic_decay_field import CyclicDecayField
from ebbtide.fields.prediction_ledger import PredictionLedgerMixin
from ebbtide.fields.supersession import successor_key
from ebbtide.models._options import Options
from ebbtide.models._saving import note_stored
from ebbtide.models.base import Model, checked_instance
from ebbtide.models.db_key import key_text
from ebbtide.store._pipeline import AnyPipeline, Finish, Pipeline, enqueue, nothing
from ebbtide.store._table import Step

__all__ = ["ObservationProtocol", "RecallProposal"]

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

# An operation from lua/, and its arguments less the record.
Effect = tuple[str, dict[str, Any]]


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
        writes: list[tuple[list[Step], Finish]] = []
        for record in map(checked_instance, _checks.listed(instances, "instances")):
            steps = _steps(record, outcomes.get(record.pk, "deferred"))
            writes.append((steps, partial(_show, record, steps)))
        _apply(writes, pipeline)


def effects(model: type[Model], outcome: str) -> list[Effect]:
    """What an outcome does to any record of a model."""
    meta, found = model._meta, list[Effect]()
    if outcome == "acted" and meta.decay_fields:
        clocks = [field.name for field in meta.decay_fields]
        found.append(("write.save", {"stamp": clocks + _pressures(meta), "echo": clocks}))
    if issubclass(model, AccessTrackerMixin):
        found.append(("write.settle_reads", {"confirm": outcome in ("acted", "used")}))
    factor = {
        "acted": Defaults.ACTED_CYCLE_STRENGTHEN_FACTOR,
        "dismissed": Defaults.DISMISSED_CYCLE_WEAKEN_FACTOR,
        "contradicted": Defaults.CONTRADICTED_CYCLE_WEAKEN_FACTOR,
    }.get(outcome)
    if factor is not None:
        cyclic = meta.fields_of(CyclicDecayField)
        found += [("write.scale_cycles", one._scaling(factor)) for one in cyclic if one.cycles]
    signal = {
        "acted": Defaults.ACTED_CONFIDENCE_SIGNAL,
        "contradicted": Defaults.CONTRADICTED_CONFIDENCE_SIGNAL,
    }.get(outcome)
    if signal is not None:
        fields = meta.fields_of(ConfidenceField)
        found += [("write.signal", field._signal(signal)) for field in fields]
    return found


def _pressures(meta: Options) -> list[str]:
    return [one._resolved_cell for one in meta.fields_of(CyclicDecayField) if one.pressure_rate]


def _steps(instance: Model, outcome: str) -> list[Step]:
    found = effects(type(instance), outcome)
    if isinstance(instance, PredictionLedgerMixin):
        error = instance._pl_auto_resolve_errors.get(outcome)
        if error is not None:
            found.append(("write.resolve_prediction", instance._resolution(error, "observed")))
    if outcome == "contradicted":
        found += _refutation(instance)
    found.append(("remove.proposal", {}))
    return [instance._step(operation, {**args, "optional": True}) for operation, args in found]


def _refutation(instance: Model) -> list[Effect]:
    """What only `contradicted` does, once its signals have been counted."""
    meta, found = instance._meta, list[Effect]()
    beliefs = {field.name: field.initial_confidence for field in meta.fields_of(ConfidenceField)}
    if beliefs and (pressures := _pressures(meta)):
        below = Defaults.AUTO_DISCHARGE_CONFIDENCE_THRESHOLD - Defaults.CONFIDENCE_EPSILON
        args = {"confidences": beliefs, "below": below, "stamp": pressures}
        found.append(("write.discharge", args))
    successor = getattr(instance, "_superseded_by", None)
    if successor is not None and meta.gates:
        key = successor_key(instance, successor)
        found += [("write.close", {"field": gate, "successor": key}) for gate in meta.gates]
    return found


def _apply(writes: list[tuple[list[Step], Finish]], pipeline: AnyPipeline | None) -> None:
    own = Pipeline()
    for steps, finish in writes:
        enqueue(steps, finish, own if pipeline is None else pipeline)
    own.execute()


def _show(instance: Model, steps: list[Step], results: list[Any]) -> None:
    """Brings the instance's timestamps and confidences up to date."""
    for step, result in zip(steps, results, strict=True):
        if step.operation == "write.signal" and result is not False:
            note_stored(instance, str(step.args["field"]), result)
        elif step.operation in ("write.save", "write.resolve_prediction") and result:
            for name, cell in result.items():
                note_stored(instance, name, cell)
