"""Cursor's agent transcript. Its lines have no ids and no times, and its session is its name."""

import re

from ebbtide.conversation.tools import is_tool_block
from ebbtide.conversation.transcripts._lines import (
    Line,
    Reader,
    Turn,
    blocks_named,
    mapping,
    mappings,
    turn,
)

_QUERY = re.compile(r"(?:^|(?<=>))<user_query>(.*)</user_query>", re.DOTALL | re.MULTILINE)


class Cursor(Reader):
    INSERTED = re.compile(
        blocks_named(
            """attached_files system_reminder user_info timestamp image_files git_status
            open_and_recently_viewed_files manually_attached_skills cursor_commands"""
        )
        + r"|^\[REDACTED\]$",
        re.DOTALL | re.MULTILINE,
    )

    def __init__(self) -> None:
        super().__init__()
        self._count = 0

    @staticmethod
    def recognises(line: Line) -> bool:
        is_turn = line.get("role") in ("user", "assistant") and "type" not in line
        return is_turn and "content" in mapping(line.get("message"))

    @classmethod
    def own_words(cls, text: str) -> str:
        text = super().own_words(text)
        query = _QUERY.search(text) if "</user_query>" in text else None
        return query[1].strip() if query else text

    def read(self, line: Line) -> list[Turn]:
        if not self.recognises(line):
            return []
        self._count += 1
        content = line["message"]["content"]
        tools = filter(is_tool_block, mappings(content))
        return [turn(line["role"], self.said(content), f"line {self._count}", None, tools)]
