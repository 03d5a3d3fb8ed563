"""One agent's records, and the operations that are timed on them, on Popoto or on ebbtide."""

import importlib
import random
import time
from collections.abc import Callable, Iterable
from itertools import islice
from types import ModuleType
from typing import Any

from benches import corpus
from benches.timing import in_turn

SHAPES = ("mixed", "same-importance", "same-age", "superseded")

_DAY = 86_400


def note_model(library: ModuleType) -> Any:
    class Note(library.Model):
        note_id = library.KeyField()
        agent_id = library.KeyField()
        content = library.StringField(default="")
        importance = library.FloatField(default=1.0)
        relevance = library.DecayingSortedField(
            base_score_field="importance", partition_by="agent_id"
        )
        confidence = library.ConfidenceField()
        validity = library.ValidityField()
        keywords = library.BM25Field(source="content")
        links = library.CoOccurrenceField()

    return Note


def assembler(library: ModuleType, model: Any) -> Callable[[str], str]:
    recipes = importlib.import_module(f"{library.__name__}.recipes")
    assemble = recipes.ContextAssembler(model, score_weights={"relevance": 1.0}).assemble
    return lambda topic: assemble(query_cues={"topic": topic}, agent_id="a").formatted


def in_batches(library: ModuleType, write: Callable[[Any, Any], object], items: Iterable) -> None:
    """Calls `write(item, pipeline)` for each item."""
    items = iter(items)
    while chunk := list(islice(items, 500)):
        pipeline = library.batch()
        for item in chunk:
            write(item, pipeline)
        pipeline.execute()


class Notes:
    """A fifth of the records have evidence, a tenth are closed, and a tenth have ten edges each.

    With the same arguments, both libraries get the same records and the same queries.
    """

    def __init__(self, library: ModuleType, shape: str = "mixed", now: float | None = None) -> None:
        self.library, self.model, self.size = library, note_model(library), 0
        self._shape, self._now, self._rng = shape, now or time.time(), random.Random(0)
        self._graph = self.model._meta.fields["links"]

    def new(self) -> Any:
        rng, self.size = self._rng, self.size + 1
        days = 3 + rng.random() / 1000 if self._shape == "same-age" else rng.uniform(1, 365)
        return self.model(
            note_id=f"n{self.size:07}",
            agent_id="a",
            content=corpus.line(rng),
            importance=1.0 if self._shape == "same-importance" else rng.uniform(0.1, 1),
            relevance=self._now - days * _DAY,
        )

    def grow(self, size: int) -> None:
        while self.size < size:
            self._add([self.new() for _ in range(min(size - self.size, 20_000))])

    def _add(self, notes: list[Any]) -> None:
        library, rng, tenth = self.library, self._rng, len(notes) // 10
        in_batches(library, lambda note, to: note.save(to, skip_auto_now=True), notes)
        observed = rng.sample(notes, 2 * tenth)
        in_batches(library, lambda note, to: self._observe(note, rng.random(), to), observed)
        closed = rng.sample(notes, tenth * (9 if self._shape == "superseded" else 1))
        close = library.SupersessionProtocol.invalidate
        in_batches(library, lambda note, to: close(note, pipeline=to), closed)
        nodes = [note.db_key.redis_key for note in notes[:tenth]]
        edges = [(*rng.sample(nodes, 2), rng.uniform(0.2, 0.9)) for _ in range(5 * tenth)]
        in_batches(library, lambda edge, to: self._graph.link(self.model, *edge, to), edges)

    def _observe(self, note: Any, signal: float = 0.9, pipeline: Any = None) -> None:
        self.library.ConfidenceField.update_confidence(note, "confidence", signal, pipeline)

    def _top(self) -> list[Any]:
        return self.model.query.filter(agent_id="a").top_by_decay(n=10)

    def operation(self, name: str) -> Callable[[], object]:
        """Prepares the inputs of an operation. Each call of the result takes the next one."""
        return in_turn(*getattr(self, f"_{name}")(random.Random(2)))

    def _top_by_decay(self, _: random.Random) -> tuple[Callable, list]:
        return lambda _: _read(self._top()), [None]

    def _composite_score(self, _: random.Random) -> tuple[Callable, list]:
        def ranked(weight: float) -> object:
            weights = {"relevance": 0.7, "confidence": weight}
            return _read(self.model.query.filter(agent_id="a").composite_score(weights, limit=10))

        return ranked, [hundredths / 100 for hundredths in range(10, 31)]

    def _write_then_top(self, _: random.Random) -> tuple[Callable, list]:
        return lambda note: (self._observe(note), _read(self._top()))[1], self._top()

    def _assemble(self, _: random.Random) -> tuple[Callable, list]:
        return assembler(self.library, self.model), corpus.questions(200)

    def _bm25_search(self, _: random.Random) -> tuple[Callable, list]:
        search = self.library.BM25Field.search
        return lambda text: search(self.model, "keywords", text), corpus.questions(200)

    def _never_record_4k(self, rng: random.Random) -> tuple[Callable, list]:
        scan = importlib.import_module(f"{self.library.__name__}.privacy").scan_never_record
        pages = [" ".join(corpus.line(rng) for _ in range(60))[:4096] for _ in range(200)]
        return lambda page: scan(page).blocked, pages

    def _propagate(self, rng: random.Random) -> tuple[Callable, list]:
        nodes = self._keys(min(self.size, 20_000) // 10)
        seeds = [rng.sample(nodes, 5) for _ in range(200)]
        return lambda start: self._graph.propagate(self.model, start, depth=2), seeds

    def _save(self, _: random.Random) -> tuple[Callable, list]:
        return lambda note: note.save(skip_auto_now=True), [self.new() for _ in range(200)]

    def _update_confidence(self, rng: random.Random) -> tuple[Callable, list]:
        keys = rng.sample(self._keys(min(self.size, 20_000)), 200)
        return self._observe, [self.model.query.get(redis_key=key) for key in keys]

    @staticmethod
    def _keys(count: int) -> list[str]:
        return [f"Note:a:n{number:07}" for number in range(1, count + 1)]


def _read(notes: list[Any]) -> list[tuple[str, int]]:
    """Uses each record, since Popoto decodes a field only when it is read."""
    return [(note.note_id, len(note.content)) for note in notes]
