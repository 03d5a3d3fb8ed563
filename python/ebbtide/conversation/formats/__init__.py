"""The formats of files. Each has one `Reader`, and the first that knows a file reads it."""

from collections.abc import Callable, Sequence

from ebbtide.conversation.contents import Content, Conversation
from ebbtide.conversation.formats import (
    chatgpt,
    claude_ai,
    mcp_memory,
    mem0,
    message_list,
    notes,
    sharegpt,
    slack,
    table,
    telegram,
    transcript,
    whatsapp,
)
from ebbtide.conversation.messages import is_spoken
from ebbtide.conversation.source import TABLE_SUFFIXES, Source

# It gives None for a file of another format, and raises for a broken one of its own.
Reader = Callable[[Source], Sequence[Content] | None]

# Only a transcript may have broken lines, so it is asked first.
_OF_JSON: tuple[Reader, ...] = (
    transcript.read,
    chatgpt.read,
    claude_ai.read,
    sharegpt.read,
    mem0.read,
    mcp_memory.read,
    slack.read,
    telegram.read,
    message_list.read,
)
_OF_TABLES: tuple[Reader, ...] = (table.read,)
_OF_TEXT: tuple[Reader, ...] = (whatsapp.read, notes.read)


def read(source: Source) -> list[Content] | None:
    """All that the file holds, less the conversations in which nothing was said.

    None if no reader knows it. The last one that was asked has then said why, in its `skipped`.
    """
    others = _OF_TABLES if source.suffix in TABLE_SUFFIXES else _OF_TEXT
    for reader in _OF_JSON if source.is_json else others:
        if (contents := reader(source)) is not None:
            return [content for content in contents if not _is_silent(content)]
    return None


def _is_silent(content: Content) -> bool:
    return isinstance(content, Conversation) and not any(map(is_spoken, content.messages))
