"""Chooses the turns of earlier sessions that a prompt gets.

Most prompts to a coding agent need none, and nearly all share a word with some. So a turn has a
higher bar here than in a chat, unless the prompt asks what was said.
benches/played_sessions.py shows what passes it.
"""

import heapq
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ebbtide import _core
from ebbtide.coding.turns import lasting_sentences, nudge_in, reply_after
from ebbtide.memory.bank import Bank
from ebbtide.memory.context import DOCUMENT, Offer
from ebbtide.memory.results import Hit
from ebbtide.memory.sessions import TOOL_SPEAKER

# Of a turn's relevance, times the number of the prompt's words that it has.
_LEAST_WORTH, _LEAST_OF_A_PROMPT, _LEAST_IF_ASKED = 0.2, 0.3, 0.07
# The model has a briefed rule already, so only a close match repeats it.
_LEAST_OF_A_BRIEFED = 0.6
# What the relevance of an old request or reply counts for, beside that of a rule or a fact.
_OF_WHAT_IS_OVER = 0.2
_MOST_TURNS = 3
# Only the start of a longer reply is searched for its telling sentences.
_REPLY_CHARS = 2000

IsBriefed = Callable[[Hit], bool]


def chosen(
    bank: Bank, query: str, offers: list[Offer], is_briefed: IsBriefed | None
) -> list[Offer]:
    """Facts, documents and commits all stay. An amendment comes with what it amends.

    `is_briefed` is None in a session that had no briefing.
    """
    turns = [one for one in offers if _is_a_turn(one.hit)]
    stated = [one.hit for one in turns if _states_a_rule(one.hit)]
    # The requests, faults and replies of old, as opposed to what still holds.
    over = {one.hit.id for one in turns} - {id for it in stated for id in (it.id, it.amended_by)}
    if nudge := nudge_in(query):
        # A rule on commits bears on "commit it". The last commit does not.
        turns = [one for one in turns if one.hit.id not in over]
    is_asked = not nudge and _core.asks_of_the_past(query)
    worthy = [
        one for one in turns if _is_worth_showing(one, one.hit.id in over, is_asked, is_briefed)
    ]
    if is_briefed and not is_asked:
        worthy = _lasting_first(worthy, over)[:_MOST_TURNS]
    kept = {id for one in worthy for id in (one.hit.id, one.hit.amended_by)}
    offers = [one for one in offers if one.hit.id in kept or not _is_a_turn(one.hit)]
    offers = offers if is_asked else _lasting_first(offers, over)
    found: dict[str, Offer] = {}
    for offer in offers:
        found[offer.hit.id] = offer
        if offer in worthy and offer.hit.id in over and (reply := _outcome(bank, offer)):
            found.setdefault(reply.hit.id, reply)
    return list(found.values())


def _is_a_turn(hit: Hit) -> bool:
    is_said = hit.role is not None or hit.speaker == TOOL_SPEAKER
    return is_said and DOCUMENT not in hit.metadata


def _states_a_rule(hit: Hit) -> bool:
    return hit.role == "user" and bool(lasting_sentences(hit.text))


def _is_worth_showing(
    offer: Offer, is_over: bool, is_asked: bool, is_briefed: IsBriefed | None
) -> bool:
    hit = offer.hit
    if hit.role == "user" and not offer.question and nudge_in(hit.text):
        return False
    worth = hit.relevance * max(len(hit.why.terms), 0.5)
    if is_briefed is None and not is_over:
        # With no briefing, this is the model's only way to learn of a rule.
        return True
    if is_briefed and is_briefed(hit):
        return worth >= _LEAST_OF_A_BRIEFED
    if is_asked:
        return worth >= _LEAST_IF_ASKED
    return worth >= (_LEAST_WORTH if hit.role == "assistant" else _LEAST_OF_A_PROMPT)


def _lasting_first(offers: list[Offer], over: set[str]) -> list[Offer]:
    """Each of the two kinds keeps its order, in which an amendment leads what it amends."""

    def rank(offer: Offer) -> float:
        return -offer.hit.relevance * (_OF_WHAT_IS_OVER if offer.hit.id in over else 1)

    kinds = ([one for one in offers if (one.hit.id in over) is it] for it in (False, True))
    return list(heapq.merge(*kinds, key=rank))


def _outcome(bank: Bank, offer: Offer) -> Offer | None:
    """An old request or error tells nothing without what came of it."""
    hit = offer.hit
    if hit.role == "assistant":
        return None
    if (reply := reply_after(bank, hit)) is None or reply.amended_by:
        return None
    fields: dict[str, Any] = vars(reply) | {"text": reply.text[:_REPLY_CHARS]}
    return Offer(replace(hit, **fields, span=None), language=offer.language)
