"""What mirrors take of a process's memory. Each function is meant for a new process."""

import os
import random
import statistics

import psutil

import ebbtide
from benches import corpus
from benches.notes import Notes
from benches.timing import seconds
from ebbtide.store.store import default_store


def _resident() -> int:
    return psutil.Process().memory_info().rss


def of_notes(*operations: str) -> tuple[int, int]:
    """The bytes that the mirror counts after these operations, and the process's growth."""
    notes = Notes(ebbtide)
    calls = [notes.operation(name) for name in operations]
    notes.model.query.count()
    before = _resident()
    for call in calls:
        call()
    return default_store()._mirrors.size, _resident() - before


def of_bank(bank: str) -> tuple[int, int]:
    question = corpus.questions(1)[0]
    ebbtide.Memory("empty").recall(question)
    before = _resident()
    ebbtide.Memory(bank).recall(question)
    return default_store()._mirrors.size, _resident() - before


def of_random_reads(banks: int, budget: int, reads: int) -> dict[str, float]:
    os.environ["EBBTIDE_MIRROR_BYTES"] = str(budget)
    rng, questions, mirrors = random.Random(0), corpus.questions(reads), default_store()._mirrors
    ebbtide.Memory("empty").recall(questions[0])
    before, times, counted = _resident(), [], 0
    for question in questions:
        memory = ebbtide.Memory(f"bank {rng.randrange(banks)}")
        times.append(seconds(lambda: memory.recall(question)))  # noqa: B023 - called at once
        counted = max(counted, mirrors.size)
    cuts = statistics.quantiles(times, n=100)
    return {"p50": cuts[49], "p99": cuts[98], "counted": counted, "grown": _resident() - before}
