"""`compact`: replaces the older part of a conversation with a summary."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from ebbtide import _checks
from ebbtide.compaction._archive import Archive
from ebbtide.compaction._summarising import Summariser, checked_summariser, summarise
from ebbtide.compaction.items import Item, Summary, read_item, read_items, screened
from ebbtide.compaction.rules import Rules, Strategy, counted, strategy_named
from ebbtide.conversation.messages import Message, listed
from ebbtide.exceptions import InvalidValue
from ebbtide.llm import LLMClient
from ebbtide.memory import Memory
from ebbtide.memory.bank import bank_of
from ebbtide.privacy.firewall import OFF_THE_RECORD, Firewall, Policy
from ebbtide.retrieval.budget import TokenCounter, checked_counter
from ebbtide.store.table import run_together, several_writes

_USUAL = Rules()
# Older ids are named by the summaries that these archives hold.
_MOST_IDS = 8


@dataclass(frozen=True, slots=True, kw_only=True)
class CompactionReport:
    """What `compact` did. `replaced` and `archived` count messages, and `redacted` secrets.

    `dropped` has a reason for each message that the firewall or the archive refused.
    `over_window` is how many tokens too long the result is, for what had to be kept.
    """

    tokens_before: int
    tokens_after: int
    over_window: int = 0
    replaced: int = 0
    archived: int = 0
    archive_id: str | None = None
    summary_budget: int = 0
    summary_cut: bool = False
    redacted: int = 0
    dropped: list[str] = field(default_factory=list, hash=False)


class Compaction(NamedTuple):
    """The messages to send, and what became of the others."""

    messages: list[Any]
    report: CompactionReport


@several_writes()
class Kept(NamedTuple):
    """Positions. The `tail` will age and be replaced. The `held` ones may stay for any time."""

    tail: set[int]
    held: set[int]


def compact(
    messages: Iterable[object],
    strategy: str = "lcm-subagent",
    *,
    memory: Memory | None = None,
    thread: str | None = None,
    window: int = _USUAL.window,
    threshold: float = _USUAL.threshold,
    interval: int = _USUAL.interval,
    ratio: float = _USUAL.ratio,
    merge_above: int = _USUAL.merge_above,
    growth: Literal["fixed", "logarithmic"] = "fixed",
    coefficient: float = _USUAL.coefficient,
    keep_last: int = 4,
    reserved_tokens: int = 0,
    summariser: Summariser | LLMClient | None = None,
    token_counter: TokenCounter | None = None,
) -> Compaction:
    """A new list of the messages, compacted if it is due, and a report. The input never changes.

    A strategy that archives needs `memory`. `reserved_tokens` are those sent beside the messages,
    such as tool definitions. `summariser` is a language model's client, or a function of a list
    of `Message` and a budget in tokens. If it or the archive fails, the call raises.
    """
    chosen = strategy_named(strategy)
    compactor = _Compactor(
        chosen,
        Rules(window, threshold, interval, ratio, merge_above, growth, coefficient),
        _checked_archive(chosen, memory, thread),
        checked_summariser(summariser),
        checked_counter(token_counter),
    )
    items = read_items(listed(messages), compactor.count)
    kept = _kept(items, _checks.whole(keep_last, "keep_last", minimum=0))
    tokens = _checks.whole(reserved_tokens, "reserved_tokens", minimum=0) + _tokens(items)
    unchanged = CompactionReport(tokens_before=tokens, tokens_after=tokens)
    items, report = compactor.run(items, kept, unchanged)
    report = replace(report, over_window=max(report.tokens_after - window, 0))
    return Compaction([item.original for item in items], report)


def _checked_archive(
    strategy: Strategy, memory: Memory | None, thread: str | None
) -> Archive | None:
    if memory is None:
        if strategy.archives:
            raise InvalidValue(f"{strategy.name} archives what it replaces, so give it a memory")
        return None
    archive = Archive(memory, thread=thread)
    if strategy.archives and bank_of(memory).cap is not None:
        raise InvalidValue("max_records would evict archived messages: give a Memory without it")
    return archive


def _asks_not_to_record(item: Item) -> bool:
    verdict = Firewall(role="tool" if item.is_result else item.message.role).verdict(
        item.message.text
    )
    return verdict is not None and verdict.reason == OFF_THE_RECORD


def _tokens(items: Iterable[Item]) -> int:
    return sum(item.tokens for item in items)


@dataclass(frozen=True, slots=True)
class _Compactor:
    strategy: Strategy
    rules: Rules
    archive: Archive | None
    summariser: Summariser | None
    count: TokenCounter

    def run(
        self, items: list[Item], kept: Kept, report: CompactionReport
    ) -> tuple[list[Item], CompactionReport]:
        old = {at: item.summary for at, item in enumerate(items) if item.summary}
        fresh = set(range(len(items))) - kept.tail - kept.held - old.keys()
        if fresh and not self.archive and _asks_not_to_record(items[max(fresh)]):
            # With no bank to note the request in, it must wait for its reply.
            fresh.remove(max(fresh))
        new, tail = (_tokens(items[at] for at in some) for some in (fresh, kept.tail))
        # A long tail alone must not fire: each call would shrink the summary again, for no gain.
        pending = new + min(tail, new)
        if not (fresh and self.rules.is_due(self.strategy, report.tokens_before, pending)):
            return items, report
        earlier = old[max(old)] if old else None
        sizes = [items[at].tokens for at in old]
        plan = self.rules.plan(self.strategy, sizes, new, earlier.compacted if earlier else 0)
        going = fresh | old.keys() if plan.rolls else fresh
        summary, report = self._replace(items, going, earlier, plan.tokens, report)
        if summary is None:
            return items, report
        place = max([min(going), *(at + 1 for at in old if at not in going)])
        staying = [(at, item) for at, item in enumerate(items) if at not in going]
        before = [item for at, item in staying if at < place]
        return [*before, summary, *(item for at, item in staying if at >= place)], report

    def _replace(
        self,
        items: list[Item],
        going: set[int],
        earlier: Summary | None,
        budget: int,
        report: CompactionReport,
    ) -> tuple[Item | None, CompactionReport]:
        """Archives the messages and gives their summary, unless that would save nothing."""
        archive, archives = self.archive, self.strategy.archives
        secrets = archive.bank.secrets if archive else Policy()
        # A reply may be replaced one compaction later than the message that made it private.
        thread = archive._carryover_thread() if archive else None
        firewall = Firewall(secrets, carryover=thread.carryover() if thread else None)
        every = [screened(item, firewall) for item in items[: max(going) + 1]]
        safe, replaced = [every[at] for at in sorted(going)], [items[at] for at in sorted(going)]
        body, is_cut = summarise(safe, budget, self.summariser, self.count)
        saved = [one for one in safe if archives == "all" or (archives and one.item.is_result)]
        id = archive._id(saved, earlier) if archive and saved else None
        is_named = any(one.refusal is None for one in saved)
        state = self._summary(body, replaced, earlier, id if is_named else None)
        summary = read_item(_shaped(state.text, replaced[-1].original), self.count)
        if summary.tokens >= _tokens(replaced):
            return None, report
        refused = [one.refusal.reason for one in safe if one.refusal]
        forgotten = archive._store(id, state.level, saved) if archive and id else 0
        if thread and (steps := thread.saving(firewall.carryover)):
            run_together(steps)
        archived = sum(one.refusal is None for one in saved) - forgotten
        return summary, replace(
            report,
            tokens_after=report.tokens_before - _tokens(replaced) + summary.tokens,
            replaced=len(replaced),
            archived=archived,
            archive_id=id if archived else None,
            summary_budget=budget,
            summary_cut=is_cut,
            redacted=sum(one.redacted for one in safe),
            dropped=refused + ["forgotten"] * forgotten,
        )

    def _summary(
        self, body: str, replaced: list[Item], earlier: Summary | None, id: str | None
    ) -> Summary:
        ids = [name for item in replaced if item.summary for name in item.summary.archive_ids]
        if id:
            ids.append(id)
            if self.strategy.archives == "all":
                ids = ids[-1:] if self.strategy.has_levels else ids[-_MOST_IDS:]
        results = _tokens(item for item in replaced if item.is_result)
        compacted = counted(self.strategy, _tokens(replaced), results)
        if earlier is None:
            return Summary(body, 0, compacted, ids)
        return Summary(body, earlier.level + 1, earlier.compacted + compacted, ids)


def _shaped(text: str, like: object) -> object:
    """A user's message in the form of its neighbour. Every API takes the last of these."""
    if isinstance(like, str):
        return text
    if isinstance(like, Message):
        return Message("user", text)
    is_turn = isinstance(like, Mapping) and "text" in like and "content" not in like
    return {"role": "user", "text" if is_turn else "content": text}


