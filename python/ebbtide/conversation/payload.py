"""All that a message carries to a model, with its tool calls, results, thinking and media."""

import base64
import dataclasses
import json
from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any

from ebbtide.conversation.wrappers import Getter, getter

_MEDIA = (
    *("image", "image_url", "input_image", "computer_screenshot", "image_generation_call"),
    *("input_audio", "file", "input_file", "document"),
)
_THINKING = ("thinking", "redacted_thinking", "reasoning")
# Fields that a model does not read as text.
_UNREAD = {"role", "type", "id", "status", "signature", "encrypted_content", "data", "time"}
_UNREAD |= {"speaker", "cache_control", "call_id", "tool_call_id", "tool_use_id", "media_type"}
_BODY = ("content", "text", "tool_calls", "function_call", "refusal")


def pieces(message: object) -> list[str | None]:
    """Each text that a model reads in it, and None for each picture, sound or file."""
    return list(_pieces(_body(message), with_thinking=True))


def as_json(message: object) -> Any:
    """A copy made of JSON's types alone."""
    return json.loads(json.dumps(message, default=_plain))


def searchable_text(message: object) -> str:
    """What was said, with tool calls and their results, and without thinking."""
    return "\n".join(filter(None, _pieces(_body(message), with_thinking=False)))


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


def call_ids(message: object) -> Iterator[str]:
    """The ids of the tool calls that it makes."""
    get = getter(message)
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


def answered_ids(message: object) -> Iterator[str]:
    """The ids of the tool calls that it answers."""
    get = getter(message)
    ids = [block("tool_use_id") for block in _each(get("content"))]
    ids += [get("tool_call_id"), get("approval_request_id")]
    if get("role") == "function":
        ids.append(f"function {get('name')}")
    if str(get("type")).endswith("_output"):
        ids.append(get("call_id") or get("id"))
    return (str(id) for id in ids if id is not None)


def _plain(value: Any) -> object:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, exclude_none=True)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, date):
        return value.isoformat()
    return getattr(value, "__dict__", None) or str(value)
