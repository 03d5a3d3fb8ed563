"""What holds now in a bank, as quoted lines: its profile, its rules, and what a request needs.

rust/core/src/standing chooses the lines. A person can reject any of them.
"""

import heapq
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from ebbtide import _core
from ebbtide.constants import MAX_TEXT_BYTES
from ebbtide.conversation.paragraphs import with_leads
from ebbtide.memory.bank import Bank
from ebbtide.memory.context import Offer, quoted
from ebbtide.memory.results import Context, Hit
from ebbtide.memory.schema import to_hit
from ebbtide.memory.scope import Scope
from ebbtide.privacy import fence
from ebbtide.retrieval import budget
from ebbtide.retrieval.budget import TokenCounter
from ebbtide.retrieval.recall import Match, Why
from ebbtide.store import operations
from ebbtide.store.cells import REJECTED, unpack_row, unscored
from ebbtide.store.mirror import Condition
from ebbtide.store.table import Step

# The profile's headings in their order, each with the model's subjects that go under it.
_HEADINGS = {
    "Health and safety": "allergy medication health",
    "Food": "diet",
    "Who they are": "identity contact",
    "Home": "home",
    "Work": "work schedule",
    "Family and friends": "partner family pets people",
    "Money and things": "money transport things",
    "Likes": "hobby taste",
    "How to answer": "style",
    "Projects": "architecture convention decision",
}
_HEADING_OF = {subject: name for name, held in _HEADINGS.items() for subject in held.split()}
_NEEDS_TOKENS, _LEAST_PINNED_TOKENS = 250, 24
# A context never cuts a text of up to this length.
_WHOLE_CHARS = 160


class Line(NamedTuple):
    """A statement, quoted. `id` is its entry's, with "@" and its place if that has several."""

    id: str
    hit: Hit
    text: str
    subject: str
    question: str | None
    span: tuple[int, int]

    @property
    def heading(self) -> str:
        return _HEADING_OF[self.subject]

    def item(self, text: str | None = None) -> str:
        name = self.hit.speaker if _core.is_named(self.hit.speaker or "") else None
        who = "agreed with the assistant" if self.hit.role == "assistant" else name
        return quoted(self.hit, who, self.question, self.text if text is None else text)


def lines(
    bank: Bank,
    digest: object,
    max_tokens: int,
    scope: Scope | None = None,
    among: Condition | None = None,
) -> list[Line]:
    """Best first, and a little more than fits. `digest` is as in rust/core/src/standing."""
    found = bank.standing("digest", (digest, max_tokens), scope, among)
    made = []
    for id, row, (start, end), is_alone, subject, amended_by, question, need in found:
        hit = to_hit(Match(unscored(id, row), (start, end), Why({}), need), bank.settings.zone)
        if amended_by != hit.amended_by:
            hit = replace(hit, amended_by=amended_by)
        whole = unpack_row(row)["text"][1:] if hit.span else hit.text.encode()
        text = with_leads(whole[:start].decode(), whole[start:end].decode())
        made.append(
            Line(id if is_alone else f"{id}@{start}", hit, text, subject, question, (start, end))
        )
    return made


def grouped(found: Iterable[Line]) -> dict[str, list[Line]]:
    """Under each heading the oldest comes first, so that the last word is the latest."""
    groups: dict[str, list[Line]] = {heading: [] for heading in _HEADINGS}
    for line in sorted(found, key=lambda line: (line.hit.at, not line.hit.amended_by, line.span)):
        groups[line.heading].append(line)
    return {heading: held for heading, held in groups.items() if held}


def profile(bank: Bank, max_tokens: int, count: TokenCounter, scope: Scope) -> Context:
    """A pinned line is cut to leave room for others. Any other is whole, or left out."""
    found = lines(bank, "profile", max_tokens, scope)
    room = max_tokens - count(fence.enclose([""]))
    pinned = list({line.hit.id: line for line in found[::-1] if line.hit.pinned}.values())[::-1]
    others = [line for line in found if line not in pinned]
    is_tight = sum(_cost(line, count) for line in pinned) > room
    items: dict[str, str] = {}
    shown: list[Line] = []
    for at, line in enumerate(pinned + others):
        is_first = all(one.heading != line.heading for one in shown)
        heading = count(f"{line.heading}:\n") if is_first else 0
        item: str | None = line.item()
        if at < len(pinned) and is_tight:
            item = _cut(line, pinned[at + 1 :], (room - heading) // (2 if others else 1), count)
        if item and (cost := heading + count(item + "\n")) <= room:
            room, items[line.id] = room - cost, item
            shown.append(line)
    # A counter need not add up across lines.
    while shown:
        if count(text := _written(shown, items)) <= max_tokens:
            return Context(text, list({line.hit.id: line.hit for line in shown}.values()))
        shown.pop()
    return Context("", [])


def _cost(line: Line, count: TokenCounter) -> int:
    return count(f"{line.heading}:\n") + count(f"{line.item()}\n")


def _cut(line: Line, waiting: list[Line], room: int, count: TokenCounter) -> str | None:
    """A pinned line leaves the later pinned ones what they need, up to an equal share each."""
    share = room // (len(waiting) + 1)
    left = room - sum(min(_cost(one, count), share) for one in waiting)
    fits = partial(_fits, line, max(left, min(room, _LEAST_PINNED_TOKENS)), count)
    text = line.text if fits(line.text) else budget.cut_to_fit(line.text, 0, fits)
    return line.item(text) if text else None


def _fits(line: Line, room: int, count: TokenCounter, text: str) -> bool:
    return count(line.item(text) + "\n") <= room


def _written(shown: list[Line], items: Mapping[str, str]) -> str:
    groups = grouped(shown).items()
    return fence.enclose(
        part for name, held in groups for part in (f"{name}:", *(items[one.id] for one in held))
    )


def with_needs(bank: Bank, query: str, scope: Scope, offers: list[Offer]) -> list[Offer]:
    """The offers, with what must be borne in mind for the request. That ranks by its own chance."""
    needed: dict[str, list[Line]] = {}
    for line in lines(bank, {"needs": query}, _NEEDS_TOKENS, scope):
        needed.setdefault(line.hit.id, []).append(line)
    recalled = {offer.hit.id: offer for offer in offers}
    brought = [_offer(its, recalled.get(id)) for id, its in needed.items()]
    ranked = heapq.merge(brought, offers, key=lambda offer: -offer.hit.relevance)
    first = {offer.hit.id: offer for offer in brought}
    return list({one.hit.id: first.get(one.hit.id, one) for one in ranked}.values())


def _offer(its: list[Line], recalled: Offer | None) -> Offer:
    """Of a long entry just those lines, which a cut by the query's words might leave out."""
    offer = recalled or Offer(its[0].hit, its[0].question)
    hit = replace(offer.hit, relevance=max(offer.hit.relevance, its[0].hit.relevance))
    if len(hit.text) > _WHOLE_CHARS:
        hit = replace(hit, text=" … ".join(line.text for line in its), span=None)
    return offer._replace(hit=hit)


def place_of(bank: Bank, id: str) -> tuple[str, int, float]:
    """The entry that a line's id names, and the bytes of it that the line takes."""
    entry, _, start = id.rpartition("@")
    if entry and start.isascii() and start.isdigit() and bank.stored(id) is None:
        return entry, int(start), int(start) + 1.0
    return id, 0, float(MAX_TEXT_BYTES)


def rejection(bank: Bank, id: str) -> Step[Any]:
    entry, start, end = place_of(bank, id)
    return operations.save(bank.table, entry, exists=True, set={f"{REJECTED}{start}": end})
