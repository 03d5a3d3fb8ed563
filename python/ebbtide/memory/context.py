"""Decides which hits are worth a model's attention, and fits them into a budget as dated lines."""

import heapq
from collections.abc import Sequence
from datetime import date
from functools import partial
from typing import NamedTuple

from ebbtide import _core
from ebbtide.memory.results import Context, Entry, Hit
from ebbtide.privacy import fence
from ebbtide.retrieval import budget
from ebbtide.retrieval.budget import TokenCounter

# Relevances add up to the number of hits that can be expected to help. Below this, none is shown.
LEAST_EXPECTED = 0.25
# Nor is a hit that is less likely to help than this.
LEAST_RELEVANCE = 0.012

# A context looks at one hit for each of this many tokens, within these bounds.
_TOKENS_PER_HIT, FEWEST_HITS, _MOST_HITS = 25, 10, 200
# The budget is shared among one hit for each of this many tokens. Later ones get what is left.
_TOKENS_PER_SHARE = 72
# A text up to this long is never cut.
_SHORT_TOKENS = 40
# An assistant's reply keeps the sentences that are worth this much of its best one.
_WORTH_KEEPING = 0.5
_MOST_DATES = 5
AMENDED = "amended later"
# The metadata in which a paragraph has its document's title.
DOCUMENT = "document"


class Offer(NamedTuple):
    """A hit, the question that it answers, its document's title, and each day that it was said."""

    hit: Hit
    question: str | None = None
    title: str | None = None
    days: Sequence[date] = ()
    language: str = "english"
    source: str | None = None
    # An amendment also takes the relevance of what it amends, which must not count twice.
    own_relevance: float = 0.0


