"""Weighted associations between records, or any other named nodes."""

from collections.abc import Iterable, Sequence
from typing import Any

from ebbtide import _checks
from ebbtide.constants import MAX_NAME_BYTES, MAX_QUERY_BYTES, Defaults
from ebbtide.exceptions import CrossPartitionError, InvalidValue, ModelException, quoted
from ebbtide.models.base import Model, checked_model
from ebbtide.models.db_key import key_list, key_text
from ebbtide.models.field import Field
from ebbtide.models.meta import ModelMeta
from ebbtide.store import engines
from ebbtide.store.keys import Partition
from ebbtide.store.pipeline import AnyPipeline, nothing, only, submit
from ebbtide.store.table import Args, Step, Table, ignored

__all__ = ["CoOccurrenceField"]

PartitionName = object


class CoOccurrenceField(Field):
    """A graph. Call its methods on the field: `Note.links.link(Note, a.pk, b.pk)`.

    An edge lives in the partition of the records that it joins. If no node is a record key, it
    lives in `partition=` (a value for each partition field), by default the shared one.
    """

    _lookups = frozenset()
    _has_value = False

    def __init__(
        self,
        symmetric: bool = True,
        max_edges: int = 500,
        decay_factor: float | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        factor = Defaults.CO_OCCURRENCE_DECAY_FACTOR if decay_factor is None else decay_factor
        if not isinstance(max_edges, int) or max_edges < 1:
            raise ModelException(f"max_edges must be 1 or more, not {quoted(max_edges)}")
        if not isinstance(factor, int | float) or not 0 <= factor < 1:
            raise ModelException(f"decay_factor must be from 0 to below 1, not {quoted(factor)}")
        self.symmetric = symmetric
        self.max_edges = max_edges
        self.decay_factor = float(factor)

    def link(
        self,
        model_class: type[Model],
        source_pk: str,
        target_pk: str,
        initial_weight: float | None = None,
        pipeline: AnyPipeline | None = None,
        *,
        partition: PartitionName = None,
    ) -> float | None:
        """Adds an edge if it is absent. Returns its weight; None if queued.

        Past `max_edges`, a node's weakest edges go.
        """
        given = Defaults.CO_OCCURRENCE_INITIAL_WEIGHT if initial_weight is None else initial_weight
        weight, cap = (
            _checks.not_negative(given, "initial_weight"),
            Defaults.CO_OCCURRENCE_WEIGHT_CAP,
        )
        if weight > cap:
            raise InvalidValue(f"initial_weight must be at most {cap}, not {weight}")
        step = self._link(*_place(model_class, (source_pk, target_pk), partition), weight=weight)
        linked: float | None = submit([step], only, pipeline)
        return linked

    def strengthen(
        self,
        model_class: type[Model],
        source_pk: str,
        target_pk: str,
        delta: float = 0.05,
        pipeline: AnyPipeline | None = None,
        *,
        partition: PartitionName = None,
    ) -> float | None:
        """Adds to an edge's weight, from 0 if it is absent. Returns the weight; None if queued."""
        if (amount := _checks.finite(delta, "delta")) <= 0:
            raise InvalidValue(f"delta must be above 0, not {delta}")
        step = self._link(*_place(model_class, (source_pk, target_pk), partition), delta=amount)
        strengthened: float | None = submit([step], only, pipeline)
        return strengthened

    def unlink(
        self,
        model_class: type[Model],
        source_pk: str,
        target_pk: str,
        pipeline: AnyPipeline | None = None,
        *,
        partition: PartitionName = None,
    ) -> None:
        """Removes an edge."""
        step = self._unlink(*_place(model_class, (source_pk, target_pk), partition))
        submit([step], nothing, pipeline)

    def weaken_all(
        self,
        model_class: type[Model],
        pk: str,
        factor: float | None = None,
        pipeline: AnyPipeline | None = None,
        *,
        partition: PartitionName = None,
    ) -> int | None:
        """Scales a node's outgoing edges. Returns how many fell below 0.001 and were dropped."""
        scale = _checks.fraction(self.decay_factor if factor is None else factor, "factor")
        table, (node,) = _place(model_class, [pk], partition)
        dropped: int | None = submit([self._weaken(table, node, scale)], only, pipeline)
        return dropped

    def get_linked(
        self,
        model_class: type[Model],
        pk: str,
        min_weight: float = 0.01,
        limit: int = 20,
        *,
        partition: PartitionName = None,
    ) -> list[tuple[str, float]]:
        """A node's `(target, weight)` edges, strongest first. Ties go to the larger key."""
        least, most = _checks.finite(min_weight, "min_weight"), _checks.whole(limit, "limit", 0)
        table, (node,) = _place(model_class, [pk], partition)
        edges = self._outgoing(table, node).run()
        strong = [(target, weight) for target, weight in edges.items() if weight >= least]
        return sorted(strong, key=lambda edge: (edge[1], edge[0]), reverse=True)[:most]

    def propagate(
        self,
        model_class: type[Model],
        seed_pks: Iterable[str],
        depth: int = 2,
        decay_per_hop: float | None = None,
        threshold: float = 0.01,
        *,
        partition: PartitionName = None,
    ) -> dict[str, float]:
        """Spreads activation from the seeds, and returns the most that reaches each other node.

        A hop multiplies by `decay_per_hop` and the edge's weight. A depth of 0 gives the seeds.
        """
        seeds = key_list(seed_pks, "seed_pks")
        args = self._spreading(seeds, depth, decay_per_hop, threshold)
        if depth == 0 or not seeds:
            return dict.fromkeys(seeds, 1.0)
        meta = checked_model(model_class)._meta
        homes = _partitions(meta, seeds)
        if partition is not None or not homes:
            return engines.spread(_place(model_class, seeds, partition)[0], args)
        # No edge joins two partitions, so each spreads on its own.
        reached = engines.spread(meta.table(homes.pop()), args)
        for home in homes:
            for node, activation in engines.spread(meta.table(home), args).items():
                reached[node] = max(activation, reached.get(node, 0.0))
        return reached

    def _spreading(
        self, seeds: list[str], depth: int, decay: float | None = None, threshold: float = 0.01
    ) -> engines.Spreading:
        decay = Defaults.CO_OCCURRENCE_DECAY_PER_HOP if decay is None else decay
        if _checks.not_negative(decay, "decay_per_hop") * Defaults.CO_OCCURRENCE_WEIGHT_CAP >= 1:
            raise InvalidValue(f"decay_per_hop must be below 1, so that paths fade, not {decay}")
        return {
            "field": self.name,
            "seeds": seeds,
            "depth": _checks.whole(depth, "depth", minimum=0),
            "decay": float(decay),
            "threshold": _checks.finite(threshold, "threshold"),
        }

    def _link(
        self,
        table: Table,
        ends: list[str],
        *,
        weight: float | None = None,
        delta: float | None = None,
    ) -> Step[float]:
        """Adds an absent edge with the `weight`, or adds `delta` to one."""
        source, target = ends
        if source == target:
            raise InvalidValue(f"{source} cannot be linked to itself")
        limits = {"max_edges": self.max_edges, "most_weight": Defaults.CO_OCCURRENCE_WEIGHT_CAP}
        args = {**self._edge(source, target), **limits, "weight": weight, "delta": delta}
        return Step(table, "write.link", args, float)

    def _unlink(self, table: Table, ends: list[str]) -> Step[None]:
        return Step(table, "remove.unlink", self._edge(*ends), ignored)

    def _edge(self, source: str, target: str) -> Args:
        return {
            "field": self.name,
            "source": source,
            "target": target,
            "symmetric": bool(self.symmetric),
        }

    def _weaken(self, table: Table, node: str, factor: float) -> Step[int]:
        return Step(table, "write.weaken", {"field": self.name, "node": node, "factor": factor})

    def _outgoing(self, table: Table, node: str) -> Step[dict[str, float]]:
        return Step(table, "read.linked", {"field": self.name, "node": node}, engines.floats)


def _partitions(meta: ModelMeta, nodes: list[str]) -> set[Partition]:
    """Checks the nodes, and returns the partitions of those that are record keys."""
    partitions = set()
    for node in nodes:
        if (partition := meta.partition_of(node)) is not None:
            partitions.add(partition)
        # A record key is made of several values, each within the limit.
        _checks.text(node, "a node", MAX_NAME_BYTES if partition is None else MAX_QUERY_BYTES - 1)
    return partitions


def _place(
    model: type[Model], nodes: Sequence[object], named: PartitionName
) -> tuple[Table, list[str]]:
    """The one table that the nodes belong to, and the nodes as text."""
    meta, names = checked_model(model)._meta, [key_text(node) for node in nodes]
    partitions = _partitions(meta, names)
    if named is not None:
        partitions.add(meta.named_partition(named))
    if len(partitions) > 1:
        raise CrossPartitionError(f"{' and '.join(names)} are not in one partition")
    return meta.table(partitions.pop() if partitions else ()), names
