"""A conversation as the simulator sees it: the kind and size of each message."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from ebbtide.compaction._items import Item
from ebbtide.lab._compaction.parameters import Parameters


class Turn(NamedTuple):
    """`kind` is system, user, assistant, reasoning, tool_call or tool_result."""

    kind: str
    tokens: int


def made_up(p: Parameters) -> Iterator[Turn]:
    """An agent at work, with a word from its user now and then."""
    yield Turn("system", p.system_tokens)
    for done in range(p.cycles):
        if done % p.user_every == 0:
            yield Turn("user", p.user_tokens)
        yield Turn("assistant", p.assistant_tokens)
        if math.floor(p.reasoning_share * (done + 1)) > math.floor(p.reasoning_share * done):
            yield Turn("reasoning", p.reasoning_tokens)
        yield Turn("tool_call", p.tool_call_tokens)
        yield Turn("tool_result", p.tool_result_tokens)


def turns_of(items: list[Item]) -> list[Turn]:
    """A real conversation's sizes. One reply is one call, with its thinking and its tool calls.

    Between people, the first speaker stands for the user and the others for the model.
    """
    is_between_people = all(item.message.role != "assistant" for item in items)
    user = next((item.message.speaker for item in items if item.message.speaker), None)
    turns: list[Turn] = []
    for item in items:
        role, speaker, tokens = item.message.role, item.message.speaker, item.tokens
        if role in ("system", "developer"):
            kind = "system"
        elif item.is_result:
            kind = "tool_result"
        elif role == "assistant" or (is_between_people and speaker not in (None, user)):
            kind = "assistant"
            if turns and turns[-1].kind == kind:
                tokens += turns.pop().tokens
        else:
            kind = "user"
        turns.append(Turn(kind, tokens))
    return turns


def played(recorded: list[Turn] | None, p: Parameters) -> list[Turn]:
    """Transcripts often leave the system prompt out, though every call paid for it."""
    if recorded is None:
        return list(made_up(p))
    has_prompt = any(turn.kind == "system" for turn in recorded)
    return recorded if has_prompt else [Turn("system", p.system_tokens), *recorded]