def hits_for(max_tokens: int) -> int:
    return min(max(max_tokens // _TOKENS_PER_HIT, FEWEST_HITS), _MOST_HITS)


def expected(offers: Sequence[Offer]) -> float:
    return sum(heapq.nlargest(FEWEST_HITS, (offer.own_relevance for offer in offers)))


def helpful(offers: list[Offer]) -> list[Offer]:
    """Those of one bank that are likely enough to help."""
    if expected(offers) < LEAST_EXPECTED:
        return []
    return [offer for offer in offers if offer.hit.relevance >= LEAST_RELEVANCE]


def merged(banks: Sequence[tuple[str, list[Offer]]]) -> list[Offer]:
    """Each bank's offers stay in their order. A text that several banks hold is offered once."""
    if len(banks) == 1:
        return banks[0][1]
    named = ([offer._replace(source=name) for offer in offers] for name, offers in banks)
    first: dict[tuple[str | None, str], Offer] = {}
    for offer in heapq.merge(*named, key=lambda offer: -offer.hit.relevance):
        first.setdefault((offer.hit.speaker, offer.hit.text), offer)
    return list(first.values())


def _line(
    notes: Sequence[str | None], who: Sequence[str | None], question: str | None, text: str
) -> str:
    lead = ", ".join(filter(None, [*who, question and f'asked "{question}"']))
    return fence.item(f"[{', '.join(filter(None, notes))}] {lead}{': ' * bool(lead)}{text}")


def quoted(entry: Entry, who: str | None, question: str | None, text: str) -> str:
    """A part of an entry, as a dated line."""
    notes = [entry.at.date().isoformat(), entry.amended_by and AMENDED]
    return _line(notes, [who], question, text)


def _when(offer: Offer) -> str:
    days = [day.isoformat() for day in dict.fromkeys(offer.days or [offer.hit.at.date()])]
    listed = ", ".join(days) if len(days) <= _MOST_DATES else f"{days[0]} to {days[-1]}"
    return f"{len(offer.days)} times: {listed}" if len(offer.days) > 1 else listed


def _title(offer: Offer) -> str | None:
    """A file's paragraphs have theirs with them. Any other document has only its heading."""
    hit = offer.hit
    own = hit.metadata.get(DOCUMENT) if hit.thread and hit.speaker == "user" else None
    return own if isinstance(own, str) else offer.title


def _item(offer: Offer, text: str) -> str:
    hit = offer.hit
    notes = [
        _when(offer),
        hit.amended_by and AMENDED,
        offer.source and f"from {offer.source}",
    ]
    title = _title(offer)
    is_untitled = title is None or text.lstrip("# ").startswith(title)
    who = [hit.speaker if title is None else None, None if is_untitled else f'In "{title}"']
    return _line(notes, who, offer.question, text)


def _whole(hit: Hit) -> str:
    return budget.marked(hit.text, hit.span[0] > 0, True) if hit.span else hit.text


def _allowances(offers: Sequence[Offer], room: int, count: TokenCounter) -> list[float]:
    """The tokens for each text. Likelier hits get more, and short ones leave theirs to the rest."""
    sharing = offers[: max(room // _TOKENS_PER_SHARE, 1)]
    left: float = room - sum(count(_item(offer, "")) + 1 for offer in sharing)
    weights = [max(offer.hit.relevance, LEAST_RELEVANCE) ** 0.5 for offer in sharing]
    needs, total = [count(_whole(offer.hit)) for offer in sharing], sum(weights)
    allowances = [0.0] * len(offers)
    for at in sorted(range(len(sharing)), key=lambda at: needs[at] / weights[at]):
        allowances[at] = min(needs[at], left * weights[at] / total + 1e-6)
        left, total = left - allowances[at], total - weights[at]
    spare = max(left, 0.0)
    for at in range(len(sharing), len(offers)):
        allowances[at] = min(count(_whole(offers[at].hit)), spare)
        spare -= allowances[at]
    return allowances


def _shortened(query: str, offer: Offer, allowance: float, count: TokenCounter) -> str:
    """The text, or the sentences of it that matter."""
    hit, whole = offer.hit, _whole(offer.hit)
    is_padded = hit.role == "assistant" and "assistant_asked" not in hit.why
    if (tokens := budget.estimate_tokens(whole)) <= _SHORT_TOKENS or not (
        is_padded or count(whole) > allowance
    ):
        return whole
    allowance = max(allowance, _SHORT_TOKENS * count(whole) / tokens)
    sentences = _core.best_sentences(query, hit.text, offer.language)
    sentences.sort(key=lambda sentence: -sentence[2])
    least = sentences[0][2] * _WORTH_KEEPING * is_padded
    kept: list[tuple[int, int]] = []
    for start, end, worth in sentences:
        cost = count(hit.text[start:end])
        if not kept and cost > 2 * allowance:
            focus = budget.focus_of(hit.text, hit.why.terms, start)
            cut = budget.cut_to_fit(hit.text, focus, lambda text: count(text) <= 2 * allowance)  # noqa: B023
            return cut or whole
        if not kept or (worth >= least and cost <= allowance):
            kept.append((start, end))
            allowance -= cost
    if len(kept) == len(sentences):
        return whole
    leads = (lead for start, _ in kept for lead in _core.leads_before(hit.text, start))
    apart = {lead for lead in leads if not any(a <= lead[0] < b for a, b in kept)}
    return budget.joined(hit.text, sorted({*kept, *apart}))


def render(
    query: str, offers: Sequence[Offer], max_tokens: int, count: TokenCounter, *heading: str
) -> Context:
    """The oldest line comes first, so that the last word is the latest.

    A hit that does not fit is passed over, with what it amends. The best is cut instead.
    """
    lines: list[tuple[float, int, str]] = []
    shown: list[Hit] = []

    def line(offer: Offer, text: str) -> tuple[float, int, str]:
        # Of two at one time, an amendment is offered first, and must be read last.
        return offer.hit.at.timestamp(), -len(lines), _item(offer, text)

    def block(*more: tuple[float, int, str]) -> str:
        return fence.enclose([*heading, *(item for *_, item in sorted([*lines, *more]))])

    def fits(offer: Offer, text: str) -> bool:
        # Counts need not add up across lines, so the whole block is counted.
        return count(block(line(offer, text))) <= max_tokens

    passed_over: set[str | None] = set()
    allowances = _allowances(offers, max_tokens - count(block()), count) if offers else []
    for offer, allowance in zip(offers, allowances, strict=True):
        hit = offer.hit
        text = None if hit.amended_by in passed_over else _shortened(query, offer, allowance, count)
        if text is not None and not fits(offer, text):
            focus = budget.focus_of(hit.text, hit.why.terms)
            text = None if lines else budget.cut_to_fit(hit.text, focus, partial(fits, offer))
        if text is None:
            passed_over.add(hit.id)
        else:
            lines.append(line(offer, text))
            shown.append(hit)
    return Context(block() if lines else "", shown)
