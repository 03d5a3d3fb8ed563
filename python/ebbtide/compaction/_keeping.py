"""Chooses the messages that a compaction must leave alone."""

from typing import NamedTuple

from ebbtide.compaction._items import Item


class Kept(NamedTuple):
    """Positions. The `tail` will age and be replaced. The `held` ones may stay for any time."""

    tail: set[int]
    held: set[int]


def kept(items: list[Item], keep_last: int) -> Kept:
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