def _kept(items: list[Item], keep_last: int) -> Kept:
    groups, unanswered = _groups(items)
    said = [at for at, item in enumerate(items) if item.summary is None]
    users = [at for at in said if items[at].message.role == "user"]
    # Words that ride along with a tool result must not displace the request itself.
    requests = [at for at in users if not items[at].answers][-1:]
    requests += [at for at in users if items[at].message.text][-1:]
    prompts = {at for at in said if items[at].message.role in ("system", "developer")}

    def whole(positions: list[int]) -> set[int]:
        chosen = {groups[at] for at in positions}
        return {at for at in said if groups[at] in chosen}

    tail = whole(said[max(len(said) - keep_last, 0) :]) - prompts
    return Kept(tail, (whole(requests + unanswered) | prompts) - tail)


def _groups(items: list[Item]) -> tuple[list[int], list[int]]:
    """For each message, where its inseparable run starts. Then where calls wait for results."""
    reach = list(range(len(items)))
    callers: dict[str, int] = {}
    waiting: set[tuple[int, str]] = set()
    for at, item in enumerate(items):
        # Some servers number their calls afresh in every turn, so the latest with an id counts.
        callers |= dict.fromkeys(item.calls, at)
        waiting |= {(at, id) for id in item.calls}
        for id in filter(callers.__contains__, item.answers):
            reach[callers[id]] = at
            waiting.discard((callers[id], id))
        if at and _is_one_reply(items[at - 1], item):
            reach[at - 1] = max(reach[at - 1], at)
    groups, start, end = [], 0, -1
    for at, last in enumerate(reach):
        start, end = at if at > end else start, max(end, last)
        groups.append(start)
    return groups, [at for at, _ in waiting]


def _is_one_reply(first: Item, second: Item) -> bool:
    """An API refuses reasoning without what followed it, and a call without its reasoning."""
    is_assistants = first.message.role == second.message.role == "assistant"
    return is_assistants and not (first.message.text and second.message.text)
