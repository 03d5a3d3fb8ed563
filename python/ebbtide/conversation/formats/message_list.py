"""Messages as a model's API takes them, alone or in conversations."""

from ebbtide.conversation.contents import Conversation
from ebbtide.conversation.records import has_keys, read_by_owner
from ebbtide.conversation.source import Source
from ebbtide.exceptions import InvalidValue

_KEYS = {"role", "content", "text", "parts", "messages", "turns", "conversation", "conversations"}
_MOST_KEYS_SHOWN = 8


def read(source: Source) -> list[Conversation] | None:
    items = source.items
    try:
        return read_by_owner(source.values, source.path)
    except InvalidValue:
        if any(map(_may_be_message, items)):
            raise
    keys = list(items[0])[:_MOST_KEYS_SHOWN] if isinstance(items[0], dict) else []
    found = f", with the keys {', '.join(f'{key!r:.40}' for key in keys)}" * bool(keys)
    source.skipped.append(
        f"JSON of unknown shape{found}: no message has any text under 'content' or 'text'"
    )
    return None


def _may_be_message(item: object) -> bool:
    if isinstance(item, list):
        return any(isinstance(inner, str | dict) for inner in item)
    return isinstance(item, str) or any(has_keys(item, key) for key in _KEYS)
