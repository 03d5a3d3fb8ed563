"""The tool calls and tool errors in a message, in the shapes of OpenAI and Anthropic."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from ebbtide.conversation.messages import text_of
from ebbtide.conversation.wrappers import getter

_TARGETS = (
    "file_path",
    "path",
    "absolute_path",
    "notebook_path",
    "command",
    "cmd",
    "pattern",
    "query",
    "url",
    "name",
    "id",
)
_CALL_BLOCKS = ("tool_use", "server_tool_use", "mcp_tool_use")
_RESULT_BLOCKS = ("tool_result", "mcp_tool_result")
_CALL_ITEMS = ("function_call", "custom_tool_call", "mcp_call")


_PATHS = ("file_path", "path", "absolute_path", "notebook_path", "target_file")
# The names that coding agents give their tools for changing a file.
EDITS = frozenset(
    {"Edit", "MultiEdit", "Write", "NotebookEdit", "StrReplace", "Delete", "ApplyPatch"}
    | {"apply_patch", "replace", "write_file", "edit_file", "search_replace", "str_replace"}
)
# These change one task of a list. Their target is its number, and then its words or its status.
NEW_TASK, TASK_STATUS = "TaskCreate", "TaskUpdate"
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)


class ToolCall(NamedTuple):
    """`arguments` is a mapping, or the text of arguments that are no JSON object."""

    id: object
    name: str
    arguments: Mapping[str, object] | str

    @property
    def target(self) -> str:
        """The one argument that best says what the call was about."""
        if isinstance(self.arguments, str):
            return self.arguments
        values = map(self.arguments.get, _TARGETS)
        texts = (" ".join(map(str, it)) if isinstance(it, list) else it for it in values)
        return next((text for text in texts if isinstance(text, str) and text.strip()), "")

    @property
    def paths(self) -> list[str]:
        """The files that it reads or changes. A patch may have several."""
        given = {"input": self.arguments} if isinstance(self.arguments, str) else self.arguments
        texts = {name: value for name, value in given.items() if isinstance(value, str)}
        if named := [texts[name] for name in _PATHS if texts.get(name)]:
            return named[:1] if self.name in EDITS or "path" not in texts else []
        patches = texts.values() if self.name in EDITS else ()
        return [path.strip() for patch in patches for path in _PATCHED.findall(patch)]

    @property
    def open_steps(self) -> list[str] | None:
        """What is left of the agent's plan, or None if the call writes no plan."""
        steps = getter(self.arguments)("todos") or getter(self.arguments)("plan")
        if not isinstance(steps, list):
            return None
        left = (it for it in map(getter, steps) if it("status") in (None, "pending", "in_progress"))
        names = (step("content") or step("step") or step("description") for step in left)
        return [name for name in names if isinstance(name, str)]


class ToolError(NamedTuple):
    """What the call with that id failed with."""

    id: object
    text: str


def tool_events(message: object) -> Iterator[ToolCall | ToolError]:
    """In order. Successful output is left out, and so is a call without a name."""
    get = getter(message)
    content, calls = get("content"), get("tool_calls")
    for block in content if isinstance(content, list | tuple) else ():
        field = getter(block)
        if field("type") in _CALL_BLOCKS:
            yield from _call(field("id"), field("name"), field("input"))
        elif field("type") in _RESULT_BLOCKS and field("is_error"):
            yield _error(field("tool_use_id"), field("content"))
    for call in calls if isinstance(calls, list | tuple) else ():
        outer = getter(call)
        inner = getter(outer("function") or outer("custom") or call)
        arguments = inner("arguments") or inner("input") or inner("args")
        yield from _call(outer("id"), inner("name"), arguments)
    if get("type") in _CALL_ITEMS:
        yield from _call(get("call_id"), get("name"), get("arguments") or get("input"))
        if isinstance(get("error"), str):
            yield _error(get("call_id"), get("error"))
    elif get("tool_call_id") and (get("is_error") or get("status") == "error"):
        yield _error(get("tool_call_id"), content)


def tool_calls(message: object) -> list[ToolCall]:
    """With the one call of OpenAI's old shape."""
    calls = [event for event in tool_events(message) if isinstance(event, ToolCall)]
    old = getter(message)("function_call")
    return calls + (tool_calls({"tool_calls": [old]}) if old else [])


def _call(id: object, name: object, arguments: object) -> Iterator[ToolCall]:
    if isinstance(arguments, str):
        # Models do write broken JSON. Its text is then the target.
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    if isinstance(name, str) and name:
        yield ToolCall(id, name, arguments if isinstance(arguments, Mapping | str) else {})


def _error(id: object, content: object) -> ToolError:
    is_text = isinstance(content, str | list)
    return ToolError(id, text_of({"role": "assistant", "content": content}) if is_text else "")


def is_tool_block(block: object) -> bool:
    return getter(block)("type") in _CALL_BLOCKS + _RESULT_BLOCKS
