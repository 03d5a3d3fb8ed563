"""Scratch banks that hold a labelled set, and the production recall path over them."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Self

from ebbtide.exceptions import ProviderError
from ebbtide.lab._arms import Arm
from ebbtide.lab._scratch import reached_store, scratch_bank
from ebbtide.lab._sets import NO_TIME, Case, Question
from ebbtide.memory import Hit, Memory, _recalling
from ebbtide.retrieval import _meaning
from ebbtide.retrieval._reranker import Reranking
from ebbtide.retrieval._weights import Tuning
from ebbtide.retrieval.embedders import checked_embedder


@dataclass(frozen=True, slots=True)
class Answer:
    """`ids` has the set's own id of each hit, or None if it gave none."""

    question: Question
    hits: list[Hit]
    ids: list[str | None]
    milliseconds: float


class _Bank:
    """One case, ingested under one embedder."""

    def __init__(self, case: Case, memory: Memory) -> None:
        self.case, self.memory = case, memory
        # Equal facts are stored once, so an entry may have several of the set's ids.
        self._fact_ids: dict[str, list[str | None]] = {}
        self._state: object = None

    def _position(self) -> object:
        """Every write moves a bank's change log on."""
        with self.memory.store._mirrors.of(self.memory._table) as mirror:
            return dict(mirror._position)

    def restore(self) -> None:
        """Ingests the case, unless the bank is still exactly as the last ingest left it."""
        if self._state is not None and self._state == self._position():
            return
        memory = self.memory
        memory.erase()
        for thread, messages in self.case.threads.items():
            memory._store(memory._turns(messages, thread, is_document=True))
        for fact in self.case.facts:
            for id in memory.remember(fact.text, at=fact.time).ids:
                self._fact_ids.setdefault(id, []).append(fact.id)
        if memory._vectors:
            # An ingest outlives a failed embedder, but its figures would be of keywords alone.
            memory.embed()
        self._state = self._position()

    def label(self, hit: Hit, question: Question) -> str | None:
        """The set's id for a hit. Of several, it is one that the question wants."""
        ids = self._fact_ids.get(hit.id, [hit.source_id])
        return next((id for id in ids if id in question.evidence), ids[0])


@contextmanager
def _without_fallbacks() -> Iterator[None]:
    """Recall outlives a failed model and logs it, but its figures would then be another arm's."""

    def refuse(record: logging.LogRecord) -> bool:
        raise ProviderError(f"the run would not measure its model: {record.getMessage()}")

    with ExitStack() as stack:
        for log in (_meaning._log, _recalling._log):
            log.addFilter(refuse)
            stack.callback(log.removeFilter, refuse)
        yield


class Bench:
    """Asks a set's questions. As a context manager, it erases its banks at the end.

    Arms share a bank unless their embedders differ. The clock stands one day after a case's last
    turn. `tick` is called after each question.
    """

    def __init__(
        self, url: str | None, arms: list[Arm], language: str, tick: Callable[[], object]
    ) -> None:
        self._now, self._language, self._tick = NO_TIME, language, tick
        self._url, self._cleanup = url, ExitStack()
        self._banks: dict[tuple[str, object], _Bank] = {}
        # Each model is loaded once, for all banks.
        embedders, rerankers = (
            dict.fromkeys(filter(None, (arm.options.get(role) for arm in arms)))
            for role in ("embedder", "reranker")
        )
        self._embedders = {name: checked_embedder(name).provider for name in embedders}
        self._rerankers = {name: Reranking(name)._reranker for name in rerankers}

    def __enter__(self) -> Self:
        self.store = self._cleanup.enter_context(reached_store(self._url, lambda: self._now))
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def _memory(self, name: str, case: Case, options: Mapping[str, Any]) -> Memory:
        return Memory(name, store=self.store, language=case.language or self._language, **options)

    def _bank(self, case: Case, embedder: object) -> _Bank:
        """An arm without an embedder reads any other's bank, and ignores the vectors."""
        embedder = embedder or next(iter(self._embedders), None)
        if (bank := self._banks.get((case.id, embedder))) is None:
            options = {"embedder": self._embedders.get(embedder)}
            memory = self._memory(
                self._cleanup.enter_context(scratch_bank(self.store)), case, options
            )
            bank = self._banks[case.id, embedder] = _Bank(case, memory)
        bank.restore()
        return bank

    def ask(self, case: Case, arm: Arm, tuning: Tuning, n: int) -> Iterator[Answer]:
        """Puts each question of the case to `Memory.recall`."""
        self._now = case.asked_at
        bank = self._bank(case, arm.options.get("embedder"))
        options = {
            "embedder": self._embedders.get(arm.options.get("embedder")),
            "reranker": self._rerankers.get(arm.options.get("reranker")),
            "weights": tuning.weights,
            "fusion": tuning.fusion,
            "rrf_k": tuning.rrf_k,
        }
        memory = self._memory(bank.memory.bank, case, options)
        for question in case.questions:
            with _without_fallbacks():
                started = time.perf_counter()
                hits = memory.recall(question.text, n)
                elapsed = (time.perf_counter() - started) * 1e3
            ids = [bank.label(hit, question) for hit in hits]
            self._tick()
            yield Answer(question, hits, ids, elapsed)
