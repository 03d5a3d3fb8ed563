"""Codex's rollout file. A turn is there twice: as an event, and as an item that the model saw."""

import json
import re

from ebbtide.conversation.transcripts._lines import (
    Line,
    Reader,
    Turn,
    blocks_named,
    mapping,
    mappings,
    tool_call,
    tool_result,
    turn,
)

_KINDS = ("session_meta", "response_item", "event_msg", "turn_context")
_EVENTS = {
    **dict.fromkeys(("user_message", "UserMessage"), "user"),
    **dict.fromkeys(("agent_message", "AgentMessage"), "assistant"),
}
# Some models call every tool from a script. What that did is then in the events.
_SCRIPTS = ("exec", "wait")
_TURN_MARKS = {"task_started": 0, "task_complete": None, "turn_aborted": None}
_FAILURE = re.compile(r'(?:[Ee]xit code:|exited with code|"exit_code":) ?-?[1-9]')
_BEFORE_OUTPUT = re.compile(r"\A.{0,300}?^Output:\n", re.DOTALL | re.MULTILINE)


class Codex(Reader):
    INSERTED = re.compile(
        blocks_named(
            """environment_context user_instructions user_shell_command user_action turn_aborted
            subagent_notification skill hook_prompt oai-mem-citation"""
        )
        + r"|\A# AGENTS\.md instructions.*"
        + r"|\A\s*# (?:Context from my IDE|Files mentioned by).*?^## My request for Codex:",
        re.DOTALL | re.MULTILINE,
    )

    def __init__(self) -> None:
        super().__init__()
        self._is_subagent = self._has_events = False
        self._last: tuple[str, str] | None = None
        self._count = 0
        # The prompts of the turn that is running, or None if the file marks none.
        self._prompts: int | None = None
        # Whether each call runs a script.
        self._calls: dict[str, bool] = {}

    @staticmethod
    def recognises(line: Line) -> bool:
        return line.get("type") in _KINDS and isinstance(line.get("payload"), dict)

    def read(self, line: Line) -> list[Turn]:
        kind, payload, time = line.get("type"), mapping(line.get("payload")), line.get("timestamp")
        # A fork has its parent's header after its own.
        if kind == "session_meta" and self.session is None:
            self.session, self.directory = payload.get("id"), payload.get("cwd")
            self.branch = mapping(payload.get("git")).get("branch")
            self._is_subagent = "subagent" in mapping(payload.get("source"))
        if self._is_subagent:
            return []
        if kind == "event_msg":
            item = mapping(payload.get("item")) or payload
            self._prompts = _TURN_MARKS.get(str(item.get("type")), self._prompts)
            if not (role := _EVENTS.get(str(item.get("type")))):
                return [] if str(item.get("id")) in self._calls else _scripted(item, time)
            if not self._has_events:
                self._has_events = self.starts_over = True
                self._last, self._count = None, 0
            return self._spoken(role, item.get("message") or item.get("content"), time)
        if kind != "response_item":
            return []
        # Items also hold what Codex and its hooks add, and the summary of a compaction. So they
        # count only in a file that has no events.
        if payload.get("role") in ("user", "assistant") and not self._has_events:
            return self._spoken(payload["role"], payload.get("content"), time)
        id = str(payload.get("call_id"))
        is_script = self._calls.setdefault(id, payload.get("name") in _SCRIPTS)
        return [] if is_script else _tools(payload, time)

    def _spoken(self, role: str, content: object, time: object) -> list[Turn]:
        parts = content if isinstance(content, list) else [content]
        text = "\n".join(filter(None, (self.said([part]) for part in parts if part)))
        if not text or (role, text) == self._last:
            return []
        self._last, self._count = (role, text), self._count + 1
        if role == "user" and not self._takes_prompt(text):
            return []
        return [turn(role, text, f"{time}/{self._count}", time)]

    def _takes_prompt(self, text: str) -> bool:
        """A later prompt of one turn was typed in its middle."""
        if self._prompts:
            return self._may_keep(text)
        self._prompts = None if self._prompts is None else 1
        self._begin_turn(text)
        return True


def _tools(item: Line, time: object) -> list[Turn]:
    kind, id = item.get("type"), item.get("call_id")
    if kind in ("function_call", "custom_tool_call"):
        call = tool_call(id, item.get("name"), item.get("arguments") or item.get("input"))
        return [turn("assistant", "", None, time, [call])]
    if kind not in ("function_call_output", "custom_tool_call_output"):
        return []
    output = item.get("output")
    if not isinstance(output, str):
        parts = mappings(output) or [mapping(output)]
        output = "\n".join(str(part.get("text") or json.dumps(part)) for part in parts)
    is_error = bool(_FAILURE.search(output, 0, 300))
    return [
        turn("user", "", None, time, [tool_result(id, _BEFORE_OUTPUT.sub("", output), is_error)])
    ]


def _scripted(item: Line, time: object) -> list[Turn]:
    id, command, blocks = item.get("id"), item.get("command"), []
    if item.get("type") == "FileChange" and item.get("status") == "completed":
        blocks = [
            tool_call(id, "apply_patch", {"path": path}) for path in mapping(item.get("changes"))
        ]
    elif item.get("type") == "CommandExecution" and isinstance(command, list) and command:
        output = str(item.get("aggregated_output") or "")
        blocks = [
            tool_call(id, "exec_command", {"cmd": command[-1]}),
            tool_result(id, output, bool(item.get("exit_code"))),
        ]
    return [turn("assistant", "", None, time, blocks)] if blocks else []
