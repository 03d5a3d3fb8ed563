"""Gemini CLI's chat file: one object with all messages, or a header and then a line for each."""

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

_ROLES = {"user": "user", "gemini": "assistant"}


class Gemini(Reader):
    INSERTED = re.compile(
        blocks_named("hook_context session_context state_snapshot")
        + r"|--- Content from referenced files ---.*",
        re.DOTALL,
    )

    def __init__(self) -> None:
        super().__init__()
        self._is_subagent = False

    @staticmethod
    def recognises(line: Line) -> bool:
        return {"sessionId", "projectHash"} <= line.keys() or line.get("type") == "gemini"

    def read(self, line: Line) -> list[Turn]:
        if "projectHash" in line:
            self.session, self._is_subagent = line.get("sessionId"), line.get("kind") == "subagent"
        messages = mappings((mapping(line.get("$set")) or line).get("messages")) or [line]
        return [] if self._is_subagent else [one for it in messages for one in self._turns(it)]

    def _turns(self, message: Line) -> list[Turn]:
        if not (role := _ROLES.get(str(message.get("type")))):
            return []
        # What the user typed, before the files that it names were put in.
        content = message.get("displayContent") or message.get("content")
        if not isinstance(content, str):
            parts = mappings(content) or [mapping(content)]
            content = [part["text"] for part in parts if "text" in part and not part.get("thought")]
        tools = []
        for call in mappings(message.get("toolCalls")):
            shown, has_failed = call.get("resultDisplay"), call.get("status") == "error"
            tools.append(tool_call(call.get("id"), call.get("name"), call.get("args")))
            tools.append(tool_result(call.get("id"), str(shown or ""), has_failed))
        return [turn(role, self.said(content), message.get("id"), message.get("timestamp"), tools)]
