"""Finds the ratio of closed records to scanned ones at which the gate's two strategies tie."""

import math
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

from ebbtide.fields.decaying_sorted_field import DecayingSortedField
from ebbtide.fields.supersession import SupersessionProtocol
from ebbtide.fields.validity_field import ValidityField
from ebbtide.lab._scratch import DAY, scratch_bank
from ebbtide.models.base import Model
from ebbtide.models.plain_fields import KeyField, StringField
from ebbtide.store import engines
from ebbtide.store.engines import ranking_scope
from ebbtide.store.pipeline import batch
from ebbtide.store.store import Store, use_store

# Half of the records are closed, so a scan of all of them has the lowest ratio.
RATIOS = (0.5, 1, 2, 4, 8, 16, 32)
# The share of the closed records that comes from the newer half, which is the better half.
CLOSURES = {"uniform": 0.5, "old": 0.1, "top": 0.9}

_BATCH = 200
_PER_MEMBER, _PRETRIM = 0.0, 1e9


class CalibrationSample(Model):
    """A record of the size of a chat message."""

    run = KeyField()
    number = KeyField(type=int)
    text = StringField(default="word " * 30)
    relevance = DecayingSortedField(partition_by="run")
    validity = ValidityField()


def _scope(gated: bool) -> dict[str, Any]:
    return ranking_scope(None, CalibrationSample._meta.gates if gated else (), None, "")


class GateTimer:
    """Times the scan script on a table whose records are half closed.

    `samples` are newest first. A scan takes the newest, as a filter on time would.
    """

    def __init__(self, samples: list[CalibrationSample]) -> None:
        meta = CalibrationSample._meta
        self._table = samples[0]._locate()[0]
        self._keys = [one.pk for one in samples]
        self._decay = CalibrationSample.relevance._ranking(meta)

    def scan(self, ratio: float, pretrim_ratio: float, gated: bool = True) -> Callable[[], object]:
        """A scan of so many records that the closed ones are `ratio` times as many."""
        keys, decay = self._keys[: round(len(self._keys) / 2 / ratio)], self._decay
        scope = _scope(gated) | {"pretrim_ratio": pretrim_ratio}
        return engines.scan(self._table, decay, decay["columns"], scope, 10, keys=keys).run

    def walk(self, gated: bool) -> Callable[[], object]:
        """The pruned top 10, which always gates per member."""
        return engines.walk(self._table, self._decay, _scope(gated), 10).run

    def pretrim_cost(self, ratio: float, repeats: int = 7) -> float:
        """The time of a scan with pre-trim, over its time without."""
        return relative_time(self.scan(ratio, _PRETRIM), self.scan(ratio, _PER_MEMBER), repeats)


def relative_time(one: Callable[[], object], other: Callable[[], object], repeats: int) -> float:
    """The ratio of two best times. The calls take turns, so that a busy spell slows both."""
    best = [math.inf, math.inf]
    for _ in range(repeats):
        for at, call in enumerate((one, other)):
            started = time.perf_counter()
            call()
            best[at] = min(best[at], time.perf_counter() - started)
    return best[0] / best[1]


def crossover(costs: dict[float, float]) -> float:
    """The ratio at which pre-trim stops paying, from its relative cost at each measured ratio.

    It is 0 if pre-trim never paid, and the highest ratio if it paid there.
    """
    points = sorted(costs.items())
    if points[-1][1] <= 1:
        return points[-1][0]
    # Noise can make an early tie, so the last crossing counts.
    for (low, cheaper), (high, dearer) in reversed(list(pairwise(points))):
        if cheaper <= 1:
            return float(low * (high / low) ** (math.log(cheaper) / math.log(cheaper / dearer)))
    return 0.0


@contextmanager
def gate_timer(store: Store, records: int, closure: str) -> Iterator[GateTimer]:
    """Fills a scratch partition, and erases it afterwards."""
    rng, now, half = random.Random(0), time.time(), records // 2
    from_top = round(half * CLOSURES[closure])
    with scratch_bank(store) as run:
        samples = [
            CalibrationSample(run=run, number=number, relevance=now - (1 + number / 100) * DAY)
            for number in range(records)
        ]
        closed = rng.sample(samples[:half], from_top) + rng.sample(samples[half:], half - from_top)
        with use_store(store):
            _save(samples, set(closed))
        yield GateTimer(samples)


def _save(samples: list[CalibrationSample], closed: set[CalibrationSample]) -> None:
    pipeline = batch()
    for start in range(0, len(samples), _BATCH):
        for sample in samples[start : start + _BATCH]:
            sample.save(pipeline, skip_auto_now=True)
            if sample in closed:
                SupersessionProtocol.invalidate(sample, pipeline=pipeline)
        pipeline.execute()
