"""Prices a conversation under a strategy. The cost model follows TagloGit/compact-sim."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ebbtide.compaction.items import Item
from ebbtide.compaction.rules import Strategy, counted
from ebbtide.lab.simulation.parameters import Parameters


class Turn(NamedTuple):
    """`kind` is system, user, assistant, reasoning, tool_call or tool_result."""

    kind: str
    tokens: int


def made_up(p: Parameters) -> Iterator[Turn]:
    """An agent at work, with a word from its user now and then."""
    yield Turn("system", p.system_tokens)
    for done in range(p.cycles):
        if done % p.user_every == 0:
            yield Turn("user", p.user_tokens)
        yield Turn("assistant", p.assistant_tokens)
        if math.floor(p.reasoning_share * (done + 1)) > math.floor(p.reasoning_share * done):
            yield Turn("reasoning", p.reasoning_tokens)
        yield Turn("tool_call", p.tool_call_tokens)
        yield Turn("tool_result", p.tool_result_tokens)


def turns_of(items: list[Item]) -> list[Turn]:
    """A real conversation's sizes. One reply is one call, with its thinking and its tool calls.

    Between people, the first speaker stands for the user and the others for the model.
    """
    is_between_people = all(item.message.role != "assistant" for item in items)
    user = next((item.message.speaker for item in items if item.message.speaker), None)
    turns: list[Turn] = []
    for item in items:
        role, speaker, tokens = item.message.role, item.message.speaker, item.tokens
        if role in ("system", "developer"):
            kind = "system"
        elif item.is_result:
            kind = "tool_result"
        elif role == "assistant" or (is_between_people and speaker not in (None, user)):
            kind = "assistant"
            if turns and turns[-1].kind == kind:
                tokens += turns.pop().tokens
        else:
            kind = "user"
        turns.append(Turn(kind, tokens))
    return turns


def played(recorded: list[Turn] | None, p: Parameters) -> list[Turn]:
    """Transcripts often leave the system prompt out, though every call paid for it."""
    if recorded is None:
        return list(made_up(p))
    has_prompt = any(turn.kind == "system" for turn in recorded)
    return recorded if has_prompt else [Turn("system", p.system_tokens), *recorded]


CAVEAT = "Lost information is not priced, so harsh compaction looks better than it is."

_CALLS = ("assistant", "reasoning")
_MILLION, _WORD = 1e6, 0xFFFFFFFF


class PricedTurn(NamedTuple):
    """One message. `context` is the size after any compaction. Costs are in dollars."""

    kind: str
    tokens: int
    context: int
    summary: int | None
    cache_hit: int
    cache_write: int
    uncached: int
    input_cost: float
    output_cost: float
    compaction_cost: float
    retrieval_cost: float

    @property
    def cost(self) -> float:
        return self.input_cost + self.output_cost + self.compaction_cost + self.retrieval_cost


@dataclass(frozen=True, slots=True)
class Run:
    strategy: str
    steps: list[PricedTurn]
    archive_tokens: int

    def totals(self) -> dict[str, float]:
        steps = self.steps
        rates = [s.cache_hit / max(s.context, 1) for s in steps if s.kind in _CALLS]
        parts = ("input_cost", "output_cost", "compaction_cost", "retrieval_cost")
        return {
            "total_cost": round(sum(step.cost for step in steps), 9),
            **{name: round(sum(getattr(step, name) for step in steps), 9) for name in parts},
            "peak_context": max(step.context for step in steps),
            "compactions": sum(step.summary is not None for step in steps),
            "mean_hit_rate": round(sum(rates) / max(len(rates), 1), 9),
            "archive_tokens": self.archive_tokens,
        }


def mulberry32(state: int) -> Iterator[float]:
    """The generator that the published costs were drawn with."""
    while True:
        state = (state + 0x6D2B79F5) & _WORD
        mixed = (state ^ state >> 15) * (state | 1) & _WORD
        mixed ^= (mixed + (mixed ^ mixed >> 7) * (mixed | 61)) & _WORD
        yield (mixed ^ mixed >> 14) / (_WORD + 1)


def simulate(turns: Iterable[Turn], strategy: Strategy, parameters: Parameters) -> Run:
    context = _Context(strategy, parameters)
    steps = [context.add(turn) for turn in turns]
    return Run(strategy.name, steps, sum(context.archive))


class _Context:
    """The system prompt, then summaries, then new messages."""

    def __init__(self, strategy: Strategy, parameters: Parameters) -> None:
        self._strategy, self._p, self._rules = strategy, parameters, parameters.rules()
        self._draws = mulberry32(parameters.random_state)
        self._size = self._new = self._new_results = self._compacted = 0
        self._summaries: list[int] = []
        # What is unchanged of the last call's context. None before the first call.
        self._prefix: int | None = None
        self.archive: list[int] = []

    def add(self, turn: Turn) -> PricedTurn:
        p, (kind, tokens) = self._p, turn
        if kind == "tool_result":
            tokens = math.ceil(tokens / p.tool_ratio) if p.tool_compression else tokens
            self._new_results += tokens
        self._size += tokens
        self._new += 0 if kind == "system" else tokens
        summary, compaction = None, 0.0
        if self._new and self._rules.is_due(self._strategy, self._size, self._new):
            summary, compaction = self._compact()
        hit = write = uncached = 0
        output = retrieval = 0.0
        if kind in _CALLS:
            hit, write, uncached = self._cached(tokens if summary is None else summary)
            output, retrieval = p.output_price * tokens, self._retrieval()
        read = p.input_price * (p.cache_hit_factor * hit + p.cache_write_factor * write + uncached)
        costs = (cost / _MILLION for cost in (read, output, compaction, retrieval))
        return PricedTurn(kind, tokens, self._size, summary, hit, write, uncached, *costs)

    def _compact(self) -> tuple[int, float]:
        """The new summary's size, and its cost."""
        plan = self._rules.plan(self._strategy, self._summaries, self._new, self._compacted)
        replaced = self._new + (sum(self._summaries) if plan.rolls else 0)
        gone = counted(self._strategy, replaced, self._new_results)
        self._compacted += gone
        if self._strategy.archives and gone:
            self.archive.append(gone)
        self._summaries = [*([] if plan.rolls else self._summaries), plan.tokens]
        if self._prefix is not None:
            self._prefix = min(self._prefix, self._size - replaced)
        self._size += plan.tokens - replaced
        self._new = self._new_results = 0
        p = self._p
        return plan.tokens, p.summary_input_price * replaced + p.summary_output_price * plan.tokens

    def _cached(self, last: int) -> tuple[int, int, int]:
        """The tokens of a call that hit the cache, that are written to it, and that pass it by."""
        prefix, size, self._prefix = self._prefix, self._size, self._size
        if (size if prefix is None else prefix) < self._p.min_cached:
            return 0, 0, size
        hit = prefix or 0
        write = size - hit - last
        if self._p.reliability < 1 and hit and next(self._draws) >= self._p.reliability:
            return 0, write, hit + last
        return hit, write, last

    def _retrieval(self) -> float:
        p = self._p
        chance = p.retrieval_chance * min(1, self._compacted / p.retrieval_full_at)
        if not self.archive or next(self._draws) >= chance:
            return 0.0
        if self._strategy.has_subagent:
            grep = p.grep_input * p.input_price + p.grep_output * p.output_price
            expand = p.expand_input * p.input_price + p.expand_output * p.output_price
            return p.grep_share * grep + (1 - p.grep_share) * expand
        cost = p.retrieval_input * p.input_price + p.retrieval_output * p.output_price
        if self._strategy.has_levels:
            cost *= 1 + sum(n * size for n, size in enumerate(self.archive)) / sum(self.archive)
        return cost
