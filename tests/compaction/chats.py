"""Seeded chats in the shape of each API, and a check of their tool calls that shares no code."""

import json
import random
from itertools import pairwise

SHAPES = ("chat", "old_chat", "responses", "anthropic")
_WORDS = ("queue", "retry", "café", "table", "index", "東京", "worker", "cache", "port", "build")


def words(draw, most=60):
    return " ".join(draw.choices(_WORDS, k=draw.randint(1, most)))


def chat(shape, seed, turns=14):
    """Some calls are parallel, and some are never answered."""
    draw = random.Random(f"{shape} {seed}")
    messages = [{"role": "system", "content": "You are careful."}]
    for turn in range(turns):
        if turn == 0 or draw.random() < 0.4:
            messages.append({"role": "user", "content": f"Step {turn}: {words(draw)}"})
        if draw.random() < 0.1:
            messages.append({"role": "developer", "content": f"Rule {turn}."})
        if draw.random() < 0.3:
            messages.append({"role": "assistant", "content": f"Done {turn}: {words(draw)}"})
            continue
        ids = [f"c{turn}-{n}" for n in range(1 if shape == "old_chat" else draw.randint(1, 3))]
        answered = ids[:-1] if draw.random() < 0.08 else ids
        messages += _ROUNDS[shape](ids, {id: f"{id} {words(draw, 150)}" for id in answered})
    return messages


def _function(id):
    return {"name": "read", "arguments": json.dumps({"path": f"{id}.py"})}


def _chat(ids, results):
    calls = [{"id": id, "type": "function", "function": _function(id)} for id in ids]
    answers = [{"role": "tool", "tool_call_id": id, "content": out} for id, out in results.items()]
    return [{"role": "assistant", "content": None, "tool_calls": calls}, *answers]


def _old_chat(ids, results):
    answers = [{"role": "function", "name": "read", "content": out} for out in results.values()]
    return [{"role": "assistant", "function_call": _function(ids[0])}, *answers]


def _responses(ids, results):
    return [
        {"type": "reasoning", "id": f"rs-{ids[0]}", "summary": []},
        *({"type": "function_call", "call_id": id, **_function(id)} for id in ids),
        *({"type": "function_call_output", "call_id": i, "output": o} for i, o in results.items()),
    ]


def _anthropic(ids, results):
    thinking = {"type": "thinking", "thinking": "pondering", "signature": "signed"}
    calls = [{"type": "tool_use", "id": i, "name": "read", "input": {"path": i}} for i in ids]
    answers = [{"type": "tool_result", "tool_use_id": i, "content": o} for i, o in results.items()]
    call = {"role": "assistant", "content": [thinking, *calls]}
    return [call, {"role": "user", "content": answers}] if answers else [call]


_ROUNDS = dict(zip(SHAPES, (_chat, _old_chat, _responses, _anthropic), strict=True))


def is_result(message):
    return (
        message.get("role") in ("tool", "function")
        or message.get("type") == "function_call_output"
        or (message.get("role") == "user" and isinstance(message["content"], list))
    )


def bonds(messages):
    """The neighbours that no API lets anyone part."""
    return [
        (first, second)
        for first, second in pairwise(messages)
        if is_result(second) or second.get("type") == "function_call"
    ]
