"""Runs the multi-fact stressor through `Memory.ingest_turn` and `Memory.recall`."""

import re
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from ebbtide import _core
from ebbtide.exceptions import InvalidValue, ProviderError
from ebbtide.lab import _arms
from ebbtide.lab._metrics import paired_bootstrap
from ebbtide.lab._scratch import DAY, reached_store, scratch_bank
from ebbtide.lab._sets import NO_TIME
from ebbtide.lab._stressor_turns import QUESTIONS, TURNS, Trial
from ebbtide.memory import Memory
from ebbtide.memory._long_turns import drift
from ebbtide.memory._long_turns.ingesting import Digest
from ebbtide.retrieval._weights import VECTORS, default_weights
from ebbtide.retrieval.embedders import checked_embedder
from ebbtide.store._table import Step, run_together
from ebbtide.store._vectors.embedder import InputType

Row = dict[str, Any]

_TOP = 3
_CAP = round(0.4 * TURNS)


@dataclass(frozen=True)
class Arm:
    """`retriever` is default (with any embedder), keywords, bm25, vector or rrf."""

    mode: Literal["scalar", "hybrid"] = "scalar"
    retriever: str = "default"
    gate: bool = False
    cap: int | None = None
    persistence: bool = False

    @property
    def name(self) -> str:
        extras = {"gate": self.gate, f"cap {self.cap}": self.cap, "persistence": self.persistence}
        return ", ".join([self.mode, self.retriever, *(name for name in extras if extras[name])])


_CAPPED, _HYBRID = Arm(cap=_CAP), Arm("hybrid", cap=_CAP)
_PERSISTENT = replace(_HYBRID, persistence=True)
BASIC_ARMS = (Arm(), Arm("hybrid"), Arm(retriever="bm25", gate=True))
HARD_ARMS = (
    *(Arm(retriever=name) for name in ("keywords", "default", "vector", "rrf", "bm25")),
    Arm(retriever="bm25", gate=True),
    _CAPPED,
    _HYBRID,
    _PERSISTENT,
)
# Each question, with the arm that it is about and the one to subtract.
_COMPARISONS = {
    "Is co-recall above zero with vectors alone?": (Arm(retriever="vector"), None),
    "Does hybrid help at equal memory?": (_HYBRID, _CAPPED),
    "Does persistence help?": (_PERSISTENT, _HYBRID),
}


class _SharedVectors:
    """Embeds each text once for all arms and trials, and counts what a bank asks for."""

    def __init__(self, name: str) -> None:
        real = checked_embedder(name)
        self.name, self.similarity_floor, self._provider = real.name, real.floor(), real.provider
        self.asked = self.size = 0
        self._known: dict[tuple[str, InputType | None], Any] = {}

    def embed(self, texts: list[str], input_type: InputType | None = None) -> list[Any]:
        if new := [text for text in texts if (text, input_type) not in self._known]:
            for text, vector in zip(new, self._provider.embed(new, input_type), strict=True):
                self._known[text, input_type], self.size = vector, len(vector)
        self.asked += len(texts) if input_type == "document" else 0
        return [self._known[text, input_type] for text in texts]


