"""Hands screened messages to a summariser, and holds its answer to the budget."""

import inspect
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from ebbtide.compaction._extractive import extract
from ebbtide.compaction._items import tool_calls
from ebbtide.compaction._marker import harmless, read_summary
from ebbtide.compaction._screening import Screened
from ebbtide.conversation._messages import Message, text_of
from ebbtide.conversation._tools import ToolError, tool_events
from ebbtide.exceptions import InvalidType, ProviderError
from ebbtide.llm._calls import TEXT, LLMClient, Question, checked_client, object_of
from ebbtide.retrieval._budget import TokenCounter

Summariser = Callable[[list[Message], int], str]

_SUMMARY = Question(
    "Summarise these messages for the assistant that will carry on without them, in at most "
    "max_tokens tokens. Keep, in this order of importance: what the user changed or took back, "
    "decisions, open requests, errors, and what tools did. Keep names, numbers and paths exact. "
    "A message with the role summary stands for still earlier ones.",
    object_of(summary=TEXT),
)
# A reply that runs a little long can be cut. One that the model must break off is no JSON.
_SPARE_TOKENS = 256


def checked_summariser(summariser: object) -> Summariser | None:
    if inspect.iscoroutinefunction(summariser):
        raise InvalidType("summariser must not be async: run compact in a thread, with a plain one")
    if summariser is None or (callable(summariser) and not hasattr(summariser, "complete")):
        return summariser
    return partial(_ask, checked_client(summariser))


def summarise(
    messages: list[Screened], budget: int, summariser: Summariser | None, count: TokenCounter
) -> tuple[str, bool]:
    """The summary's body, and whether it had to be cut."""
    passages = list(_passages(messages))
    if summariser is None or not passages:
        return extract(passages, budget, count), False
    try:
        text = summariser(passages, budget)
    except Exception as error:
        raise ProviderError(f"the summariser failed, so nothing was replaced: {error!r}") from error
    if not isinstance(text, str) or not (text := harmless(text.strip())):
        raise ProviderError("the summariser gave no text, so nothing was replaced")
    if count(text) <= budget:
        return text, False
    too_long = bisect_left(range(len(text)), True, key=lambda end: count(text[:end] + "…") > budget)
    return text[: max(too_long - 1, 0)] + "…", True


def _ask(client: LLMClient, passages: list[Message], budget: int) -> str:
    said = [{"role": one.role, "speaker": one.speaker, "text": one.text} for one in passages]
    request = {"messages": said, "max_tokens": budget}
    summary: str = _SUMMARY.ask(client, request, 2 * budget + _SPARE_TOKENS, None)["summary"]
    return summary


def _passages(messages: list[Screened]) -> Iterator[Message]:
    names: dict[object, str] = {}
    for one in messages:
        if one.refusal:
            continue
        message, said = one.item.message, text_of(one.data)
        if one.item.summary and (summary := read_summary(said)):
            yield Message("summary", summary.body)
        elif said.strip():
            speaker = message.speaker and one.speaker
            yield replace(message, text=said, speaker=speaker, id=one.source_id or None)
        for call in tool_calls(one.data):
            names[str(call.id)] = call.name
            yield Message("tool_call", f"{call.name} {call.target}".strip())
        errors = [event for event in tool_events(one.data) if isinstance(event, ToolError)]
        for error in errors:
            yield Message(
                "tool_error", f"{names.get(str(error.id), 'A tool')} failed: {error.text}"
            )
        if one.item.is_result and len(errors) < max(len(one.item.answers), 1):
            yield Message("tool_result", one.text)
