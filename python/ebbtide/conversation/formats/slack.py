"""One day of a channel in Slack's export. The lists of users and channels are a folder up."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ebbtide.conversation.contents import Conversation
from ebbtide.conversation.formats import _exports
from ebbtide.conversation.messages import Message, read_message
from ebbtide.conversation.records import (
    Fields,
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

_USER_LISTS, _CHANNEL_LISTS = ("users", "org_users"), ("channels", "groups", "mpims")
# The other subtypes are notices, such as that someone has joined.
_SPOKEN = (None, "bot_message", "me_message", "thread_broadcast", "file_share", "file_comment")
_MARKUP = re.compile(r"<([@#!]?)([^<>|]*)(?:\|([^<>]*))?>")


class _Listing(NamedTuple):
    by_id: dict[str, Fields]
    ids_by_name: dict[str, str]


# Each of an export's thousands of days needs the same lists.
_LISTINGS: WeakKeyDictionary[Source, _Listing] = WeakKeyDictionary()


class _Workspace:
    def __init__(self, day: Source) -> None:
        lists = {name: day.neighbour(f"../{name}.json") for name in _USER_LISTS + _CHANNEL_LISTS}
        self._listings = {name: _listing(found) for name, found in lists.items() if found}

    def find(self, id: str | None, lists: tuple[str, ...]) -> Fields:
        listings = (self._listings[name].by_id for name in lists if name in self._listings)
        return next((one[id] for one in listings if id and id in one), {})

    def id_of(self, channel: str) -> str:
        """It outlasts a change of the name."""
        listings = (self._listings.get(name) for name in _CHANNEL_LISTS)
        ids = (one.ids_by_name.get(channel) for one in listings if one)
        return next(filter(None, ids), channel)


def _listing(source: Source) -> _Listing:
    if source not in _LISTINGS:
        with located(os.path.basename(source.name)):
            items = (fields for _, fields in objects_in(source.items, "item"))
            by_id = {text_at(item, "id") or "": item for item in items}
            names = {text_at(item, "name") or id: id for id, item in by_id.items()}
        _LISTINGS[source] = _Listing(by_id, names)
    return _LISTINGS[source]


def read(source: Source) -> list[Conversation] | None:
    if not any(map(_is_post, source.items)):
        return None
    workspace = _Workspace(source)
    channel = os.path.basename(os.path.dirname(source.path or "")) or "channel"
    threads: dict[str | None, list[Message]] = {}
    for place, post in objects_in(source.items, "message"):
        with located(place):
            if post.get("subtype") in _SPOKEN and (message := _message(post, workspace)):
                thread = thread_named(f"slack:{channel}", text_at(post, "threadts"))
                threads.setdefault(thread, []).append(message)
    origin = f"slack:{workspace.id_of(channel)}"
    return [
        Conversation(thread, said, origin=origin, has_lasting_ids=True)
        for thread, said in threads.items()
    ]


def _is_post(item: object) -> bool:
    is_signed = any(has_keys(item, "ts", key) for key in ("user", "botid", "subtype"))
    return is_signed and not has_keys(item, "role")


def _message(post: Fields, workspace: _Workspace) -> Message | None:
    if not (text := text_at(post, "text") or "\n".join(filter(None, _attached(post)))):
        return None
    id, stamp = text_at(post, "user", "botid"), text_at(post, "ts")
    user = workspace.find(id, _USER_LISTS)
    profiles = (user, object_at(post, "userprofile"), object_at(post, "botprofile"))
    name = text_at(post, "username") or next(filter(None, map(_name, profiles)), id)
    if name is None or stamp is None:
        raise InvalidValue("a message needs a 'user' and a 'ts'")
    # A person who posts through an app has its `bot_id` too.
    is_bot = user.get("isbot", post.get("botid")) or id == "USLACKBOT"
    if not text_at(post, "text"):
        name = _author_shared(post) or name
    labels = {"role": "assistant" if is_bot else "user", "speaker": name, "id": stamp}
    edited = _exports.edited_at(object_at(post, "edited").get("ts"))
    return read_message(
        {**labels, "text": _plain(text, workspace), "time": read_time(stamp), "metadata": edited}
    )


def _attached(post: Fields) -> Iterator[str | None]:
    """A bot's words are in its blocks or its attachments."""
    for _, block in objects_in(post.get("blocks"), "block"):
        yield text_at(object_at(block, "text"), "text") if has_keys(block.get("text")) else None
    for _, attachment in objects_in(post.get("attachments"), "attachment"):
        parts = [text_at(attachment, key) for key in ("pretext", "title", "text")]
        yield from parts if any(parts) else [text_at(attachment, "fallback")]


def _author_shared(post: Fields) -> str | None:
    """A message that is only passed on is not its sender's words."""
    attachments = (fields for _, fields in objects_in(post.get("attachments"), "attachment"))
    return next((text_at(one, "authorname") for one in attachments if one.get("isshare")), None)


def _name(user: Fields) -> str | None:
    profile = object_at(user, "profile") | {key: value for key, value in user.items() if value}
    return text_at(profile, "realname", "displayname", "name")


def _plain(text: str, workspace: _Workspace) -> str:
    def shown(found: re.Match[str]) -> str:
        sign, target, label = found.groups()
        if sign == "@":
            return "@" + (_name(workspace.find(target, _USER_LISTS)) or label or target)
        if sign == "#":
            return "#" + (
                label or text_at(workspace.find(target, _CHANNEL_LISTS), "name") or target
            )
        if sign == "!":
            return label or f"@{target}"
        return f"{label} ({target})" if label and label not in target else label or target

    # Slack escapes these three alone.
    return _MARKUP.sub(shown, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
