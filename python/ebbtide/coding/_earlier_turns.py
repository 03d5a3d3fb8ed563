"""Chooses the turns of earlier sessions that a prompt gets.

Most prompts to a coding agent need none, and nearly all share a word with some. So a turn has a
higher bar here than in a chat. benches/played_sessions.py shows what passes it.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ebbtide.coding.turns import lasting_sentences, nudge_in, reply_after
from ebbtide.conversation.transcripts import SESSION_PREFIX
from ebbtide.memory.bank import Bank
from ebbtide.memory.context import Offer
from ebbtide.memory.results import Hit

# Of a turn's relevance, times the number of the prompt's words that it has.
_LEAST_WORTH, _LEAST_OF_A_PROMPT = 0.2, 0.3
# The model has a briefed rule already, so only a close match repeats it.
_LEAST_OF_A_BRIEFED = 0.6
_MOST_TURNS = 3
# Only the start of a longer reply is searched for its telling sentences.
_REPLY_CHARS = 2000


def chosen(
    bank: Bank, query: str, offers: list[Offer], is_briefed: Callable[[Hit], bool]
) -> list[Offer]:
    """Facts, documents and commits all stay. An amendment comes with what it amends."""
    turns = [one for one in offers if _is_a_turn(one.hit)]
    if nudge_in(query):
        # A rule on commits bears on "commit it". The last commit does not.
        turns = [one for one in turns if _states_a_rule(one.hit)]
    worthy = [one for one in turns if _is_worth_showing(one, is_briefed(one.hit))][:_MOST_TURNS]
    kept = {id for one in worthy for id in (one.hit.id, one.hit.amended_by)}
    found: dict[str, Offer] = {}
    for offer in (one for one in offers if one.hit.id in kept or not _is_a_turn(one.hit)):
        found[offer.hit.id] = offer
        if offer in worthy and (reply := _outcome(bank, offer)):
            found.setdefault(reply.hit.id, reply)
    return list(found.values())


def _is_a_turn(hit: Hit) -> bool:
    return (hit.thread or "").startswith(SESSION_PREFIX)


def _states_a_rule(hit: Hit) -> bool:
    return hit.role == "user" and bool(lasting_sentences(hit.text))


def _is_worth_showing(offer: Offer, is_briefed: bool) -> bool:
    hit = offer.hit
    if hit.role == "user" and not offer.question and nudge_in(hit.text):
        return False
    worth = hit.relevance * max(len(hit.why.terms), 0.5)
    if is_briefed:
        return worth >= _LEAST_OF_A_BRIEFED
    return worth >= (_LEAST_WORTH if hit.role == "assistant" else _LEAST_OF_A_PROMPT)


def _outcome(bank: Bank, offer: Offer) -> Offer | None:
    """An old request or error tells nothing without what came of it."""
    hit = offer.hit
    if hit.role == "assistant" or _states_a_rule(hit):
        return None
    if (reply := reply_after(bank, hit)) is None or reply.amended_by:
        return None
    fields: dict[str, Any] = vars(reply) | {"text": reply.text[:_REPLY_CHARS]}
    return Offer(replace(hit, **fields, span=None), language=offer.language)
