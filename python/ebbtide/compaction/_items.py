"""What a message of any shape weighs and says, and which tool calls it makes or answers."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from ebbtide.compaction._marker import Summary, read_summary
from ebbtide.conversation._messages import Getter, Message, getter, read_message
from ebbtide.conversation._tools import ToolCall, tool_events
from ebbtide.exceptions import InvalidType, InvalidValue
from ebbtide.retrieval._budget import TokenCounter

# An API frames each message, and bills a picture or a file by what it shows, not by its bytes.
FRAME_TOKENS, _MEDIA_TOKENS = 4, 1000
_MEDIA = (
    *("image", "image_url", "input_image", "computer_screenshot", "image_generation_call"),
    *("input_audio", "file", "input_file", "document"),
)
_THINKING = ("thinking", "redacted_thinking", "reasoning")
# Fields that a model does not read as text.
_UNREAD = {"role", "type", "id", "status", "signature", "encrypted_content", "data", "time"}
_UNREAD |= {"speaker", "cache_control", "call_id", "tool_call_id", "tool_use_id", "media_type"}
_BODY = ("content", "text", "tool_calls", "function_call", "refusal")


@dataclass(frozen=True, slots=True)
class Item:
    """`calls` and `answers` hold the ids of tool calls."""

    original: object
    message: Message
    tokens: int
    calls: list[str]
    answers: list[str]
    summary: Summary | None

    @property
    def is_result(self) -> bool:
        return self.message.role == "tool" or (self.message.role == "user" and bool(self.answers))


def read_items(messages: Iterable[object], count: TokenCounter) -> list[Item]:
    """An error names the position of the bad message."""
    items = []
    for position, original in enumerate(messages):
        try:
            items.append(read_item(original, count))
        except (InvalidType, InvalidValue) as error:
            raise type(error)(f"messages[{position}]: {error}") from None
        except UnicodeEncodeError:
            raise InvalidValue(f"messages[{position}] holds a lone surrogate") from None
        except ValueError:
            raise InvalidValue(f"messages[{position}] holds a huge number, or itself") from None
        except RecursionError:
            raise InvalidValue(f"messages[{position}] is nested too deeply") from None
    return items


def read_item(original: object, count: TokenCounter) -> Item:
    message, get = read_message(original), getter(original)
    pieces = list(_pieces(_body(original), with_thinking=True))
    tokens = count("\n".join(filter(None, pieces))) + pieces.count(None) * _MEDIA_TOKENS
    answers = list(_answers(get))
    summary = read_summary(message.text) if message.role == "user" and not answers else None
    return Item(original, message, tokens + FRAME_TOKENS, list(_calls(get)), answers, summary)


def searchable_text(message: object) -> str:
    """What was said, with tool calls and their results, and without thinking."""
    return "\n".join(filter(None, _pieces(_body(message), with_thinking=False)))


def tool_calls(message: object) -> list[ToolCall]:
    """With the one call of OpenAI's old shape."""
    calls = [event for event in tool_events(message) if isinstance(event, ToolCall)]
    old = getter(message)("function_call")
    return calls + (tool_calls({"tool_calls": [old]}) if old else [])


def _body(message: object) -> object:
    """A message may carry fields of its owner's, but a step without a role is all payload."""
    get = getter(message)
    if get("role") is None and get("call_id") is not None:
        return message
    if get("type") in _THINKING or (get("role") is None and not any(map(get, _BODY))):
        return message
    if get("role") in ("tool", "function") and isinstance(get("content"), Mapping):
        return {"output": get("content")}
    return [get(name) for name in _BODY]


def _pieces(value: object, *, with_thinking: bool) -> Iterator[str | None]:
    """Each text in a value, and None for each picture, sound or file."""
    if isinstance(value, str):
        yield from [value] if value else []
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _pieces(part, with_thinking=with_thinking)
    elif isinstance(value, Mapping) or hasattr(value, "__dict__"):
        fields = value if isinstance(value, Mapping) else vars(value)
        source = getter(fields.get("source"))
        if fields.get("type") == "document" and source("type") in ("text", "content"):
            yield from _pieces(source("data") or source("content"), with_thinking=with_thinking)
        elif fields.get("type") in _MEDIA:
            yield None
        elif with_thinking or fields.get("type") not in _THINKING:
            for name, field in fields.items():
                if name in ("input", "args", "output") and isinstance(field, Mapping):
                    is_media = field.get("type") in _MEDIA
                    yield None if is_media else json.dumps(field, ensure_ascii=False, default=str)
                elif name not in _UNREAD:
                    yield from _pieces(field, with_thinking=with_thinking)


def _each(value: object) -> list[Getter]:
    return [getter(part) for part in value] if isinstance(value, list | tuple) else []


def _calls(get: Getter) -> Iterator[str]:
    yield from (str(call("id")) for call in _each(get("tool_calls")))
    for block in _each(get("content")):
        if str(block("type")).endswith("tool_use"):
            yield str(block("id"))
    if old := get("function_call"):
        yield f"function {getter(old)('name')}"
    if str(get("type")).endswith("_call") and get("call_id") is not None:
        yield str(get("call_id"))
    elif get("type") == "mcp_approval_request":
        yield str(get("id"))


def _answers(get: Getter) -> Iterator[str]:
    ids = [block("tool_use_id") for block in _each(get("content"))]
    ids += [get("tool_call_id"), get("approval_request_id")]
    if get("role") == "function":
        ids.append(f"function {get('name')}")
    if str(get("type")).endswith("_output"):
        ids.append(get("call_id") or get("id"))
    return (str(id) for id in ids if id is not None)
