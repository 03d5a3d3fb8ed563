"""Records that were surfaced unasked, and wait for an outcome."""

from collections.abc import Iterable, Iterator

from ebbtide import _checks
from ebbtide.models.base import Model, checked_instance, checked_model
from ebbtide.store._names import partition_label
from ebbtide.store._pipeline import AnyPipeline, submit
from ebbtide.store._table import Step, Table

OUTCOMES = ("acted", "used", "dismissed", "deferred", "contradicted")

_KEYS_PER_SCRIPT = 500


def checked_outcome(outcome: object) -> str:
    return _checks.choice(outcome, "an outcome", OUTCOMES)


def proposing_steps(instances: Iterable[Model], partition: object) -> list[Step]:
    args = {"label": _label(partition)}
    records = map(checked_instance, _checks.listed(instances, "instances"))
    return [record._step("write.propose", args) for record in records]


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
        step = checked_instance(instance)._step("remove.proposal", {"label": _label(partition)})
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
                steps = [
                    Step(table, "remove.proposal", {"key": key, "label": label, "ttl": age})
                    for _, key in chunk
                ]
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
        now, chunk = table.timed_call("read.proposals", {"label": label, "after": position})
        yield from ((key.decode(), float(at), now) for key, at in chunk["found"])
        if not (position := chunk.get("position")):
            return
