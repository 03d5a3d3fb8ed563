"""Telegram Desktop's result.json, of one chat or of a whole account."""

from ebbtide.conversation.contents import Conversation
from ebbtide.conversation.formats import _exports
from ebbtide.conversation.messages import Message, read_message
from ebbtide.conversation.records import (
    Fields,
    fields_of,
    first_given,
    has_keys,
    located,
    object_at,
    objects_in,
    text_at,
    thread_named,
)
from ebbtide.conversation.source import Source
from ebbtide.conversation.times import read_time
from ebbtide.exceptions import InvalidValue

_LISTS = ("chats", "leftchats")


def read(source: Source) -> list[Conversation] | None:
    chats = [chat for item in source.items for chat in _chats(item)]
    if not any(map(_is_chat, chats)):
        return None
    conversations = []
    for place, chat in objects_in(chats, "chat"):
        with located(place):
            thread = thread_named(f"telegram:{text_at(chat, 'id', 'name', 'type')}")
            said = [_message(*post, chat) for post in objects_in(chat.get("messages"), "message")]
            posts = list(filter(None, said))
            conversations.append(Conversation(thread, posts, origin=thread, has_lasting_ids=True))
    return conversations


def _chats(item: object) -> list[object]:
    fields = fields_of(item) if any(has_keys(item, key) for key in _LISTS) else {}
    lists = [object_at(fields, key)["list"] for key in _LISTS if has_keys(fields.get(key), "list")]
    return [chat for one in lists if isinstance(one, list) for chat in one] or [item]


def _is_chat(chat: object) -> bool:
    posts = has_keys(chat, "messages") and fields_of(chat)["messages"]
    marks = ("from", "fromid", "actor", "dateunixtime")
    return isinstance(posts, list) and any(
        has_keys(post, "type", "date", mark) for post in posts[:3] for mark in marks
    )


def _message(place: str, post: Fields, chat: Fields) -> Message | None:
    with located(place):
        if post.get("type") == "service" or not (text := _text(post.get("text"))):
            return None
        # In a chat with a bot, the chat has the bot's id.
        sender = (text_at(post, "fromid") or "").removeprefix("user")
        is_bot = chat.get("type") == "bot_chat" and sender == text_at(chat, "id")
        # What is forwarded is not its sender's words, even where its author has no name left.
        author = "forwardedfrom" if "forwardedfrom" in post else "from"
        return read_message(
            {
                "role": "assistant" if is_bot else "user",
                "speaker": text_at(post, author) or "Deleted Account",
                "text": text,
                "id": text_at(post, "id"),
                "time": read_time(first_given(post, "dateunixtime", "date")),
                "metadata": _exports.edited_at(first_given(post, "editedunixtime", "edited")),
            }
        )


def _text(text: object) -> str:
    """A text with any formatting is a list of pieces."""
    pieces = text if isinstance(text, list) else [text or ""]
    if not all(isinstance(piece, str | dict) for piece in pieces):
        raise InvalidValue("its 'text' must be a string or a list of pieces")
    return "".join(_piece(fields_of(piece)) for piece in pieces).strip()


def _piece(piece: Fields) -> str:
    link = text_at(piece, "href")
    return f"{piece.get('text') or ''}{f' ({link})' if link else ''}"
