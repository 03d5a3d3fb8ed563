"""ChatGPT's conversations.json. A conversation's `mapping` is a tree of its messages."""

import json
import re
from collections.abc import Iterator

from ebbtide.conversation.contents import Conversation
from ebbtide.conversation.formats import _exports
from ebbtide.conversation.messages import Message, read_message, role_named
from ebbtide.conversation.records import Fields, fields_of, located, object_at, objects_in, text_at
from ebbtide.conversation.source import Source
from ebbtide.conversation.times import read_time
from ebbtide.exceptions import InvalidValue

# The app draws these as links, sources and pictures. An entity and a link are words of a sentence.
_MARKUP = re.compile(
    r"\ue200(?P<kind>(?:product_)?entity|url)\ue202(?P<words>[^\ue200\ue201]*)\ue201"
    r"| ?(?:\ue200(?!(?:product_)?entity\ue202|url\ue202)[^\ue200\ue201]*\ue201"
    r"|【\d+(?::\d+)?†[^【】]*】)|[\ue203-\ue206]"
)


def read(source: Source) -> list[Conversation] | None:
    if (items := _exports.conversations_with("mapping", source)) is None:
        return None
    conversations = []
    for place, fields in objects_in(items, "conversation"):
        with located(place):
            id, title = text_at(fields, "conversationid", "id"), text_at(fields, "title")
            messages, shown = _tree(fields)
            said = list(_said(fields, shown, messages))
            ids = (str(message.get("id") or key) for key, message in messages.items())
            conversations.append(_exports.conversation("chatgpt", id, title, said, ids))
    return conversations


def _said(conversation: Fields, shown: list[str], messages: dict[str, Fields]) -> Iterator[Message]:
    time = read_time(conversation.get("createtime") or None)
    for key in shown:
        message = messages[key]
        with located(f"message {key!r}"):
            time = read_time(message.get("createtime") or None) or time
            if text := _text(message):
                role = text_at(object_at(message, "author"), "role")
                if role is None:
                    raise InvalidValue("its author has no role")
                if role_named(role) in ("user", "assistant"):
                    id = message.get("id") or key
                    yield read_message({"role": role, "text": text, "id": id, "time": time})


def _tree(conversation: Fields) -> tuple[dict[str, Fields], list[str]]:
    """All its messages, and the keys of the branch that the app shows, or else of the newest."""
    if not isinstance(mapping := conversation.get("mapping"), dict):
        raise InvalidValue("'mapping' must be an object")
    nodes = {key: fields_of(node) for key, node in mapping.items()}
    messages = {key: object_at(node, "message") for key, node in nodes.items()}
    parents = {key: text_at(node, "parent") for key, node in nodes.items()}

    def time_of(key: str) -> float:
        return read_time(messages[key].get("createtime")) or 0

    if not any(parents.values()):
        return messages, sorted(nodes, key=time_of) if all(map(time_of, nodes)) else list(nodes)
    if (last := text_at(conversation, "currentnode")) is None or last not in nodes:
        last = max(reversed(nodes), key=time_of)
        # Those after it may have no time.
        children = {parent: key for key, parent in parents.items()}
        while last in children:
            last = children.pop(last)
    return messages, _exports.branch(parents, last)


def _text(message: Fields) -> str:
    """Empty for thinking, for what went to a tool, and for what the app hides."""
    content = object_at(message, "content")
    if (
        object_at(message, "metadata").get("isvisuallyhiddenfromconversation")
        or message.get("recipient") not in (None, "all")
        or content.get("contenttype") not in (None, "text", "multimodal_text")
    ):
        return ""
    if not isinstance(parts := content.get("parts") or [], list):
        raise InvalidValue("'parts' must be a list")
    # A part is a string, a picture, or what was heard in a recording.
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return _MARKUP.sub(_words, "\n".join(text for text in texts if isinstance(text, str))).strip()


def _words(markup: re.Match[str]) -> str:
    """A link has its label and then its target. An entity is a list of its kind and its name."""
    label, _, target = (markup["words"] or "").partition("\ue202")
    if markup["kind"] == "url":
        return f"{label} ({target})" if target.startswith("http") else label
    try:
        fields = json.loads(label)
    except (ValueError, RecursionError):
        return label
    return str(fields[1]) if isinstance(fields, list) and len(fields) > 1 else label
