"""Makes a summary within a budget: by the caller's summariser, or by quoting what matters most."""

import inspect
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from ebbtide.compaction.items import Screened, harmless, read_summary
from ebbtide.conversation.messages import Message, text_of
from ebbtide.conversation.sentences import sentences
from ebbtide.conversation.tools import ToolError, tool_calls, tool_events
from ebbtide.exceptions import InvalidType, ProviderError
from ebbtide.llm import TEXT, LLMClient, ModelQuestion, checked_client, object_of
from ebbtide.retrieval.budget import TokenCounter

# The first kinds are the last to go.
_KINDS = ("amendment", "decision", "request", "error", "tool")
_LINE = re.compile(rf"- ({'|'.join(_KINDS)}): (.+)")
_LINE_CHARS, _MOST_CHARS = 300, 20_000


def extract(passages: list[Message], budget: int, count: TokenCounter) -> str:
    """Within a kind, the newer line goes in first. A repeated line stands at its last place."""
    found: dict[str, tuple[int, int]] = {}
    for place, (kind, text) in enumerate(line for one in passages for line in _lines(one)):
        if words := harmless(" ".join(text.split())):
            shown = words if len(words) <= _LINE_CHARS else words[: _LINE_CHARS - 1] + "…"
            found[f"- {kind}: {shown}"] = (_KINDS.index(kind), -place)
    chosen, left = [], budget
    for line in sorted(found, key=found.__getitem__):
        if (tokens := count(line + "\n")) <= left:
            chosen.append(line)
            left -= tokens
    # A counter need not add up.
    while count(text := "\n".join(sorted(chosen, key=lambda line: -found[line][1]))) > budget:
        if not chosen:
            break
        chosen.pop()
    return text


def _lines(passage: Message) -> Iterator[tuple[str, str]]:
    if passage.role == "summary":
        for line in passage.text.splitlines():
            # Another summariser's line was thought worth keeping.
            yield (ours[1], ours[2]) if (ours := _LINE.fullmatch(line)) else ("decision", line)
    elif passage.role in ("tool_call", "tool_error"):
        yield "tool" if passage.role == "tool_call" else "error", passage.text
    elif passage.role != "tool_result":
        yield from _spoken(passage)


def _spoken(passage: Message) -> Iterator[tuple[str, str]]:
    rest, is_users = passage.text[:_MOST_CHARS], passage.role != "assistant"
    # What the assistant decided must not read as the user's word.
    name = passage.speaker or ("" if is_users else "assistant")
    who, stated = name and f"({name}) ", []
    for sentence in sentences(rest, is_assistant=not is_users):
        if sentence.lasts:
            stated.append(("amendment" if sentence.changes else "decision", who + sentence.text))
            rest = rest.replace(sentence.text, "", 1)
    if is_users and rest.strip():
        yield "request", who + rest
    yield from stated


Summariser = Callable[[list[Message], int], str]

_SUMMARY = ModelQuestion(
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
