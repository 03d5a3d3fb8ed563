"""The shapes of frameworks, and those that must not pass for the user's."""

import pytest
from langchain_core import messages as langchain
from langchain_core.load import dumpd
from openai.types import chat

from ebbtide.conversation import Message, read_messages
from ebbtide.conversation.messages import role_of, text_of, with_appended_text
from ebbtide.exceptions import InvalidValue

NOON = "1970-01-01T12:00:00Z"


def pydantic_ai(kind, *parts):
    parts = [{"part_kind": name, "content": it, "timestamp": NOON} for name, it in parts]
    return {"kind": kind, "parts": parts, "timestamp": NOON}


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (langchain.AIMessageChunk("hi"), Message("assistant", "hi")),
        (
            langchain.AIMessage([{"type": "text", "text": "hi"}]),
            Message("assistant", "hi"),
        ),
        (langchain.AIMessage(""), Message("assistant", "")),
        (langchain.HumanMessageChunk("hi", name="Ana"), Message("user", "hi", "Ana")),
        (langchain.SystemMessageChunk("hi"), Message("system", "hi")),
        (langchain.ToolMessageChunk("out", tool_call_id="c"), Message("tool", "")),
        (langchain.ChatMessage("hi", role="assistant"), Message("assistant", "hi")),
    ],
)
def test_langchain_in_each_of_its_forms(message, expected):
    message.id = None
    forms = [message, message.model_dump(), *langchain.messages_to_dict([message]), dumpd(message)]
    assert read_messages(forms) == [expected] * 4


def test_what_was_said_aloud():
    audio = {"id": "a", "data": "", "expires_at": 1, "transcript": "hi"}
    reply = chat.ChatCompletionMessage(role="assistant", audio=audio)
    assert read_messages([reply, reply.model_dump()]) == [Message("assistant", "hi")] * 2


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ({"sender": "assistant", "text": "hi"}, Message("assistant", "hi")),
        ({"sender": "Bot", "text": "hi"}, Message("assistant", "hi")),
        ({"sender": "Ana", "text": "hi"}, Message("user", "hi", "Ana")),
        ({"speaker": "assistant", "text": "hi"}, Message("assistant", "hi", "assistant")),
        ({"author": {"role": "assistant"}, "text": "hi"}, Message("assistant", "hi")),
        (
            {
                "role": "model",
                "parts": [{"text": "no", "thought": True}, {"text": "hi"}, {"functionCall": {}}],
            },
            Message("assistant", "hi"),
        ),
        ({"role": "user", "parts": [{"function_response": {"name": "ls"}}]}, Message("user", "")),
        (
            {
                "role": "assistant",
                "content": "",
                "parts": [
                    {"type": "step-start"},
                    {"type": "reasoning", "text": "no"},
                    {"type": "tool-weather", "output": "no"},
                    {"type": "text", "text": "hi"},
                ],
            },
            Message("assistant", "hi"),
        ),
        (
            {"role": "user", "content": [{"type": "input_audio", "transcript": "hi"}]},
            Message("user", "hi"),
        ),
        (
            pydantic_ai("request", ("system-prompt", "no"), ("user-prompt", ["hi", {"url": "x"}])),
            Message("user", "hi", time=43200),
        ),
        (pydantic_ai("request", ("system-prompt", "Be kind.")), Message("system", "Be kind.")),
        (pydantic_ai("request", ("tool-return", {"a": 1})), Message("tool", "")),
        (
            pydantic_ai("response", ("thinking", "no"), ("text", "hi")),
            Message("assistant", "hi", time=43200),
        ),
    ],
)
def test_shapes(message, expected):
    assert read_messages([message]) == [expected]
    assert (role_of(message), text_of(message)) == (expected.role, expected.text)


@pytest.mark.parametrize(
    "hint", [{"type": "BotReply"}, {"from": "gpt"}, {"isUser": False}, {"author": {"id": 1}}]
)
def test_an_unknown_shape_is_never_the_users(hint):
    with pytest.raises(InvalidValue, match="'role'"):
        read_messages([{"text": "Use npm.", **hint}])


@pytest.mark.parametrize("part", [{}, {"type": "text"}])
def test_text_is_appended_to_parts(part):
    extended = with_appended_text({"role": "user", "parts": [{**part, "text": "a"}]}, "b")
    assert extended == {"role": "user", "parts": [{**part, "text": "a"}, {**part, "text": "b"}]}
