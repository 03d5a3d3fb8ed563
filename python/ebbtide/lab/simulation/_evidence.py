"""What the simulator cannot price: how much of a set's evidence each strategy leaves in reach."""

import statistics
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from typing import Any

from ebbtide import _core
from ebbtide.compaction import compact
from ebbtide.compaction.items import Item, read_items
from ebbtide.compaction.rules import Strategy
from ebbtide.conversation.messages import Message
from ebbtide.lab._evaluation.sets import NO_TIME, Case
from ebbtide.lab._scratch import reached_store, scratch_bank
from ebbtide.lab.simulation.parameters import Parameters
from ebbtide.lab.simulation.simulator import played, simulate, turns_of
from ebbtide.memory import Memory
from ebbtide.retrieval.budget import estimate_tokens

SHARES = ("in_context", "quoted", "recalled", "reachable")

_SCALED = ("interval", "merge_above", "system_tokens", "min_cached", "retrieval_full_at")
# A shorter sentence, such as "Thanks!", may be in a summary by another turn's doing.
_SHORTEST_QUOTE = 30


def scaled_to(window: int) -> Parameters:
    """The usual parameters, with those that go with the window shrunk as much as it is."""
    usual = Parameters()
    scale = window / usual.window
    sizes: dict[str, Any] = {name: max(round(getattr(usual, name) * scale), 1) for name in _SCALED}
    return replace(usual, window=window, coefficient=usual.coefficient * scale, **sizes)


def measure(
    url: str | None,
    cases: list[Case],
    strategies: list[Strategy],
    parameters: Parameters,
    hits: int,
    language: str,
    tick: Callable[[], object],
) -> list[dict[str, Any]]:
    """A row for each strategy. Shares are means over questions, and the rest sums over cases."""
    now, rows = NO_TIME, []
    with reached_store(url, lambda: now) as store:
        for strategy in strategies:
            shares: list[dict[str, float]] = []
            cost, compactions, final = 0.0, 0, []
            for case in cases:
                now = case.asked_at
                items = read_items(_as_chat(case.messages), estimate_tokens)
                with scratch_bank(store) as name:
                    memory = Memory(name, store=store, language=case.language or language)
                    context, count = _play(items, strategy, parameters, memory)
                    shares += _shares(case, context, memory, hits)
                run = simulate(played(turns_of(items), parameters), strategy, parameters)
                cost, compactions = cost + run.totals()["total_cost"], compactions + count
                final.append(sum(item.tokens for item in context))
                tick()
            means = {name: statistics.fmean(one[name] for one in shares) for name in SHARES}
            sums = {"cost": cost, "compactions": compactions}
            rows.append(
                {"strategy": strategy.name, **means, **sums, "context": statistics.fmean(final)}
            )
    return rows


def _as_chat(messages: list[Message]) -> list[Message]:
    """Between people, the first speaker stands for the user and the others for the model."""
    if any(message.role != "user" for message in messages):
        return messages
    first = messages[0].speaker
    return [one if one.speaker == first else replace(one, role="assistant") for one in messages]


def _play(
    items: list[Item], strategy: Strategy, parameters: Parameters, memory: Memory
) -> tuple[list[Item], int]:
    """The context after the last message, and how often it was compacted on the way."""
    rules = parameters.rules()
    options = asdict(rules)
    options.update(reserved_tokens=parameters.system_tokens, thread="chat")
    context: list[Item] = []
    compactions = 0
    for item in items:
        context.append(item)
        size = parameters.system_tokens + sum(one.tokens for one in context)
        # This spares `compact` from counting the whole context again for every message.
        if rules.is_due(strategy, size, sum(one.tokens for one in context if not one.summary)):
            messages = [one.original for one in context]
            messages, report = compact(messages, strategy.name, memory=memory, **options)
            context = read_items(messages, estimate_tokens)
            compactions += bool(report.replaced)
    return context, compactions


def _shares(case: Case, context: list[Item], memory: Memory, n: int) -> Iterator[dict[str, float]]:
    kept = {item.message.id for item in context}
    summaries = "\n".join(item.summary.body for item in context if item.summary)
    quoted = {one.id for one in case.messages if _is_quoted(one.text, summaries)} - kept
    for question in case.questions:
        recalled = {hit.source_id for hit in memory.recall(question.text, n)}
        yield {
            name: len(question.evidence & ids) / len(question.evidence)
            for name, ids in zip(SHARES, (kept, quoted, recalled, kept | recalled), strict=True)
        }


def _is_quoted(text: str, summaries: str) -> bool:
    sentences = (" ".join(sentence.split()) for sentence in _core.split_sentences(text))
    return any(len(one) >= _SHORTEST_QUOTE and one in summaries for one in sentences)
