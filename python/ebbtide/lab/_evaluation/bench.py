"""Scratch banks that hold a labelled set, and the arms that set `Memory` up over them."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from ebbtide import _core
from ebbtide.exceptions import InvalidValue, ProviderError
from ebbtide.lab._evaluation.sets import NO_TIME, Case, Question
from ebbtide.lab._scratch import reached_store, scratch_bank
from ebbtide.memory import Context, Hit, Memory
from ebbtide.memory.bank import bank_of
from ebbtide.retrieval.embedders import checked_embedder
from ebbtide.retrieval.recall import Grounds
from ebbtide.retrieval.reranker import Reranking
from ebbtide.retrieval.weights import (
    BETWEEN_PEOPLE,
    KEYWORDS,
    PRIOR,
    VECTORS,
    Tuning,
    Weights,
    default_weights,
)

BM25 = "bm25"
_SETTINGS = ("embedder", "reranker", "weights", "fusion", "rrf_k", "without", "name")


def _plain_bm25() -> Weights:
    """The text alone, with no prior."""
    weights = {
        section: {name: type(value)() for name, value in values.items()}
        for section, values in default_weights().items()
    }
    for section in (*BETWEEN_PEOPLE, *BETWEEN_PEOPLE.values()):
        weights[section]["text"] = 1.0
    return weights


@dataclass(frozen=True)
class Arm:
    """`options` are arguments of `Memory`. The signals in `without` get no weight."""

    name: str
    options: Mapping[str, Any] = field(default_factory=dict)
    without: frozenset[str] = frozenset()

    @property
    def is_bm25(self) -> bool:
        return self.options.get("weights") == BM25

    @property
    def section(self) -> str:
        """The part of the weights that it uses."""
        return KEYWORDS if self.options.get("embedder") is None else VECTORS

    @property
    def signal_source(self) -> tuple[object, ...]:
        """Arms that agree on this see the same values of the signals."""
        settings = self.settings()
        return settings["embedder"], settings["fusion"], settings["rrf_k"]

    def tuning(self, signals: Mapping[str, float] | None = None) -> Tuning:
        """What production would resolve its options to. `signals` replaces those weights."""
        get = self.options.get
        weights = _plain_bm25() if self.is_bm25 else get("weights")
        given = Tuning(weights, get("fusion"), get("rrf_k"))
        sections = (self.section, BETWEEN_PEOPLE[self.section])
        weights = given.weights | {one: dict(signals or given.weights[one]) for one in sections}
        for section in (*sections, PRIOR):
            dropped = weights[section].keys() & self.without
            weights[section] = weights[section] | {n: type(weights[section][n])() for n in dropped}
        return Tuning(weights, get("fusion"), get("rrf_k"))

    def settings(self) -> dict[str, Any]:
        """The resolved settings, for a report. k has no effect on score fusion, so it has none."""
        tuning, get = self.tuning(), self.options.get
        is_default = Tuning(get("weights") if not self.is_bm25 else {}).weights == default_weights()
        return {
            "embedder": get("embedder"),
            "reranker": get("reranker"),
            "weights": get("weights") or ("default" if is_default else "EBBTIDE_WEIGHTS"),
            "without": sorted(self.without),
            "fusion": tuning.fusion,
            "rrf_k": tuning.rrf_k if tuning.fusion == "rrf" else None,
        }


def changed(base: Arm, text: str) -> Arm:
    """The base arm, with changes written as `setting=value,...`. The value `none` unsets one."""
    options: dict[str, Any] = dict(base.options)
    for change in text.split(","):
        setting, _, value = (part.strip() for part in change.partition("="))
        if (setting := setting.replace("-", "_")) not in _SETTINGS or not value:
            known = ", ".join(_SETTINGS)
            raise InvalidValue(f"--arm takes SETTING=VALUE, not {change!r}; there are {known}")
        options[setting] = None if value == "none" else value
    try:
        options["rrf_k"] = options["rrf_k"] and float(options["rrf_k"])
    except ValueError:
        raise InvalidValue(f"rrf_k must be a number, not {options['rrf_k']!r}") from None
    without = frozenset(filter(None, (options.pop("without", None) or "").split("+")))
    if unknown := without.difference(*default_weights().values()):
        raise InvalidValue(f"there is no signal {min(unknown)!r} to do without")
    return Arm(options.pop("name", None) or text, options, without)


@dataclass(frozen=True, slots=True)
class Answer:
    """`ids` has the set's own id of each hit, or None if it gave none.

    `shown` has those of the hits in `context`.
    """

    question: Question
    hits: list[Hit]
    ids: list[str | None]
    milliseconds: float
    context: str
    shown: list[str | None]


class Candidates(NamedTuple):
    question: Question
    hits: list[Hit]
    ids: list[str | None]
    grounds: list[Sequence[Grounds]]


class _Bank:
    """One case, ingested under one embedder."""

    def __init__(self, case: Case, memory: Memory) -> None:
        self.case, self.memory = case, memory
        # Equal facts are stored once, so an entry may have several of the set's ids.
        self._fact_ids: dict[str, list[str | None]] = {}
        self._state: object = None

    def _position(self) -> object:
        """Every write moves a bank's change log on."""
        packed = bank_of(self.memory).table.head()[1]
        head = _core.unpack(packed) if packed else {}
        return head.get("epoch"), head.get("cursor")

    def restore(self) -> None:
        """Ingests the case, unless the bank is still exactly as the last ingest left it."""
        if self._state is not None and self._state == self._position():
            return
        memory, bank = self.memory, bank_of(self.memory)
        memory.erase()
        for thread, messages in self.case.threads.items():
            bank.write(bank.draft_messages(messages, thread, is_document=True))
        for fact in self.case.facts:
            for id in memory.remember(fact.text, at=fact.time).ids:
                self._fact_ids.setdefault(id, []).append(fact.id)
        if bank.settings.vectors:
            # An ingest outlives a failed embedder, but its figures would be another arm's.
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
        for log in map(
            logging.getLogger, ("ebbtide.retrieval.recall", "ebbtide.memory._recalling")
        ):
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

    def _key(self, case: Case, embedder: object) -> tuple[str, object]:
        """An arm without an embedder reads any other's bank, and ignores the vectors."""
        return case.id, embedder or next(iter(self._embedders), None)

    def _bank(self, case: Case, embedder: object) -> _Bank:
        _, embedder = self._key(case, embedder)
        if (bank := self._banks.get((case.id, embedder))) is None:
            options = {"embedder": self._embedders.get(embedder)}
            memory = self._memory(
                self._cleanup.enter_context(scratch_bank(self.store)), case, options
            )
            bank = self._banks[case.id, embedder] = _Bank(case, memory)
        bank.restore()
        return bank

    def memory(self, case: Case, arm: Arm, tuning: Tuning) -> Memory:
        """The case's bank, as the arm reads it."""
        self._now = case.asked_at
        options = {
            "embedder": self._embedders.get(arm.options.get("embedder"), "none"),
            "reranker": self._rerankers.get(arm.options.get("reranker")),
            "weights": tuning.weights,
            "fusion": tuning.fusion,
            "rrf_k": tuning.rrf_k,
        }
        return self._memory(
            self._bank(case, arm.options.get("embedder")).memory.bank, case, options
        )

    def is_between_people(self, case: Case, arm: Arm) -> bool:
        bank = bank_of(self.memory(case, arm, arm.tuning()))
        with bank.table.mirror() as mirror:
            return bank.settings.recall().is_between_people(mirror)

    def _questions(self, case: Case) -> Iterator[Question]:
        """Sets the clock for each."""
        for question in case.questions:
            self._now = case.asked_at if question.asked_at is None else float(question.asked_at)
            yield question
            self._tick()

    def _labels(
        self, case: Case, arm: Arm, hits: list[Hit], question: Question
    ) -> list[str | None]:
        bank = self._banks[self._key(case, arm.options.get("embedder"))]
        return [bank.label(hit, question) for hit in hits]

    def ask(
        self, case: Case, arm: Arm, tuning: Tuning, n: int, *, with_context: bool = False
    ) -> Iterator[Answer]:
        """Puts each question of the case to `Memory.recall`, and perhaps to `context` too."""
        memory = self.memory(case, arm, tuning)
        for question in self._questions(case):
            with _without_fallbacks():
                started = time.perf_counter()
                hits = memory.recall(question.text, n)
                elapsed = (time.perf_counter() - started) * 1e3
                context = memory.context(question.text) if with_context else Context("", [])
            ids, shown = (self._labels(case, arm, some, question) for some in (hits, context.hits))
            yield Answer(question, hits, ids, elapsed, context.text, shown)

    def candidates(self, case: Case, arm: Arm, tuning: Tuning, n: int) -> Iterator[Candidates]:
        """The same for a fit, which must also see what is too unlikely to be a hit today."""
        bank = bank_of(self.memory(case, arm, tuning))
        for question in self._questions(case):
            with _without_fallbacks():
                hits, grounds = bank.grounds(question.text, n)
            yield Candidates(question, hits, self._labels(case, arm, hits, question), grounds)
