"""Tells records what came of showing them to an agent."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from ebbtide.constants import Defaults
from ebbtide.exceptions import InvalidValue
from ebbtide.fields.access_tracker import AccessTrackerMixin
from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.fields.supersession import successor_key
from ebbtide.models.base import Model, checked_instance
from ebbtide.models.db_key import key_text
from ebbtide.models.saving import note_stored
from ebbtide.store.pipeline import AnyPipeline, Pipeline, enqueue
from ebbtide.store.table import Step

OUTCOMES = ("acted", "used", "dismissed", "deferred", "contradicted")

# An operation from lua/, and its arguments less the record.
Effect = tuple[str, dict[str, Any]]


def checked_outcome(outcome: object) -> str:
    if outcome not in OUTCOMES:
        raise InvalidValue(f"an outcome is one of {', '.join(OUTCOMES)}, not {outcome!r}")
    return str(outcome)


def effects(model: type[Model], outcome: str) -> list[Effect]:
    """What an outcome does to any record of a model."""
    found: list[Effect] = []
    if outcome == "acted" and model._meta.decay_fields:
        clocks = [field.name for field in model._meta.decay_fields]
        found.append(("write.save", {"stamp": clocks, "echo": clocks}))
    if issubclass(model, AccessTrackerMixin):
        found.append(("write.settle_reads", {"confirm": outcome in ("acted", "used")}))
    signal = {
        "acted": Defaults.ACTED_CONFIDENCE_SIGNAL,
        "contradicted": Defaults.CONTRADICTED_CONFIDENCE_SIGNAL,
    }.get(outcome)
    if signal is not None:
        fields = model._meta.fields_of(ConfidenceField)
        found += [("write.signal", field._signal(signal)) for field in fields]
    return found


class ObservationProtocol:
    """The calls around one use of recalled records."""

    @staticmethod
    def on_read(instance: Model, pipeline: AnyPipeline | None = None) -> None:
        """Stages a read, if the model tracks accesses."""
        if isinstance(checked_instance(instance), AccessTrackerMixin):
            instance._stage_reads([instance], pipeline)  # type: ignore[attr-defined]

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
        outcomes = {key_text(key): checked_outcome(value) for key, value in outcome_map.items()}
        records = [checked_instance(instance) for instance in instances]
        plans = [
            (record, _steps(record, outcomes.get(record.pk, "deferred"))) for record in records
        ]
        own = Pipeline()
        for record, steps in plans:
            if steps:
                enqueue(steps, partial(_show, record, steps), own if pipeline is None else pipeline)
        own.execute()


def _steps(instance: Model, outcome: str) -> list[Step]:
    found = effects(type(instance), outcome)
    successor = getattr(instance, "_superseded_by", None)
    if outcome == "contradicted" and successor is not None:
        key = successor_key(instance, successor) if instance._meta.gates else None
        found += [
            ("write.close", {"field": gate, "successor": key}) for gate in instance._meta.gates
        ]
    return [instance._step(operation, {**args, "optional": True}) for operation, args in found]


def _show(instance: Model, steps: list[Step], results: list[Any]) -> None:
    """Brings the instance's timestamps and confidences up to date."""
    for step, result in zip(steps, results, strict=True):
        if step.operation == "write.signal" and result is not False:
            note_stored(instance, str(step.args["field"]), result)
        elif step.operation == "write.save" and result:
            for name, cell in result.items():
                note_stored(instance, name, cell)
