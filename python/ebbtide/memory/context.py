"""Renders hits as dated lines inside the fence, within a token budget."""

from functools import partial

from ebbtide.memory.results import Context, Entry, Hit
from ebbtide.privacy import fence
from ebbtide.retrieval import budget
from ebbtide.retrieval.budget import TokenCounter

# A context looks at one hit for each of this many tokens, within these bounds.
_TOKENS_PER_HIT, _FEWEST_HITS, _MOST_HITS = 25, 10, 200


def hits_for(max_tokens: int) -> int:
    return min(max(max_tokens // _TOKENS_PER_HIT, _FEWEST_HITS), _MOST_HITS)


def dated(entry: Entry, text: str, is_amended: bool) -> str:
    return fence.item(f"[{entry.at.date().isoformat()}{', amended later' * is_amended}] {text}")


def _item(hit: Hit, text: str) -> str:
    speaker = f"{hit.speaker}: " if hit.speaker else ""
    return dated(hit, speaker + text, bool(hit.amended_by))


def render(hits: list[Hit], max_tokens: int, count: TokenCounter, *heading: str) -> Context:
    """A hit that does not fit is passed over, with what it amends. The best is cut instead."""
    items: list[str] = []
    shown: list[Hit] = []

    def fits(hit: Hit, text: str) -> bool:
        # Counts need not add up across lines, so the whole block is counted.
        return count(fence.enclose([*heading, *items, _item(hit, text)])) <= max_tokens

    passed_over: set[str | None] = set()
    for hit in hits:
        if hit.amended_by in passed_over:
            passed_over.add(hit.id)
            continue
        text: str | None = budget.marked(hit.text, hit.span[0] > 0, True) if hit.span else hit.text
        if not fits(hit, str(text)):
            focus = budget.focus_of(hit.text, hit.why.terms)
            text = None if items else budget.cut_to_fit(hit.text, focus, partial(fits, hit))
        if text is None:
            passed_over.add(hit.id)
        else:
            items.append(_item(hit, text))
            shown.append(hit)
    return Context(fence.enclose([*heading, *items]) if items else "", shown)
