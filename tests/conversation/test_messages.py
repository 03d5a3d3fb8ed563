import copy
from datetime import datetime
from types import SimpleNamespace

import pytest
from anthropic import types as anthropic
from openai.types import chat, responses

from ebbtide.conversation import Message, read_messages
from ebbtide.conversation.messages import role_of, text_of, with_appended_text
from ebbtide.exceptions import InvalidType, InvalidValue

CALL = {"id": "c1", "type": "function", "function": {"name": "ls", "arguments": "{oops"}}
CHAT_REPLY = chat.ChatCompletionMessage(role="assistant", content="one")
RESPONSES_REPLY = responses.ResponseOutputMessage(
    id="m1",
    type="message",
    role="assistant",
    status="completed",
    content=[{"type": "output_text", "text": "one", "annotations": []}],
)
ANTHROPIC_REPLY = anthropic.Message(
    id="m2",
    type="message",
    role="assistant",
    model="any",
    usage={"input_tokens": 1, "output_tokens": 1},
    content=[
        {"type": "thinking", "thinking": "hidden", "signature": "s"},
        {"type": "text", "text": "one"},
        {"type": "tool_use", "id": "c1", "name": "ls", "input": {"text": "hidden"}},
    ],
)
SDK_OBJECTS = [
    (CHAT_REPLY, Message("assistant", "one")),
    (chat.ChatCompletionMessage(role="assistant", tool_calls=[CALL]), Message("assistant", "")),
    (RESPONSES_REPLY, Message("assistant", "one", id="m1")),
    (ANTHROPIC_REPLY, Message("assistant", "one", id="m2")),
    (
        responses.ResponseFunctionToolCall(
            type="function_call", call_id="c1", name="ls", arguments="{}"
        ),
        Message("assistant", ""),
    ),
    (
        responses.ResponseReasoningItem(
            id="r", type="reasoning", summary=[], content=[{"type": "reasoning_text", "text": "x"}]
        ),
        Message("assistant", "", id="r"),
    ),
]


@pytest.mark.parametrize(("message", "expected"), SDK_OBJECTS)
def test_sdk_objects_and_their_dumps_read_alike(message, expected):
    assert read_messages([message, message.model_dump(), message.to_dict()]) == [expected] * 3


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("hi", Message("user", "hi")),
        (Message("developer", "hi", "Ana", "7", 5.0), Message("developer", "hi", "Ana", "7", 5.0)),
        ({"content": [{"type": "Text ", "text": "hi"}]}, Message("user", "hi")),
        ({"content": [{"type": "summary_text", "text": "hi"}]}, Message("user", "")),
        ({"role": "System:", "content": "hi"}, Message("system", "hi")),
        ({"role": "user", "name": "Ana", "content": "hi"}, Message("user", "hi", "Ana")),
        (
            {"id": 0, "speaker": "system", "text": "hi", "time": "1970-01-02"},
            Message("user", "hi", "system", "0", 86400.0),
        ),
        ({"content": "hi", "time": datetime(1970, 1, 1)}, Message("user", "hi", time=0.0)),
        (
            {
                "role": "user",
                "content": [
                    {"type": "text", "text": "a"},
                    {"type": "image_url", "image_url": {"url": "x"}},
                    {"type": "input_text", "text": "b"},
                ],
            },
            Message("user", "a\nb"),
        ),
        ({"role": "tool", "tool_call_id": "c1", "content": "out"}, Message("tool", "")),
        ({"role": "function", "name": "ls", "content": "out"}, Message("tool", "")),
        ({"type": "function_call_output", "call_id": "c1", "output": "out"}, Message("tool", "")),
        ({"type": "some_new_item", "text": {"verbosity": "low"}}, Message("assistant", "")),
        (
            {"role": "user", "content": [{"type": "tool_result", "content": "out"}]},
            Message("user", ""),
        ),
        (SimpleNamespace(type="ai", content="hi"), Message("assistant", "hi")),
    ],
)
def test_shapes(message, expected):
    before = copy.deepcopy(message)
    assert read_messages(iter([message])) == [expected]
    assert (role_of(message), text_of(message)) == (expected.role, expected.text)
    assert message == before


@pytest.mark.parametrize(
    ("message", "error", "cause"),
    [
        (None, InvalidType, "NoneType"),
        (["hi"], InvalidType, "list"),
        ({}, InvalidValue, "'content' or 'text'"),
        ({"role": "user", "body": "hi"}, InvalidValue, "'body'"),
        ({"role": 1, "content": "hi"}, InvalidType, "role"),
        ({"content": 5}, InvalidType, "not int"),
        ({"content": [{"type": "text"}]}, InvalidType, "part"),
        ({"content": "hi", "id": "x" * 513}, InvalidValue, "512"),
        ({"content": "hi", "time": "soon"}, InvalidValue, "'soon'"),
        (Message("user", "hi", time=float("nan")), InvalidValue, "finite"),
    ],
)
def test_an_error_names_the_position(message, error, cause):
    with pytest.raises(error, match=rf"^messages\[1\]: .*{cause}"):
        read_messages(["fine", message])


@pytest.mark.parametrize("messages", ["hi", {"content": "hi"}, CHAT_REPLY, None])
def test_one_message_is_not_a_list(messages):
    with pytest.raises(InvalidType, match="list of messages"):
        read_messages(messages)


@pytest.mark.parametrize(
    ("message", "text"),
    [
        ("one", "one!"),
        (Message("user", "one"), "one!"),
        ({"speaker": "Ana", "text": "one"}, "one!"),
        ({"role": "assistant", "content": None, "tool_calls": [CALL]}, "!"),
        (SimpleNamespace(role="user", content="one"), "one!"),
        (CHAT_REPLY, "one!"),
        (RESPONSES_REPLY, "one\n!"),
        (ANTHROPIC_REPLY, "one\n!"),
    ],
)
def test_appending_makes_a_copy_of_the_same_type(message, text):
    before = copy.deepcopy(message)
    extended = with_appended_text(message, "!")
    assert (type(extended), text_of(extended), message) == (type(message), text, before)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("message", [RESPONSES_REPLY, ANTHROPIC_REPLY])
def test_the_sdk_accepts_an_appended_part(message):
    extended = with_appended_text(message, "!")
    assert extended.content[:-1] == message.content
    assert type(message).model_validate(extended.to_dict()) == extended
    assert type(message).model_validate(with_appended_text(message.to_dict(), "!")) == extended


@pytest.mark.parametrize(
    ("present", "added"),
    [("input_image", "input_text"), ("image_url", "text"), ("tool_result", "text")],
)
def test_an_appended_part_suits_the_api(present, added):
    extended = with_appended_text({"role": "user", "content": [{"type": present}]}, "!")
    assert extended["content"] == [{"type": present}, {"type": added, "text": "!"}]


@pytest.mark.parametrize("item", [{"role": "tool", "content": "x"}, {"type": "function_call"}])
def test_nothing_is_appended_to_a_tool_item(item):
    with pytest.raises(InvalidValue, match="tool"):
        with_appended_text(item, "!")
