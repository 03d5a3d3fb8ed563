"""Writes that wait for `execute()`, and are then atomic within each partition."""

from collections.abc import Callable, Sequence
from types import TracebackType
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from ebbtide.constants import MAX_PIPELINE_STEPS
from ebbtide.exceptions import EbbtideError, InvalidType, LimitExceeded
from ebbtide.store.table import Step, run_together, several_writes

Finish = Callable[[list[Any]], Any]


class _Write(NamedTuple):
    """One public call: steps in one partition, and what makes its result from theirs."""

    steps: Sequence[Step[Any]]
    finish: Finish


class Pipeline:
    """Collects the calls that are given it as `pipeline=`. Make one with `ebbtide.batch()`."""

    def __init__(self) -> None:
        self._writes: list[_Write] = []

    @several_writes()
    def execute(self) -> list[Any]:
        """Applies the calls, and returns the result of each in the order of queueing.

        The calls of one partition apply together or not at all. If a partition fails, those
        queued before it stay applied and later ones are not tried. The pipeline is left empty.
        """
        writes, self._writes = self._writes, []
        groups: dict[object, list[int]] = {}
        for position, write in enumerate(writes):
            table = write.steps[0].table
            groups.setdefault((table.store, table.partition), []).append(position)
        for positions in groups.values():
            if (count := sum(len(writes[at].steps) for at in positions)) > MAX_PIPELINE_STEPS:
                raise LimitExceeded(
                    f"a pipeline is over the limit of {MAX_PIPELINE_STEPS:,} operations in one "
                    f"partition ({count:,}): execute it more often"
                )
        results: list[Any] = [None] * len(writes)
        for done, positions in enumerate(groups.values()):
            try:
                replies = iter(run_together([s for at in positions for s in writes[at].steps]))
            except EbbtideError as error:
                if done:
                    error.add_note(f"{done} of the pipeline's {len(groups)} partitions applied")
                raise
            for at in positions:
                results[at] = writes[at].finish([next(replies) for _ in writes[at].steps])
        return results

    def reset(self) -> None:
        """Drops the queued calls."""
        self._writes = []

    def __len__(self) -> int:
        return len(self._writes)

    def __bool__(self) -> bool:
        return True

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        self.reset()


class _Rider(Pipeline):
    """Rides on a redis-py pipeline, whose `execute()` then runs its own commands and ours."""

    def __init__(self, host: Any) -> None:
        super().__init__()
        self._host, self._host_execute, self._host_reset = host, host.execute, host.reset
        self.positions: list[int] = []
        host.execute, host.reset, host.ebbtide_rider = self._execute_both, self._reset_both, self

    def _execute_both(self, *args: Any, **kwargs: Any) -> list[Any]:
        # The host goes first, so that a failed WATCH stops ours too. It resets itself, and us.
        writes, positions = self._writes, self.positions
        results: list[Any] = self._host_execute(*args, **kwargs)
        self._writes, self.positions = writes, []
        for position, result in zip(positions, self.execute(), strict=True):
            results.insert(position, result)
        return results

    def _reset_both(self) -> None:
        self._writes, self.positions = [], []
        self._host_reset()


if TYPE_CHECKING:
    from redis.client import Pipeline as ClientPipeline
    from redis.cluster import ClusterPipeline

    AnyPipeline = Pipeline | ClientPipeline | ClusterPipeline
else:
    AnyPipeline = Any


def batch() -> Pipeline:
    """A pipeline for the `pipeline=` argument of write calls."""
    return Pipeline()


def submit(steps: Sequence[Step[Any]], finish: Finish, pipeline: AnyPipeline | None) -> Any:
    """Runs the steps together and returns what `finish` makes of their results.

    With a pipeline it queues them, and returns None.
    """
    if pipeline is None:
        return finish(run_together(steps))
    enqueue(steps, finish, pipeline)
    return None


def enqueue(steps: Sequence[Step[Any]], finish: Finish, pipeline: AnyPipeline) -> int:
    """Queues the steps. Returns the position of their result in what `execute()` returns."""
    if isinstance(pipeline, Pipeline):
        queue, position = pipeline, len(pipeline)
    elif _is_of_redis_py(pipeline):
        queue = rider = vars(pipeline).get("ebbtide_rider") or _Rider(pipeline)
        position = len(pipeline) + len(rider)
        rider.positions.append(position)
    else:
        raise InvalidType(f"pipeline must come from ebbtide.batch(), not {type(pipeline).__name__}")
    queue._writes.append(_Write(steps, finish))
    return position


def _is_of_redis_py(pipeline: object) -> bool:
    from redis import client, cluster

    return isinstance(pipeline, client.Pipeline | cluster.ClusterPipeline)


def only(results: list[Any]) -> Any:
    """The finish of a single step whose result needs no change."""
    return results[0]


def nothing(results: list[Any]) -> None:
    """The finish of a call that has no result."""
