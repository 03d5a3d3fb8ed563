"""`ebbtide eval stressor`: two facts, buried in filler, through `ingest_turn` and `recall`."""

import random
import re
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ebbtide import _core, _files
from ebbtide.exceptions import InvalidValue, ProviderError, UnreadableFile
from ebbtide.lab._evaluation import bench
from ebbtide.lab._evaluation.metrics import paired_bootstrap
from ebbtide.lab._evaluation.sets import NO_TIME
from ebbtide.lab._scratch import DAY, reached_store, scratch_bank
from ebbtide.memory import Memory, long_turns
from ebbtide.memory.bank import bank_of
from ebbtide.memory.long_turns import Digest
from ebbtide.retrieval.embedders import checked_embedder
from ebbtide.retrieval.provider import InputType
from ebbtide.retrieval.weights import VECTORS, default_weights
from ebbtide.store.erasure import erase
from ebbtide.store.table import run_together

FACTS = (
    "Project alpha has the codeword skylark.",
    "Correction: project beta has the codeword rook, not raven.",
)
# Each question, and the word that answers it.
QUESTIONS = (
    ("Which codeword does project alpha have?", "skylark"),
    ("Which codeword does project beta have?", "rook"),
)
TURNS = 21

_SHORTEST = 40
# Trials draw their turns from this many, so that few texts need embedding.
_POOL = 2 * TURNS


class StressTrial(NamedTuple):
    """Turns, oldest first, of which the one at `fact_turn` holds the facts."""

    turns: list[str]
    fact_turn: int


def filler_words(filler: str) -> list[str]:
    """`neutral` is that word alone, and `prose` the paragraphs of Python's manual. Else a file."""
    if filler == "neutral":
        return [filler]
    if filler == "prose":
        from pydoc_data.topics import topics

        paragraphs = (part for name in sorted(topics) for part in topics[name].split("\n\n"))
        prose = (part for part in paragraphs if re.match(r"[A-Z].*[a-z]\.$", part, re.DOTALL))
        return " ".join(dict.fromkeys(prose)).split()
    with _files.reading(f"the filler {filler}"):
        try:
            words = Path(filler).read_text("utf-8-sig").split()
        except UnicodeError:
            raise InvalidValue("it is not text in UTF-8") from None
    if not words:
        raise UnreadableFile(f"the filler {filler} has no words")
    return words


def _turn(words: list[str], number: int, length: int) -> list[str]:
    if length < _SHORTEST:
        raise InvalidValue(f"a turn needs at least {_SHORTEST} words, not {length}")
    return [words[at % len(words)] for at in range(number * length, (number + 1) * length)]


def with_facts(turn: list[str], places: tuple[int, int]) -> str:
    """The turn, with each fact written over the words from its place on."""
    words = list(turn)
    for fact, place in zip(FACTS, places, strict=True):
        words[place : place + len(fact.split())] = fact.split()
    return " ".join(words)


def basic(words: list[str], length: int) -> StressTrial:
    """One turn, with the facts a quarter and three quarters of the way in."""
    return StressTrial([with_facts(_turn(words, 0, length), (length // 4, 3 * length // 4))], 0)


def hard(words: list[str], length: int, seed: int) -> StressTrial:
    """Many turns. One of them has the facts, at any two places where they do not overlap."""
    draw, room = random.Random(seed), max(len(fact.split()) for fact in FACTS)
    turns = [_turn(words, number, length) for number in draw.sample(range(_POOL), TURNS)]
    fact_turn, places = draw.randrange(TURNS), (0, 0)
    while abs(places[0] - places[1]) < room:
        places = (draw.randint(0, length - room), draw.randint(0, length - room))
    texts = [" ".join(turn) for turn in turns]
    texts[fact_turn] = with_facts(turns[fact_turn], places)
    return StressTrial(texts, fact_turn)


Row = dict[str, Any]

_TOP = 3
_CAP = round(0.4 * TURNS)


@dataclass(frozen=True)
class Contestant:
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


_CAPPED, _HYBRID = Contestant(cap=_CAP), Contestant("hybrid", cap=_CAP)
_PERSISTENT = replace(_HYBRID, persistence=True)
BASIC_ARMS = (Contestant(), Contestant("hybrid"), Contestant(retriever="bm25", gate=True))
HARD_ARMS = (
    *(Contestant(retriever=name) for name in ("keywords", "default", "vector", "rrf", "bm25")),
    Contestant(retriever="bm25", gate=True),
    _CAPPED,
    _HYBRID,
    _PERSISTENT,
)
# Each question, with the arm that it is about and the one to subtract.
_COMPARISONS = {
    "Is co-recall above zero with vectors alone?": (Contestant(retriever="vector"), None),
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

    def run(
        self, trials: Sequence[StressTrial], arms: Sequence[Contestant], tick: Callable[[], object]
    ) -> Row:
        """Each arm's means over the trials, and the answers to the questions that they cover."""
        rows: dict[Contestant, list[Row]] = {arm: [] for arm in arms}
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
        weights = bench.Arm(bench.BM25, {"weights": bench.BM25}).tuning().weights
        weights[VECTORS] = dict.fromkeys(default_weights()[VECTORS], 0.0) | {"meaning": 1.0}
        embedder = self._vectors if retriever == "vector" else None
        return self._memory(embedder=embedder, weights=weights)

    def _ingest(self, trial: StressTrial, arm: Contestant) -> Row:
        memory = self._memory(embedder=self._vectors, max_records=arm.cap)
        # Unlike `erase`, this does not have a private server rewrite its files each time.
        table = bank_of(memory).table
        run_together([erase(table), erase(table.beside(long_turns.CENTROIDS))])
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


def _means(arm: Contestant, rows: list[Row]) -> Row:
    means = {name: statistics.fmean(row[name] for row in rows) for name in rows[0]}
    return {"arm": arm.name, "mode": arm.mode, **means}


def _answers(rows: dict[Contestant, list[Row]]) -> Row:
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
