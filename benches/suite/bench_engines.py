"""The hot paths that run on stored records, in each engine that has them."""

import time
from collections.abc import Callable

import ebbtide
from benches import corpus
from benches.timing import in_turn
from benches.vectors import passage_model

from . import common


class Ranking(common._HotPath):
    params = (["top_by_decay", "write_then_top", "propagate"], common.ENGINES)
    param_names = ("operation", "engine")

    def prepare(self, operation: str, _: str = "") -> Callable[[], object]:
        return self.notes.operation(operation)


class Search(Ranking):
    params = (["composite_score", "bm25_search", "assemble"],)
    param_names = ("operation",)


class Write(Ranking):
    params = (["save", "update_confidence"],)
    param_names = ("operation",)


class Gate(common._HotPath):
    """A ranking of a filtered subset: about 500 records, beside 2,000 closed ones."""

    params = (["per-member", "pre-trim"], common.ENGINES)
    param_names = ("strategy", "engine")

    def prepare(self, strategy: str, _: str) -> Callable[[], object]:
        ebbtide.Defaults.VALIDITY_GATE_PRETRIM_MAX_RATIO = 1e9 if strategy == "pre-trim" else 0
        recent = time.time() - 10 * 86_400
        return self.notes.model.query.filter(agent_id="a", relevance__gt=recent).top_by_decay


class Recall(common._HotPath):
    params = (["bank", "vectors"],)
    param_names = ("source",)

    def prepare(self, source: str) -> Callable[[], object]:
        bank, passages = ebbtide.Memory("chat"), passage_model().query
        ask = bank.recall if source == "bank" else passages.semantic_search
        return in_turn(ask, corpus.questions(50))
