"""Takes a message out of the wrapping that LangChain or Pydantic AI puts around it."""

from collections.abc import Callable, Mapping
from typing import Any

Getter = Callable[[str], Any]

_LANGCHAIN_TYPES = ("human", "ai", "system", "tool", "function", "chat", "remove")


def getter(value: object) -> Getter:
    """Looks up a field of a dict or an object, and gives None for one that it lacks."""
    if type(value) is dict or isinstance(value, Mapping):
        return value.get
    if isinstance(value, str):
        return {"type": "text", "text": value}.get
    return lambda name: getattr(value, name, None)


def unwrapped(message: object) -> object:
    """A message that has no wrapping is returned as it is."""
    get = getter(message)
    kind, data = str(get("type")), get("data")
    # As `messages_to_dict` and `dumpd` write it.
    if isinstance(data, Mapping) and (kind in _LANGCHAIN_TYPES or kind.endswith("MessageChunk")):
        return {**data, "type": kind}
    if kind == "constructor" and get("lc") and isinstance(get("kwargs"), Mapping):
        return get("kwargs")
    if get("kind") in ("request", "response") and isinstance(get("parts"), list | tuple):
        return _from_pydantic_ai(get)
    return message


def _from_pydantic_ai(get: Getter) -> dict[str, object]:
    """A request may hold a system prompt and tool results beside what the user said."""
    parts: dict[str, list[Getter]] = {}
    for part in map(getter, get("parts")):
        parts.setdefault(str(part("part_kind") or part("partkind")), []).append(part)
    if get("kind") == "response":
        return {"role": "assistant", "content": _texts(parts.get("text")), "time": get("timestamp")}
    if prompts := parts.get("user-prompt"):
        return {"role": "user", "content": _texts(prompts), "time": prompts[0]("timestamp")}
    if results := parts.get("tool-return") or parts.get("retry-prompt"):
        return {"role": "tool", "content": [str(result("content")) for result in results]}
    return {"role": "system", "content": _texts(parts.get("system-prompt"))}


def _texts(parts: list[Getter] | None) -> list[str]:
    """A prompt may be a list, with pictures among its strings."""
    contents = (part("content") for part in parts or ())
    pieces = (piece for it in contents for piece in (it if isinstance(it, list | tuple) else [it]))
    return [piece for piece in pieces if isinstance(piece, str)]
