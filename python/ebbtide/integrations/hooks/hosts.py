"""What differs between coding agents: their events, their fields and their files."""

import os
from collections.abc import Mapping
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from ebbtide.conversation.transcripts import READERS


class Moment(Enum):
    """What an event means to the hook."""

    START = auto()
    PROMPT = auto()
    FILE = auto()
    # A turn or the session has ended.
    PAUSE = auto()
    COMPACTION = auto()


class Host(NamedTuple):
    """`name` also picks its reader in conversation/transcripts."""

    name: str
    title: str
    events: Mapping[str, Moment]
    # The tools at which the FILE event is wanted.
    file_tools: str
    # Its folder in a project and at home, and the variable that moves the one at home.
    folder: str
    folder_variable: str
    hooks_file: str
    # None where its own command registers an MCP server.
    mcp_file: str | None
    # The files of a project that it gives its model by itself.
    instructions: tuple[str, ...]
    # A pattern for its transcripts, under the folder at home.
    transcripts: str
    session_field: str = "session_id"
    reply_field: str = "last_assistant_message"
    # The variable with the folder in which the session began.
    directory_variable: str = ""
    timeout_units_per_second: int = 1
    # In this encoding, it takes this many bytes of context. It moves a longer text to a file.
    output_limit: tuple[str, int] = ("utf-16-le", 20_000)
    # Whether hooks are listed without groups, and answer without `hookSpecificOutput`.
    is_flat: bool = False
    # Whether it announces a compaction each time that it considers one.
    announces_early: bool = False
    next_step: str = ""

    @property
    def home(self) -> Path:
        if moved := os.environ.get(self.folder_variable):
            is_parent = self.folder_variable.endswith("CLI_HOME")
            return Path(moved).expanduser() / (self.folder if is_parent else "")
        return Path.home() / self.folder

    def own_words(self, text: str) -> str:
        """A prompt or a reply as its transcript is read, without what the host has added."""
        return READERS[self.name].own_words(text)


_ALL = (
    Host(
        "claude-code",
        "Claude Code",
        {
            "SessionStart": Moment.START,
            "UserPromptSubmit": Moment.PROMPT,
            "PreToolUse": Moment.FILE,
            "Stop": Moment.PAUSE,
            "PreCompact": Moment.COMPACTION,
            "SessionEnd": Moment.PAUSE,
        },
        file_tools="Edit|MultiEdit|Write|NotebookEdit",
        folder=".claude",
        folder_variable="CLAUDE_CONFIG_DIR",
        hooks_file="settings.json",
        mcp_file=None,
        instructions=("CLAUDE.md", ".claude/CLAUDE.md"),
        transcripts="projects/*/*.jsonl",
        directory_variable="CLAUDE_PROJECT_DIR",
    ),
    Host(
        "codex",
        "Codex",
        {
            "SessionStart": Moment.START,
            "UserPromptSubmit": Moment.PROMPT,
            "PreToolUse": Moment.FILE,
            "Stop": Moment.PAUSE,
            "PreCompact": Moment.COMPACTION,
        },
        file_tools="apply_patch",
        folder=".codex",
        folder_variable="CODEX_HOME",
        hooks_file="hooks.json",
        mcp_file="config.toml",
        instructions=("AGENTS.md",),
        transcripts="*sessions/**/rollout-*.jsonl",
        output_limit=("utf-8", 10_000),
        next_step="Codex runs no hook until you trust it: open /hooks there, and trust these.",
    ),
    Host(
        "gemini",
        "Gemini CLI",
        {
            "SessionStart": Moment.START,
            "BeforeAgent": Moment.PROMPT,
            # It takes no context before a tool runs. A file is read before it is edited.
            "AfterTool": Moment.FILE,
            "AfterAgent": Moment.PAUSE,
            "PreCompress": Moment.COMPACTION,
            "SessionEnd": Moment.PAUSE,
        },
        file_tools="^(read_file|replace|write_file)$",
        folder=".gemini",
        folder_variable="GEMINI_CLI_HOME",
        hooks_file="settings.json",
        mcp_file="settings.json",
        instructions=("GEMINI.md",),
        transcripts="tmp/*/chats/session-*.json*",
        reply_field="prompt_response",
        directory_variable="GEMINI_PROJECT_DIR",
        timeout_units_per_second=1000,
        announces_early=True,
    ),
    Host(
        "cursor",
        "Cursor",
        {
            "sessionStart": Moment.START,
            "beforeSubmitPrompt": Moment.PROMPT,
            "postToolUse": Moment.FILE,
            "afterAgentResponse": Moment.PAUSE,
            "stop": Moment.PAUSE,
            "preCompact": Moment.COMPACTION,
        },
        file_tools="Read|Write",
        folder=".cursor",
        folder_variable="",
        hooks_file="hooks.json",
        mcp_file="mcp.json",
        instructions=("AGENTS.md",),
        transcripts="projects/*/agent-transcripts/**/*.jsonl",
        session_field="conversation_id",
        reply_field="text",
        directory_variable="CURSOR_PROJECT_DIR",
        is_flat=True,
    ),
)
HOSTS = {host.name: host for host in _ALL}
# A hook that names no host is this one's.
USUAL = _ALL[0]
# The files of rules that any host reads.
INSTRUCTIONS = tuple(dict.fromkeys(name for host in _ALL for name in host.instructions))
