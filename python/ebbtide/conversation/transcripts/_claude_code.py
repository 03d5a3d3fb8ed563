"""Claude Code's transcript."""

import re
from collections.abc import Iterator, Mapping

from ebbtide.conversation.messages import text_of
from ebbtide.conversation.tools import NEW_TASK, TASK_STATUS, is_tool_block
from ebbtide.conversation.transcripts._lines import (
    Line,
    Reader,
    Turn,
    blocks_named,
    mapping,
    mappings,
    turn,
)

# A line with `forkedFrom` is a copy of the parent session's.
_NOT_DIALOGUE = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage", "forkedFrom")
# Only at the start of a result, since a tool's own output may hold any words.
_REJECTION = re.compile(
    r"(?:The user doesn't want to|Permission for this tool use was denied).{0,400}?the user said:",
    re.DOTALL,
)
_ADVICE = re.compile(r"\n\nNote: The user's next message may .*", re.DOTALL)


class ClaudeCode(Reader):
    INSERTED = re.compile(
        blocks_named(
            """system-reminder task-notification teammate-message user-prompt-submit-hook
            local-command-(?:stdout|stderr|caveat) bash-(?:input|stdout|stderr)
            command-(?:name|message|args) ide_[a-z_]+"""
        )
        + r"|^\[Request interrupted by user[^\]\n]{0,20}\]$",
        re.DOTALL | re.MULTILINE,
    )

    def __init__(self) -> None:
        super().__init__()
        self._tasks = 0

    @staticmethod
    def recognises(line: Line) -> bool:
        if line.get("type") in ("user", "assistant"):
            return isinstance(line.get("message"), Mapping)
        return "type" in line and ("leafUuid" in line or {"sessionId", "parentUuid"} <= line.keys())

    def read(self, line: Line) -> list[Turn]:
        self.session = line.get("sessionId") or self.session
        self.directory = self.directory or line.get("cwd")
        self.branch = line.get("gitBranch") or self.branch
        kind, id, time = line.get("type"), line.get("uuid"), line.get("timestamp")
        ending = mapping(mapping(line.get("promptSubmitEnding")).get("ending"))
        self.ends_blocked |= ending.get("kind") == "blocked_by_hook"
        # A fork begins with copies of its parent's lines, and only the replies among them say so.
        self.starts_over = (line.get("requestSessionId") or self.session) != self.session
        if self.starts_over or any(map(line.get, _NOT_DIALOGUE)):
            return []
        if kind == "attachment":
            queued = mapping(line.get("attachment"))
            is_typed = queued.get("type") == "queued_command" and _is_a_persons(queued)
            text = self.said(queued.get("prompt")) if is_typed else ""
            return [turn("user", text, id, time)] if text and self._may_keep(text) else []
        if kind not in ("user", "assistant") or not self.recognises(line):
            return []
        self.ends_blocked = False
        content = line["message"].get("content")
        tools = [self._with_tasks(block) for block in mappings(content) if is_tool_block(block)]
        text = self.said(content) if kind == "assistant" or _is_a_persons(line) else ""
        if text and kind == "user":
            self._begin_turn(text)
        turns = [turn(kind, text, id, time, (_without_reason(line, one) for one in tools))]
        for number, (role, words) in enumerate(_through_tools(line, tools), 1):
            if (words := self.own_words(words)) and self._may_keep(words if role == "user" else ""):
                turns.append(turn(role, words, id and f"{id}/{number}", time))
        return turns

    def _with_tasks(self, block: Line) -> Line:
        """A task's words stand only in the turn that made it, so that they go with that turn."""
        given = mapping(block.get("input"))
        if block.get("name") == NEW_TASK:
            self._tasks += 1
            return {**block, "input": {"name": f"#{self._tasks} {given.get('subject') or ''}"}}
        if block.get("name") == TASK_STATUS and "status" in given:
            return {**block, "input": {"name": f"#{given.get('taskId')} {given['status']}"}}
        return block


def _is_a_persons(fields: Line) -> bool:
    """A background task or another agent may also speak in the user's place."""
    origin = mapping(fields.get("origin")).get("kind", "human")
    is_prompt = fields.get("commandMode", "prompt") == "prompt"
    return origin == "human" and is_prompt and not fields.get("isMeta")


def _through_tools(line: Line, tools: list[Line]) -> Iterator[tuple[str, str]]:
    """What the user said in answer to a question, or in refusing a call."""
    result = mapping(line.get("toolUseResult"))
    for question, answer in mapping(result.get("answers")).items():
        yield "assistant", question
        yield "user", ", ".join(map(str, answer)) if isinstance(answer, list) else str(answer)
    reasons = (_reason(line, block) for block in tools)
    yield from (("user", reason) for reason in reasons if reason is not None)


def _reason(line: Line, block: Line) -> str | None:
    """Why the user refused a call, if that is the block's error."""
    if not block.get("is_error"):
        return None
    text = text_of({"role": "assistant", "content": block.get("content")})
    if refusal := _REJECTION.match(text):
        return _ADVICE.sub("", text[refusal.end() :])
    return text if line.get("holdsPersonsWords") else None


def _without_reason(line: Line, block: Line) -> Line:
    """A copy among the tool lines would outlast `forget` of the user's own entry."""
    return block if _reason(line, block) is None else {**block, "content": "the user refused it"}
