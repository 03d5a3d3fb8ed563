"""Finds the ratio of closed records to scanned ones at which the gate's two strategies tie."""

import math
import os
import random
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple

from ebbtide.constants import Defaults
from ebbtide.fields.decaying_sorted_field import DecayingSortedField
from ebbtide.fields.supersession import SupersessionProtocol
from ebbtide.fields.validity_field import ValidityField
from ebbtide.lab._scratch import DAY, scratch_bank
from ebbtide.models.base import Model
from ebbtide.models.plain_fields import KeyField, StringField
from ebbtide.store.pipeline import batch
from ebbtide.store.store import Store, use_store

# Half of the records are closed, so a scan of all of them has the lowest ratio.
RATIOS = (0.5, 1, 2, 4, 8, 16, 32)
# The share of the closed records that comes from the newer half, which is the better half.
CLOSURES = {"uniform": 0.5, "old": 0.1, "top": 0.9}
ROUNDS = 15
# Settings that force each strategy. At 0 a scan would also save counting the closed records.
PRETRIM = {"VALIDITY_GATE_PRETRIM_MAX_RATIO": 1e9}
PER_MEMBER = {"VALIDITY_GATE_PRETRIM_MAX_RATIO": 1e-9}

_BATCH = 200
_RESAMPLES = 2000

Settings = Mapping[str, object]
# At each ratio, the time of a call with pre-trim over its time without.
Costs = dict[float, float]


class CalibrationSample(Model):
    """A record of the size of a chat message."""

    run = KeyField()
    number = KeyField(type=int)
    text = StringField(default="word " * 30)
    relevance = DecayingSortedField(partition_by="run")
    validity = ValidityField()


class GateTimer:
    """Times whole calls of `top_by_decay` on a table whose records are half closed."""

    def __init__(self, newest_first: list[CalibrationSample]) -> None:
        self._times = [one.relevance for one in newest_first]
        self._all = CalibrationSample.query.filter(run=newest_first[0].run)

    def filtered(self, ratio: float) -> Callable[[], object]:
        """A scan of so many of the newest that the closed records are `ratio` times as many."""
        members = round(len(self._times) / 2 / ratio)
        return self._all.filter(relevance__gte=self._times[members - 1]).top_by_decay

    def whole_table(self) -> object:
        """A scan without a filter, since no index has this base."""
        return self._all.top_by_decay(base_score_field="number")

    def walk(self) -> object:
        """The pruned top 10, which always gates per member."""
        return self._all.top_by_decay()

    def measure(self, rounds: Iterable[int]) -> list[Costs]:
        """Each round times every ratio, so that a busy spell spoils few pairs of any one."""
        calls = {ratio: self.filtered(ratio) for ratio in RATIOS}
        # The first filter loads the mirror.
        calls[RATIOS[-1]]()
        return [
            {ratio: relative_time(call, PRETRIM, PER_MEMBER, turn) for ratio, call in calls.items()}
            for turn in rounds
        ]


def relative_time(call: Callable[[], object], one: Settings, other: Settings, turn: int) -> float:
    """A call's time under one setting over its time under the other. They go first by turns."""
    seconds = [0.0, 0.0]
    for at in (turn % 2, 1 - turn % 2):
        with Defaults.override(**(one, other)[at]):
            started = time.perf_counter()
            call()
            seconds[at] = time.perf_counter() - started
    return seconds[0] / seconds[1]


class Estimate(NamedTuple):
    """A crossover and its 95% interval. See `crossover` for values outside the measured range."""

    crossover: float
    low: float
    high: float


def estimate(rounds: Sequence[Costs]) -> Estimate:
    """The interval is a bootstrap over the rounds, so it tells of this run's noise alone."""
    draw = random.Random(0).choices
    drawn = [crossover(median_costs(draw(rounds, k=len(rounds)))) for _ in range(_RESAMPLES)]
    drawn.sort()
    tail = _RESAMPLES // 40
    return Estimate(crossover(median_costs(rounds)), drawn[tail], drawn[-1 - tail])


def median_costs(rounds: Sequence[Costs]) -> Costs:
    return {ratio: statistics.median(costs[ratio] for costs in rounds) for ratio in rounds[0]}


def crossover(costs: Costs) -> float:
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
    """Fills a scratch partition, and erases it afterwards. Meanwhile the server ranks."""
    rng, now, half = random.Random(0), time.time(), records // 2
    from_top = round(half * CLOSURES[closure])
    with scratch_bank(store) as run, use_store(store), _on_server():
        samples = [
            CalibrationSample(run=run, number=number, relevance=now - (1 + number / 100) * DAY)
            for number in range(records)
        ]
        closed = rng.sample(samples[:half], from_top) + rng.sample(samples[half:], half - from_top)
        _save(samples, set(closed))
        yield GateTimer(samples)


@contextmanager
def _on_server() -> Iterator[None]:
    before = os.environ.get("EBBTIDE_ENGINE")
    os.environ["EBBTIDE_ENGINE"] = "server"
    try:
        yield
    finally:
        del os.environ["EBBTIDE_ENGINE"]
        if before is not None:
            os.environ["EBBTIDE_ENGINE"] = before


def _save(samples: list[CalibrationSample], closed: set[CalibrationSample]) -> None:
    pipeline = batch()
    for start in range(0, len(samples), _BATCH):
        for sample in samples[start : start + _BATCH]:
            sample.save(pipeline, skip_auto_now=True)
            if sample in closed:
                SupersessionProtocol.invalidate(sample, pipeline=pipeline)
        pipeline.execute()
