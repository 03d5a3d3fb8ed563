"""Times rivals, and work that needs a process of its own."""

import multiprocessing
import statistics
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from typing import Any


def in_turn(call: Callable[[Any], object], inputs: Iterable[object]) -> Callable[[], object]:
    """A call that takes the next input each time."""
    each = cycle(inputs)
    return lambda: call(next(each))


def seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def median_seconds(call: Callable[[], object], rounds: int) -> float:
    return statistics.median(seconds(call) for _ in range(rounds))


def in_new_process(function: Callable[..., Any], *args: object) -> Any:
    """For measuring memory, which an old process would take from what it has freed."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()
