"""Renders hits as dated lines inside the fence, within a token budget."""

from functools import partial

from ebbtide.memory.results import Context, Hit
from ebbtide.retrieval import budget, fence
from ebbtide.retrieval.budget import TokenCounter


def _item(hit: Hit, text: str) -> str:
    speaker = f"{hit.speaker}: " if hit.speaker else ""
    return fence.item(f"[{hit.at.date().isoformat()}] {speaker}{text}")


def render(hits: list[Hit], max_tokens: int, count: TokenCounter, *heading: str) -> Context:
    """A hit that does not fit is passed over, but the best one is cut to an excerpt."""
    items: list[str] = []
    shown: list[Hit] = []

    def fits(hit: Hit, text: str) -> bool:
        # Counts need not add up across lines, so the whole block is counted.
        return count(fence.enclose([*heading, *items, _item(hit, text)])) <= max_tokens

    for hit in hits:
        text: str | None = budget.marked(hit.text, hit.span[0] > 0, True) if hit.span else hit.text
        if not fits(hit, str(text)):
            focus = budget.focus_of(hit.text, hit.why.terms)
            text = None if items else budget.cut_to_fit(hit.text, focus, partial(fits, hit))
        if text is not None:
            items.append(_item(hit, text))
            shown.append(hit)
    return Context(fence.enclose([*heading, *items]) if items else "", shown)