class Stressor:
    """Plays trials in one scratch bank, on a clock that moves a day with each turn."""

    def __init__(self, url: str | None, embedder: str | None) -> None:
        self._url, self._now = url, NO_TIME
        self._vectors = None if embedder is None else _SharedVectors(embedder)

    def run(self, trials: Sequence[Trial], arms: Sequence[Arm], tick: Callable[[], object]) -> Row:
        """Each arm's means over the trials, and the answers to the questions that they cover."""
        rows: dict[Arm, list[Row]] = {arm: [] for arm in arms}
        with (
            reached_store(self._url, lambda: self._now) as self._store,
            scratch_bank(self._store) as self._bank,
        ):
            # Arms that differ only in how they read share an ingest.
            readers = defaultdict(list)
            for arm in rows:
                reader = self._reader(arm.retriever)
                readers[replace(arm, retriever="default")].append((arm, reader))
            for trial in trials:
                for writer, group in readers.items():
                    costs = self._ingest(trial, writer)
                    for arm, memory in group:
                        rows[arm].append(_recalled(memory) | costs)
                tick()
        return {"arms": [_means(arm, found) for arm, found in rows.items()], **_answers(rows)}

    def _memory(self, **options: Any) -> Memory:
        return Memory(self._bank, store=self._store, **options)

    def _reader(self, retriever: str) -> Memory:
        if retriever in ("vector", "rrf") and self._vectors is None:
            raise InvalidValue(f"the retriever {retriever} needs an embedder")
        if retriever == "keywords":
            return self._memory()
        if retriever == "default":
            return self._memory(embedder=self._vectors)
        if retriever == "rrf":
            return self._memory(embedder=self._vectors, fusion="rrf")
        weights = _arms.Arm(_arms.BM25, {"weights": _arms.BM25}).tuning().weights
        weights[VECTORS] = dict.fromkeys(default_weights()[VECTORS], 0.0) | {"meaning": 1.0}
        embedder = self._vectors if retriever == "vector" else None
        return self._memory(embedder=embedder, weights=weights)

    def _ingest(self, trial: Trial, arm: Arm) -> Row:
        memory = self._memory(embedder=self._vectors, max_records=arm.cap)
        # Unlike `erase`, this does not have a private server rewrite its files each time.
        tables = (memory._table, self._store._table(drift.SCHEMA, (self._bank,)))
        run_together([Step(table, "remove.erase", {}) for table in tables])
        asked, digests = self._vectors.asked if self._vectors else 0, list[Digest]()
        for day, text in enumerate(trial.turns):
            self._now = NO_TIME + day * DAY
            digest = memory.ingest_turn(
                {"role": "user", "content": text, "id": day},
                keep="salient" if arm.gate else "all",
                strength=arm.mode,
                persistence=arm.persistence,
            )
            if digest.receipt.embedding_error:
                raise ProviderError(digest.receipt.embedding_error)
            digests.append(digest)
        self._now += DAY
        held = {entry.id: entry.text for entry in memory}
        chunk_bytes = 2 * self._vectors.size if self._vectors else 0
        return {
            "traces": sum(d.n_survived for d in digests if held.keys() & d.receipt.ids),
            "embedding_calls": self._vectors.asked - asked if self._vectors else 0,
            "consolidation_strength": digests[trial.fact_turn].strength,
            "cold_drift": digests[trial.fact_turn].cold_drift,
            "memory_bytes": sum(
                len(text.encode()) + chunk_bytes * len(_core.chunk_spans(text))
                for text in held.values()
            ),
        }


def _recalled(memory: Memory) -> Row:
    a, b = (
        any(re.search(rf"\b{target}\b", hit.text) for hit in memory.recall(question, _TOP))
        for question, target in QUESTIONS
    )
    return {"recall_a": a, "recall_b": b, "co_recall": a and b}


def _means(arm: Arm, rows: list[Row]) -> Row:
    means = {name: statistics.fmean(row[name] for row in rows) for name in rows[0]}
    return {"arm": arm.name, "mode": arm.mode, **means}


def _answers(rows: dict[Arm, list[Row]]) -> Row:
    both = {
        arm: {str(number): float(row["co_recall"]) for number, row in enumerate(found)}
        for arm, found in rows.items()
    }
    answers = []
    for question, (arm, base) in _COMPARISONS.items():
        if arm in both and (base is None or base in both) and len(both[arm]) > 1:
            before = dict.fromkeys(both[arm], 0.0) if base is None else both[base]
            found = paired_bootstrap(before, both[arm])
            answer = "yes" if found.low > 0 else "no, it harms" if found.high < 0 else "no sign"
            answers.append({"question": question, "answer": answer, **found._asdict()})
    return {"questions": answers}
