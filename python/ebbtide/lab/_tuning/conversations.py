"""Tier 4: `SubconsciousMemory` over three conversations, whose sentences are model-labelled.

A fixture has `turns`, each with the `user`'s words and a `reply` of `[sentence, fact]` pairs. A
sentence with no fact is noise. A turn may give the `days` since the last, an `importance`, the
facts that it `needs`, and those that it `overturns`. `briefing` grades what matters at the end.
"""

import itertools
import json
import logging
import statistics
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.fields.decaying_sorted_field import DecayingSortedField
from ebbtide.fields.write_filter import WriteFilterMixin
from ebbtide.lab._tuning.knobs import declared_constants
from ebbtide.lab._tuning.trial import Gains, Scenario, Trial, f1
from ebbtide.models.plain_fields import KeyField
from ebbtide.recipes.context_assembler import AssemblyResult
from ebbtide.recipes.default_memory import DefaultMemory
from ebbtide.recipes.subconscious_memory import SubconsciousMemory
from ebbtide.retrieval.budget import estimate_tokens

_AGENT = "agent"


@cache
def fixture(name: str) -> Any:
    return json.loads((Path(__file__).with_name("fixtures") / f"{name}.json").read_bytes())


@lru_cache(maxsize=16)
def _declare(constants: tuple[float, ...]) -> Any:
    """`DefaultMemory` with a write filter, and with keys that are the same in every run."""
    body: dict[str, Any] = {
        "memory_id": KeyField(default=lambda: f"{next(model.serials):04}"),
        "relevance": DecayingSortedField(base_score_field="importance", partition_by="agent_id"),
        "confidence": ConfidenceField(),
        "compute_filter_score": lambda memory: memory.importance,
        "_max_records_per_agent": 0,
    }
    model: Any = type("Recollection", (WriteFilterMixin, DefaultMemory), body)
    return model


class _Agent:
    """It acts on the memories that a turn needs, and contradicts those that it knows are wrong."""

    def __init__(self, trial: Trial, turns: list[Any]) -> None:
        given, self._trial = trial.arguments, trial
        trust = given["confidence_weight"]
        model = _declare(declared_constants())
        model.serials = itertools.count()
        self.memory = SubconsciousMemory(
            model,
            _AGENT,
            {"relevance": 1 - trust, "confidence": trust},
            given["max_items"],
            given["max_tokens"],
            given["extraction_min_length"],
        )
        self._facts = {sentence: fact for turn in turns for sentence, fact in turn["reply"]}
        self._overturned: set[str] = set()
        self._shown = AssemblyResult()
        self._utilization: list[float] = []
        # The fact of each stored sentence, or None for noise.
        self.stored: list[str | None] = []

    def take(self, turn: Mapping[str, Any]) -> None:
        self._trial.wait(turn.get("days", 0.01))
        needs = dict.fromkeys(turn.get("needs", ()), 1.0)
        if needs:
            self.ask(turn["user"], needs)
        else:
            self._inject(turn["user"])
        self._overturned.update(turn.get("overturns", ()))
        for outcome, facts in (("acted", needs), ("contradicted", self._overturned)):
            records = [one for one in self._shown.records if self._facts[one.content] in facts]
            self.memory.report_outcomes(AssemblyResult(records), outcome)
        importance = turn.get("importance", self._trial.arguments["default_importance"])
        reply = " ".join(sentence for sentence, _ in turn["reply"])
        saved = self.memory.extract_memories(reply, importance)
        self.stored += [self._facts[one.content] for one in saved]

    def ask(self, words: str, gains: Gains) -> None:
        self._trial.ask(partial(self._inject, words), gains)
        middle = statistics.median([gains.get(fact or "", 0) for fact in self.stored] or [0])
        texts = [one.content for one in self._shown.records]
        spent = sum(estimate_tokens(t) for t in texts if gains.get(self._facts[t], 0) > middle)
        self._utilization.append(spent / self._trial.arguments["max_tokens"])
        self._trial.measures["token_utilization"] = statistics.fmean(self._utilization)

    def scores(self) -> list[float]:
        """The decayed importance of every memory."""
        found: list[float] = []
        query = self.memory.model_class.query.filter(agent_id=_AGENT).no_track()
        query.composite_score(
            {"relevance": 1}, len(self.stored) + 1, post_filter=lambda _, score: found.append(score)
        )
        return found

    def _inject(self, words: str) -> list[str | None]:
        self._shown = self.memory.inject_context([{"role": "user", "content": words}])[1]
        return [self._facts[one.content] for one in self._shown.records]


@contextmanager
def _without_fallback_warnings() -> Iterator[None]:
    """Small talk matches no memory, and the assembler would say so each time."""
    log = logging.getLogger("ebbtide.recipes._assembly")
    was_disabled, log.disabled = log.disabled, True
    try:
        yield
    finally:
        log.disabled = was_disabled


def converse(name: str, trial: Trial) -> None:
    turns = fixture(name)["turns"]
    agent = _Agent(trial, turns)
    with _without_fallback_warnings():
        for turn in turns:
            agent.take(turn)
    # A briefing has no topic. It is also the one question that `score_weights` ranks.
    trial.wait(1)
    agent.memory.assembler.retrieval_mode = "composite"
    agent.ask("Brief me.", fixture(name)["briefing"])
    meaningful = sum(fact is not None for turn in turns for _, fact in turn["reply"])
    right, scores = sum(fact is not None for fact in agent.stored), agent.scores()
    trial.measures |= {
        "extraction_f1": f1(right, len(agent.stored), meaningful),
        "importance_deviation": statistics.pstdev(scores or [0.0]),
        "importance_distinct": len({round(score, 6) for score in scores}),
    }


SCENARIOS = [
    Scenario(name, name, partial(converse, name))
    for name in ("support_agent", "coding_assistant", "research_agent")
]
